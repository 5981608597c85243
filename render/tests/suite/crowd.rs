//! Seeded spaces with every kind of model, and a plain loop that says what should become of them.

use spaces_ecs::prelude::*;
use spaces_render::{
    glam::{Affine3A, Quat, Vec3, Vec4, vec3},
    *,
};
use spaces_spatial::{Bounds, Transform};

pub const MESHES: [&str; 3] = ["cube", "cone", "quad"];
pub const MATERIALS: [&str; 3] = ["default", "unlit", "glass"];

#[derive(Component, Clone)]
struct OtherTable;

pub struct Crowd {
    pub spaces: Vec<(Space, Affine3A)>,
    pub assets: Assets,
}

pub fn point(random: &mut Random, reach: f32) -> Vec3 {
    (Vec3::from(random.random::<[f32; 3]>()) * 2.0 - 1.0) * reach
}

/// One in eight is a mirror image.
fn transform(random: &mut Random, reach: f32) -> Transform {
    let rotation = Quat::from_vec4(Vec4::from(random.random::<[f32; 4]>()) - 0.5).normalize();
    let mirror = vec3(if random.random_ratio(1, 8) { -1.0 } else { 1.0 }, 1.0, 1.0);
    Transform {
        translation: point(random, reach),
        rotation,
        scale: (point(random, 0.4) + 1.0) * mirror,
    }
}

impl Crowd {
    /// Every model has a colour of its own, by which its instance is known.
    pub fn new(seed: u64, sizes: &[usize]) -> Self {
        let (random, mut assets, mut made) = (&mut Random::new(seed), Assets::new(), 0u32);
        assets.insert(
            "glass",
            Material::new(Color::WHITE.with_alpha(128)).with_alpha_mode(AlphaMode::Blend),
        );
        let space = |&size: &usize| {
            let (mut space, mut last) = (Space::new("crowd"), None);
            for _ in 0..size {
                made += 1;
                let model = Model::new(
                    MESHES[random.random_range(0..3u32) as usize],
                    MATERIALS[made as usize % 3],
                );
                let model = model.with_color(Color::hex(made.wrapping_mul(0x9e37_79b9)));
                let bounds = Bounds(assets.get(model.mesh).unwrap().bounds());
                let entity = space.spawn((model, transform(random, 6.0), bounds));
                match (random.random_range(0..40), last.replace(entity)) {
                    (0, _) => _ = space.remove::<Bounds>(entity).unwrap(),
                    (1, _) => _ = space.remove::<Model>(entity).unwrap(),
                    (2, _) => _ = space.remove::<Transform>(entity).unwrap(),
                    (3..8, Some(parent)) => space.set_parent(entity, parent).unwrap(),
                    (8..16, _) => space.insert(entity, OtherTable).unwrap(),
                    _ => {}
                }
            }
            let turned = transform(random, 40.0);
            (
                space,
                if random.random() {
                    turned.to_affine()
                } else {
                    Affine3A::from_translation(turned.translation)
                },
            )
        };
        Self { spaces: sizes.iter().map(space).collect(), assets }
    }

    pub fn placed(&mut self) -> impl Iterator<Item = (&mut Space, Affine3A)> {
        self.spaces.iter_mut().map(|(space, placement)| (space, *placement))
    }

    pub fn culled(&mut self, batcher: &mut Batcher, camera: &Camera) -> DrawList {
        let (mut list, assets) = (DrawList::new(), self.assets.clone());
        batcher.cull(camera, self.placed()).batch(&assets, &mut list);
        list
    }

    pub fn unculled(&mut self, camera: &Camera) -> DrawList {
        let (mut list, assets) = (DrawList::new(), self.assets.clone());
        Batcher::new().keep_all(camera, self.placed()).batch(&assets, &mut list);
        list
    }

    /// Each model, where it is in the world, and whether the camera may see it.
    pub fn one_by_one(&self, camera: &Camera) -> Vec<(Model, Affine3A, bool)> {
        let mut all = Vec::new();
        for (space, placement) in &self.spaces {
            let mut frustum = spaces_spatial::Frustum::default();
            frustum.set_local(&camera.frustum(), placement);
            for (entity, model, bounds) in &space.view::<(Entity, &Model, Option<&Bounds>)>() {
                let world = world_transform(space, entity);
                let bounds = if space.has::<Transform>(entity) { bounds } else { None };
                let seen =
                    bounds.is_none_or(|bounds| frustum.intersects(&bounds.0.transformed(&world)));
                all.push((*model, *placement * world, seen));
            }
        }
        all
    }
}

fn world_transform(space: &Space, entity: Entity) -> Affine3A {
    let local = space.get::<Transform>(entity).map_or(Affine3A::IDENTITY, Transform::to_affine);
    space.parent(entity).unwrap().map_or(local, |parent| world_transform(space, parent) * local)
}
