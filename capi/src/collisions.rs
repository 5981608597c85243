//! Colliders, and which of them touch.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::MaybeUninit;

use spaces_ecs::{ComponentType, Entity, dynamic};
use spaces_spatial::{Aabb, Collider, ContactEvent, Contacts, Shape, Swept, detect_collisions};

use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::{Output, Text, given};
use crate::rooms::insert_placed;
use crate::spatial::{sp_box, sp_vec3};
use crate::status::{Result, SP_INVALID, call, fail, no_problems, sp_status};
use crate::threads::in_parallel;
use crate::transforms::partial_in_index;

/// What kind of solid a shape is.
pub type sp_solid_kind = u32;

/// A point, which makes a cast a ray. A collider cannot be a point.
pub const SP_SOLID_POINT: sp_solid_kind = 0;
/// The shape's `bounds`, which turn and stretch with the entity.
pub const SP_SOLID_BOX: sp_solid_kind = 1;
/// A ball of the shape's `radius` around the origin.
pub const SP_SOLID_SPHERE: sp_solid_kind = 2;
/// A cylinder of the shape's `radius` and `length` along the Y axis, with a half ball on each end.
pub const SP_SOLID_CAPSULE: sp_solid_kind = 3;

/// A shape, in its entity's own coordinates.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_solid {
    /// The kind of shape, which decides which of the other members are used.
    pub kind: sp_solid_kind,
    /// For a sphere or a capsule.
    pub radius: f32,
    /// For a capsule, the length of its cylinder.
    pub length: f32,
    /// For a box.
    pub bounds: sp_box,
}

/// A collider. Two colliders collide unless one ignores all the layers of the other.
#[repr(C)]
pub struct sp_collider {
    /// The collider's shape.
    pub shape: sp_solid,
    /// A bit for each layer that it is on. With 0 it is on the first.
    pub layers: u32,
    /// A bit for each layer that it passes through.
    pub ignored_layers: u32,
}

/// Two colliders that have started or stopped touching. Either may have died since.
#[repr(C)]
pub struct sp_contact {
    /// One entity.
    pub a: sp_entity,
    /// The other.
    pub b: sp_entity,
    /// Whether they touch.
    pub touching: bool,
}

/// When and where a swept collider met another.
#[repr(C)]
pub struct sp_impact {
    /// One entity.
    pub a: sp_entity,
    /// The other.
    pub b: sp_entity,
    /// The time of impact, from 0 at the previous sp_detect_collisions to 1 at the latest.
    pub time: f32,
    /// Where they touched, in the world.
    pub point: sp_vec3,
    /// The unit vector that points out of `b`, towards `a`.
    pub normal: sp_vec3,
}

impl sp_solid {
    pub(crate) fn get(self) -> Result<Shape> {
        let Self { kind, radius, length, bounds } = self;
        let is_size = |size: f32| size.is_finite() && size >= 0.0;
        match kind {
            SP_SOLID_BOX if Aabb::from(bounds).is_valid() => Ok(Shape::Box(bounds.into())),
            SP_SOLID_SPHERE if is_size(radius) => Ok(Shape::Sphere(radius)),
            SP_SOLID_CAPSULE if is_size(radius) && is_size(length) => {
                Ok(Shape::Capsule { radius, length })
            }
            SP_SOLID_BOX..=SP_SOLID_CAPSULE => {
                fail(SP_INVALID, "the shape is not finite, or is inside out")
            }
            _ => fail(
                SP_INVALID,
                format_args!("the shape's kind is {kind}: it must be a box, a sphere or a capsule"),
            ),
        }
    }
}

impl sp_contact {
    fn new(a: Entity, b: Entity, touching: bool) -> Self {
        Self { a: a.into(), b: b.into(), touching }
    }
}

/// Gives an entity a collider, or replaces the one that it has.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_collider(
    space: sp_space,
    entity: sp_entity,
    collider: Option<&sp_collider>,
) -> sp_status {
    call(|| {
        let &sp_collider { shape, layers, ignored_layers } = given(collider, "collider")?;
        let collider = Collider::new(shape.get()?).with_layers(layers.max(1), !ignored_layers);
        insert_placed(&mut *space.restructure()?, entity, collider)
    })
}

/// Turns on continuous collision detection for an entity: its collider touches everything on the straight path from one
/// sp_detect_collisions to the next. The next path starts where the entity is now, so call this again after teleporting
/// it.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_swept(space: sp_space, entity: sp_entity) -> sp_status {
    call(|| {
        let mut space = space.restructure()?;
        let start = spaces_spatial::world_transform(&space, entity.get())?.translation;
        insert_placed(&mut space, entity, Swept::starting_at(start.into()))
    })
}

/// Finds the colliders that touch, at a cost proportional to what has changed. It also updates the spatial index.
#[unsafe(no_mangle)]
pub extern "C" fn sp_detect_collisions(space: sp_space) -> sp_status {
    call(|| {
        let space = &mut *space.restructure()?;
        in_parallel(|| detect_collisions(space))?;
        no_problems(&Vec::from_iter(partial_in_index(space)))
    })
}

/// Lists the pairs that touched at the last detection, in an order that is the same in every run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_contacts(
    space: sp_space,
    out: *mut sp_contact,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, space) = (unsafe { Output::new(out, capacity, count) }?, space.read()?);
        let pairs = space.resource().map_or(&[][..], Contacts::touching);
        out.fill(pairs.iter().map(|&(a, b)| sp_contact::new(a, b, true)))
    })
}

/// Lists the impacts of swept colliders that the last sp_detect_collisions found, the earliest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_impacts(
    space: sp_space,
    out: *mut sp_impact,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, space) = (unsafe { Output::new(out, capacity, count) }?, space.read()?);
        let impacts = space.resource().map_or(&[][..], Contacts::impacts);
        out.fill(impacts.iter().map(|&(a, b, impact)| sp_impact {
            a: a.into(),
            b: b.into(),
            time: impact.time,
            point: impact.point.into(),
            normal: impact.normal.into(),
        }))
    })
}

/// As sp_read_events, for the pairs that have started or stopped touching. They are recorded from the first call on,
/// so make one before the first detection.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_read_contacts(
    space: sp_space,
    reader: Text,
    out: *mut sp_contact,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, mut space) = (unsafe { Output::new(out, capacity, count) }?, space.write()?);
        let ty = ComponentType::of::<ContactEvent>();
        let (first, read) = dynamic::read_events(&mut space, ty, reader.get("reader")?, capacity);
        // SAFETY: there are that many events of this type, until the space is next changed.
        let events = (0..read).map(|at| unsafe { *first.cast::<ContactEvent>().add(at) });
        out.fill(events.map(|event| match event {
            ContactEvent::Began(a, b) => sp_contact::new(a, b, true),
            ContactEvent::Ended(a, b) => sp_contact::new(a, b, false),
        }))
    })
}
