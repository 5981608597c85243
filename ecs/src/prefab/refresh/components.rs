//! Adds, removes and merges the components of the entities that a reload updates.
//!
//! A *node* is one entity of a compiled prefab or scene, and a `Part` is one of its components. Each entity is updated
//! from its old node to a new one. A file gives a relation's targets as paths, so relations are resolved again for each
//! entity.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use ahash::HashMap;

use super::merge::merge;
use super::paths::Paths;
use super::plan::{Plan, Update};
use super::retype::convert;
use crate::prefab::library::Library;
use crate::prefab::node::{Node, Part};
use crate::{AnyComponent, ComponentType, Entity, Error, Key, Space, Value};

/// One component, as the old and the new version of a node have it. At least one of the two is `Some`.
struct Change {
    old: Option<Arc<Part>>,
    new: Option<Arc<Part>>,
}

impl Change {
    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.new.iter().chain(&self.old).map(|part| &**part)
    }

    fn ty(&self) -> ComponentType {
        self.parts().next().expect("a change has a part").component.ty()
    }

    fn is_relation(&self) -> bool {
        self.parts().any(|part| part.component.ty().is_relation())
    }

    fn has_new_paths(&self) -> bool {
        self.new.as_ref().is_some_and(|part| !part.paths.is_empty())
    }
}

/// The components that differ between two nodes, and all relations, in the order in which to change them.
fn changes(old: &Node, new: &Node) -> Vec<Rc<Change>> {
    let [old, new] = [old, new].map(parts_with_required);
    let namesake = |parts: &[Arc<Part>], part: &Part| {
        parts.iter().find(|other| other.name() == part.name()).cloned()
    };
    let gone = old.iter().filter(|part| namesake(&new, part).is_none());
    let mut gone = Vec::from_iter(gone.map(|part| Change { old: Some(part.clone()), new: None }));
    let mut others = Vec::new();
    for part in &new {
        let change = Change { old: namesake(&old, part), new: Some(part.clone()) };
        let is_same = change
            .old
            .as_ref()
            .is_some_and(|old| (&old.value, &old.unwritten) == (&part.value, &part.unwritten));
        if !is_same || change.is_relation() {
            others.push(change);
        }
    }
    // A component is removed before those that it requires, and added after them.
    gone.sort_by_key(|change| Reverse(change.ty().required().count()));
    others.sort_by_key(|change| change.ty().required().count());
    gone.into_iter().chain(others).map(Rc::new).collect()
}

/// All that an entity is spawned with: the node's components, and the defaults of those that they require.
fn parts_with_required(node: &Node) -> Vec<Arc<Part>> {
    let mut parts = node.parts.clone();
    for ty in node.parts.iter().flat_map(|part| part.component.ty().required()) {
        if parts.iter().all(|part| part.component.ty() != ty) {
            parts.push(Arc::new(Part::new(Arc::new(AnyComponent::required(ty)))));
        }
    }
    parts
}

/// A node's component, as one entity would get it if it were spawned now.
struct Resolved {
    component: Arc<AnyComponent>,
    /// The relation's paths that find no entity.
    missed: Vec<Key>,
    /// Whether the relation has no target left. A spawn leaves such a relation out.
    is_lost: bool,
}

impl Resolved {
    /// Resolves the part's paths relative to the entity `holder`. If the component's type has been redefined since the
    /// part was compiled, it converts the component to `ty`.
    fn new(
        part: &Part,
        ty: ComponentType,
        space: &Space,
        holder: Entity,
        paths: &Paths<'_>,
    ) -> Result<Self, Error> {
        let (mut component, mut missed) = (part.component.clone(), Vec::new());
        if !part.paths.is_empty() {
            let mut targets = HashMap::default();
            for (stand_in, path) in &part.paths {
                let target = paths.follow(space, holder, path);
                if target.is_none() {
                    missed.push(path.clone());
                }
                targets.insert(*stand_in, target.unwrap_or(stand_in.severed()));
            }
            let mut copy = component.try_clone().expect("a part is Clone");
            let map = |handle| targets.get(&handle).copied().unwrap_or(handle);
            space.id().scope(|| copy.retarget(map, |target| space.contains(target)))?;
            component = Arc::new(copy);
        }
        if component.ty() != ty {
            component = Arc::new(convert(ty, [&component.value()?])?);
        }
        let is_lost =
            !missed.is_empty() && !component.value()?.has_handle(&|target| space.contains(target));
        Ok(Self { component, missed, is_lost })
    }

