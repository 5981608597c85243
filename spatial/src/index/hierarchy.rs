//! Transforms in the world for the entities that have a parent or children.
//!
//! Each table of such entities has a mirror here, row for row. An update lists the rows that are new
//! or whose `Transform` or `Parent` was written, and *settles* each: first its ancestors, top down
//! and from an explicit stack, then itself. Only if its world transform really changed are its
//! children listed in turn. No entity is settled twice in one update.
//!
//! In a space with rooms, each row also has an `Anchor`, and "the world" ends at the nearest `Nested`
//! ancestor. So moving that ancestor changes nothing below it.

use glam::Affine3A;
use spaces_ecs::{Children, Entity, Parent, Space, TableView, Tick};

use super::rows::changed_rows;
use crate::components::rooms::{Nested, Room};
use crate::components::transform::Transform;
use crate::geometry::placement::Columns;

#[derive(Clone, Copy, Debug, Default)]
struct Place {
    table: u32,
    row: u32,
}

/// What an entity is inside of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Anchor {
    /// Its nearest `Nested` ancestor.
    pub(super) frame: Option<Entity>,
    /// Its nearest ancestor in that frame that is a room.
    pub(super) room: Option<Entity>,
}

/// One table's entities, and where they are in the world.
#[derive(Debug, Default)]
pub(super) struct Family {
    entities: Vec<Entity>,
    pub(super) worlds: Vec<Columns<f32>>,
    /// For each row, the update that last settled it, or zero if its entity is new there.
    settled: Vec<u64>,
    /// For each row, the update that last changed its world transform.
    pub(super) moved: Vec<u64>,
    /// The greatest of `moved`.
    pub(super) last_moved: u64,
    /// Empty unless the hierarchy is `anchored`.
    anchors: Vec<Anchor>,
    has_parents: bool,
}

#[derive(Debug, Default)]
pub(super) struct Hierarchy {
    /// By table.
    families: Vec<Family>,
    /// By entity index. An entry counts only if that row holds that entity.
    places: Vec<Place>,
    unsettled: Vec<Place>,
    ancestors: Vec<Place>,
    anchored: bool,
    /// The update that last changed the transform of a `Nested` entity.
    last_frame_moved: u64,
}

impl Hierarchy {
    /// One for a space with rooms.
    pub(super) fn anchored() -> Self {
        Self { anchored: true, ..Self::default() }
    }

    /// Whether a table's entities are part of a hierarchy.
    pub(super) fn covers(table: &TableView<'_>) -> bool {
        table.column::<Parent>().is_some() || table.column::<Children>().is_some()
    }

    /// The mirror of a table whose entities have parents.
    #[inline]
    pub(super) fn children_in(&self, table: usize) -> Option<&Family> {
        self.families.get(table).filter(|family| family.has_parents)
    }

    /// The world transform of an entity that has a parent.
    #[inline]
    pub(super) fn world(&self, mut entity: Entity) -> Option<Affine3A> {
        let mut world = self.in_frame(entity)?;
        while let Some(frame) = self.anchor(entity).frame {
            let Place { table, row } = self.place(frame);
            world =
                Affine3A::from_cols_array_2d(&self.families[table as usize].worlds[row as usize])
                    * world;
            entity = frame;
        }
        Some(world)
    }

    /// The transform from an entity that has a parent to its frame.
    #[inline]
    pub(super) fn in_frame(&self, entity: Entity) -> Option<Affine3A> {
        self.child(entity).map(|(family, row)| Affine3A::from_cols_array_2d(&family.worlds[row]))
    }

    #[inline]
    pub(super) fn anchor(&self, entity: Entity) -> Anchor {
        let child = self.anchored.then(|| self.child(entity)).flatten();
        child.map_or(Anchor::default(), |(family, row)| family.anchors[row])
    }

    /// A number that changes whenever the world transform of a child in this table does.
    pub(super) fn last_carried(&self, table: usize) -> u64 {
        self.children_in(table).map_or(0, |family| family.last_moved.max(self.last_frame_moved))
    }

    /// The rows of a table that an update moved within their frames, or gave another anchor.
    pub(super) fn moved_rows(&self, table: usize, update: u64) -> impl Iterator<Item = usize> {
        let family = self.children_in(table).filter(|family| family.last_moved == update);
        let moved = family.map_or(&[][..], |family| &family.moved);
        (0..moved.len()).filter(move |&row| moved[row] == update)
    }

    #[inline]
    fn child(&self, entity: Entity) -> Option<(&Family, usize)> {
        let Place { table, row } = *self.places.get(entity.index() as usize)?;
        let family = self.children_in(table as usize)?;
        (family.entities.get(row as usize) == Some(&entity)).then_some((family, row as usize))
    }

