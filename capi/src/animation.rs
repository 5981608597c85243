//! Characters: their skeletons and clips, what they play, and the poses that follow.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::mem::{MaybeUninit, offset_of};
use std::sync::LazyLock;

use ahash::HashMap;
use parking_lot::Mutex;
use spaces_ecs::{Component, ComponentType, Space, dynamic};
use spaces_render::{
    Animator, Asset, Assets, Channel, Clip, ClipEnded, Interpolation, Joint, Layer, Level,
    MarkReached, Pose, Poser, Property, Skeleton, Socket, animation_plugin,
};
use spaces_spatial::Transform;
use spaces_spatial::glam::{Affine3A, Quat};

use crate::drawing::{change_assets, sp_batcher};
use crate::entities::sp_entity;
use crate::handles::Handles;
use crate::lease::sp_space;
use crate::pointers::{Output, Text, given, growable, list};
use crate::queries::{SCHEDULES, sp_schedule};
use crate::rooms::insert_placed;
use crate::spatial::{sp_affine, sp_transform};
use crate::status::{Result, SP_INVALID, SP_NOT_FOUND, call, fail, sp_status};

/// A set of named skeletons and clips. It needs the layer `drawing`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_animations {
    /// Opaque.
    pub id: u64,
}

/// One joint of a skeleton.
#[repr(C)]
pub struct sp_joint {
    /// The name by which clips, masks and sockets refer to the joint.
    pub name: Text,
    /// The index of its parent, which must come before it, or -1 for a root.
    pub parent: i32,
    /// Where it is, relative to its parent, when no clip moves it.
    pub rest: sp_transform,
}

/// The property of a joint that a channel animates.
pub type sp_property = u32;

/// A value is three numbers.
pub const SP_TRANSLATION: sp_property = 1;
/// A value is a quaternion.
pub const SP_ROTATION: sp_property = 2;
/// A value is three numbers.
pub const SP_SCALE: sp_property = 3;

/// How a channel gets from one key to the next, as glTF defines it.
pub type sp_interpolation = u32;

/// Along a straight line, or the shorter arc.
pub const SP_LINEAR: sp_interpolation = 0;
/// Each value holds until the next key.
pub const SP_STEP: sp_interpolation = 1;
/// Each key has three values: the slope into it, its own, and the slope out of it.
pub const SP_CUBIC: sp_interpolation = 2;

/// The keys of one property of one joint.
#[repr(C)]
pub struct sp_channel {
    /// The joint's name.
    pub joint: Text,
    /// What it changes.
    pub property: sp_property,
    /// What happens between the keys.
    pub interpolation: sp_interpolation,
    /// The time of each key in seconds, in ascending order.
    pub times: *const f32,
    /// How many keys there are.
    pub key_count: usize,
    /// The numbers of all values, one key after another.
    pub values: *const f32,
    /// How many numbers there are.
    pub value_count: usize,
}

/// A named moment in a clip, such as a footstep. sp_read_marks reports it when a character passes it.
#[repr(C)]
pub struct sp_clip_mark {
    /// Its name.
    pub name: Text,
    /// Its time in the clip, in seconds.
    pub time: f32,
}

/// An animation layer: a clip, and how to play it.
#[repr(C)]
pub struct sp_layer {
    /// sizeof(sp_layer).
    pub struct_size: usize,
    /// The clip's name.
    pub clip: Text,
    /// Null, or the name of a joint. The layer then moves only that joint and its descendants.
    pub mask: Text,
    /// The seconds into the clip at which it starts.
    pub time: f32,
    /// The playback speed. 0 means 1.
    pub speed: f32,
    /// The layer's weight in a blend. 0 means 1.
    pub weight: f32,
    /// If it plays once, the seconds in which it then fades away, or 0 to hold its last pose.
    pub fade_out: f32,
    /// Whether it stops at its end, and does not loop.
    pub once: bool,
    /// Whether its change since its first moment is added to the layers below.
    pub additive: bool,
}

/// An animation event: a character has passed a mark, or reached the end of a clip. The strings are valid until the
/// process ends.
#[repr(C)]
pub struct sp_clip_event {
    /// The character.
    pub entity: sp_entity,
    /// The clip's name.
    pub clip: *const c_char,
    /// The mark's name, or null for the clip's end.
    pub mark: *const c_char,
}

