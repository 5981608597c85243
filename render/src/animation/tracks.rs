//! A clip, rearranged so that one property of eight joints is sampled at once.
//!
//! A *track* holds one property's curves for eight joints, one in each SIMD lane. It divides time into *pieces*
//! wherever any of those curves has a key, and holds a polynomial for each piece. That is exact for steps, lines and
//! splines. A rotation's arc is not a polynomial, so it is approximated to about 10⁻⁵ radians. Each track is divided
//! only at its own curves' keys, so a clip grows by a bounded factor even if every curve has different key times.

use ahash::HashMap;

use super::clip::{Interpolation, Property};
use super::curve::Curve;
use super::skeleton::Skeleton;
use crate::assets::MissingAsset;

pub(super) const LANES: usize = 8;

/// If the dot product of an arc's two quaternions is at least this, a straight line approximates the arc well enough.
const STRAIGHT_ARC: f64 = 0.997;

/// If the dot product of an arc's two quaternions is below this, the arc is cut into quarters, each of which a cubic
/// approximates well enough.
const WIDE_ARC: f64 = 0.92;

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Eight(pub [f32; LANES]);

impl Eight {
    pub fn from_fn(lane: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(lane))
    }
}

pub(super) struct Tracks {
    /// For each group of eight joints, the tracks of translation, rotation and scale.
    pub joints: Vec<[Option<Track>; 3]>,
    /// A track for each group of eight morph weights.
    pub weights: Vec<Option<Track>>,
    /// The distinct lists of key times. Most tracks of a clip share one.
    pub timelines: Vec<Timeline>,
}

pub(super) struct Track {
    /// It is 1 in each lane that the clip has a curve for, and otherwise 0.
    pub present: Eight,
    pub timeline: usize,
    /// How many coefficients a polynomial has: 1, 2 or 4. With 1 there is only one piece.
    pub terms: usize,
    /// Indexed by piece, then by ascending power, then by the value's component.
    pub coefficients: Vec<Eight>,
}

pub(super) struct Timeline {
    /// Each piece's start time and the reciprocal of its length. The last piece has no end.
    pieces: Vec<(f32, f32)>,
    /// Time is also cut into *cells* of equal length, so that finding a piece searches only those that start in one
    /// cell. This has, for each cell, the number of pieces that start before it.
    before_cell: Vec<u32>,
    cells_a_second: f32,
}

/// The curve of one SIMD lane, and the first component of the curve's value that the lane samples. That is 0, except
/// for morph weights, where each lane takes one weight.
type Lane<'a> = Option<(&'a Curve, usize)>;

