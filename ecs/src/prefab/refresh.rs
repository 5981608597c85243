//! Brings a space's instances up to a new version of the content.
//!
//! Each value is merged three ways: it takes the new default only if it still has the old one.
//! Trees are walked from the top, because only a parent's new node can say which definition a child
//! now follows. A child that has left its parent follows the definition that it had.

use std::sync::Arc;

use ahash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::library::Library;
use super::node::{Node, Origin, Part};
use super::template::template;
use crate::{AnyComponent, Component, ComponentType, Entity, Error, Space, Value};

/// The scenes that were spawned in a space, so that a reload can add and remove their entities.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(name = "spaces::Scenes")]
pub(super) struct Scenes(pub Vec<Origin>);

/// An entity, and the definition that it now follows if that is not the one in its origin.
type Job<'a> = (Entity, Option<&'a Arc<Node>>);

pub(super) fn refresh(library: &Library, space: &mut Space) {
    for &old in &library.history.types {
        if let Some(new) = library.types.get(old.name()) {
            for entity in space.find_entities(&[old], true) {
                retype(space, entity, old, new).unwrap_or_else(|error| space.report(error));
            }
        }
    }
    if !library.history.has_nodes() {
        return;
    }
    let mut refresher = Refresher { library, space, jobs: Vec::new() };
    refresher.start();
    while let Some((entity, new)) = refresher.jobs.pop() {
        refresher.entity(entity, new);
    }
}

/// A component in the new definition of its type. Fields that still fit keep their values.
fn convert(old: &Value, new: ComponentType) -> Result<AnyComponent, Error> {
    let mut component = AnyComponent::from_value(new, &Value::None).map_err(Error::other)?;
    for field in old.fields() {
        // A field that is gone, or whose value is not of its new type, is left behind.
        let _ = component.patch(&Value::from_fields([field.clone()]));
    }
    Ok(component)
}

fn retype(
    space: &mut Space,
    entity: Entity,
    old: ComponentType,
    new: ComponentType,
) -> Result<(), Error> {
    let component = convert(&space.read(entity, old)?, new)?;
    space.remove_type(entity, old)?;
    space.insert_any(entity, component)
}

struct Refresher<'a> {
    library: &'a Library,
    space: &'a mut Space,
    /// A stack, since code may have made chains of instances as deep as it liked.
    jobs: Vec<Job<'a>>,
}

impl<'a> Refresher<'a> {
    fn origin(&self, entity: Entity) -> Option<Origin> {
        self.space.get::<Origin>(entity).ok().copied()
    }