static LIBRARIES: Handles<Assets> = Handles::new("set of animations", 17);

/// Interns a name as a C string that is never freed.
fn lasting(name: &str) -> *const c_char {
    static NAMES: LazyLock<Mutex<HashMap<String, &'static CStr>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock();
    if let Some(kept) = names.get(name) {
        return kept.as_ptr();
    }
    let kept =
        Box::leak(CString::new(name.replace('\0', "")).unwrap_or_default().into_boxed_c_str());
    names.insert(name.into(), kept);
    kept.as_ptr()
}

impl sp_transform {
    fn get(&self) -> Transform {
        let (translation, scale) = (self.translation.into(), self.scale.into());
        let mut transform =
            Transform { translation, rotation: Quat::from_array(self.rotation), scale };
        crate::transforms::complete(&mut transform);
        transform
    }
}

impl sp_channel {
    /// # Safety
    /// The contract.
    unsafe fn get(&self) -> Result<Channel> {
        let property = match self.property {
            SP_TRANSLATION => Property::Translation,
            SP_ROTATION => Property::Rotation,
            SP_SCALE => Property::Scale,
            other => return fail(SP_INVALID, format_args!("there is no property {other}")),
        };
        let interpolation = match self.interpolation {
            SP_LINEAR => Interpolation::Linear,
            SP_STEP => Interpolation::Step,
            SP_CUBIC => Interpolation::Cubic,
            other => return fail(SP_INVALID, format_args!("there is no interpolation {other}")),
        };
        // SAFETY: the caller's contract.
        let (times, values) = unsafe {
            (
                list(self.times, self.key_count, "times")?,
                list(self.values, self.value_count, "values")?,
            )
        };
        let joint = self.joint.get("joint")?.into();
        Ok(Channel { joint, property, interpolation, times: times.into(), values: values.into() })
    }
}

/// # Safety
/// The contract.
unsafe fn layer_of(layer: *const sp_layer) -> Result<Layer> {
    // SAFETY: the caller's contract.
    let given = unsafe { growable(layer, offset_of!(sp_layer, additive) + 1) }?;
    let or_one = |number: f32| if number == 0.0 { 1.0 } else { number };
    let numbers = [given.time, given.speed, given.weight, given.fade_out];
    if !numbers.iter().all(|number| number.is_finite()) {
        return fail(SP_INVALID, "a layer's numbers must be finite");
    }
    let mut layer = Layer::new(given.clip.get("clip")?)
        .at(given.time)
        .with_speed(or_one(given.speed))
        .with_weight(or_one(given.weight));
    layer.mask = given.mask.optional("mask")?.map(Into::into);
    (layer.once, layer.additive, layer.fade_out) = (given.once, given.additive, given.fade_out);
    Ok(layer)
}

fn steer(
    space: sp_space,
    entity: sp_entity,
    seconds: f32,
    change: impl FnOnce(&mut Animator),
) -> Result {
    if !(seconds.is_finite() && seconds >= 0.0) {
        return fail(SP_INVALID, format_args!("a fade of {seconds} seconds is not possible"));
    }
    change(space.write()?.get_mut::<Animator>(entity.get())?);
    Ok(())
}

fn with_pose(
    animations: sp_animations,
    space: sp_space,
    entity: sp_entity,
    take: impl FnOnce(Pose<'_>) -> Result,
) -> Result {
    thread_local! {
        static POSER: RefCell<Poser> = RefCell::default();
    }
    let (assets, space) = (LIBRARIES.borrow(animations.id, false)?, space.read()?);
    let animator = space.get::<Animator>(entity.get())?;
    POSER.with_borrow_mut(|poser| {
        let pose = poser.pose(assets.get(), animator, Affine3A::IDENTITY);
        take(pose.or_else(|missing| fail(SP_NOT_FOUND, missing))?)
    })
}

fn read_events<'s, E: Component>(
    space: &'s mut Space,
    reader: &str,
    most: usize,
) -> impl Iterator<Item = &'s E> + use<'s, E> {
    let (first, count) = dynamic::read_events(space, ComponentType::of::<E>(), reader, most);
    // SAFETY: there are that many events of this type, while the space is borrowed.
    (0..count).map(move |at| unsafe { &*first.cast::<E>().add(at) })
}

