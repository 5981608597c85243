//! The characters of [`Job::Crowd`](crate::Job::Crowd): one skeleton of 24 joints, and two clips that turn every
//! joint and move the root, at 30 keys a second.
//!
//! Libraries round and blend in their own ways, so their results cannot be compared bit for bit. Instead,
//! `Crowd::check` compares each library's result with a simple reference evaluation.

use std::f32::consts::TAU;

use glam::{Affine3A, Quat, Vec3, vec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

/// The seconds of one step.
pub const STEP: f32 = 1.0 / 60.0;

/// The parent of each joint: a spine with a head, two arms of five joints, and two legs of four.
pub const PARENTS: [Option<usize>; 24] = {
    let mut parents = [None; 24];
    let mut joint = 1;
    while joint < parents.len() {
        parents[joint] = Some(match joint {
            6 | 11 => 3,
            16 | 20 => 0,
            _ => joint - 1,
        });
        joint += 1;
    }
    parents
};

/// The keyframes of one clip, which are interpolated linearly.
pub struct Keys {
    /// The time of each keyframe.
    pub times: Vec<f32>,
    /// The root's translation at each keyframe.
    pub root: Vec<Vec3>,
    /// The rotations, indexed by joint and then by keyframe.
    pub rotations: Vec<Vec<Quat>>,
}

/// One character.
pub struct Person {
    /// Where it stands.
    pub position: Vec3,
    /// For each of the two clips, the time in the clip at which the character starts, and the clip's blend weight.
    pub layers: [(f32, f32); 2],
}

/// All the data of the job.
pub struct Crowd {
    /// Where each joint is relative to its parent.
    pub offsets: [Vec3; 24],
    /// The clips, which loop.
    pub clips: [Keys; 2],
    /// The characters.
    pub people: Vec<Person>,
}

impl Crowd {
    /// A crowd of `count` characters.
    pub fn new(count: usize) -> Self {
        let random = &mut Pcg32::seed_from_u64(24);
        let offsets = PARENTS.map(|_| (Vec3::from(random.random::<[f32; 3]>()) - 0.5) * 0.4);
        let clips = [Keys::new(36, random), Keys::new(21, random)];
        let person = |number: usize| {
            let [first, second, share] = random.random::<[f32; 3]>();
            let weight = 0.1 + 0.8 * share;
            Person {
                position: vec3((number % 200) as f32, 0.0, (number / 200) as f32),
                layers: [
                    (first * clips[0].duration(), weight),
                    (second * clips[1].duration(), 1.0 - weight),
                ],
            }
        };
        Self { people: (0..count).map(person).collect(), offsets, clips }
    }

    /// Checks a library's pose after `steps` steps, and returns the number of joints checked. `found` must return the
    /// world position of a joint, given the numbers of the character and the joint.
    ///
    /// # Panics
    /// If one is over a centimetre from its place.
    pub fn check(&self, steps: u32, mut found: impl FnMut(usize, usize) -> Vec3) -> u64 {
        for (number, person) in self.people.iter().enumerate() {
            let [first, second] = [0, 1].map(|clip| person.layers[clip].0 + steps as f32 * STEP);
            let (mut worlds, share) = (Vec::<Affine3A>::new(), person.layers[1].1);
            for (joint, parent) in PARENTS.into_iter().enumerate() {
                let [(root, turn), (other_root, other_turn)] =
                    [self.clips[0].at(joint, first), self.clips[1].at(joint, second)];
                let (above, offset) = match parent {
                    Some(parent) => (worlds[parent], self.offsets[joint]),
                    None => {
                        (Affine3A::from_translation(person.position), root.lerp(other_root, share))
                    }
                };
                worlds.push(
                    above
                        * Affine3A::from_rotation_translation(
                            turn.slerp(other_turn, share),
                            offset,
                        ),
                );
                let miss = found(number, joint).distance(worlds[joint].translation.into());
                assert!(miss < 0.01, "joint {joint} of character {number} is off by {miss}");
            }
        }
        (self.people.len() * PARENTS.len()) as u64
    }
}

impl Keys {
    fn new(frames: u32, random: &mut Pcg32) -> Self {
        let angles = || (0..=frames).map(|frame| TAU * frame as f32 / frames as f32);
        let swing = |_| {
            let [x, y, z, phase] = random.random::<[f32; 4]>();
            let axis = (vec3(x, y, z) - 0.5) * 0.7;
            angles()
                .map(|angle| Quat::from_scaled_axis(axis * (angle + phase * TAU).sin()))
                .collect()
        };
        Self {
            times: (0..=frames).map(|frame| frame as f32 / 30.0).collect(),
            root: angles()
                .map(|angle| vec3(0.03 * angle.sin(), 1.0 + 0.05 * (2.0 * angle).cos(), 0.0))
                .collect(),
            rotations: PARENTS.map(swing).into(),
        }
    }

    /// Its length in seconds.
    pub fn duration(&self) -> f32 {
        self.times[self.times.len() - 1]
    }

    /// The root's translation and a joint's rotation at any time.
    fn at(&self, joint: usize, time: f32) -> (Vec3, Quat) {
        let frames = time % self.duration() * 30.0;
        let key = (frames as usize).min(self.times.len() - 2);
        let (along, turns) = (frames - key as f32, &self.rotations[joint]);
        (self.root[key].lerp(self.root[key + 1], along), turns[key].slerp(turns[key + 1], along))
    }
}
