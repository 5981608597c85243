//! Continuous collision detection: colliders that touch whatever lies on their path from one detection to the next.
//!
//! A *detection* is one call of `detect_collisions`. Its search for touching pairs (`super::search`) sees swept
//! colliders only at the ends of their paths. The paths are cast afterwards, against that search's bounding volume
//! trees (the *grove*) and against each other, so a space with no swept collider pays nothing for the feature.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use glam::Vec3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use spaces_ecs::__private::Arrival;
use spaces_ecs::{Component, Entity, Error, Space};

use super::collider::{Collider, Filter};
use super::contacts::Contacts;
use super::grove::{Grove, Tree};
use super::obstacle::Obstacle;
use super::search::Body;
use super::solid::Solid;
use crate::components::transform::Transform;
use crate::geometry::Aabb;
use crate::index::world_transform;
use crate::scene::beam::Beam;
use crate::scene::boxes::BLOCK;

/// How many blocks of eight paths a thread takes at a time.
const BLOCKS_A_TASK: usize = 32;

/// The time at which a path ends. It is slightly more than 1, so that shapes which touch at the end in `f32` also
/// touch on the path.
const END: f32 = 1.0 + 8.0 * f32::EPSILON;

/// Makes an entity's [`Collider`] touch all that lies on its path, so that it passes through nothing unnoticed.
///
/// The path is a straight line in the world, from where one [`detect_collisions`](crate::detect_collisions) found the
/// entity to where the next one does. Two swept colliders touch only if they are at one place at one time. Any other
/// collider counts as having stood where it is now, and all keep their present rotation and scale.
///
/// The first path starts where the entity was when it was spawned or given this component. To teleport an entity, move
/// it and then insert the component again, or set `start`. Some entities can be moved to their starting position
/// without sweeping a path on the way:
///
/// - One that comes from a prefab or a template, or has no `Transform` yet, starts where it is when the system or script
///   that spawned it ends. If it is spawned outside any system, and at the origin, it has no first path.
/// - One that was cloned or transferred has no first path.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Collider, Contacts, Shape, Swept, Transform, detect_collisions, glam::Vec3};
///
/// let mut range = Space::new("range");
/// let tip = Collider::new(Shape::Sphere(0.5));
/// let arrow = range.spawn((Transform::IDENTITY, tip, Swept::default()));
/// range.spawn((Transform::from_translation(Vec3::X * 26.0), Collider::default()));
///
/// range.get_mut::<Transform>(arrow)?.translation.x += 100.0;
/// detect_collisions(&mut range);
/// let (_, _, impact) = range.resource::<Contacts>().unwrap().impacts()[0];
/// assert_eq!((impact.time, impact.normal), (0.25, Vec3::NEG_X));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[component(__on_insert = note_start)]
#[serde(default)]
#[non_exhaustive]
pub struct Swept {
    /// Where in the world the next path starts, if not where the last one ended. The next detection resets it to
    /// `None`. Set it when you teleport the entity.
    pub start: Option<Vec3>,
}

impl Swept {
    /// The component for a collider whose next path starts at this position in the world.
    pub const fn starting_at(position: Vec3) -> Self {
        Self { start: Some(position) }
    }
}

/// Notes where an entity is as it is given [`Swept`], since it may move before a detection first sees it. The translation
/// is kept as a local one, because an entity often gets its parent just after it is spawned. Returns whether the entity
/// may have yet to be put in place, so that this must be called again when the current system ends.
fn note_start(space: &mut Space, entity: Entity, arrival: Arrival) -> bool {
    let mut start = space.get::<Transform>(entity).ok().map(|transform| transform.translation);
    if arrival == Arrival::Instantiated && start == Some(Vec3::ZERO) {
        start = None;
    }
    if space.resource::<Contacts>().is_none() {
        space.insert_resource(Contacts::default());
    }
    let starts = &mut space.resource_mut::<Contacts>().expect("it was just inserted").newly_swept;
    // At the end of a system, update the entry only if it is still there. If it is gone, that system has run a
    // detection, which has already used it.
    if arrival != Arrival::SystemEnded || starts.contains_key(&entity.index()) {
        starts.insert(entity.index(), (entity, start));
    }
    start.is_none() || arrival == Arrival::Instantiated
}

/// The world position that an entity would have if its local translation were `translation`. `position` is its actual
/// world position.
fn position_with(space: &Space, entity: Entity, translation: Vec3, position: Vec3) -> Vec3 {
    if space.get::<Transform>(entity).is_ok_and(|own| own.translation == translation) {
        return position;
    }
    let parent = space.parent(entity).ok().flatten();
    let above = parent.and_then(|parent| world_transform(space, parent).ok());
    above.map_or(translation, |above| above.transform_point3(translation))
}

/// When and where two colliders met, of which at least one is [`Swept`] and has moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Impact {
    /// The time of the impact, from 0 at the previous detection to 1 at this one.
    pub time: f32,
    /// Where they touched, in the world.
    pub point: Vec3,
    /// The unit vector that points out of the other collider, towards this one.
    pub normal: Vec3,
}

// `Eq` holds because a detection never produces an impact that contains a NaN.
impl Eq for Impact {}

impl Impact {
    /// The same impact from the other collider's point of view.
    pub(super) fn mirrored(self) -> Self {
        Self { normal: -self.normal, ..self }
    }
}

/// Two entities, the lower handle first, and their impact from the first entity's point of view.
pub(super) type Meeting = (Entity, Entity, Impact);

/// A collider on its way from one detection to the next.
#[derive(Clone, Copy)]
pub(super) struct Path {
    entity: Entity,
    filter: Filter,
    /// The collider at the start.
    solid: Solid,
    motion: Vec3,
}

