//! The form of the spatial index for a space with a handful of entities and no rooms: one list of bounding boxes for
//! all its tables.
//!
//! A game may have a hundred thousand such spaces. Their data is out of the CPU cache at each step, so what matters is
//! how few cache lines they take. Most of their tables would not fill a SIMD block of eight boxes, so rows of several
//! tables share one block.

use glam::Affine3A;
use spaces_ecs::{Entity, Parent, Space, TableView, Tick, Trail};

use super::ancestry::product_along;
use super::batch::Batch;
use super::fixtures::Fixtures;
use crate::catalog::Catalog;
use crate::components::news::{News, is_written};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::hierarchy::Hierarchy;
use crate::scene::boxes::{WORD, mask_of, resize_snugly};

/// The maximum number of boxes. Finding the world transform of an entity with a parent takes a linear search, so only
/// half as many entities may have a parent.
const MOST: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Few {
    /// The world-space boxes, sorted by table and row.
    boxes: Vec<Aabb>,
    /// The entity of each box.
    entities: Vec<Entity>,
    /// The entities that have a parent.
    children: Vec<Child>,
    /// For each of the first 64 tables, whether it has boxes.
    tables: u64,
}

#[derive(Debug)]
struct Child {
    entity: Entity,
    world: Affine3A,
}

impl Few {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.boxes.len()
    }

    pub(super) fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    pub(super) fn lay_trail(&self, trail: &mut Trail) {
        trail.add(&*self.boxes);
        trail.add(&*self.entities);
        trail.add(&*self.children);
    }

    /// The entities whose boxes pass a test, each with its box. Only the handles of those entities are read, which
    /// saves cache misses.
    #[inline]
    pub(super) fn find(
        &self,
        test: impl Fn(&Aabb) -> bool,
    ) -> impl Iterator<Item = (Entity, &Aabb)> {
        let found = self.entities.iter().zip(&self.boxes).filter(move |(_, bounds)| test(bounds));
        found.map(|(&entity, bounds)| (entity, bounds))
    }

    /// The world transform of an entity that has a parent.
    #[inline]
    pub(super) fn world_of(&self, entity: Entity) -> Option<Affine3A> {
        world_among(&self.children, entity)
    }

    /// Whether a space can use this form of index. If the space has been using the larger form (`was_larger`), it must
    /// be well below the limit, so that it does not switch between the two forms at every step.
    pub(super) fn suits(space: &Space, was_larger: bool, needs_hierarchy: bool) -> bool {
        let (mut boxes, mut children) = (0, 0);
        space.tables().filter(|table| !table.entities().is_empty()).all(|table| {
            boxes += Catalog::<Bounds>::rows_in(&table);
            children += table.column::<Parent>().map_or(0, <[_]>::len);
            boxes.max(2 * children) <= if was_larger { MOST * 3 / 4 } else { MOST }
                && !(needs_hierarchy && children > 0)
                && !Fixtures::covers(&table)
        })
    }

    /// Rebuilds the lists for a space that [`suits`](Self::suits) accepts, and then calls
    /// [`refresh`](Self::refresh).
    pub(super) fn relist(&mut self, space: &Space) -> Option<Aabb> {
        self.tables = mask_of(space.tables().take(WORD).map(|table| has_boxes(&table)));
        let rows = space.tables().filter(has_boxes);
        let count = rows.clone().map(|table| table.entities().len()).sum();
        resize_snugly(&mut self.boxes, count, Aabb::EMPTY);
        resize_snugly(&mut self.entities, count, Entity::DANGLING);
        let entities = rows.flat_map(|table| table.entities().iter());
        self.entities.iter_mut().zip(entities).for_each(|(kept, entity)| *kept = entity);

        self.children.clear();
        let with_parents = space.tables().filter(|table| table.column::<Parent>().is_some());
        let children = with_parents.flat_map(|table| table.entities().iter());
        self.children.extend(children.map(|entity| Child { entity, world: Affine3A::IDENTITY }));
        self.refresh(News { space, seen: Tick::default() })
    }

    /// Whether any entity's parent may have changed. It assumes that no row was added or removed.
    #[inline]
    pub(super) fn is_relinked(&self, news: News<'_>) -> bool {
        self.has_children()
            && news.tables().any(|(_, table, since)| is_written::<Parent>(&table, since))
    }

    /// Recomputes the boxes that may have changed. It assumes that no row was added or removed and that no parent
    /// changed. Returns the box around all the boxes, or `None` if any of them may be invalid.
    #[inline]
    pub(super) fn refresh(&mut self, news: News<'_>) -> Option<Aabb> {
        let is_moved = self.has_children() && self.place_children(news);
        let (mut first, mut batch) = (0, Batch::new(&mut self.boxes));
        for (number, table, since) in news.tables() {
            let is_listed =
                if number < WORD { self.tables >> number & 1 != 0 } else { has_boxes(&table) };
            if !is_listed {
                continue;
            }
            let rows = first..first + table.entities().len();
            first = rows.end;
            let inherits = !self.children.is_empty() && table.column::<Parent>().is_some();
            let is_stale =
                since == Tick::default() || (inherits && is_moved) || table.written_since(since);
            if !is_stale {
                batch.keep(rows);
                continue;
            }
            let (transforms, bounds): (&[Transform], &[Bounds]) =
                table.column().zip(table.column()).expect("the table has boxes");
            if inherits {
                for (at, bounds) in rows.zip(bounds) {
                    let world = world_among(&self.children, self.entities[at]);
                    batch.place(at, &world.expect("every child is listed"), bounds);
                }
            } else {
                for ((at, transform), bounds) in rows.zip(transforms).zip(bounds) {
                    batch.push(at, transform, bounds);
                }
            }
        }
        batch.finish()
    }

    /// Recomputes the children's world transforms, unless no transform can have changed. Returns whether it did.
    fn place_children(&mut self, news: News<'_>) -> bool {
        let is_stale = news.tables().any(|(_, table, since)| {
            Hierarchy::covers(&table)
                && (since == Tick::default() || is_written::<Transform>(&table, since))
        });
        if !is_stale {
            return false;
        }
        let mut chain = [Entity::DANGLING; MOST / 2 + 1];
        for Child { entity, world } in &mut self.children {
            let lineage = std::iter::successors(Some(*entity), |&child| {
                news.space.parent(child).expect("it is alive")
            });
            let len = chain.iter_mut().zip(lineage).map(|(link, entity)| *link = entity).count();
            *world = product_along(news.space, &chain[..len]);
        }
        true
    }
}

#[inline]
fn has_boxes(table: &TableView<'_>) -> bool {
    Catalog::<Bounds>::rows_in(table) > 0
}

#[inline]
fn world_among(children: &[Child], entity: Entity) -> Option<Affine3A> {
    children.iter().find(|child| child.entity == entity).map(|child| child.world)
}
