//! Clips: keyframes for joints, which are identified by name, and *marks*, which are named moments at which playback
//! sends an event.

use std::fmt;
use std::sync::Arc;

use super::curve::Curve;
use super::error::AnimationError;
use super::per_skeleton::PerSkeleton;
use super::skeleton::{Joint, Skeleton};
use super::tracks::Tracks;
use crate::assets::MissingAsset;
use crate::handle::Handle;

/// The property of a joint that a [`Channel`] animates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property {
    /// A value is three numbers.
    Translation,
    /// A value is a quaternion: x, y, z and w.
    Rotation,
    /// A value is three numbers.
    Scale,
    /// A value has a number for each of the joint's [morph weights](Joint::morph_weights).
    MorphWeights,
}

/// How a [`Channel`] gets from one key to the next, as glTF defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Each value holds until the next key.
    Step,
    /// Along a straight line or, for a rotation, the shorter arc.
    Linear,
    /// Along a cubic spline. Each key has three values: the in-tangent, the value itself, and the out-tangent.
    Cubic,
}

/// The keys of one property of one joint.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// The joint that it moves.
    pub joint: Handle<Joint>,
    /// The property of the joint that it animates.
    pub property: Property,
    /// What happens between the keys. Before the first and after the last, their values hold.
    pub interpolation: Interpolation,
    /// The time of each key in seconds, in ascending order and not negative.
    pub times: Vec<f32>,
    /// The numbers of all values, one key after another.
    pub values: Vec<f32>,
}

/// One animation. It plays on any [`Skeleton`] that has joints of the same names, and ignores channels for joints that
/// the skeleton lacks. A clone shares its keys.
///
/// ```
/// # use spaces_render::{Channel, Clip, Interpolation, Property};
/// let hop = Clip::new(vec![Channel {
///     joint: "hips".into(),
///     property: Property::Translation,
///     interpolation: Interpolation::Linear,
///     times: vec![0.0, 0.25, 0.5],
///     values: [[0.0, 1.0, 0.0], [0.0, 1.4, 0.0], [0.0, 1.0, 0.0]].concat(),
/// }])?;
/// assert_eq!(hop.with_mark(0.5, "land").duration(), 0.5);
/// # Ok::<(), spaces_render::AnimationError>(())
/// ```
#[derive(Clone)]
pub struct Clip {
    keys: Arc<Keys>,
    duration: f32,
    marks: Vec<(f32, String)>,
}

struct Keys {
    curves: Vec<Curve>,
    tracks: PerSkeleton<Result<Tracks, MissingAsset>>,
}

impl Clip {
    /// A clip that lasts from 0 until the last key of these channels. Of two channels for one property of one joint,
    /// the later is used.
    ///
    /// # Errors
    /// A channel has no keys, times that decrease, the wrong number of values, or a number that is not finite.
    pub fn new(channels: Vec<Channel>) -> Result<Self, AnimationError> {
        Self::of_numbered(channels.into_iter().enumerate())
    }

    /// Like [`new`](Self::new), but each channel comes with the number to show for it in an error.
    pub(crate) fn of_numbered(
        channels: impl IntoIterator<Item = (usize, Channel)>,
    ) -> Result<Self, AnimationError> {
        let check = |(number, channel)| {
            Curve::new(channel)
                .map_err(|cause| AnimationError(format!("channel {number}: {cause}")))
        };
        let curves: Vec<_> = channels.into_iter().map(check).collect::<Result<_, _>>()?;
        let duration = curves.iter().map(Curve::end).fold(0.0, f32::max);
        let keys = Arc::new(Keys { curves, tracks: PerSkeleton::default() });
        Ok(Self { keys, duration, marks: Vec::new() })
    }

    /// This clip, with a mark at which a [`MarkReached`](crate::MarkReached) event is sent. The time is clamped to the
    /// clip.
    #[must_use]
    pub fn with_mark(mut self, time: f32, name: impl Into<String>) -> Self {
        let time = if time > 0.0 { time.min(self.duration) } else { 0.0 };
        let position = self.marks.partition_point(|(other, _)| *other <= time);
        self.marks.insert(position, (time, name.into()));
        self
    }

    /// Its length in seconds.
    pub fn duration(&self) -> f32 {
        self.duration
    }

    /// The time and the name of each mark, in order.
    pub fn marks(&self) -> &[(f32, String)] {
        &self.marks
    }

    pub(super) fn curves(&self) -> &[Curve] {
        &self.keys.curves
    }

    /// The clip's keys, laid out for sampling on a skeleton. It fails if the clip animates none of the skeleton's
    /// joints.
    #[inline]
    pub(super) fn tracks(&self, skeleton: &Skeleton) -> Result<&Tracks, MissingAsset> {
        let tracks = self.keys.tracks.get(skeleton, || Tracks::new(self.curves(), skeleton));
        tracks.as_ref().map_err(|&missing| missing)
    }
}

impl fmt::Debug for Clip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clip").field("duration", &self.duration).finish_non_exhaustive()
    }
}
