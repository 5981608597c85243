//! Characters: skeletons, clips, and the poses that follow from them.
//!
//! The words in backticks below are modules. The only state is the `animator`. A pose is a function of that and of the
//! assets, so no pose is stored or rolled back. A `clip` is a list of `curve`s, which are rearranged into `tracks` when
//! it first plays on a `skeleton`. The `poser` gives those to `blend`, which works on eight joints at a time and yields
//! a `matrix` for each.
//!
//! The `systems` advance time with `playback`, apply `root_motion`, fit `bounds` to the `reach` of the playing clips,
//! and place each `socket`, which attaches an entity to a joint. All of that is simulation, so it uses only arithmetic
//! and square roots, whose results are bit-identical on every platform. Scripts steer a character through its
//! `actions`. A client plays a replicated character through a `playhead`.

mod actions;
mod animator;
mod blend;
mod bounds;
mod clip;
mod curve;
mod error;
mod matrix;
mod per_skeleton;
mod playback;
mod playhead;
mod poser;
mod reach;
mod root_motion;
mod skeleton;
mod socket;
mod systems;
mod tracks;

pub use self::animator::{Animator, Layer};
pub use self::clip::{Channel, Clip, Interpolation, Property};
pub use self::error::AnimationError;
pub use self::matrix::JointMatrix;
pub(crate) use self::per_skeleton::PerSkeleton;
pub use self::playhead::Playhead;
pub use self::poser::{Pose, Poser};
pub(crate) use self::reach::reach;
pub use self::skeleton::{Joint, Skeleton};
pub use self::socket::Socket;
pub use self::systems::{ClipEnded, MarkReached, animation_plugin};