    /// The value, if the type has `Serialize`. Usually it is borrowed from the part.
    fn value<'p>(&self, part: &'p Part) -> Option<Cow<'p, Value>> {
        if Arc::ptr_eq(&self.component, &part.component) {
            return part.value.as_ref().map(Cow::Borrowed);
        }
        self.component.value().ok().map(Cow::Owned)
    }
}

/// An entity's current value of a component, and the value that its old node would give it.
struct Before {
    ty: ComponentType,
    is_present: bool,
    now: Option<Value>,
    old: Option<Resolved>,
    /// Whether the entity's value no longer equals `now`, because targets that the edit removes were taken out
    /// of it.
    is_released: bool,
}

struct Edit {
    entity: Entity,
    change: Rc<Change>,
    /// For a relation, its state from before the reload spawned or despawned any entity. `None` for other components,
    /// which are read when they are edited.
    before: Option<Box<Before>>,
}

/// The changes to components that are still to be made.
pub(super) struct Edits<'a> {
    library: &'a Library,
    plan: &'a Plan<'a>,
    paths: Paths<'a>,
    edits: Vec<Edit>,
}

impl<'a> Edits<'a> {
    /// Lists the edits. It also removes from relations the targets that the reload is about to despawn, since
    /// despawning a target could otherwise despawn the entities that point at it.
    pub fn new(library: &'a Library, plan: &'a Plan<'a>, space: &mut Space) -> Self {
        let mut this = Self { library, plan, paths: Paths::new(library), edits: Vec::new() };
        let mut known: HashMap<[*const Node; 2], _> = HashMap::default();
        for &Update { entity, old, new } in &plan.updates {
            for change in &*known.entry([old, new]).or_insert_with(|| changes(old, new)) {
                let mut edit = Edit { entity, change: change.clone(), before: None };
                if change.is_relation() {
                    match this.release(space, entity, change) {
                        Ok(before) => edit.before = Some(Box::new(before)),
                        Err(error) => space.report(error),
                    }
                }
                this.edits.push(edit);
            }
        }
        this
    }

    pub fn make_those_without_paths(&mut self, space: &mut Space) {
        for edit in std::mem::take(&mut self.edits) {
            if edit.change.has_new_paths() {
                self.edits.push(edit);
            } else {
                self.make(space, edit).unwrap_or_else(|error| space.report(error));
            }
        }
    }

    pub fn make_those_with_paths(mut self, space: &mut Space) {
        self.paths = Paths::new(self.library);
        for edit in std::mem::take(&mut self.edits) {
            self.make(space, edit).unwrap_or_else(|error| space.report(error));
        }
    }

    fn removes(&self, entity: Entity) -> bool {
        self.plan.is_removed.contains(&entity)
    }

    fn before(&self, space: &Space, entity: Entity, change: &Change) -> Result<Before, Error> {
        let Library { types, history, .. } = self.library;
        let mut ty = change.ty();
        if history.types.contains(&ty) {
            // If the files no longer define the type, the entity has whichever version it last had.
            let held = || space.components(entity).ok()?.find(|own| own.name() == ty.name());
            ty = types.get(ty.name()).or_else(held).unwrap_or(ty);
        }
        let is_present = space.has_type(entity, ty);
        let now = if is_present { space.read(entity, ty).ok() } else { None };
        let old = change.old.as_ref().map(|old| Resolved::new(old, ty, space, entity, &self.paths));
        Ok(Before { ty, is_present, now, old: old.transpose()?, is_released: false })
    }

    fn release(&self, space: &mut Space, entity: Entity, change: &Change) -> Result<Before, Error> {
        let mut before = self.before(space, entity, change)?;
        let Some(mut value) = before.now.clone() else { return Ok(before) };
        value.visit_mut(|part| {
            if let Value::Entity(target) = part
                && self.removes(*target)
            {
                (*target, before.is_released) = (Entity::DANGLING, true);
            }
        });
        if before.is_released {
            space.rewrite(entity, before.ty, &value)?;
        }
        Ok(before)
    }

