//! What a type's name in a query means in one space, and which entities have that type.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use super::error::{Fault, Result};
use super::syntax::Word;
use crate::storage::{Graph, Links, Table};
use crate::util::spelling::quote;
use crate::{Children, ComponentType, Disabled, Name, Parent, Space, Types, Value, did_you_mean};

/// Counts the work of one run.
pub(super) struct Steps {
    taken: Cell<usize>,
    limit: usize,
}

impl Steps {
    pub(super) fn new(limit: usize) -> Self {
        Self { taken: Cell::new(0), limit }
    }

    pub(super) fn taken(&self) -> usize {
        self.taken.get()
    }

    pub(super) fn take(&self, count: usize) -> Result<()> {
        self.taken.set(self.taken.get() + count);
        if self.taken.get() <= self.limit {
            return Ok(());
        }
        let advice = "is there a variable that no term ties to the others?";
        Err(Fault::new(0, format_args!("the query takes more than {} steps; {advice}", self.limit)))
    }
}

enum Kind {
    Known(ComponentType),
    /// A type that was in a save but unknown to the loader. These are the values that were kept, by entity index.
    Kept(BTreeMap<u32, Value>),
}

/// The values of one type in one space. Entities are given by their indices.
pub(super) struct Column<'s> {
    space: &'s Space,
    kind: Kind,
    /// How many entities have a value of the type.
    pub count: usize,
    holders: OnceCell<Vec<u32>>,
    /// The links from each entity to the entities whose handles its value holds, found by reading every value. It is
    /// not used for a relation or `Parent`, whose links the space already keeps.
    links: OnceCell<Links>,
}

impl<'s> Column<'s> {
    pub(super) fn find(
        name: &Word,
        space: &'s Space,
        types: &Types,
        steps: &Steps,
    ) -> Result<Self> {
        let column = |kind, count| Self {
            space,
            kind,
            count,
            holders: OnceCell::new(),
            links: OnceCell::new(),
        };
        let known = |ty| {
            let counts = space.storage.tables().iter().map(|table| table.count_of(ty));
            column(Kind::Known(ty), counts.sum())
        };
        // A type's full name takes priority over a name without its module, even if the full name is that of an unknown
        // type from a save.
        let is_named = |ty: &ComponentType| *ty.name() == *name.text;
        if let Some(ty) = types.get(&name.text).or_else(|| types_in(space).find(is_named)) {
            return Ok(known(ty));
        }
        let mut kept = kept_values(space, steps)?;
        let kept_column = |values: BTreeMap<u32, Value>| {
            let count = values.len();
            column(Kind::Kept(values), count)
        };
        if let Some(values) = kept.remove(&*name.text) {
            return Ok(kept_column(values));
        }
        let all = || types.iter().chain(types_in(space));
        let is_short_for = |full: &str| *without_module(full) == *name.text;
        if let Some(ty) = all().find(|ty| is_short_for(ty.name())) {
            return Ok(known(ty));
        }
        if let Some((_, values)) = kept.iter_mut().find(|(full, _)| is_short_for(full)) {
            return Ok(kept_column(std::mem::take(values)));
        }
        let names = kept.keys().copied().chain(all().map(|ty| ty.name()));
        let hint = did_you_mean(&name.text, BTreeSet::from_iter(names.map(without_module)));
        Err(Fault::new(name.at, format_args!("no component is named {}{hint}", quote(&name.text))))
    }

    pub(super) fn ty(&self) -> Option<ComponentType> {
        match self.kind {
            Kind::Known(ty) => Some(ty),
            Kind::Kept(_) => None,
        }
    }

    pub(super) fn has(&self, entity: u32) -> bool {
        match &self.kind {
            Kind::Known(ty) => self.space.has_type(self.space.storage.slots().entity(entity), *ty),
            Kind::Kept(values) => values.contains_key(&entity),
        }
    }

    /// Every entity that has a value of the type, disabled or not.
    pub(super) fn holders(&self) -> &[u32] {
        self.holders.get_or_init(|| match &self.kind {
            Kind::Known(ty) => {
                self.space.find_entities(&[*ty], true).iter().map(|holder| holder.index).collect()
            }
            Kind::Kept(values) => values.keys().copied().collect(),
        })
    }

    /// The value of an entity that has the type. `at` is the offset in the query's text, for errors.
    pub(super) fn value(&self, entity: u32, at: usize) -> Result<Value> {
        match &self.kind {
            Kind::Known(ty) => {
                let value = self.space.read(self.space.storage.slots().entity(entity), *ty);
                value.map_err(|error| Fault::new(at, error))
            }
            Kind::Kept(values) => Ok(values[&entity].clone()),
        }
    }

    /// The graph that links each entity to the entities whose handles its value holds. Unless the type is a relation or
    /// `Parent`, this reads every value once.
    pub(super) fn graph(&self, at: usize, steps: &Steps) -> Result<Graph<'_>> {
        let Self { space, .. } = self;
        match self.kind {
            Kind::Known(ty) if ty.is_relation() || ty == ComponentType::of::<Parent>() => {
                return Ok(Graph::of(ty, &space.storage, space.links()));
            }
            Kind::Known(ty) if ty.descriptor().remap.is_none() => {
                let message = format!("{0} holds no entity; did you mean {0}($a)?", ty.name());
                return Err(Fault::new(at, message));
            }
            _ => {}
        }
        if let Some(links) = self.links.get() {
            return Ok(Graph::of_links(links));
        }
        steps.take(self.count)?;
        let mut links = Links::default();
        for &source in self.holders() {
            self.value(source, at)?.visit_mut(|part| match *part {
                Value::Entity(target) if space.contains(target) => links.link(target.index, source),
                _ => {}
            });
        }
        Ok(Graph::of_links(self.links.get_or_init(|| links)))
    }
}

/// The library's own types, and then those of the space's entities. A type may come more than once.
fn types_in(space: &Space) -> impl Iterator<Item = ComponentType> {
    let own = [
        ComponentType::of::<Parent>(),
        ComponentType::of::<Children>(),
        ComponentType::of::<Name>(),
        ComponentType::of::<Disabled>(),
    ];
    let tables = space.storage.tables().iter().filter(|table| table.len() > 0);
    own.into_iter().chain(tables.flat_map(Table::types))
}

/// Strips the module from a type's name, so that a query can write `Light` for `render::Light`, and `Disabled` for
/// `spaces.Disabled`.
fn without_module(name: &str) -> &str {
    name.split_once("::").or(name.split_once('.')).map_or(name, |(_, own)| own)
}

/// The values from a save whose types were unknown to the loader, by the type's name and the entity's index.
type Kept<'s> = BTreeMap<&'s str, BTreeMap<u32, Value>>;

#[cfg(feature = "save")]
fn kept_values<'s>(space: &'s Space, steps: &Steps) -> Result<Kept<'s>> {
    let mut kept = Kept::new();
    for (entity, unknown, _) in
        space.view::<(crate::Entity, &crate::save::Unknown, crate::Has<Disabled>)>()
    {
        steps.take(1)?;
        for (name, value) in unknown.iter() {
            kept.entry(name).or_default().insert(entity.index, value);
        }
    }
    Ok(kept)
}

#[cfg(not(feature = "save"))]
fn kept_values<'s>(_: &'s Space, _: &Steps) -> Result<Kept<'s>> {
    Ok(Kept::new())
}
