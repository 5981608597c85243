//! Setting a space up for this crate: the list of its types that files can hold, and its plug-in.

use spaces_ecs::{Plugin, Types};

use crate::collision::{
    Collider, ContactEvent, Contacts, Search, Survey, Swept, detect_collisions,
};
use crate::components::rooms::{Nested, Portal, Room};
use crate::components::transform::{Bounds, Transform};
use crate::index::{SpatialIndex, update_index};
use crate::waves::{SpawnBlocker, Spawner, WaveEvent, WaveProgress};

/// All of this crate's components, resources and events that saves and scene files can hold.
fn types() -> Types {
    let placed = Types::new().with::<Transform>().with::<Bounds>().with::<SpatialIndex>();
    let rooms = placed.with::<Room>().with::<Portal>().with::<Nested>();
    let collisions =
        rooms.with::<Collider>().with::<Contacts>().with::<ContactEvent>().with::<Search>();
    let casts = collisions.with::<Swept>().with::<Survey>();
    casts.with::<Spawner>().with::<SpawnBlocker>().with::<WaveProgress>().with::<WaveEvent>()
}

/// The plug-in `spatial`: this crate's types, and the systems `update_index` and `detect_collisions`. Add it after the
/// systems that move entities, or order those systems before it. Pass its [`types`](Plugin::types) to whatever loads
/// saves or scene files, such as a `Content`, so that it can read this crate's components.
///
/// ```
/// use spaces_ecs::{Schedule, Space};
/// use spaces_spatial::{Bounds, SpatialIndex, Transform};
///
/// let schedule = Schedule::new().with_plugins([&spaces_spatial::plugin()])?;
/// let mut field = Space::new("field");
/// field.spawn((Transform::IDENTITY, Bounds::default()));
/// schedule.run([&mut field], 0.1)?;
/// assert_eq!(field.resource::<SpatialIndex>().unwrap().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn plugin() -> Plugin {
    Plugin::new("spatial").with_types(&types()).with(update_index).with(detect_collisions)
}
