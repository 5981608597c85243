//! The glTF importer, on files that the tests write, and on the sample levels where they exist.

mod broken;
#[cfg(all(feature = "draco", feature = "meshopt", feature = "webp", feature = "ktx2"))]
mod compressed;
mod exports;
mod extensions;
pub(crate) mod file;
mod models;
#[cfg(all(feature = "draco", feature = "meshopt", feature = "webp", feature = "ktx2"))]
mod packed;
#[cfg(feature = "gpu")]
mod pictures;
mod rooms;
mod samples;
mod specification;

use spaces_ecs::{Entity, Key, Name, Space};
use spaces_render::glam::Vec3;
use spaces_render::{Assets, Camera, Lens, Level, Mesh, Model};
use spaces_spatial::{Found, SpatialIndex, update_index};

/// A level in a space of its own, below `/level`.
pub(crate) struct Loaded {
    space: Space,
    assets: Assets,
}

impl Loaded {
    fn new(level: &Level) -> Self {
        let (mut space, mut assets) = (Space::new("test"), Assets::new());
        level.add_assets(&mut assets);
        level.spawn(&mut space, "level").unwrap();
        update_index(&mut space);
        Self { space, assets }
    }

    #[track_caller]
    fn entity(&self, path: &str) -> Entity {
        self.space.resolve(&Key::new(&format!("/level/{path}"))).expect(path)
    }

    fn index(&self) -> &SpatialIndex {
        self.space.resource().unwrap()
    }

    fn mesh(&self, entity: Entity) -> &Mesh {
        self.assets.get(self.space.get::<Model>(entity).unwrap().mesh).unwrap()
    }

    /// Where the corners of an entity's triangles are in the world.
    fn corners(&self, path: &str) -> Vec<Vec3> {
        self.corners_of(self.entity(path))
    }

    fn corners_of(&self, entity: Entity) -> Vec<Vec3> {
        let mesh = self.mesh(entity);
        let world = spaces_spatial::world_transform(&self.space, entity).unwrap();
        let corner =
            |&index: &u32| world.transform_point3(mesh.vertices()[index as usize].position);
        mesh.indices().iter().map(corner).collect()
    }

    fn names(&self, found: Found<Entity>) -> Vec<&str> {
        let name = |&entity| self.space.get::<Name>(entity).map_or("", Name::as_str);
        let mut names: Vec<_> = found.ids.iter().map(name).collect();
        names.sort_unstable();
        names
    }

    fn rooms(&self, camera: &Camera) -> Vec<&str> {
        let mut found = Found::new();
        self.index().visible_rooms(&camera.frustum(), &mut found);
        self.names(found)
    }

    fn objects(&self, camera: &Camera) -> Vec<&str> {
        let mut found = Found::new();
        self.index().cull(&camera.frustum(), &mut found);
        self.names(found)
    }
}

/// A camera on the x axis that looks along it.
fn camera(x: f32, towards: f32) -> Camera {
    Camera::new(Lens::default(), 1.0).looking_from(Vec3::X * x, Vec3::X * towards)
}