/// Makes an empty set of skeletons and clips.
#[unsafe(no_mangle)]
pub extern "C" fn sp_animations_create(out: Option<&mut MaybeUninit<sp_animations>>) -> sp_status {
    call(|| {
        given(out, "out")?.write(sp_animations { id: LIBRARIES.insert(Assets::new()) });
        Ok(())
    })
}

/// Destroys a set of animations. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_animations_destroy(animations: sp_animations) -> sp_status {
    call(|| LIBRARIES.remove(animations.id).map(drop))
}

/// Adds the skeleton and the clips of a glTF file, as "PATH#skeleton" and "PATH#clip:NAME". A character with that
/// skeleton may call such a clip just "NAME".
#[unsafe(no_mangle)]
pub extern "C" fn sp_animations_load(animations: sp_animations, path: Text) -> sp_status {
    call(|| {
        let file = Level::open(path.get("path")?).and_then(|file| file.character().map(|_| file));
        let file = file.or_else(|error| fail(SP_INVALID, error))?;
        file.add_animations(LIBRARIES.borrow(animations.id, true)?.get_mut());
        Ok(())
    })
}

/// Adds a skeleton, or replaces the one of that name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_declare_skeleton(
    animations: sp_animations,
    name: Text,
    joints: *const sp_joint,
    count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let joints = unsafe { list(joints, count, "joints") }?.iter().map(|joint| {
            Ok(Joint::new(joint.name.get("name")?, joint.parent.try_into().ok(), joint.rest.get()))
        });
        let skeleton = Skeleton::new(joints.collect::<Result<_>>()?);
        let skeleton = skeleton.or_else(|error| fail(SP_INVALID, error))?;
        LIBRARIES.borrow(animations.id, true)?.get_mut().insert(name.get("name")?, skeleton);
        Ok(())
    })
}

/// Adds a clip, or replaces the one of that name. It lasts until its last key, and plays on any skeleton that has
/// joints of the same names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_declare_clip(
    animations: sp_animations,
    name: Text,
    channels: *const sp_channel,
    channel_count: usize,
    marks: *const sp_clip_mark,
    mark_count: usize,
) -> sp_status {
    // SAFETY: the contract.
    call(|| unsafe {
        let channels =
            list(channels, channel_count, "channels")?.iter().map(|channel| channel.get());
        let mut clip =
            Clip::new(channels.collect::<Result<_>>()?).or_else(|error| fail(SP_INVALID, error))?;
        for mark in list(marks, mark_count, "marks")? {
            clip = clip.with_mark(mark.time, mark.name.get("name")?);
        }
        LIBRARIES.borrow(animations.id, true)?.get_mut().insert(name.get("name")?, clip);
        Ok(())
    })
}

/// Adds the systems that animate characters: "advance_animators", "fit_bounds" and "follow_sockets". They use a copy of
/// the skeletons and clips as they are now, and calling this again only updates that copy. A missing skeleton or clip
/// is reported as a problem.
#[unsafe(no_mangle)]
pub extern "C" fn sp_schedule_add_animation(
    schedule: sp_schedule,
    animations: sp_animations,
) -> sp_status {
    call(|| {
        let (assets, mut schedule) =
            (LIBRARIES.borrow(animations.id, false)?, SCHEDULES.borrow(schedule.id, true)?);
        let (assets, schedule) = (assets.get(), schedule.get_mut());
        match schedule.shared_mut::<Assets>() {
            Some(shared) => shared.clone_from(assets),
            None => {
                *schedule = std::mem::take(schedule).with_plugins([&animation_plugin(assets)])?
            }
        }
        Ok(())
    })
}

/// Gives a batcher a copy of the skeletons and clips. Without them it leaves characters out. A character is one
/// instance in the draw list, which you skin with the joints from sp_get_pose.
#[unsafe(no_mangle)]
pub extern "C" fn sp_declare_animations(
    batcher: sp_batcher,
    animations: sp_animations,
) -> sp_status {
    fn copy_all<T: Asset + Clone>(from: &Assets, to: &mut Assets) {
        for handle in from.handles::<T>() {
            to.insert(handle, from.get(handle).expect("it was just listed").clone());
        }
    }
    call(|| {
        let library = LIBRARIES.borrow(animations.id, false)?;
        change_assets(batcher, |assets| {
            copy_all::<Skeleton>(library.get(), assets);
            copy_all::<Clip>(library.get(), assets);
        })
    })
}