impl Path {
    fn bounds(&self) -> Aabb {
        let start = self.solid.bounds();
        start.union(&Aabb::new(start.min + self.motion * END, start.max + self.motion * END))
    }

    /// Where this meets another path, which may have no motion. `before` has the contacts of the last detection.
    fn meet(&self, other: &Self, before: &Contacts) -> Option<Meeting> {
        // Order the two by entity, so that floating-point rounding does not depend on which of them is `self`.
        let (first, second) =
            if self.entity < other.entity { (self, other) } else { (other, self) };
        let velocity = first.motion.as_dvec3() - second.motion.as_dvec3();
        let obstacle = Obstacle::new(&second.solid, &first.solid);
        let touch = obstacle.first_touch(velocity, END.into())?;
        // The start of a path is the end of the one before, so two colliders that touched then also touch at time zero.
        // That is not a new impact unless they move into each other.
        let is_parting = touch.time == 0.0 && touch.normal.dot(velocity) >= 0.0;
        if is_parting && before.has((first.entity, second.entity)) {
            return None;
        }
        let carried = second.motion.as_dvec3() * touch.time;
        let impact = Impact {
            time: (touch.time as f32).min(1.0),
            point: (obstacle.point(&touch, velocity) + carried).as_vec3(),
            normal: touch.normal.as_vec3(),
        };
        Some((first.entity, second.entity, impact))
    }
}

/// The paths of the swept colliders that have moved, by ascending entity. This also updates the positions that
/// `contacts` keeps for the next detection.
pub(super) fn take_paths(space: &mut Space, contacts: &mut Contacts) -> Vec<Path> {
    let (positions, newly_swept) = (&mut contacts.swept, std::mem::take(&mut contacts.newly_swept));
    // The positions are already sorted, unless copying the space has replaced some dead entities with dangling
    // handles.
    positions.sort_unstable_by_key(|&(entity, _)| entity);
    let (before, mut paths, mut any_start) = (std::mem::take(positions), Vec::new(), false);
    let mut refused = None;
    for (entity, _, collider, swept) in &space.view::<(Entity, &Transform, &Collider, &Swept)>() {
        any_start |= swept.start.is_some();
        let mut world = world_transform(space, entity).expect("a query finds living entities");
        // Skip an invalid collider silently, since the search for touching pairs reports it.
        if collider.shape.solid(&world).is_none() {
            continue;
        }
        let end = Vec3::from(world.translation);
        positions.push((entity, end));
        let start = if let Some(start) = swept.start {
            start
        } else if let Some(&(owner, translation)) = newly_swept.get(&entity.index())
            && owner == entity
        {
            translation.map_or(end, |translation| position_with(space, entity, translation, end))
        } else {
            let known = before.binary_search_by_key(&entity, |&(entity, _)| entity);
            known.map_or(end, |position| before[position].1)
        };
        if start == end {
            continue;
        }
        world.translation = start.into();
        let path = collider.shape.solid(&world).map(|solid| Path {
            entity,
            filter: collider.filter(),
            solid,
            motion: end - start,
        });
        match path {
            Some(path) if path.motion.is_finite() && path.bounds().is_valid() => paths.push(path),
            _ => refused = Some(entity),
        }
    }
    if let Some(entity) = refused {
        let problem =
            format!("{} is not swept: its path is NaN or infinite", space.subject(entity));
        space.report(Error::other(problem));
    }
    if any_start {
        space
            .query::<(&mut Swept, &Transform, &Collider)>()
            .for_each(|(swept, ..)| swept.start = None);
    }
    positions.sort_unstable_by_key(|&(entity, _)| entity);
    paths.sort_unstable_by_key(|path| path.entity);
    paths
}

/// The impacts of the paths with each other and with the stationary colliders in `grove`, sorted by pair. It may stop
/// early once there are more than [`Contacts::MAX`].
pub(super) fn meetings(paths: &[Path], grove: &Grove, before: &Contacts) -> Vec<Meeting> {
    if paths.is_empty() {
        return Vec::new();
    }
    let mut movers = Tree::default();
    movers.fill(0..paths.len() as u32, |number| {
        let path = &paths[number as usize];
        (path.entity, path.bounds(), Body { solid: path.solid, filter: path.filter })
    });
    let path_at = |position: usize| &paths[movers.number(position) as usize];
    let is_moving = |entity| paths.binary_search_by_key(&entity, |path| path.entity).is_ok();

    let total = AtomicUsize::new(0);
    let search_block = |mut found: Vec<Meeting>, block: usize| {
        if total.load(Relaxed) > Contacts::MAX {
            return found;
        }
        let earlier = found.len();
        movers.pairs(block, &movers, |a, b| found.extend(path_at(a).meet(path_at(b), before)));
        for path in (block * BLOCK..paths.len().min((block + 1) * BLOCK)).map(path_at) {
            let beam = Beam::new(&path.solid.bounds(), path.motion);
            let agrees = |filter| path.filter.agrees_with(filter);
            for tree in grove.trees() {
                tree.trace(&beam, &mut { END }, agrees, |entity, &solid, _, _| {
                    if !is_moving(entity) {
                        let still = Path { entity, solid, motion: Vec3::ZERO, ..*path };
                        found.extend(path.meet(&still, before));
                    }
                });
            }
        }
        total.fetch_add(found.len() - earlier, Relaxed);
        found
    };
    let blocks = 0..movers.blocks();
    let mut found = if blocks.len() <= BLOCKS_A_TASK {
        blocks.fold(Vec::new(), search_block)
    } else {
        let blocks = blocks.into_par_iter().with_min_len(BLOCKS_A_TASK);
        blocks.fold(Vec::new, search_block).flatten_iter().collect()
    };
    found.sort_unstable_by_key(|&(a, b, _)| (a, b));
    found
}
