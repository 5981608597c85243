//! A validated channel, which gives its exact value at any time, and bounds on all its values.

use glam::{DVec4, Vec4};

use super::clip::{Channel, Interpolation, Property};

pub(super) struct Curve {
    pub channel: Channel,
    /// How many numbers (components) a value has, such as 3 for a translation.
    pub width: usize,
    pub is_constant: bool,
    /// The minimum and maximum of each number of a value.
    pub limits: Vec<[f32; 2]>,
    /// For a rotation, the greatest distance of any of its unit quaternions from the first.
    pub spread: f32,
}

impl Curve {
    pub fn new(mut channel: Channel) -> Result<Self, String> {
        let Channel { property, interpolation, ref times, ref mut values, .. } = channel;
        if times.is_empty() {
            return Err("it has no keys".into());
        }
        if let Some(key) = times.iter().position(|time| !(0.0..=f32::MAX).contains(time)) {
            return Err(format!("the time of key {key} is negative or not finite"));
        }
        if let Some(key) = times.windows(2).position(|pair| pair[1] < pair[0]) {
            return Err(format!("key {} comes before key {key} in time", key + 1));
        }
        let per_key = if interpolation == Interpolation::Cubic { 3 } else { 1 };
        let width = match property {
            Property::Translation | Property::Scale => 3,
            Property::Rotation => 4,
            Property::MorphWeights => (values.len() / (times.len() * per_key)).max(1),
        };
        let (keys, needed) = (times.len(), times.len() * per_key * width);
        if values.len() != needed {
            return Err(format!(
                "its {keys} keys need {needed} numbers, and it has {}",
                values.len()
            ));
        }
        if let Some(position) = values.iter().position(|number| !number.is_finite()) {
            return Err(format!("the value of key {} is not finite", position / (per_key * width)));
        }
        if property == Property::Rotation && interpolation != Interpolation::Cubic {
            for (key, rotation) in values.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let unit = Vec4::from(*rotation).try_normalize();
                *rotation =
                    unit.ok_or_else(|| format!("the rotation of key {key} is zero"))?.into();
            }
        }
        let mut curve =
            Self { channel, width, is_constant: false, limits: Vec::new(), spread: 0.0 };
        curve.measure();
        Ok(curve)
    }

    pub fn end(&self) -> f32 {
        self.channel.times[self.channel.times.len() - 1]
    }

    /// Its value at time zero.
    pub fn first_value(&self) -> &[f32] {
        self.value(self.key_at(0.0).unwrap_or(0))
    }

    /// The value of a key.
    fn value(&self, key: usize) -> &[f32] {
        match self.channel.interpolation {
            Interpolation::Cubic => self.element(3 * key + 1),
            _ => self.element(key),
        }
    }

    fn element(&self, number: usize) -> &[f32] {
        &self.channel.values[number * self.width..][..self.width]
    }

    /// The Bézier control points of one number, from a key to the next. The curve stays between them.
    fn controls(&self, key: usize, number: usize) -> [f64; 4] {
        let next = (key + 1).min(self.channel.times.len() - 1);
        let [from, to] = [key, next].map(|key| f64::from(self.value(key)[number]));
        if self.channel.interpolation != Interpolation::Cubic || next == key {
            return [from, from, to, to];
        }
        let third =
            (f64::from(self.channel.times[next]) - f64::from(self.channel.times[key])) / 3.0;
        let leaving = f64::from(self.element(3 * key + 2)[number]);
        let arriving = f64::from(self.element(3 * next)[number]);
        [from, from + leaving * third, to - arriving * third, to]
    }

    fn measure(&mut self) {
        let mut limits = vec![[f32::INFINITY, f32::NEG_INFINITY]; self.width];
        for key in 0..self.channel.times.len() {
            for (number, [low, high]) in limits.iter_mut().enumerate() {
                for point in self.controls(key, number) {
                    (*low, *high) = (low.min(point as f32), high.max(point as f32));
                }
            }
            if self.channel.property == Property::Rotation {
                self.spread = self.spread.max(self.spread_after(key));
            }
        }
        self.is_constant = limits.iter().all(|[low, high]| low == high);
        self.limits = limits;
    }

    /// For a rotation, the greatest distance from the curve's first quaternion to a control point between `key` and the
    /// next key.
    fn spread_after(&self, key: usize) -> f32 {
        let first = Vec4::from_slice(self.first_value()).as_dvec4().normalize_or_zero();
        let controls: [_; 4] = std::array::from_fn(|number| self.controls(key, number));
        let distance = |point: usize| {
            let unit = DVec4::from(controls.map(|points| points[point])).normalize_or_zero();
            match self.channel.interpolation {
                // A spline interpolates the components as given, and may take the longer arc. So a quaternion and its
                // negation do not count as the same here.
                Interpolation::Cubic => unit.distance(first),
                _ => unit.distance(first).min(unit.distance(-first)),
            }
        };
        (0..4).map(distance).fold(0.0, f64::max) as f32
    }

    fn quaternion(&self, key: usize) -> DVec4 {
        Vec4::from_slice(self.value(key)).as_dvec4()
    }

    /// If the curve follows an arc from `key` to the next key, the cosine of the angle between their quaternions.
    pub fn arc_cosine(&self, key: usize) -> Option<f64> {
        let Channel { property, interpolation, times, .. } = &self.channel;
        let is_arc = (*property, *interpolation) == (Property::Rotation, Interpolation::Linear);
        (is_arc && key + 1 < times.len())
            .then(|| self.quaternion(key).dot(self.quaternion(key + 1)))
    }

    /// The last key at or before a time.
    pub fn key_at(&self, time: f32) -> Option<usize> {
        self.channel.times.partition_point(|&other| other <= time).checked_sub(1)
    }

    /// Samples `N` components of the curve's value at `time`, starting with component `first`. `key` is the [last
    /// key](Self::key_at) at or before that time.
    pub fn sample<const N: usize>(&self, key: Option<usize>, time: f64, first: usize) -> [f64; N] {
        use std::array::from_fn;
        let held = |key: usize| from_fn(|number| f64::from(self.value(key)[first + number]));
        let Some(key) = key else { return held(0) };
        let Some(&[start, end]) = self.channel.times[key..].first_chunk() else { return held(key) };
        let along = (time - f64::from(start)) / (f64::from(end) - f64::from(start));
        let left = 1.0 - along;
        match self.channel.interpolation {
            Interpolation::Step => held(key),
            Interpolation::Linear => {
                let (from, to): ([f64; N], [f64; N]) = (held(key), held(key + 1));
                let [of_from, of_to] = match self.arc_cosine(key) {
                    Some(cosine) => {
                        [arc_weight(left, cosine), arc_weight(along, cosine).copysign(cosine)]
                    }
                    None => [left, along],
                };
                from_fn(|number| from[number] * of_from + to[number] * of_to)
            }
            Interpolation::Cubic => from_fn(|number| {
                let [a, b, c, d] = self.controls(key, first + number);
                left * left * (a * left + 3.0 * b * along)
                    + along * along * (3.0 * c * left + d * along)
            }),
        }
    }
}

/// The slerp weight sin(share × angle) / sin(angle), for the acute angle whose cosine is the absolute value of
/// `cosine`. `sin` differs between platforms, so this sums a power series in (cosine − 1), each term of which is at
/// most half the last.
fn arc_weight(share: f64, cosine: f64) -> f64 {
    let (mut sum, mut term, mut index) = (share, share, 0.0);
    while term.abs() > 1e-10 {
        index += 1.0;
        term *=
            (share * share - index * index) / (index * (2.0 * index + 1.0)) * (cosine.abs() - 1.0);
        sum += term;
    }
    sum
}