    fn outdated(&self, entity: Entity) -> Option<&'a Arc<Node>> {
        self.library.outdated(self.origin(entity)?)
    }

    fn parent(&self, entity: Entity) -> Option<Entity> {
        self.space.parent(entity).ok().flatten()
    }

    /// Queues the top of each outdated tree, and brings the lists of scenes up to date.
    fn start(&mut self) {
        let instances = self.space.find_entities(&[ComponentType::of::<Origin>()], true);
        let is_top = |&&entity: &&Entity| {
            self.outdated(entity).is_some()
                && self.parent(entity).and_then(|p| self.outdated(p)).is_none()
        };
        self.jobs = instances.iter().rev().filter(is_top).map(|&entity| (entity, None)).collect();

        let Some(Scenes(mut scenes)) = self.space.resource::<Scenes>().cloned() else { return };
        let roots: Vec<_> =
            instances.into_iter().filter(|&entity| self.parent(entity).is_none()).collect();
        let present: HashSet<u64> =
            roots.iter().filter_map(|&root| Some(self.origin(root)?.definition)).collect();
        // A scene of which nothing is left has made way for another, and must not grow back.
        let stands = |scene: &Node| {
            let mut own = scene.children.iter().filter_map(|child| child.origin);
            scene.children.is_empty() || own.any(|origin| present.contains(&origin.definition))
        };
        for origin in &mut scenes {
            if let Some(old) = self.library.outdated(*origin).filter(|old| stands(old))
                && let Some(new) = self.library.nodes.get(&origin.definition)
            {
                self.children(None, &roots, old, new);
                *origin = new.origin.unwrap_or(*origin);
            }
        }
        self.space.insert_resource(Scenes(scenes));
    }

    fn entity(&mut self, entity: Entity, new: Option<&'a Arc<Node>>) {
        let Some(origin) = self.origin(entity) else { return };
        let current = self.library.nodes.get(&origin.definition);
        let outdated = self.library.outdated(origin);
        let children = self.space.children(entity).unwrap_or_default().to_vec();
        // Instances that code has put below this one. Its own children are queued later, and so done first.
        let riders =
            children.iter().filter(|&&child| outdated.is_some() && self.outdated(child).is_some());
        self.jobs.extend(riders.map(|&child| (child, None)).collect::<Vec<_>>());

        // The instances of a prefab that is no longer defined stay as they are.
        let (Some(old), Some(new)) = (outdated.or(current), new.or(current)) else { return };
        let Some(origin) = new.origin.filter(|&new| new != origin) else { return };
        let gone = old.parts.iter().filter(|part| new.part(part.name()).is_none());
        let changes = gone.map(|part| (Some(&**part), None));
        let required =
            Vec::from_iter(new.parts.iter().flat_map(|part| part.component.ty().required()));
        for (old, new) in
            changes.chain(new.parts.iter().map(|part| (old.part(part.name()), Some(&**part))))
        {
            self.component(entity, old, new, &required)
                .unwrap_or_else(|error| self.space.report(error));
        }
        if let Ok(stamp) = self.space.get_mut::<Origin>(entity) {
            *stamp = origin;
            self.children(Some(entity), &children, old, new);
        }
    }

    fn component(
        &mut self,
        entity: Entity,
        old: Option<&Part>,
        new: Option<&Part>,
        required: &[ComponentType],
    ) -> Result<(), Error> {
        let Some(part) = new.or(old) else { return Ok(()) };
        let mut ty = part.component.ty();
        if self.library.history.types.contains(&ty) {
            // The entity's component has been converted, if there is a type to convert it to.
            ty = self.library.types.get(ty.name()).unwrap_or(ty);
        }
        let present = self.space.has_type(entity, ty);
        // What code has added or removed stays so.
        let old = match (old, present) {
            (Some(old), true) => old,
            (None, false) => {
                let copy = part.component.try_clone();
                return copy.map_or(Ok(()), |copy| self.space.insert_any(entity, copy));
            }
            // Another component has brought it, so its default stands in for an old definition.
            (None, true) if required.contains(&ty) => {
                let Some(new) = &part.value else { return Ok(()) };
                let default = AnyComponent::required(ty).value().map_err(Error::other)?;
                return self.space.patch(
                    entity,
                    ty,
                    &merge(&self.space.read(entity, ty)?, &default, new),
                );
            }
            _ => return Ok(()),
        };
        let converted;
        let default = match &old.value {
            Some(value) if old.component.ty() != ty => {
                converted = convert(value, ty)?.value().map_err(Error::other)?;
                &converted
            }
            Some(value) => value,
            None if new.is_none() => return self.space.remove_type(entity, ty),
            None => return Ok(()),
        };
        match new.map(|new| new.value.as_ref()) {
            None if required.contains(&ty) && self.space.read(entity, ty)? == *default => {
                self.space.insert_any(entity, AnyComponent::required(ty))
            }
            None if self.space.read(entity, ty)? == *default => self.space.remove_type(entity, ty),
            // Its paths have become handles, so there is no telling whether play has changed it.
            None if ty.is_relation() => self.space.remove_type(entity, ty),
            Some(Some(new)) if ty.is_relation() && new != default => {
                self.space.patch(entity, ty, new)
            }
            Some(Some(new)) if new != default => {
                let now = self.space.read(entity, ty)?;
                let merged = merge(&now, default, new);
                if merged == now { Ok(()) } else { self.space.patch(entity, ty, &merged) }
            }
            _ => Ok(()),
        }
    }

    /// Matches the `present` children of `parent` with the old node's, and those with the new node's.
    fn children(
        &mut self,
        parent: Option<Entity>,
        present: &[Entity],
        old: &'a Node,
        new: &'a Node,
    ) {
        let mut added: HashMap<u64, _> =
            new.children.iter().map(|child| (child.slot(), child)).collect();
        let pair =
            |child: &Arc<Node>| Some((child.origin?.definition, added.remove(&child.slot())));
        let successors: HashMap<u64, Option<&Arc<Node>>> =
            old.children.iter().filter_map(pair).collect();
        for &child in present.iter().rev() {
            match self.origin(child).and_then(|origin| successors.get(&origin.definition)) {
                Some(&Some(new)) => self.jobs.push((child, Some(new))),
                Some(None) => self.despawn(child, parent),
                None => {}
            }
        }
        for child in new.children.iter().filter(|child| added.contains_key(&child.slot())) {
            let spawned = template(std::slice::from_ref(child))
                .and_then(|template| self.space.spawn_template(&template, parent, [()]).map(drop));
            spawned.unwrap_or_else(|error| self.space.report(error));
        }
    }

    /// Despawns an entity that is no longer defined. What code has put below it moves up to `heir`.
    fn despawn(&mut self, top: Entity, heir: Option<Entity>) {
        let (mut doomed, mut strangers) = (vec![top], Vec::new());
        while let Some(entity) = doomed.pop() {
            let current =
                self.origin(entity).and_then(|origin| self.library.nodes.get(&origin.definition));
            let own = self.outdated(entity).or(current).into_iter().flat_map(|node| &node.children);
            let own: HashSet<u64> =
                own.filter_map(|child| Some(child.origin?.definition)).collect();
            for &child in self.space.children(entity).unwrap_or_default() {
                let is_own =
                    self.origin(child).is_some_and(|origin| own.contains(&origin.definition));
                if is_own { &mut doomed } else { &mut strangers }.push(child);
            }
        }
        let mut rescue = |stranger| {
            self.jobs.push((stranger, None));
            match heir {
                Some(heir) => self.space.set_parent(stranger, heir),
                None => self.space.remove_parent(stranger),
            }
        };
        let done =
            strangers.into_iter().try_for_each(&mut rescue).and_then(|()| self.space.despawn(top));
        done.unwrap_or_else(|error| self.space.report(error));
    }
}

/// The value `now`, with the parts that still have their `old` default changed to the `new` one.
/// A list, and so a vector, is one part.
fn merge(now: &Value, old: &Value, new: &Value) -> Value {
    match (now, old, new) {
        (Value::Struct(fields), Value::Struct(_), Value::Struct(new_fields)) => {
            // serde may leave out a field that is `None` or empty.
            let omitted = new_fields.iter().filter(|(name, _)| now.field(name).is_none());
            Value::from_fields(fields.iter().chain(omitted).filter_map(|(name, _)| {
                let [was, old, new] =
                    [now, old, new].map(|value| value.field(name).unwrap_or(&Value::None));
                let merged = merge(was, old, new);
                (merged != *was || now.field(name).is_some()).then(|| (name.clone(), merged))
            }))
        }
        (Value::Variant(name, now), Value::Variant(was, old), Value::Variant(is, new))
            if name == was && name == is =>
        {
            Value::Variant(name.clone(), Box::new(merge(now, old, new)))
        }
        _ if now == old => new.clone(),
        _ => now.clone(),
    }
}