/// Makes an entity a character in its rest pose. For root motion, `root_joint` names the joint whose horizontal
/// movement moves the entity. Otherwise it is null.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_animator(
    space: sp_space,
    entity: sp_entity,
    skeleton: Text,
    root_joint: Text,
) -> sp_status {
    call(|| {
        let mut animator = Animator::new(skeleton.get("skeleton")?);
        animator.root_motion = root_joint.optional("root_joint")?.map(Into::into);
        Ok(space.restructure()?.insert(entity.get(), animator)?)
    })
}

/// Makes the child of a character follow one of its joints, at an `offset` from it unless that is null.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_socket(
    space: sp_space,
    entity: sp_entity,
    joint: Text,
    offset: Option<&sp_transform>,
) -> sp_status {
    call(|| {
        let socket = Socket::new(joint.get("joint")?)
            .with_offset(offset.map(sp_transform::get).unwrap_or_default());
        insert_placed(&mut *space.restructure()?, entity, socket)
    })
}

/// Cross-fades to a layer: fades it in, and fades out the other layers that have the same mask. Repeating the call for
/// a looping clip that is playing changes nothing. Like sp_blend and sp_stop, it works inside a query or a hook.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_play(
    space: sp_space,
    entity: sp_entity,
    layer: *const sp_layer,
    seconds: f32,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let layer = unsafe { layer_of(layer) }?;
        steer(space, entity, seconds, |animator| animator.cross_fade(layer, seconds))
    })
}

/// Brings a layer to its weight in some seconds, and leaves the others as they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_blend(
    space: sp_space,
    entity: sp_entity,
    layer: *const sp_layer,
    seconds: f32,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let layer = unsafe { layer_of(layer) }?;
        steer(space, entity, seconds, |animator| animator.blend(layer, seconds))
    })
}

/// Fades out each layer that plays a clip.
#[unsafe(no_mangle)]
pub extern "C" fn sp_stop(
    space: sp_space,
    entity: sp_entity,
    clip: Text,
    seconds: f32,
) -> sp_status {
    call(|| {
        let clip = clip.get("clip")?;
        steer(space, entity, seconds, |animator| animator.stop(clip, seconds))
    })
}

/// Lists where a character's joints are, in its own coordinates and in the order of its skeleton.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_pose(
    animations: sp_animations,
    space: sp_space,
    entity: sp_entity,
    out: *mut sp_affine,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let out = unsafe { Output::new(out, capacity, count) }?;
        with_pose(animations, space, entity, |pose| {
            out.fill(pose.joints.iter().map(|joint| joint.to_affine()))
        })
    })
}

/// Finds the index of a joint in a skeleton.
#[unsafe(no_mangle)]
pub extern "C" fn sp_find_joint(
    animations: sp_animations,
    skeleton: Text,
    joint: Text,
    out: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        let (assets, joint) = (LIBRARIES.borrow(animations.id, false)?, joint.get("joint")?);
        let skeleton = assets.get().get::<Skeleton>(skeleton.get("skeleton")?.into());
        let position = skeleton.and_then(|skeleton| skeleton.position(joint.into()));
        given(out, "out")?.write(position.or_else(|missing| fail(SP_NOT_FOUND, missing))?);
        Ok(())
    })
}

/// As sp_read_events, for the marks that characters have passed. They are recorded from the first call on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_read_marks(
    space: sp_space,
    reader: Text,
    out: *mut sp_clip_event,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, mut space) = (unsafe { Output::new(out, capacity, count) }?, space.write()?);
        out.fill(read_events(&mut space, reader.get("reader")?, capacity).map(
            |mark: &MarkReached| sp_clip_event {
                entity: mark.entity.into(),
                clip: lasting(mark.clip.name()),
                mark: lasting(&mark.name),
            },
        ))
    })
}

/// As sp_read_marks, for the clips that have played once and come to their end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_read_clip_ends(
    space: sp_space,
    reader: Text,
    out: *mut sp_clip_event,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, mut space) = (unsafe { Output::new(out, capacity, count) }?, space.write()?);
        out.fill(read_events(&mut space, reader.get("reader")?, capacity).map(|end: &ClipEnded| {
            sp_clip_event {
                entity: end.entity.into(),
                clip: lasting(end.clip.name()),
                mark: std::ptr::null(),
            }
        }))
    })
}