impl Tracks {
    pub fn new(curves: &[Curve], skeleton: &Skeleton) -> Result<Self, MissingAsset> {
        let mut joints = vec![[[None; LANES]; 3]; skeleton.groups.len()];
        let mut weights = vec![[None; LANES]; skeleton.rest_weights.len()];
        let mut fits = false;
        for curve in curves {
            let Some(joint) = skeleton.find(curve.channel.joint) else { continue };
            fits = true;
            let property = match curve.channel.property {
                Property::Translation => 0,
                Property::Rotation => 1,
                Property::Scale => 2,
                Property::MorphWeights => {
                    for (weight, number) in skeleton.weights_of(Some(joint)).zip(0..curve.width) {
                        weights[weight / LANES][weight % LANES] = Some((curve, number));
                    }
                    continue;
                }
            };
            joints[joint / LANES][property][joint % LANES] = Some((curve, 0));
        }
        if !fits && let Some(curve) = curves.first() {
            return Err(MissingAsset::new("joint", curve.channel.joint));
        }

        let mut builder = Builder::default();
        let group = |[translations, rotations, scales]: &[[Lane<'_>; LANES]; 3]| {
            [
                builder.track::<3>(translations),
                builder.track::<4>(rotations),
                builder.track::<3>(scales),
            ]
        };
        let joints = joints.iter().map(group).collect();
        let weights = weights.iter().map(|lanes| builder.track::<1>(lanes)).collect();
        Ok(Self { joints, weights, timelines: builder.timelines })
    }
}

#[derive(Default)]
struct Builder {
    timelines: Vec<Timeline>,
    /// The index of each timeline in `timelines`, keyed by the bits of its times.
    positions: HashMap<Vec<u32>, usize>,
}

impl Builder {
    /// The track of eight lanes whose values have `N` numbers, unless none of them has a curve.
    fn track<const N: usize>(&mut self, lanes: &[Lane<'_>; LANES]) -> Option<Track> {
        if lanes.iter().all(Option::is_none) {
            return None;
        }
        let (starts, terms) = cut(lanes);
        // A lane with no curve gets a weight of zero, but its quaternion is still normalised. So fill with ones, since
        // zeros would have no length to divide by.
        let mut coefficients = vec![Eight([1.0; LANES]); starts.len() * terms * N];
        for (piece, polynomials) in coefficients.chunks_mut(terms * N).enumerate() {
            let start = f64::from(starts[piece]);
            let length = starts.get(piece + 1).map_or(0.0, |&end| f64::from(end) - start);
            for (lane, &source) in lanes.iter().enumerate() {
                let Some((curve, first)) = source else { continue };
                let key = curve.key_at(starts[piece]);
                let fitted =
                    fit::<N>(terms, |along| curve.sample(key, start + length * along, first));
                for (polynomial, &coefficient) in polynomials.iter_mut().zip(fitted.as_flattened())
                {
                    polynomial.0[lane] = coefficient as f32;
                }
            }
        }
        let bits = starts.iter().map(|start| start.to_bits()).collect();
        let timeline = *self.positions.entry(bits).or_insert_with(|| {
            self.timelines.push(Timeline::new(&starts));
            self.timelines.len() - 1
        });
        let present = Eight::from_fn(|lane| f32::from(lanes[lane].is_some()));
        Some(Track { present, timeline, terms, coefficients })
    }
}

/// The times at which a track's pieces start, and how many coefficients their polynomials need.
fn cut(lanes: &[Lane<'_>]) -> (Vec<f32>, usize) {
    // A piece at zero holds the first values, even where two keys share the first time.
    let (mut starts, mut terms) = (vec![0.0], 1);
    for (curve, _) in lanes.iter().flatten().filter(|(curve, _)| !curve.is_constant) {
        let times = &curve.channel.times;
        starts.extend(times);
        terms = terms.max(if curve.channel.interpolation == Interpolation::Cubic { 4 } else { 2 });
        for key in 0..times.len() {
            let cosine = curve.arc_cosine(key).map_or(1.0, f64::abs);
            if cosine < STRAIGHT_ARC {
                terms = 4;
            }
            if cosine < WIDE_ARC {
                let between = |share: f32| times[key] * (1.0 - share) + times[key + 1] * share;
                starts.extend([0.25, 0.5, 0.75].map(between));
            }
        }
    }
    starts.sort_unstable_by(f32::total_cmp);
    starts.dedup();
    (starts, terms)
}

/// The coefficients of the polynomial with `terms` terms that interpolates a function at equal steps from 0 to 1.
fn fit<const N: usize>(terms: usize, function: impl Fn(f64) -> [f64; N]) -> [[f64; N]; 4] {
    use std::array::from_fn;
    let (first, last) = (function(0.0), function(1.0));
    if terms < 4 {
        return [first, from_fn(|number| last[number] - first[number]), [0.0; N], [0.0; N]];
    }
    let (second, third) = (function(1.0 / 3.0), function(2.0 / 3.0));
    // Using differences from the first point makes a constant piece exactly constant.
    let mix = |weights: [f64; 3]| {
        from_fn(|number| {
            let [b, c, d] = [second, third, last].map(|point| point[number] - first[number]);
            b * weights[0] + c * weights[1] + d * weights[2]
        })
    };
    [first, mix([9.0, -4.5, 1.0]), mix([-22.5, 18.0, -4.5]), mix([13.5, -13.5, 4.5])]
}

impl Timeline {
    fn new(starts: &[f32]) -> Self {
        let piece = |(number, &start): (usize, &f32)| {
            let rate = starts.get(number + 1).map_or(0.0, |end| 1.0 / (end - start));
            (start, rate.min(f32::MAX))
        };
        let (cells, end) = (2 * starts.len(), starts[starts.len() - 1]);
        let mut timeline = Self {
            pieces: starts.iter().enumerate().map(piece).collect(),
            before_cell: vec![0; cells + 1],
            cells_a_second: if end > 0.0 { cells as f32 / end } else { 0.0 },
        };
        for &start in starts {
            let cell = timeline.cell(start);
            timeline.before_cell[cell + 1] += 1;
        }
        for cell in 0..cells {
            timeline.before_cell[cell + 1] += timeline.before_cell[cell];
        }
        timeline
    }

    #[inline(always)]
    fn cell(&self, time: f32) -> usize {
        ((time * self.cells_a_second) as u32 as usize).min(self.before_cell.len() - 2)
    }

    /// The piece that contains `time`, which must not be negative, and the fraction of that piece that has elapsed.
    #[inline(always)]
    pub fn locate(&self, time: f32) -> (usize, f32) {
        let cell = self.cell(time);
        let (first, end) = (self.before_cell[cell] as usize, self.before_cell[cell + 1] as usize);
        let begun = match end - first {
            // Whether the cell's one piece has begun is unpredictable, so this avoids a branch. If the cell has no
            // piece, this tests a later one, which has not begun.
            0 | 1 => usize::from(self.pieces.get(first).is_some_and(|piece| piece.0 <= time)),
            _ => self.pieces[first..end].partition_point(|piece| piece.0 <= time),
        };
        let number = (first + begun).saturating_sub(1);
        let (start, rate) = self.pieces[number];
        (number, (time - start) * rate)
    }
}
