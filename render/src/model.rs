//! The component that makes an entity visible.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use spaces_ecs::Component;
use spaces_spatial::Transform;

use crate::{color::Color, handle::Handle, material::Material, mesh::Mesh};

/// What an entity looks like. A model is drawn at the entity's `Transform`, which is added if the
/// entity has none. It is culled by the entity's `Bounds`, if there are any.
///
/// ```
/// # use spaces_render::{Color, Model};
/// let red_ball = Model::new("sphere", "default").with_color(Color::hex(0xff0000));
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(requires(Transform))]
#[serde(default)]
#[non_exhaustive]
pub struct Model {
    /// Its shape; `cube` by default.
    pub mesh: Handle<Mesh>,
    /// Its surface. By default, the material named `default`.
    pub material: Handle<Material>,
    /// Multiplies the material's colour. Models that differ only in this share a draw call.
    pub color: Color,
}

impl Model {
    /// A model in the material's own colour.
    pub fn new(mesh: impl Into<Handle<Mesh>>, material: impl Into<Handle<Material>>) -> Self {
        Self { mesh: mesh.into(), material: material.into(), color: Color::WHITE }
    }

    /// This model, tinted.
    #[must_use]
    pub fn with_color(self, color: Color) -> Self {
        Self { color, ..self }
    }
}

impl Default for Model {
    fn default() -> Self {
        // Loading calls this for every entity, and making a handle locks the global table of asset names. So cache the
        // value.
        static DEFAULT: LazyLock<Model> = LazyLock::new(|| Model::new("cube", "default"));
        *DEFAULT
    }
}
