//! The arithmetic of a pose: samples and blends eight joints at a time with SIMD, then multiplies by parents' matrices.
//!
//! No lane affects another, and no multiply is fused with an add. So a joint gets the same bits with any vector
//! instructions, and whether it is posed with its whole skeleton or only with its ancestors. No SIMD arithmetic here
//! may be put in a closure, since the closure would be compiled without the AVX2 target feature.
//!
//! The lanes are joints and not characters, so neighbouring characters need not share a skeleton or a clip. The SIMD
//! types are those of `spaces-spatial`, which keeps the unsafe code in one place.

use std::ops::Range;

use glam::Vec4;
use spaces_spatial::__private::{Kernel, Lanes, compose, turn};

use super::matrix::JointMatrix;
use super::root_motion::Root;
use super::skeleton::{Link, Skeleton};
use super::tracks::{Eight, LANES, Track, Tracks};

/// The properties that are blended. The first three are indices into an entry of [`Tracks::joints`].
const TRANSLATION: usize = 0;
const ROTATION: usize = 1;
const SCALE: usize = 2;
const WEIGHT: usize = 3;

/// A lower bound on a quaternion's squared length, so that a spline that passes through zero gives no NaN.
const LEAST_SQUARE: f32 = 1e-30;

/// One layer of an `Animator`, with its clip and its mask looked up and ready to sample.
pub(super) struct Source<'a> {
    tracks: &'a Tracks,
    time: f32,
    weight: f32,
    /// The [subtree](Skeleton::subtrees) of joints that the layer is confined to.
    mask: Option<Range<u32>>,
    is_additive: bool,
    /// Whether this is the last of a run of layers that blend with each other.
    pub closes_blend: bool,
    /// Caches the last search for `time` in a timeline (a list of key times): the timeline's index, the interval that
    /// contains `time`, and the fraction of that interval that has elapsed.
    located: (usize, (usize, f32)),
}

impl<'a> Source<'a> {
    #[inline]
    pub fn new(
        tracks: &'a Tracks,
        time: f32,
        weight: f32,
        mask: Option<Range<u32>>,
        is_additive: bool,
    ) -> Self {
        let located = (usize::MAX, (0, 0.0));
        Self { tracks, time, weight, mask, is_additive, closes_blend: true, located }
    }

    #[inline]
    pub fn blends_with(&self, other: &Self) -> bool {
        !self.is_additive && !other.is_additive && self.mask == other.mask
    }

    #[inline(always)]
    fn locate(&mut self, track: &Track) -> (usize, f32) {
        if track.terms == 1 {
            return (0, 0.0);
        }
        if self.located.0 != track.timeline {
            self.located =
                (track.timeline, self.tracks.timelines[track.timeline].locate(self.time));
        }
        self.located.1
    }
}

/// The SIMD kernel that poses some joints of one character.
pub(super) struct Posing<'a, 's> {
    pub skeleton: &'a Skeleton,
    pub sources: &'a mut [Source<'s>],
    /// The joints that are wanted, in order, with all their ancestors.
    pub links: &'a [Link],
    /// The character's transform, which is the parent of the root joints.
    pub origin: JointMatrix,
    /// The root-motion joint, whose horizontal movement is removed from the pose. If there is one, `origin` must be the
    /// identity.
    pub root: Option<Root>,
    /// The output, indexed by joint. Only the joints in `links` are written.
    pub joints: &'a mut [JointMatrix],
    /// The output for all morph weights. It is empty if they are not wanted.
    pub weights: &'a mut [f32],
}

