//! The components that divide a space into rooms and nested scenes.

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Key};

use crate::geometry::{Convex, Polygon};
use crate::portal::Ways;

/// Makes an entity a room of this shape, in its own coordinates. From inside a room, other rooms
/// are seen only through [`Portal`]s.
///
/// Adding, removing or moving a room rebuilds the graph of all rooms and portals in the same scene (the world, or the
/// inside of a [`Nested`] entity). So put rooms that move together below a `Nested` entity, and move that.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Aabb, Convex, Doors, Found, Room, SpatialIndex, Transform, glam::Vec3, update_index};
///
/// let mut house = Space::new("house");
/// let shape = Convex::from(Aabb::new(Vec3::ZERO, Vec3::splat(4.0)));
/// let hall = house.spawn((Transform::IDENTITY, Room(shape)));
/// update_index(&mut house);
///
/// let mut rooms = Found::new();
/// house.resource::<SpatialIndex>().unwrap().rooms_near(Vec3::ONE, 0, Doors::All, &mut rooms);
/// assert_eq!(rooms.ids, [hall]);
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
#[serde(transparent)]
pub struct Room(pub Convex);

/// An opening between two [`Room`]s.
///
/// The portal names its rooms by keys (paths of entity names), which are relative to its own entity. So it reconnects
/// when a room is unloaded and later loaded again. While either key names no room, the portal acts as a wall. The empty
/// key means the outside. A room that belongs to another [`Nested`] scene also counts as the outside.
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

/// Makes an entity's descendants, and its own [`Room`] if it has one, a scene of its own: a ship, or a building in
/// a landscape. Moving the entity costs the same however much it holds.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Bounds, Nested, Transform, glam::Vec3, world_transform};
///
/// let mut sea = Space::new("sea");
/// let ship = sea.spawn((Transform::IDENTITY, Nested));
/// let barrel = sea.spawn((Transform::from_translation(Vec3::Y), Bounds::default()));
/// sea.set_parent(barrel, ship)?;
///
/// sea.get_mut::<Transform>(ship)?.translation.x = 100.0;
/// assert_eq!(world_transform(&sea, barrel)?.translation.to_array(), [100.0, 1.0, 0.0]);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nested;
