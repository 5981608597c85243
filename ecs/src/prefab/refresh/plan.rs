//! Works out what a refresh does to the entities of a space, without changing any.
//!
//! A *node* is one entity of a compiled prefab or scene. Its *definition* is a hash that identifies it across versions
//! of the content, and a spawned entity holds that in its `Origin`. An entity *follows* the node that it is to be
//! updated to.
//!
//! Trees are walked from the top, because only a parent's new node can say which node a child now follows. A child that
//! the game has moved away from its parent keeps its definition, and follows the new version of that.

use std::rc::Rc;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::pairing;
use crate::prefab::library::Library;
use crate::prefab::node::Node;
use crate::space::{Origin, Scenes};
use crate::{ComponentType, Entity, Name, Space};

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub updates: Vec<Update<'a>>,
    pub families: Vec<Family<'a>>,
    /// The entities that are no longer defined, parents first.
    pub removed: Vec<Entity>,
    pub is_removed: HashSet<Entity>,
    /// The children that code has attached to removed entities, each with the parent that it moves up to.
    pub orphans: Vec<(Entity, Option<Entity>)>,
    /// The space's list of scenes, if that changes.
    scenes: Option<Scenes>,
}

/// An entity, the node that it was made from, and the one that it follows from now on.
pub(super) struct Update<'a> {
    pub entity: Entity,
    pub old: &'a Node,
    pub new: &'a Node,
}

/// The children of an entity, or the top-level entities of a scene, if some are added or change places.
pub(super) struct Family<'a> {
    pub parent: Option<Entity>,
    /// The children that stay, in the order of the old version.
    pub kept: Vec<Entity>,
    /// The kept and the added children, in the order of the new version.
    pub members: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Member<'a> {
    Kept(Entity),
    Added(&'a Arc<Node>),
}

impl<'a> Plan<'a> {
    pub fn new(library: &'a Library, space: &Space) -> Self {
        let (plan, visited, pairings, pending) = Default::default();
        let mut planner = Planner { library, space, plan, visited, pairings, pending };
        let instances = space.find_entities(&[ComponentType::of::<Origin>()], true);
        planner.scenes(&instances);
        instances.iter().for_each(|&entity| planner.instance(entity));
        planner.revisit_relations(&instances);
        planner.plan
    }

    /// Gives the entities and the scenes the origins of their new nodes.
    pub fn stamp(&self, space: &mut Space) {
        for Update { entity, old, new } in &self.updates {
            if !std::ptr::eq(*old, *new)
                && let (Ok(stamp), Some(origin)) = (space.get_mut::<Origin>(*entity), new.origin)
            {
                *stamp = origin;
            }
        }
        if let Some(scenes) = &self.scenes {
            space.insert_resource(scenes.clone());
        }
    }
}

/// Entities that may have been spawned from the children of a node, grouped by definition. The preferred entity is last
/// in its list.
struct Candidates(HashMap<u64, Vec<Entity>>);

impl Candidates {
    /// Of several `entities` with one definition, the first is preferred: a later one is a copy that the game
    /// made.
    fn new(space: &Space, entities: &[Entity]) -> Self {
        let mut by_definition: HashMap<u64, Vec<Entity>> = HashMap::default();
        for &entity in entities.iter().rev() {
            if let Ok(origin) = space.get::<Origin>(entity) {
                by_definition.entry(origin.definition).or_default().push(entity);
            }
        }
        Self(by_definition)
    }

    /// Removes and returns the entity that was spawned from each child of `node`. A child has none if the game has
    /// despawned or moved it.
    fn claim(&mut self, space: &Space, node: &Node) -> Vec<Option<Entity>> {
        let claim = |child: &Arc<Node>| {
            let entities = self.0.get_mut(&child.origin?.definition)?;
            let has_its_name = |&entity: &Entity| {
                space.get::<Name>(entity).ok().map(Name::as_str) == child.name.as_deref()
            };
            match entities.iter().rposition(has_its_name) {
                Some(position) => Some(entities.remove(position)),
                None => entities.pop(),
            }
        };
        node.children.iter().map(claim).collect()
    }
}

struct Planner<'a, 's> {
    library: &'a Library,
    space: &'s Space,
    plan: Plan<'a>,
    /// The entities that have been planned for already.
    visited: HashSet<Entity>,
    /// A cache of how children are paired, by old and new node. All instances of a prefab share one pairing.
    pairings: HashMap<[*const Node; 2], Rc<[Option<usize>]>>,
    /// Updates whose children have not been looked at yet.
    pending: Vec<Update<'a>>,
}

