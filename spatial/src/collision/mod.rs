//! Collisions: which colliders touch, and events when that changes.
//!
//! `search` finds the pairs in a `grove` of trees, and keeps only derived state. What touched before is real state, in
//! [`Contacts`], so a fork or a loaded save goes on with exactly the same events. `collider` has the
//! component, and `solid` the exact tests between shapes.

mod collider;
mod contacts;
mod grove;
mod search;
mod solid;

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Error, Space};

pub use self::collider::{Collider, Shape};
pub use self::contacts::Contacts;
pub(crate) use self::search::Search;
use crate::catalog::Catalog;
use crate::components::problem::LeftOut;
use crate::components::transform::Transform;
use crate::geometry::Segment;
use crate::index::{SpatialIndex, update_hierarchy, world_transform};

/// Aimed at each of two entities when they start to touch. Hear it with [`Space::observe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollisionBegan {
    /// What the entity touches. An earlier observer may have despawned it.
    pub other: Entity,
}

/// Aimed at each of two entities when they no longer touch, or one has lost its collider or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CollisionEnded {
    /// What the entity touched. It may be dead.
    pub other: Entity,
}

/// Broadcast when two colliders start or stop touching. A system that takes an `EventReader` of these gets each
/// once and in order, whatever its own rate and that of [`detect_collisions`]. They are sent only in a space
/// that has such a reader.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces::ContactEvent")]
pub enum ContactEvent {
    /// The two have started to touch. Either may have died since.
    Began(Entity, Entity),
    /// The two no longer touch, or one has lost its collider or gone.
    Ended(Entity, Entity),
}

/// Finds the [`Collider`]s that overlap or touch, and tells both entities of each change. Use it as a
/// system, after those that move things. It calls [`update_index`](crate::update_index) first.
///
/// All [`CollisionEnded`] events come first and then all [`CollisionBegan`], pair by pair in the order
/// of [`Contacts`], which is the same after a fork, a restore or a load. [`ContactEvent`]s have that order too.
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
    if search.update(space, hierarchy, now) {
        let invalid = LeftOut::tally(search.invalid());
        search.left_out.check(space, "Collider", invalid);
        if search.touching().is_none() {
            let most = Contacts::MAX;
            space.report(Error::other(format!(
                "collisions were not updated: more than {most} pairs of colliders touch"
            )));
        }
    }
    // This runs even if no collider has changed, since a restore may have brought back other contacts.
    contacts.advance(search.touching());
    if contacts.has_changed() && space.has_event_readers::<ContactEvent>() {
        contacts.ended().iter().for_each(|&(a, b)| space.send(ContactEvent::Ended(a, b)));
        contacts.began().iter().for_each(|&(a, b)| space.send(ContactEvent::Began(a, b)));
    }
    space.insert_resource(search);
    space.insert_resource(contacts);
    announce(space, Contacts::ended, |other| CollisionEnded { other });
    announce(space, Contacts::began, |other| CollisionBegan { other });
}

fn announce<E: Send + 'static>(
    space: &mut Space,
    list: impl Fn(&Contacts) -> &[(Entity, Entity)],
    event: impl Fn(Entity) -> E,
) {
    // Observers have the whole space, so the list is looked up afresh each time.
    for at in 0.. {
        let Some(&(a, b)) = space.resource().and_then(|contacts| list(contacts).get(at)) else {
            return;
        };
        for (target, other) in [(a, b), (b, a)] {
            // The only error is that the target is gone, and then there is nobody to tell.
            _ = space.emit(target, event(other));
        }
    }
}

/// Adds the outline of every collider in a space, for a debug view.
pub fn outline_colliders(space: &Space, segments: &mut Vec<Segment>) {
    space.view::<(Entity, &Transform, &Collider)>().for_each(|(entity, _, collider)| {
        let world = world_transform(space, entity).expect("a query finds living entities");
        if let Some(solid) = collider.solid(&world) {
            solid.outline(segments);
        }
    });
}
