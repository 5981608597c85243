//! The component that attaches an entity to a joint.

use glam::{Affine3A, Quat, Vec3};
use serde::{Deserialize, Serialize};
use spaces_ecs::Component;
use spaces_spatial::Transform;

use super::animator::NO_NAME;
use super::skeleton::Joint;
use crate::handle::Handle;
use crate::level::rotation_of;

/// Makes a child of a character follow one of its joints.
///
/// The [`animation_plugin`](crate::animation_plugin) writes the child's `Transform` in each step, so the spatial index,
/// collisions and its own children follow too. A transform cannot shear, so any shear of the joint is left out. Without
/// a parent the entity stays as it is.
///
/// Only the joint and its ancestors are posed for it. The result is bit-identical at any thread count and with any
/// SIMD instructions.
///
/// ```
/// # use spaces_ecs::Space;
/// # use spaces_render::{Animator, Model, Socket};
/// let mut arena = Space::new("arena");
/// let knight = arena.spawn(Animator::new("knight.glb#skeleton"));
/// let sword = arena.spawn((Socket::new("Hand.R"), Model::new("sword", "steel")));
/// arena.set_parent(sword, knight)?;
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Socket", tracked, requires(Transform))]
#[serde(default)]
#[non_exhaustive]
pub struct Socket {
    /// A joint of the parent's skeleton.
    pub joint: Handle<Joint>,
    /// Where the entity is relative to the joint.
    pub offset: Transform,
}

impl Socket {
    /// A socket right at a joint.
    pub fn new(joint: impl Into<Handle<Joint>>) -> Self {
        Self { joint: joint.into(), offset: Transform::IDENTITY }
    }

    /// This socket, at another place relative to its joint.
    #[must_use]
    pub fn with_offset(self, offset: Transform) -> Self {
        Self { offset, ..self }
    }

    /// The entity's transform, given the joint's.
    pub(super) fn transform(&self, joint: Affine3A) -> Transform {
        let Affine3A { matrix3, translation } = joint * self.offset.to_affine();
        let axes = rotation_of(matrix3);
        Transform {
            translation: translation.into(),
            rotation: Quat::from_mat3a(&axes).normalize(),
            scale: Vec3::from([0, 1, 2].map(|axis| axes.col(axis).dot(matrix3.col(axis)))),
        }
    }
}

impl Default for Socket {
    fn default() -> Self {
        Self::new(NO_NAME.cast())
    }
}