    /// Catches up with the changes after `since`. `update` numbers this call, from 1 upwards.
    pub(super) fn update(&mut self, space: &Space, since: Tick, update: u64) {
        for (family, table) in self.families.iter_mut().zip(space.tables()) {
            if table.replaced_since(since) {
                *family = Family::default();
            }
        }
        for (number, table) in space.tables().enumerate().filter(|(_, table)| Self::covers(table)) {
            if table.reshaped_since(since) {
                self.mirror(number, &table);
            }
            let written = changed_rows::<Transform>(&table, since)
                .chain(changed_rows::<Parent>(&table, since));
            self.unsettled
                .extend(written.map(|row| Place { table: number as u32, row: row as u32 }));
        }
        let mut next = 0;
        while let Some(&first) = self.unsettled.get(next) {
            next += 1;
            // Climb to a settled ancestor or past the root, then settle on the way back down.
            let mut above = Some(first);
            while let Some(at) = above.filter(|&at| !self.is_settled(at, update)) {
                self.ancestors.push(at);
                let parents = table_at(space, at).column::<Parent>();
                above = parents.map(|parents| self.place(parents[at.row as usize].get()));
            }
            while let Some(at) = self.ancestors.pop() {
                self.settle(space, at, above.replace(at), update);
            }
        }
        self.unsettled.clear();
    }

    fn mirror(&mut self, number: usize, table: &TableView<'_>) {
        if self.families.len() <= number {
            self.families.resize_with(number + 1, Family::default);
        }
        let (family, len) = (&mut self.families[number], table.entities().len());
        family.has_parents = table.column::<Parent>().is_some();
        family.entities.resize(len, Entity::DANGLING);
        family.worlds.resize(len, Columns::default());
        family.settled.resize(len, 0);
        family.moved.resize(len, 0);
        family.anchors.resize(if self.anchored { len } else { 0 }, Anchor::default());
        for (row, entity) in table.entities().iter().enumerate() {
            if family.entities[row] != entity {
                (family.entities[row], family.settled[row]) = (entity, 0);
                let (index, place) =
                    (entity.index() as usize, Place { table: number as u32, row: row as u32 });
                self.places.resize(self.places.len().max(index + 1), Place::default());
                self.places[index] = place;
                self.unsettled.push(place);
            }
        }
    }

    fn place(&self, member: Entity) -> Place {
        self.places[member.index() as usize]
    }

    fn is_settled(&self, at: Place, update: u64) -> bool {
        self.families[at.table as usize].settled[at.row as usize] == update
    }

    fn settle(&mut self, space: &Space, at: Place, parent: Option<Place>, update: u64) {
        let (table, row) = (table_at(space, at), at.row as usize);
        let local =
            table.column::<Transform>().map_or(Affine3A::IDENTITY, |all| all[row].to_affine());
        let (above, anchor) =
            parent.map_or((None, Anchor::default()), |parent| self.inheritance(space, parent));
        let world = above
            .map_or(local, |above| Affine3A::from_cols_array_2d(above) * local)
            .to_cols_array_2d();

        let family = &mut self.families[at.table as usize];
        let is_new = std::mem::replace(&mut family.settled[row], update) == 0;
        let reanchored =
            family.anchors.get_mut(row).is_some_and(|old| std::mem::replace(old, anchor) != anchor);
        if is_new || reanchored || differ(&family.worlds[row], &world) {
            (family.worlds[row], family.moved[row], family.last_moved) = (world, update, update);
            let is_frame = self.anchored && table.column::<Nested>().is_some();
            if is_frame {
                self.last_frame_moved = update;
            }
            if let Some(children) = table.column::<Children>().filter(|_| is_new || !is_frame) {
                self.unsettled
                    .extend(children[row].iter().map(|child| self.places[child.index() as usize]));
            }
        }
    }

    /// What a parent passes on to its children: a transform, unless it is their frame, and an anchor.
    #[inline]
    fn inheritance(&self, space: &Space, parent: Place) -> (Option<&Columns<f32>>, Anchor) {
        let (family, row) = (&self.families[parent.table as usize], parent.row as usize);
        let Some(anchor) = family.anchors.get(row) else {
            return (Some(&family.worlds[row]), Anchor::default());
        };
        let (table, entity) = (table_at(space, parent), family.entities[row]);
        let room = table.column::<Room>().map(|_| entity);
        match table.column::<Nested>() {
            Some(_) => (None, Anchor { frame: Some(entity), room }),
            None => (Some(&family.worlds[row]), Anchor { room: room.or(anchor.room), ..*anchor }),
        }
    }
}

/// Compares bits, so that a NaN equals itself.
#[inline]
fn differ(a: &Columns<f32>, b: &Columns<f32>) -> bool {
    let pairs = a.as_flattened().iter().zip(b.as_flattened());
    pairs.fold(0, |bits, (a, b)| bits | (a.to_bits() ^ b.to_bits())) != 0
}

#[inline]
fn table_at(space: &Space, at: Place) -> TableView<'_> {
    space.table(at.table as usize).expect("a space never loses a table")
}
