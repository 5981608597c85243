//! Root motion: moves an entity by the horizontal travel of one of its joints.
//!
//! The joint's *footing* is the horizontal motion that takes it from its rest position to its position in a pose. The
//! footing is removed from the pose, and each change in it is applied to the entity. So the joint ends up where the
//! clip had it.

use glam::{Affine3A, Quat, Vec2, Vec3, Vec4};
use spaces_spatial::Transform;

use super::animator::Animator;
use super::blend::Source;
use super::matrix::JointMatrix;
use super::playback::Stretch;
use super::poser::Poser;
use super::skeleton::Skeleton;
use super::tracks::Tracks;
use crate::assets::MissingAsset;

#[derive(Clone, Copy)]
pub(super) struct Root {
    pub joint: usize,
    turns: bool,
}

/// A rotation about Y, followed by a horizontal translation.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    turn: Quat,
    shift: Vec3,
}

impl Root {
    #[inline]
    pub fn of(animator: &Animator, skeleton: &Skeleton) -> Result<Option<Self>, MissingAsset> {
        let Some(joint) = animator.root_motion else { return Ok(None) };
        Ok(Some(Self { joint: skeleton.position(joint)?, turns: animator.root_turns }))
    }

    /// Takes the footing out of the joint's matrix.
    #[inline(never)]
    pub fn pin(&self, skeleton: &Skeleton, matrix: JointMatrix) -> JointMatrix {
        let Stride { turn, shift } = self.footing(skeleton, matrix).inverse();
        JointMatrix::from(Affine3A::from_rotation_translation(turn, shift)) * matrix
    }

    /// How the footing changes over an interval of time in one clip.
    pub fn stride(
        &self,
        skeleton: &Skeleton,
        tracks: &Tracks,
        stretch: Stretch,
        poser: &mut Poser,
    ) -> Stride {
        let [from, to] = [stretch.from, stretch.to].map(|time| {
            let mut alone = [Source::new(tracks, time, 1.0, None, false)];
            self.footing(skeleton, poser.chain_to(skeleton, self.joint, &mut alone, None))
        });
        from.inverse().then(to)
    }

    fn footing(&self, skeleton: &Skeleton, matrix: JointMatrix) -> Stride {
        let (posed, rest) = (matrix.to_affine(), skeleton.at_rest[self.joint].to_affine());
        let mut turn = Quat::IDENTITY;
        if self.turns {
            // This is the turn about Y that comes nearest to the whole change of orientation.
            let change = posed.matrix3 * rest.matrix3.transpose();
            let (x, z) = (change.x_axis, change.z_axis);
            let [cos, sin] = Vec2::new(x.x + z.z, z.x - x.z).normalize_or(Vec2::X).to_array();
            let half =
                if cos >= 0.0 { Vec2::new(1.0 + cos, sin) } else { Vec2::new(sin, 1.0 - cos) };
            turn = Quat::from_xyzw(0.0, half.y, 0.0, half.x).normalize();
        }
        let shift = Vec3::from(posed.translation - turn * rest.translation);
        Stride { turn, shift: shift.with_y(0.0) }
    }
}

impl Stride {
    pub const NONE: Self = Self { turn: Quat::IDENTITY, shift: Vec3::ZERO };

    /// This stride, and then another from where it ends.
    pub fn then(self, next: Self) -> Self {
        Self { turn: self.turn * next.turn, shift: self.shift + self.turn * next.shift }
    }

    fn inverse(self) -> Self {
        let turn = self.turn.conjugate();
        Self { turn, shift: turn * -self.shift }
    }
}

/// The weighted sum of the strides of a character's layers.
#[derive(Default)]
pub(super) struct Strides {
    turn: Vec4,
    shift: Vec3,
    weight: f32,
}

impl Strides {
    pub fn add(&mut self, stride: Stride, weight: f32) {
        self.turn += Vec4::from(stride.turn) * weight.copysign(stride.turn.w);
        self.shift += stride.shift * weight;
        self.weight += weight;
    }

    /// Applies the strides to a transform, or returns `None` if they do not move it. Weights that sum to less than 1
    /// move it proportionally less.
    pub fn moved(&self, from: &Transform) -> Option<Transform> {
        let mut to = *from;
        let rotation = from.rotation.normalize();
        to.translation += rotation * (from.scale * self.shift / self.weight.max(1.0));
        if self.turn.y != 0.0 {
            let mut turn = self.turn + Vec4::W * (1.0 - self.weight).max(0.0);
            // A mirror image turns the other way.
            turn.y *= (from.scale.x * from.scale.z).signum();
            to.rotation = (rotation * Quat::from_vec4(turn)).normalize();
        }
        (to != *from).then_some(to)
    }
}
