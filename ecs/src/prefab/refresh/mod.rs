//! Brings a space's instances up to a new version of the content.
//!
//! The rule: the space ends as a fresh start with the new files would, apart from what the running game has changed.
//! The game's changes are found by comparing each instance with its *node*, the compiled prefab entity that it was
//! spawned from. A file gives a relation's targets as paths, and a path may lead to different entities before and after
//! the tree changes, so the work has a fixed order:
//!
//! 1. `retype` converts the values of the types whose definitions have changed.
//! 2. `plan` works out, without changing anything, which new node each entity is updated to, and which entities are
//!    spawned or despawned. `pairing` matches the children of a new node with those of the old.
//! 3. `components` notes each relation, with the targets that its old paths lead to.
//! 4. `tree` despawns what is no longer defined; `components` merges the components that hold no path; `tree` spawns
//!    what is new, and sorts the children.
//! 5. `components` follows the new `paths`, and has `merge` combine each relation with the game's changes to it.

mod components;
mod merge;
mod pairing;
mod paths;
mod plan;
mod retype;
mod tree;

use self::components::Edits;
use self::plan::Plan;
use super::library::Library;
use super::node::Node;
use crate::Space;
use crate::space::{Origin, Scenes};

/// Notes that a scene has been spawned.
pub(super) fn note_scene(space: &mut Space, scene: &Node) {
    let Some(origin) = scene.origin else { return };
    let Scenes(mut spawned) = space.resource::<Scenes>().cloned().unwrap_or_default();
    // To keep the list from growing for ever, drop earlier spawns of this scene whose entities must be gone. If the
    // scene has named entities, that is all earlier spawns, or the names would have been taken and this spawn would
    // have failed. Otherwise it is the oldest spawn, once there are more spawns than the space has entities.
    let is_same = |other: &Origin| other.definition == origin.definition;
    if scene.children.iter().any(|child| child.name.is_some()) {
        spawned.retain(|other| !is_same(other));
    } else if spawned.iter().filter(|other| is_same(other)).count() > space.len()
        && let Some(oldest) = spawned.iter().position(is_same)
    {
        spawned.remove(oldest);
    }
    spawned.push(origin);
    space.insert_resource(Scenes(spawned));
}

pub(super) fn refresh(library: &Library, space: &mut Space) {
    retype::retype_all(library, space);
    if library.history.has_nodes() {
        let plan = Plan::new(library, space);
        let mut edits = Edits::new(library, &plan, space);
        let unnamed = tree::despawn(&plan, space);
        edits.make_those_without_paths(space);
        plan.stamp(space);
        tree::spawn(&plan, space);
        tree::rename(unnamed, space);
        edits.make_those_with_paths(space);
    }
    refresh_outbox(library, space);
}

/// Refreshes the parcels of entities that wait in the outbox to go to other spaces. They would otherwise arrive with
/// the types and values of an old version.
fn refresh_outbox(library: &Library, space: &mut Space) {
    let mut problems = Vec::new();
    for letter in space.extras.iter_mut().flat_map(|extras| extras.simulated.outbox.letters_mut()) {
        let parcel = &mut letter.parcel;
        let packed = Vec::from_iter(parcel.space.storage.entities());
        refresh(library, &mut parcel.space);
        problems.extend(parcel.space.take_problems());
        // `packed_as` holds the handle that each entity had before it was posted, by entity index. A new entity may
        // reuse the index of a despawned one, and must not inherit that handle.
        for gone in packed.into_iter().filter(|&entity| !parcel.space.contains(entity)) {
            if let Some(handle) = parcel.packed_as.get_mut(gone.index() as usize) {
                *handle = 0;
            }
        }
    }
    problems.into_iter().for_each(|problem| space.report(problem));
}
