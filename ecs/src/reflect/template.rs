//! Trees of type-erased components, prepared once and spawned many times.
//!
//! Each entity of a template is a *row*, and its components are the *originals* that are cloned. A batch makes all
//! the copies of one row before those of the next, so that it fills each table in one go. Every entity is created
//! in its final table, with placeholders for its parent and children. Those are filled in after the last `Clone`,
//! which might panic, has run. Hooks run last.

use std::fmt;
use std::sync::Arc;

use ahash::HashSet;

use crate::entity::Entity;
use crate::error::Error;
use crate::key::NameHash;
use crate::schema::Archetype;
use crate::space::{Arrival, Cause, Space, Spawned, When, assert_unmanaged, defaults_for};
use crate::storage::AnyComponent;
use crate::storage::Bundle;
use crate::storage::{Children, Name, Parent};
use crate::util::unwind::HeldPanic;

/// Entities to make copies of, with their names and their places in a tree. Prefabs compile to this.
///
/// ```
/// # use std::sync::Arc;
/// # use spaces_ecs::{AnyComponent, Component, Space, Template};
/// #[derive(Component, Clone)]
/// struct Speed(f32);
///
/// let mut rat = Template::new();
/// let body = rat.add(None, None, [Arc::new(AnyComponent::new(Speed(1.0)))])?;
/// rat.add(Some(body), Some("tail"), [])?;
///
/// let mut cellar = Space::new("cellar");
/// cellar.spawn_template(&rat, None, std::iter::repeat_n((), 50))?;
/// assert_eq!(cellar.len(), 100);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Default)]
pub struct Template {
    /// The entities, each after its parent.
    rows: Vec<Row>,
    names: HashSet<(Option<usize>, NameHash)>,
    /// The placeholders for `Parent` and `Children`, once there is a child.
    links: Option<[Arc<AnyComponent>; 2]>,
}

#[derive(Clone)]
struct Row {
    parent: Option<usize>,
    name: Option<Name>,
    originals: Vec<Arc<AnyComponent>>,
    /// The archetype that the originals make together.
    archetype: &'static Archetype,
}

impl Row {
    fn include(&mut self, original: &Arc<AnyComponent>) {
        if self.originals.iter().all(|other| other.ty() != original.ty()) {
            self.archetype = self.archetype.gaining(original.ty());
            self.originals.push(original.clone());
        }
    }
}

impl Template {
    /// A template with no entities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entity, and returns the number by which a later one can name it as its `parent`. If two components
    /// have the same type, the first is used. Handles inside them are copied as they are.
    ///
    /// Fails if a component is not `Clone`, or if the name is not valid or a sibling already has
    /// it.
    ///
    /// # Panics
    /// If `parent` is not the number of an earlier entity.
    pub fn add(
        &mut self,
        parent: Option<usize>,
        name: Option<&str>,
        components: impl IntoIterator<Item = Arc<AnyComponent>>,
    ) -> Result<usize, Error> {
        assert!(
            parent.is_none_or(|parent| parent < self.rows.len()),
            "the parent is not in the template"
        );
        let mut row =
            Row { parent, name: None, originals: Vec::new(), archetype: Archetype::empty() };
        for component in components {
            if !component.ty().is_clone() {
                return Err(Error::NotCloneable { component: component.ty().name() });
            }
            row.include(&component);
        }
        for ty in Vec::from_iter(row.originals.iter().flat_map(|original| original.ty().required()))
        {
            row.include(&Arc::new(AnyComponent::required(ty)));
        }
        if let Some(name) = name {
            Name::check(name)?;
            if !self.names.insert((parent, NameHash::of(name))) {
                return Err(Error::Ambiguous { kind: "sibling", name: name.into() });
            }
            let name = row.name.insert(Name(name.into())).clone();
            row.include(&Arc::new(AnyComponent::managed(name)));
        }
        if let Some(parent) = parent {
            let [up, down] = self.links.get_or_insert_with(|| {
                let (up, down) = (Parent(Entity::DANGLING), Children::new(Vec::new()));
                [AnyComponent::managed(up), AnyComponent::managed(down)].map(Arc::new)
            });
            row.include(up);
            self.rows[parent].include(down);
        }
        self.rows.push(row);
        Ok(self.rows.len() - 1)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").field("entities", &self.rows.len()).finish()
    }
}

