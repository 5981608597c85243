//! The picked object alone, in a space of its own, on a turntable.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Quat, Vec3};
use spaces_render::{Assets, Batcher, Camera, Color, DrawList, Lens, Model, View};
use spaces_spatial::{Bounds, Transform, update_index};

use crate::framing::extent;
use crate::pane::Viewport;
use crate::picking::world_transform;

pub struct Preview {
    space: Space,
    batcher: Batcher,
    list: DrawList,
    angle: f32,
}

impl Preview {
    pub fn new() -> Self {
        Self {
            space: Space::new("preview"),
            batcher: Batcher::new(),
            list: DrawList::new(),
            angle: 0.0,
        }
    }

    /// Returns a view of an entity and its descendants. Their models are copied on every call, so
    /// that edits show at once.
    pub fn view(
        &mut self,
        source: &Space,
        root: Entity,
        assets: &Assets,
        seconds: f32,
        viewport: Viewport,
    ) -> View<'_> {
        self.space.clear();
        let family = std::iter::once(root).chain(source.descendants(root).into_iter().flatten());
        self.space.spawn_batch(family.filter_map(|entity| {
            let model = *source.get::<Model>(entity).ok()?;
            let (scale, rotation, translation) =
                world_transform(source, entity)?.to_scale_rotation_translation();
            Some((
                model,
                Transform { translation, rotation, scale },
                Bounds(assets.get(model.mesh).ok()?.bounds()),
            ))
        }));
        update_index(&mut self.space);

        self.angle += seconds * 0.6;
        let all = extent(&self.space);
        let distance = all.half_size().length().max(1e-6) * 2.2;
        let eye =
            all.center() + Quat::from_rotation_y(self.angle) * Vec3::new(0.0, 0.5, 0.87) * distance;
        let lens = Lens::Perspective { fov_y: 1.0, near: distance / 10.0, far: None };
        let camera = Camera::new(lens, viewport.aspect()).looking_from(eye, all.center());
        self.batcher
            .cull(&camera, [(&mut self.space, Affine3A::IDENTITY)])
            .batch(assets, &mut self.list);
        viewport.frame(View::new(camera, &self.list)).with_background(Color::hex(0x14161c))
    }
}
