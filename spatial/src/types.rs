//! The list of this crate's types that files can hold.

use spaces_ecs::Types;

use crate::collision::{Collider, Contacts, Search};
use crate::components::rooms::{Nested, Portal, Room};
use crate::components::transform::{Bounds, Transform};
use crate::index::SpatialIndex;
use crate::waves::{SpawnBlocker, Spawner, WaveEvent, WaveProgress};

/// Adds all of this crate's components, resources and events to a set, for loading saves and scene
/// files.
///
/// # Panics
/// If the set has another type with the name of one of them.
#[must_use]
#[track_caller]
pub fn add_types(types: Types) -> Types {
    let placed = types.with::<Transform>().with::<Bounds>().with::<SpatialIndex>();
    let rooms = placed.with::<Room>().with::<Portal>().with::<Nested>();
    let collisions = rooms.with::<Collider>().with::<Contacts>().with::<Search>();
    collisions.with::<Spawner>().with::<SpawnBlocker>().with::<WaveProgress>().with::<WaveEvent>()
}
