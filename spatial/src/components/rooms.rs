//! The components that divide a space into rooms and nested scenes.

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Key};

use crate::geometry::{Convex, Polygon};
use crate::portal::Ways;

/// Makes an entity a room of this shape, in its own coordinates. From inside a room, other rooms
/// are seen only through [`Portal`]s.
///
/// Adding, removing or moving one goes over all the rooms around it, so put those that move together
/// below a [`Nested`].
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
#[serde(transparent)]
pub struct Room(pub Convex);

/// An opening between two [`Room`]s.
///
/// It names them by keys, which start at its own entity, so it joins up again when a room is paged
/// back in. While a key names no room, it is a wall. The empty key means the outside, as does a
/// room of another [`Nested`] scene.
///
/// ```
/// use spaces_spatial::{Polygon, Portal, glam::Vec3};
///
/// // For a child of a room that has a sibling called "vault".
/// let mut door = Portal::new(Polygon::new([Vec3::ZERO, Vec3::X, Vec3::Y])?, "..", "../../vault");
/// door.open = false;
/// # Ok::<(), spaces_spatial::PolygonError>(())
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
#[non_exhaustive]
pub struct Portal {
    /// Its outline, in the entity's own coordinates.
    pub shape: Polygon,
    /// The room behind it.
    #[serde(default)]
    pub from: Key,
    /// The room that its front faces.
    #[serde(default)]
    pub to: Key,
    /// Which ways it can be seen through.
    #[serde(default)]
    pub ways: Ways,
    /// Whether it can be seen through at all.
    #[serde(default = "open")]
    pub open: bool,
}

impl Portal {
    /// An open portal that can be seen through both ways.
    pub fn new(shape: Polygon, from: impl Into<Key>, to: impl Into<Key>) -> Self {
        Self { shape, from: from.into(), to: to.into(), ways: Ways::Both, open: open() }
    }
}

fn open() -> bool {
    true
}

/// Makes all that is below an entity, and its own [`Room`] if it has one, a scene of its own: a
/// ship, or a building in a landscape. Moving the entity costs the same however much it holds.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nested;
