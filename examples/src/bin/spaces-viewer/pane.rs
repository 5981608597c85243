//! One document in its part of the screen: the space that is shown, its camera and its lines.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::{Assets, Batcher, Camera, Color, DrawList, Lines, Model, View};
use spaces_spatial::{Bounds, Found, SpatialIndex, Transform, outline_colliders, outline_spawners};

use crate::document::Document;
use crate::fly::Flyer;
use crate::picking::world_transform;

static NOTHING: DrawList = DrawList::new();

/// A rectangle of pixels.
#[derive(Clone, Copy, Default)]
pub struct Viewport {
    pub corner: [u32; 2],
    pub size: [u32; 2],
}

impl Viewport {
    pub fn columns(self, count: usize) -> impl Iterator<Item = Self> {
        let edge = move |i: usize| self.corner[0] + (self.size[0] as usize * i / count) as u32;
        (0..count).map(move |i| Self {
            corner: [edge(i), self.corner[1]],
            size: [edge(i + 1) - edge(i), self.size[1]],
        })
    }

    pub fn aspect(self) -> f32 {
        self.size[0].max(1) as f32 / self.size[1].max(1) as f32
    }

    pub fn frame(self, view: View<'_>) -> View<'_> {
        view.with_viewport(self.corner, self.size)
    }
}

pub struct Pane {
    pub document: Document,
    /// Which of the document's spaces.
    shown: usize,
    pub viewport: Viewport,
    pub flyer: Flyer,
    pub picked: Option<Entity>,
    pub cull: bool,
    /// The camera that culls, while the flyer looks on.
    pub frozen: Option<Camera>,
    /// Whether to draw colliders, spawn grids and the entities that have no model.
    pub gizmos: bool,
    batcher: Batcher,
    list: DrawList,
    lines: Lines,
    found: Found<Entity>,
}

impl Pane {
    pub fn new(mut document: Document, assets: &mut Assets) -> Self {
        document.supply_assets(0, assets);
        let mut found = Found::new();
        found.outlines = Some(Vec::new());
        Self {
            flyer: Flyer::start_in(&document.spaces[0]),
            gizmos: document.is_scene(),
            document,
            shown: 0,
            viewport: Viewport::default(),
            picked: None,
            cull: true,
            frozen: None,
            batcher: Batcher::new(),
            list: DrawList::new(),
            lines: Lines::new(),
            found,
        }
    }

    pub fn shown(&self) -> usize {
        self.shown
    }

    pub fn show(&mut self, space: usize) {
        (self.shown, self.picked, self.frozen) = (space, None, None);
        self.flyer = Flyer::start_in(self.space());
    }

    pub fn space(&self) -> &Space {
        &self.document.spaces[self.shown]
    }

    pub fn space_mut(&mut self) -> &mut Space {
        &mut self.document.spaces[self.shown]
    }

    pub fn camera(&self) -> Camera {
        self.flyer.camera(self.viewport.aspect())
    }

    pub fn toggle_frozen(&mut self) {
        self.frozen = if self.frozen.is_some() { None } else { Some(self.camera()) };
    }

    pub fn list(&self) -> &DrawList {
        &self.list
    }

    /// Culls, batches and gathers the lines for [`Self::views`].
    pub fn prepare(&mut self, assets: &Assets) {
        let camera = self.frozen.unwrap_or(self.camera());
        let placed = [(&mut self.document.spaces[self.shown], Affine3A::IDENTITY)];
        let visible = if self.cull {
            self.batcher.cull(&camera, placed)
        } else {
            self.batcher.keep_all(&camera, placed)
        };
        visible.batch(assets, &mut self.list);

        let space = &self.document.spaces[self.shown];
        self.picked = self.picked.filter(|&entity| space.contains(entity));
        self.lines.clear();
        self.found.clear();
        if let Some((frozen, index)) = self.frozen.zip(space.resource::<SpatialIndex>()) {
            index.cull(&frozen.frustum(), &mut self.found);
            self.lines.frustum(&frozen, self.flyer.speed / 2.0, Color::WHITE);
        }
        let segments = self.found.outlines.get_or_insert_default();
        if self.gizmos {
            outline_colliders(space, segments);
            outline_spawners(space, segments);
            for entity in &space.view_filtered::<Entity, (With<Transform>, Without<Model>)>() {
                world_transform(space, entity)
                    .into_iter()
                    .for_each(|world| axes(&mut self.lines, &world));
            }
        }
        self.lines.extend(segments.drain(..));
        if let Some((entity, world)) =
            self.picked.and_then(|entity| Some((entity, world_transform(space, entity)?)))
        {
            let bounds = space.get::<Bounds>(entity).copied().unwrap_or_default();
            self.lines.aabb(&bounds.0.transformed(&world), Color::hex(0xff9a1f));
        }
    }

    /// The space, and over it the lines, which walls would otherwise hide.
    pub fn views(&self) -> [View<'_>; 2] {
        let space = View::new(self.camera(), &self.list).with_background(Color::hex(0x20242c));
        [space, View::new(self.camera(), &NOTHING).with_lines(&self.lines)]
            .map(|view| self.viewport.frame(view))
    }
}

fn axes(lines: &mut Lines, world: &Affine3A) {
    for (axis, color) in Vec3::AXES.into_iter().zip([0xf05252, 0x66e08a, 0x4f9cf7]) {
        lines.line(world.translation.into(), world.transform_point3(axis * 0.3), Color::hex(color));
    }
}