impl<'a> Planner<'a, '_> {
    fn origin(&self, entity: Entity) -> Option<Origin> {
        self.space.get::<Origin>(entity).ok().copied()
    }

    fn parent(&self, entity: Entity) -> Option<Entity> {
        self.space.parent(entity).ok().flatten()
    }

    /// The node that `child` was made from. If this process never loaded that version, it falls back to `listed`, the
    /// child's node in the parent's old node.
    fn made_from(&self, child: Entity, listed: &'a Node) -> &'a Node {
        self.origin(child).and_then(|origin| self.library.exactly(origin)).unwrap_or(listed)
    }

    fn scenes(&mut self, instances: &[Entity]) {
        let Some(Scenes(mut scenes)) = self.space.resource::<Scenes>().cloned() else { return };
        if scenes.iter().all(|&origin| self.library.outdated(origin).is_none()) {
            return;
        }
        let mut instances = instances.to_vec();
        instances.sort_by_cached_key(|&entity| (self.parent(entity).is_some(), entity));
        let mut candidates = Candidates::new(self.space, &instances);
        // The latest scene is matched with its entities first, since an earlier scene may have included the same file
        // and would take them.
        for (age, origin) in scenes.iter_mut().rev().enumerate() {
            let Some(old) = self.library.made_from(*origin) else { continue };
            let entities = candidates.claim(self.space, old);
            // An earlier scene with no entities left has been replaced by a later one, and must not gain new
            // entities.
            let stands = age == 0 || entities.is_empty() || entities.iter().any(Option::is_some);
            if stands && let Some(new) = self.library.successor(origin.definition) {
                self.children(self.holder(&entities), &entities, old, new);
                *origin = new.origin.unwrap_or(*origin);
            }
        }
        self.plan.scenes = Some(Scenes(scenes));
        self.finish_pending();
    }

    /// The entity that code has made the parent of a whole scene, given the scene's remaining top-level entities. It
    /// takes at least two with the same parent: a single one was more likely reparented by itself, as when a player
    /// picks up an item.
    fn holder(&self, entities: &[Option<Entity>]) -> Option<Entity> {
        let parents = Vec::from_iter(entities.iter().flatten().map(|&entity| self.parent(entity)));
        match parents[..] {
            [first, _, ..] if parents.iter().all(|&parent| parent == first) => first,
            _ => None,
        }
    }

    /// Plans the update of an entity whose node has been edited, unless it was already planned as a child of another.
    /// Any such ancestors are planned first.
    fn instance(&mut self, entity: Entity) {
        let mut lineage = Vec::new();
        let mut next = Some(entity);
        while let Some(entity) = next
            && let Some(origin) = self.origin(entity)
            && let Some(old) = self.library.outdated(origin)
            && !self.visited.contains(&entity)
        {
            lineage.push((entity, old, self.library.successor(origin.definition)));
            next = self.parent(entity);
        }
        for (entity, old, new) in lineage.into_iter().rev() {
            // The instances of a prefab that is no longer defined stay as they are.
            if self.visited.insert(entity)
                && let Some(new) = new
            {
                self.pending.push(Update { entity, old, new });
                self.finish_pending();
            }
        }
    }

    fn finish_pending(&mut self) {
        while let Some(update) = self.pending.pop() {
            let children = self.space.children(update.entity).unwrap_or_default();
            let entities = Candidates::new(self.space, children).claim(self.space, update.old);
            self.children(Some(update.entity), &entities, update.old, update.new);
            self.plan.updates.push(update);
        }
    }

    /// Plans for the children of `parent`. `entities` has the entity of each child of `old`.
    fn children(
        &mut self,
        parent: Option<Entity>,
        entities: &[Option<Entity>],
        old: &'a Node,
        new: &'a Node,
    ) {
        let pairing = self.pairings.entry([old, new]);
        let successors = pairing.or_insert_with(|| pairing::successors(old, new).into()).clone();
        let mut members = Vec::from_iter(new.children.iter().map(Member::Added).map(Some));
        let mut kept = Vec::new();
        for ((listed, &entity), &successor) in old.children.iter().zip(entities).zip(&*successors) {
            match (entity, successor) {
                (Some(entity), Some(position)) => {
                    members[position] = Some(Member::Kept(entity));
                    kept.push(entity);
                    let (old, new) = (self.made_from(entity, listed), &*new.children[position]);
                    if old.origin != new.origin && self.visited.insert(entity) {
                        self.pending.push(Update { entity, old, new });
                    }
                }
                // An entity that the game has despawned stays gone.
                (None, Some(position)) => members[position] = None,
                (Some(entity), None) if self.parent(entity) == parent => {
                    self.remove(entity, listed, parent);
                }
                (_, None) => {}
            }
        }
        let members = Vec::from_iter(members.into_iter().flatten());
        let is_at = |(member, &entity): (&Member, &Entity)| matches!(*member, Member::Kept(own) if own == entity);
        if members.len() > kept.len() || !members.iter().zip(&kept).all(is_at) {
            self.plan.families.push(Family { parent, kept, members });
        }
    }

    /// Plans to despawn an entity, with the descendants that were spawned from its node. Descendants that the game has
    /// attached become children of `heir`.
    fn remove(&mut self, top: Entity, listed: &'a Node, heir: Option<Entity>) {
        let mut pending = vec![(top, listed)];
        while let Some((entity, listed)) = pending.pop() {
            if !self.plan.is_removed.insert(entity) {
                continue;
            }
            self.visited.insert(entity);
            self.plan.removed.push(entity);
            let node = self.made_from(entity, listed);
            let children = self.space.children(entity).unwrap_or_default();
            let entities = Candidates::new(self.space, children).claim(self.space, node);
            let own: HashSet<Entity> = entities.iter().flatten().copied().collect();
            let others = children.iter().filter(|child| !own.contains(child));
            self.plan.orphans.extend(others.map(|&child| (child, heir)));
            let claimed = entities.into_iter().zip(&node.children);
            pending.extend(claimed.filter_map(|(entity, child)| Some((entity?, &**child))));
        }
    }

    /// Adds an update for each remaining instance that has a relation. Once entities are spawned or despawned, a
    /// relation's path may lead to another entity, even in an instance whose node has not changed.
    fn revisit_relations(&mut self, instances: &[Entity]) {
        if self.plan.removed.is_empty() && self.plan.families.is_empty() {
            return;
        }
        let updated: HashSet<Entity> =
            self.plan.updates.iter().map(|update| update.entity).collect();
        for &entity in instances {
            if let Some(node) = self.origin(entity).and_then(|own| self.library.made_from(own))
                && node.parts.iter().any(|part| part.component.ty().is_relation())
                && !updated.contains(&entity)
                && !self.plan.is_removed.contains(&entity)
            {
                self.plan.updates.push(Update { entity, old: node, new: node });
            }
        }
    }
}
