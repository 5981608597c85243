//! Collisions and casts: which colliders touch, events when that changes, and what a ray or a moving shape hits.
//!
//! `collider` has the component, `solid` has the exact tests between stationary shapes, and `obstacle` has the
//! tests for moving shapes.
//!
//! A *detection* is one call of [`detect_collisions`]. `search` finds the touching pairs with a `grove` (a set of
//! bounding volume trees), and keeps only caches that can be rebuilt from the components. `swept` adds the pairs that
//! meet between two detections. The pairs that touched at the last detection are stored in [`Contacts`], which is
//! forked and saved with the space, so a fork or a loaded save continues with exactly the same events.
//!
//! `cast` describes a ray cast, a shape sweep or an overlap test. `survey` is the resource that keeps a second
//! grove up to date for casts, `colliders` answers casts from that grove, and `slide` uses casts to move a
//! character.

mod cast;
mod collider;
mod colliders;
mod contacts;
mod grove;
mod obstacle;
mod search;
mod slide;
mod solid;
mod survey;
mod swept;

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Error, Space};

pub use self::cast::{Cast, CastHit};
pub use self::collider::{Collider, Shape};
pub use self::colliders::Colliders;
pub use self::contacts::Contacts;
pub(crate) use self::search::Search;
pub use self::slide::Slide;
pub(crate) use self::survey::Survey;
pub use self::survey::{Casts, update_colliders};
pub use self::swept::{Impact, Swept};
use crate::catalog::Catalog;
use crate::components::problem::LeftOut;
use crate::components::transform::Transform;
use crate::geometry::Segment;
use crate::index::{SpatialIndex, update_hierarchy, world_transform};

/// An event that is emitted to each of two entities when they start to touch. Receive it with [`Space::observe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollisionBegan {
    /// What the entity touches. An earlier observer may have despawned it.
    pub other: Entity,
    /// When and where they met, if either is [`Swept`] and has moved.
    pub impact: Option<Impact>,
}

/// An event that is emitted to each of two entities when they no longer touch, or when one has lost its collider or
/// been despawned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollisionEnded {
    /// What the entity touched. It may be dead.
    pub other: Entity,
}

/// Broadcast when two colliders start or stop touching. A system that takes an `EventReader` of these gets each event
/// once and in order, even if it runs more or less often than [`detect_collisions`]. The events are sent only in a
/// space that has such a reader.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// # use spaces_spatial::ContactEvent;
/// fn thuds(mut contacts: EventReader<ContactEvent>) {
///     for contact in contacts.read() {
///         if let ContactEvent::Began(one, other) = contact {
///             println!("{one} hits {other}");
///         }
///     }
/// }
/// # let _ = Schedule::new().with(thuds);
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces::ContactEvent")]
pub enum ContactEvent {
    /// The two have started to touch. Either may have died since.
    Began(Entity, Entity),
    /// The two no longer touch, or one has lost its collider or been despawned.
    Ended(Entity, Entity),
}

/// Finds the [`Collider`]s that overlap or touch, and tells both entities of each change. Use it as a
/// system, after those that move things. It calls [`update_index`](crate::update_index) first.
///
/// All [`CollisionEnded`] events come first and then all [`CollisionBegan`], pair by pair in the order of
/// [`Contacts`], which is the same after a fork, a restore or a load. The exception is that `CollisionBegan` events
/// with an [`Impact`] come before the other `CollisionBegan` events, the earliest first. [`ContactEvent`]s have
/// that order too.
///
/// A detection searches only around the colliders that have changed, on all threads. Moving a `Nested` entity
/// changes all the colliders inside it. Each `Swept` collider is looked at in every detection, even at rest.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Collider, CollisionBegan, Shape, Transform, detect_collisions};
///
/// #[derive(spaces_ecs::Component)]
/// struct Coin;
///
/// let mut space = Space::new("arcade");
/// space.observe::<Coin, CollisionBegan>(|space, touch| space.despawn(touch.entity()));
/// space.spawn((Transform::IDENTITY, Collider::default()));
/// let coin = space.spawn((Coin, Transform::IDENTITY, Collider::new(Shape::Sphere(0.2))));
/// detect_collisions(&mut space);
/// assert!(!space.contains(coin));
/// ```
pub fn detect_collisions(space: &mut Space) {
    let in_use = |table| Catalog::<Collider>::rows_in(&table) > 0;
    if space.resource::<Contacts>().is_none() && !space.tables().any(in_use) {
        return;
    }
    update_hierarchy(space);
    let now = space.mark();
    let mut search = space.remove_resource::<Search>().unwrap_or_default();
    let mut contacts = space.remove_resource::<Contacts>().unwrap_or_default();
    let hierarchy = space.resource::<SpatialIndex>().and_then(SpatialIndex::hierarchy);
    let is_changed = search.update(space, hierarchy, now);
    if is_changed {
        let invalid = LeftOut::tally(search.invalid());
        search.left_out.check(space, "Collider", invalid);
    }
    let paths = swept::take_paths(space, &mut contacts);
    // This runs even if no collider has changed, since a restore may have brought back other contacts.
    let has_advanced = search.touching().is_some_and(|touching| {
        let meetings = swept::meetings(&paths, search.grove(), &contacts);
        contacts.advance(touching, meetings)
    });
    if !has_advanced {
        contacts.stand_still();
        if is_changed || !paths.is_empty() {
            let most = Contacts::MAX;
            space.report(Error::other(format!(
                "collisions were not updated: more than {most} pairs of colliders touch"
            )));
        }
    }
    if contacts.has_changed() && space.has_event_readers::<ContactEvent>() {
        contacts.ended().iter().for_each(|&(a, b)| space.send(ContactEvent::Ended(a, b)));
        contacts.beginnings().for_each(|(a, b, _)| space.send(ContactEvent::Began(a, b)));
    }
    // Copy the pairs out of `contacts`. It goes back into the space, which the observers then borrow mutably.
    let (mut ended, mut began) = std::mem::take(&mut search.announcements);
    ended.extend_from_slice(contacts.ended());
    began.extend(contacts.beginnings());
    space.insert_resource(search);
    space.insert_resource(contacts);

    // `emit` fails only if the entity has been despawned, and then there is nobody to tell.
    for (a, b) in ended.drain(..) {
        _ = space.emit(a, CollisionEnded { other: b });
        _ = space.emit(b, CollisionEnded { other: a });
    }
    for (a, b, impact) in began.drain(..) {
        _ = space.emit(a, CollisionBegan { other: b, impact });
        _ = space.emit(b, CollisionBegan { other: a, impact: impact.map(Impact::mirrored) });
    }
    if let Some(search) = space.resource_mut::<Search>() {
        search.announcements = (ended, began);
    }
}

/// Adds the outline of every collider in a space, for a debug view.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Collider, Transform, outline_colliders};
///
/// let mut space = Space::new("yard");
/// space.spawn((Transform::IDENTITY, Collider::default()));
/// let mut segments = Vec::new();
/// outline_colliders(&space, &mut segments);
/// assert_eq!(segments.len(), 12); // The edges of a box.
/// ```
pub fn outline_colliders(space: &Space, segments: &mut Vec<Segment>) {
    space.view::<(Entity, &Transform, &Collider)>().for_each(|(entity, _, collider)| {
        let world = world_transform(space, entity).expect("a query finds living entities");
        if let Some(solid) = collider.shape.solid(&world) {
            solid.outline(segments);
        }
    });
}
