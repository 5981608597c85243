//! A space as a map from handles to plain structs.

use std::collections::{BTreeMap, BTreeSet};

use spaces_ecs::Entity;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    pub byte: Option<u8>,
    pub watched: Option<u8>,
    pub wide: Option<u8>,
    pub owned: Option<u8>,
    pub token: bool,
    pub link: Option<Entity>,
    pub rare: Option<u8>,
    pub marker: bool,
    pub aim: Option<Entity>,
    /// A bit for each of `FLAGS`.
    pub flags: u8,
    pub parent: Option<Entity>,
    pub children: Vec<Entity>,
    pub name: Option<String>,
    /// What has happened to `watched` since the last mark.
    pub added: bool,
    pub changed: bool,
    /// The same for `rare`.
    pub rare_added: bool,
    pub rare_changed: bool,
}

impl Thing {
    pub fn set_watched(&mut self, value: u8) {
        self.added |= self.watched.replace(value).is_none();
        self.changed = true;
    }

    pub fn set_rare(&mut self, value: u8) {
        self.rare_added |= self.rare.replace(value).is_none();
        self.rare_changed = true;
    }

    pub fn take_rare(&mut self) -> Option<u8> {
        (self.rare_added, self.rare_changed) = (false, false);
        self.rare.take()
    }

    /// How many `Owned`s it has, alone or inside a `Rare`.
    pub fn owns(&self) -> isize {
        isize::from(self.owned.is_some()) + isize::from(self.rare.is_some())
    }

    pub fn clear_watched(&mut self) {
        (self.watched, self.added, self.changed) = (None, false, false);
    }
}

#[derive(Clone, Default)]
pub struct Naive {
    pub things: BTreeMap<Entity, Thing>,
    /// Every handle that has been issued, except those that a restore has undone.
    issued: BTreeSet<Entity>,
}

impl Naive {
    pub fn add(&mut self, entity: Entity, mut thing: Thing) {
        assert!(self.issued.insert(entity), "{entity} was issued twice");
        (thing.added, thing.changed) = (thing.watched.is_some(), thing.watched.is_some());
        (thing.rare_added, thing.rare_changed) = (thing.rare.is_some(), thing.rare.is_some());
        self.things.insert(entity, thing);
    }

    pub fn tokens(&self) -> isize {
        self.things.values().map(|t| isize::from(t.token) + t.owns()).sum()
    }

    /// The entity and all below it, depth first.
    pub fn subtree(&self, root: Entity) -> Vec<Entity> {
        let below = self.things[&root].children.iter().flat_map(|&child| self.subtree(child));
        std::iter::once(root).chain(below).collect()
    }

    pub fn holder(&self, parent: Option<Entity>, name: &str) -> Option<Entity> {
        let mut things = self.things.iter();
        things.find(|(_, t)| t.parent == parent && t.name.as_deref() == Some(name)).map(|(&e, _)| e)
    }

    /// Whether `entity` could have this name under this parent.
    pub fn allows(&self, entity: Entity, parent: Option<Entity>, name: Option<&str>) -> bool {
        name.and_then(|name| self.holder(parent, name)).is_none_or(|holder| holder == entity)
    }

    pub fn reparent(&mut self, child: Entity, parent: Option<Entity>) {
        let old = std::mem::replace(&mut self.things.get_mut(&child).unwrap().parent, parent);
        if let Some(old) = old {
            self.things.get_mut(&old).unwrap().children.retain(|&other| other != child);
        }
        if let Some(parent) = parent {
            self.things.get_mut(&parent).unwrap().children.push(child);
        }
    }

    /// Removes a subtree, if its root is still there, and returns it depth first.
    pub fn cut(&mut self, root: Entity) -> Vec<(Entity, Thing)> {
        if !self.things.contains_key(&root) {
            return Vec::new();
        }
        self.reparent(root, None);
        self.subtree(root).into_iter().map(|e| (e, self.things.remove(&e).unwrap())).collect()
    }

    /// Adds things under new handles. Handles to anything else go through `outside`.
    pub fn paste(
        &mut self,
        things: Vec<(Entity, Thing)>,
        handles: &[Entity],
        outside: fn(Entity) -> Entity,
    ) {
        assert_eq!(things.len(), handles.len());
        let new: BTreeMap<_, _> =
            things.iter().map(|(old, _)| *old).zip(handles.iter().copied()).collect();
        for (old, mut thing) in things {
            for link in thing.link.iter_mut().chain(&mut thing.aim) {
                *link = new.get(link).copied().unwrap_or_else(|| outside(*link));
            }
            thing.parent = thing.parent.and_then(|parent| new.get(&parent).copied());
            thing.children.iter_mut().for_each(|child| *child = new[child]);
            self.add(new[&old], thing);
        }
    }

    /// The same things under another space's handles.
    pub fn renumbered(&self, counterpart: impl Fn(Entity) -> Entity) -> Self {
        let things = self.things.iter().map(|(&entity, thing)| {
            let mut thing = thing.clone();
            let handles = thing.link.iter_mut().chain(&mut thing.parent).chain(&mut thing.children);
            handles.chain(&mut thing.aim).for_each(|handle| *handle = counterpart(*handle));
            (counterpart(entity), thing)
        });
        let things: BTreeMap<_, _> = things.collect();
        Self { issued: things.keys().copied().collect(), things }
    }
}