impl Space {
    /// Spawns a copy of a template for each bundle, below `parent` if one is given, and returns the copies'
    /// top-level entities. Each bundle is added to the copy of the template's first entity, and replaces that
    /// entity's components of the same types.
    ///
    /// Fails, and spawns nothing, if a top-level name is taken or would be given to two copies.
    pub fn spawn_template<B: Bundle>(
        &mut self,
        template: &Template,
        parent: Option<Entity>,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<Spawned<'_>, Error> {
        assert_unmanaged::<B>();
        let mut panic = HeldPanic::default();
        let completed = match template.rows.first() {
            Some(first) if B::RULED => {
                let mut first = first.clone();
                for default in defaults_for::<B>(|_| false) {
                    first.include(&Arc::new(default));
                }
                Some(first)
            }
            _ => None,
        };
        let first = completed.as_ref().or(template.rows.first());
        if let (Some(row @ Row { name: None, .. }), 1, None) = (first, template.rows.len(), parent)
        {
            let table = self.storage.table_for(B::added_to(row.archetype));
            let start = self.storage.tables()[table].len();
            panic.catch(|| self.storage.spawn_clones(table, &row.originals, bundles.into_iter()));
            let spawned = self.spawned_by(Arrival::Instantiated, table, start);
            panic.resume();
            return Ok(spawned);
        }

        let bundles: Vec<B> = bundles.into_iter().collect();
        let copies = bundles.len();
        self.check_tops(template, parent, copies)?;
        // `made` is ordered by template row, and within each row by copy.
        let mut made = Vec::with_capacity(copies * template.rows.len());
        let mut bundles = Some(bundles);
        panic.catch(|| {
            for row in &template.rows {
                match bundles.take() {
                    Some(bundles) => {
                        self.spawn_row(first.unwrap_or(row), bundles.into_iter(), &mut made)
                    }
                    None => self.spawn_row(row, std::iter::repeat_n((), copies), &mut made),
                }
            }
        });
        if made.len() < copies * template.rows.len() {
            self.storage.discard(&made, &mut panic);
        }
        panic.resume();
        let tops = self.link_copies(template, parent, &made);
        self.relate_all(&made);
        self.queue_on_insert_of_all(&made, Arrival::Instantiated);
        self.call_hooks_of(When::Added, &made, Cause::Spawn);
        self.run_deferred();
        Ok(Spawned::from(tops))
    }

    /// Spawns a copy of each template below its parent. Relations that name their targets by path are resolved, and
    /// hooks run, only once all the copies exist. Each template has one top-level entity, and its result is that
    /// entity's copy, or an error if its name is taken.
    #[cfg(feature = "prefab")]
    pub(crate) fn spawn_together<'t>(
        &mut self,
        trees: impl Iterator<Item = Result<(&'t Template, Option<Entity>), Error>>,
    ) -> Vec<Result<Entity, Error>> {
        let (mut made, mut tops, mut panic) = (Vec::new(), Vec::new(), HeldPanic::default());
        for tree in trees {
            let checked = tree.and_then(|(template, parent)| {
                self.check_tops(template, parent, 1).map(|()| (template, parent))
            });
            let Ok((template, parent)) = checked else {
                tops.extend(checked.err().map(Err));
                continue;
            };
            let start = made.len();
            panic.catch(|| {
                for row in &template.rows {
                    self.spawn_row(row, std::iter::once(()), &mut made);
                }
            });
            if made.len() < start + template.rows.len() {
                self.storage.discard(&made.split_off(start), &mut panic);
                break;
            }
            tops.push(Ok(self.link_copies(template, parent, &made[start..])[0]));
        }
        self.relate_all(&made);
        self.queue_on_insert_of_all(&made, Arrival::Instantiated);
        panic.resume();
        self.call_hooks_of(When::Added, &made, Cause::Spawn);
        self.run_deferred();
        tops
    }

    fn check_tops(
        &self,
        template: &Template,
        parent: Option<Entity>,
        copies: usize,
    ) -> Result<(), Error> {
        parent.map(|parent| self.storage.locate(parent)).transpose()?;
        let tops = template.rows.iter().filter(|row| row.parent.is_none());
        tops.filter_map(|row| row.name.as_ref()).try_for_each(|name| match copies {
            0 => Ok(()),
            1 => self.check_vacant(parent, name.as_str(), None),
            _ => Err(Error::Ambiguous { kind: "sibling", name: name.as_str().into() }),
        })
    }

    /// Spawns one copy of a row for each bundle or, on a panic, none. The iterator's exact length
    /// makes the copies one contiguous run of rows.
    fn spawn_row<B: Bundle>(
        &mut self,
        row: &Row,
        bundles: impl ExactSizeIterator<Item = B>,
        made: &mut Vec<Entity>,
    ) {
        let table = self.storage.table_for(B::added_to(row.archetype));
        let start = self.storage.tables()[table].len();
        self.storage.spawn_clones(table, &row.originals, bundles);
        let indices = &self.storage.tables()[table].indices()[start..];
        made.extend(indices.iter().map(|&index| self.storage.slots().entity(index)));
    }

    /// Gives the entities in `made` their parents and indexes their names, and returns the
    /// top-level ones.
    fn link_copies(
        &mut self,
        template: &Template,
        parent: Option<Entity>,
        made: &[Entity],
    ) -> Vec<Entity> {
        let copies = made.len() / template.rows.len().max(1);
        let mut tops = Vec::with_capacity(copies);
        for copy in 0..copies {
            for (number, row) in template.rows.iter().enumerate() {
                let entity = made[number * copies + copy];
                tops.extend(row.parent.is_none().then_some(entity));
                if let Some(parent) =
                    row.parent.map(|parent| made[parent * copies + copy]).or(parent)
                {
                    self.link(entity, parent);
                }
                if row.name.is_some() {
                    self.index_name(entity);
                }
            }
        }
        tops
    }
}