impl Kernel for Posing<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { skeleton, sources, links, origin, root, joints, weights } = self;
        let root_joint = root.map_or(usize::MAX, |root| root.joint);
        let (mut group, mut rows) = (usize::MAX, [[Vec4::ZERO; LANES]; 3]);
        for link in links {
            let (joint, lane) = (link.joint as usize, link.joint as usize % LANES);
            if joint / LANES != group {
                group = joint / LANES;
                rows = local_rows::<L>(skeleton, sources, group);
            }
            let local = JointMatrix { rows: [rows[0][lane], rows[1][lane], rows[2][lane]] };
            joints[joint] = *joints.get(link.parent as usize).unwrap_or(&origin) * local;
            if joint == root_joint
                && let Some(root) = &root
            {
                joints[joint] = root.pin(skeleton, joints[joint]);
            }
        }
        for (group, some) in weights.chunks_mut(LANES).enumerate() {
            let rest = [skeleton.rest_weights[group]];
            let [blended] = blend::<L, 1, WEIGHT>(skeleton, sources, group, &rest);
            some.copy_from_slice(&blended.store()[..some.len()]);
        }
    }
}

/// The rows of the matrices of eight joints, each relative to its parent.
#[inline(always)]
fn local_rows<L: Lanes>(
    skeleton: &Skeleton,
    sources: &mut [Source<'_>],
    group: usize,
) -> [[Vec4; LANES]; 3] {
    let rest = &skeleton.groups[group];
    let rotation = blend::<L, 4, ROTATION>(skeleton, sources, group, &rest.rotation);
    let translation = blend::<L, 3, TRANSLATION>(skeleton, sources, group, &rest.translation);
    let scale = blend::<L, 3, SCALE>(skeleton, sources, group, &rest.scale);
    let mut turn = turn(rotation);
    turn[4] = turn[4].min(L::splat(1.0 / LEAST_SQUARE));
    let [x, y, z, at] = compose(translation, turn, scale);
    [
        L::untranspose([x[0], y[0], z[0], at[0]]),
        L::untranspose([x[1], y[1], z[1], at[1]]),
        L::untranspose([x[2], y[2], z[2], at[2]]),
    ]
}

/// Blends one property of eight joints, or eight morph weights, through all layers. Rotations are not normalised.
#[inline(always)]
fn blend<L: Lanes, const N: usize, const WHAT: usize>(
    skeleton: &Skeleton,
    sources: &mut [Source<'_>],
    group: usize,
    rest: &[Eight; N],
) -> [L; N] {
    let (zero, one) = (L::splat(0.0), L::splat(1.0));
    let mut value = load::<L, N>(rest);
    // The weighted sum of the current run of layers, and the sum of their weights.
    let (mut sum, mut total, mut has_any) = ([zero; N], zero, false);
    // Whether `value` is still the rest pose, whose rotations are of unit length.
    let mut is_rest = true;
    for source in sources {
        let tracks = source.tracks;
        let track =
            if WHAT == WEIGHT { &tracks.weights[group] } else { &tracks.joints[group][WHAT] };
        if let Some(track) = track {
            let mut weight = L::load(&track.present.0) * L::splat(source.weight);
            if let Some(mask) = &source.mask {
                weight = weight * L::load(&masked(skeleton, mask, group, WHAT == WEIGHT));
            }
            let sampled = sample::<L, N>(track, source.locate(track));
            if source.is_additive {
                let first = sample::<L, N>(track, tracks.timelines[track.timeline].locate(0.0));
                value = add::<L, N, WHAT>(value, first, sampled, weight);
                is_rest = false;
            } else {
                sum = accumulate::<L, N, WHAT>(sum, sampled, weight, false);
                (total, has_any) = (total + weight, true);
            }
        }
        if has_any && source.closes_blend {
            // If the weights sum to less than 1, the remainder goes to the result of the layers below.
            value = accumulate::<L, N, WHAT>(sum, value, (one - total).max(zero), is_rest);
            if WHAT != ROTATION {
                value = scaled(value, one / total.max(one));
            }
            (sum, total, has_any, is_rest) = ([zero; N], zero, false, false);
        }
    }
    value
}

/// 1 for each lane that a mask lets through, and otherwise 0.
fn masked(skeleton: &Skeleton, mask: &Range<u32>, group: usize, of_weights: bool) -> [f32; LANES] {
    std::array::from_fn(|lane| {
        let number = group * LANES + lane;
        let joint =
            if of_weights { skeleton.weight_owners.get(number).copied() } else { Some(number) };
        let subtree = joint.and_then(|joint| skeleton.subtrees.get(joint));
        f32::from(subtree.is_some_and(|subtree| mask.contains(&subtree.start)))
    })
}

#[inline(always)]
fn load<L: Lanes, const N: usize>(numbers: &[Eight; N]) -> [L; N] {
    let mut value = [L::splat(0.0); N];
    for number in 0..N {
        value[number] = L::load(&numbers[number].0);
    }
    value
}

#[inline(always)]
fn sample<L: Lanes, const N: usize>(track: &Track, (piece, along): (usize, f32)) -> [L; N] {
    let powers = &track.coefficients.as_chunks::<N>().0[piece * track.terms..][..track.terms];
    let along = L::splat(along);
    match powers {
        [a, b] => add_scaled(load(a), load(b), along),
        [a, b, c, d] => {
            let upper = add_scaled(load(b), add_scaled(load(c), load(d), along), along);
            add_scaled(load(a), upper, along)
        }
        _ => load(&powers[0]),
    }
}

/// Adds a weighted value to a sum. A rotation is first normalised and flipped into the sum's hemisphere, since a
/// quaternion and its negation are the same rotation.
#[inline(always)]
fn accumulate<L: Lanes, const N: usize, const WHAT: usize>(
    sum: [L; N],
    value: [L; N],
    mut weight: L,
    is_unit: bool,
) -> [L; N] {
    if WHAT == ROTATION {
        if !is_unit {
            weight = weight / length(value);
        }
        weight = weight.flip_sign(dot(sum, value));
    }
    add_scaled(sum, value, weight)
}

/// Applies an additive layer: adds the clip's weighted difference from its first frame to a value.
#[inline(always)]
fn add<L: Lanes, const N: usize, const WHAT: usize>(
    mut value: [L; N],
    first: [L; N],
    now: [L; N],
    weight: L,
) -> [L; N] {
    let (zero, one) = (L::splat(0.0), L::splat(1.0));
    if WHAT != ROTATION {
        return add_scaled(value, add_scaled(now, first, zero - one), weight);
    }
    let undo_first = [zero - first[0], zero - first[1], zero - first[2], first[3]];
    let change = multiply(&undo_first, &now);
    let share =
        accumulate::<L, 4, ROTATION>([zero, zero, zero, one - weight], change, weight, false);
    let product = multiply(&value, &share);
    value.copy_from_slice(&product);
    value
}

/// The product of two quaternions.
#[inline(always)]
fn multiply<L: Lanes>(a: &[L], b: &[L]) -> [L; 4] {
    [
        (a[3] * b[0] + a[0] * b[3]) + (a[1] * b[2] - a[2] * b[1]),
        (a[3] * b[1] + a[1] * b[3]) + (a[2] * b[0] - a[0] * b[2]),
        (a[3] * b[2] + a[2] * b[3]) + (a[0] * b[1] - a[1] * b[0]),
        (a[3] * b[3] - a[0] * b[0]) - (a[1] * b[1] + a[2] * b[2]),
    ]
}

#[inline(always)]
fn add_scaled<L: Lanes, const N: usize>(mut sum: [L; N], value: [L; N], factor: L) -> [L; N] {
    for number in 0..N {
        sum[number] = sum[number] + value[number] * factor;
    }
    sum
}

#[inline(always)]
fn scaled<L: Lanes, const N: usize>(mut value: [L; N], factor: L) -> [L; N] {
    for number in &mut value {
        *number = *number * factor;
    }
    value
}

#[inline(always)]
fn dot<L: Lanes, const N: usize>(a: [L; N], b: [L; N]) -> L {
    let mut sum = a[0] * b[0];
    for number in 1..N {
        sum = sum + a[number] * b[number];
    }
    sum
}

#[inline(always)]
fn length<L: Lanes, const N: usize>(value: [L; N]) -> L {
    dot(value, value).max(L::splat(LEAST_SQUARE)).square_root()
}