    fn make(&self, space: &mut Space, Edit { entity, change, before }: Edit) -> Result<(), Error> {
        // A hook may have despawned the entity.
        if !space.contains(entity) {
            return Ok(());
        }
        let before = match before {
            Some(before) => *before,
            None => self.before(space, entity, &change)?,
        };
        let ty = before.ty;
        let old = before.old.as_ref().zip(change.old.as_ref());
        let old = old.and_then(|(resolved, part)| resolved.value(part));
        let is_untouched = match (&before.now, &old) {
            (Some(now), Some(old)) => self.library.differs_only_in_progress(ty, now, old),
            // Without `Serialize` the values cannot be compared, so the file's value wins.
            _ => true,
        };
        let Some(part) = &change.new else {
            return if is_untouched { remove(space, entity, ty) } else { Ok(()) };
        };

        let new = Resolved::new(part, ty, space, entity, &self.paths)?;
        let inserts = match (&before.old, before.is_present) {
            (None, false) => true,
            // The relation is missing because it had no target, and not because the game removed it.
            (Some(old), false) if old.is_lost => true,
            // A component that the game has added or removed stays that way.
            (None, true) | (Some(_), false) => return Ok(()),
            // The component is replaced and not merged, so that run-time state such as a script's `started` flag is
            // reset.
            (Some(_), true) if is_untouched && self.library.has_progress(ty) => true,
            (Some(was), true) => {
                if let (Some(now), Some(old), Some(value)) = (&before.now, &old, new.value(part)) {
                    let merged = merge(ty, [now, old, &value], &|target| self.removes(target));
                    if change.parts().any(|other| other.unwritten != part.unwritten) {
                        // `merged` lacks the fields that serde does not serialise, and the edit has changed those. So
                        // start from the new component, which has them, and apply `merged` to it.
                        let mut component = new.component.try_clone().expect("a part is Clone");
                        component.patch(&merged)?;
                        space.insert_any(entity, component)?;
                    } else if before.is_released || merged != *now {
                        write(space, entity, ty, &merged, new.is_lost)?;
                    } else if new.is_lost && !was.is_lost && is_untouched {
                        remove(space, entity, ty)?;
                    }
                }
                false
            }
        };
        if inserts && !new.is_lost {
            space.insert_any(entity, new.component.try_clone().expect("a part is Clone"))?;
        }
        // As at a spawn, a path that finds no entity is reported, unless the old version had the same unresolved path.
        let known = before.old.as_ref().map_or(&[][..], |old| &old.missed);
        for path in new.missed.iter().filter(|path| !known.contains(path)) {
            if let Err(error) = space.find_from(entity, path.as_str()) {
                let cause = format!("its {} has no target: {error}", ty.name()).into();
                space.report(Error::BadValue { subject: space.subject(entity).into(), cause });
            }
        }
        Ok(())
    }
}

/// Gives a component its merged value. `is_lost` says that none of its paths leads anywhere.
fn write(
    space: &mut Space,
    entity: Entity,
    ty: ComponentType,
    value: &Value,
    is_lost: bool,
) -> Result<(), Error> {
    if is_lost && !value.has_handle(&|target| space.contains(target)) {
        remove(space, entity, ty)
    } else if space.has_type(entity, ty) {
        space.rewrite(entity, ty, value)
    } else {
        // A relation may have been removed along with its last target.
        space.insert_value(entity, ty, value)
    }
}

/// Removes a component. If a component that the game has added requires it, it is reset to its default instead.
fn remove(space: &mut Space, entity: Entity, ty: ComponentType) -> Result<(), Error> {
    if !space.has_type(entity, ty) {
        return Ok(());
    }
    if !space.components(entity)?.any(|other| other.required().any(|required| required == ty)) {
        return space.remove_type(entity, ty);
    }
    let default = AnyComponent::required(ty);
    if space.read(entity, ty).ok() == default.value().ok() {
        return Ok(());
    }
    space.insert_any(entity, default)
}
