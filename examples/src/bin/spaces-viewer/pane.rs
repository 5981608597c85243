//! One open file (a `Document`) in its part of the screen: the space that is shown, its camera and its debug lines.

use spaces_ecs::prelude::*;
use spaces_inspector::Inspector;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::{
    Assets, Camera, Color, DrawList, Glyphs, Light, Lighting, Lines, Model, Stage, Typesetter, View,
};
use spaces_spatial::{
    Aabb, Bounds, Found, Room, SpatialIndex, Transform, outline_colliders, outline_spawners,
};

use crate::document::Document;
use crate::fly::Flyer;
use crate::framing::{extent, start_in};
use crate::picking::world_transform;

const BACKGROUND: Color = Color::hex(0x20242c);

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
    /// The index of the document's space that is shown.
    shown: usize,
    pub viewport: Viewport,
    pub flyer: Flyer,
    pub inspector: Inspector,
    pub cull: bool,
    /// While the user has frozen the culling frustum, the camera that culls. The fly camera still provides the view.
    pub frozen: Option<Camera>,
    /// Whether to draw colliders, spawn grids and the entities that have no model.
    pub gizmos: bool,
    /// The box around the shown space, when it was first shown.
    extent: Aabb,
    background: Color,
    stage: Stage,
    glyphs: Glyphs,
    lines: Lines,
    found: Found<Entity>,
}

impl Pane {
    pub fn new(mut document: Document, aspect: f32, assets: &mut Assets) -> Self {
        document.supply_assets(0, assets);
        let mut found = Found::new();
        found.outlines = Some(Vec::new());
        Self {
            flyer: start_in(&document.spaces[0], assets, aspect),
            extent: extent(&document.spaces[0]),
            // A scene with its own lighting is meant to be seen as it is, so it starts without
            // gizmos.
            gizmos: document.is_scene() && Lighting::of(&document.spaces[0]).is_none(),
            document,
            shown: 0,
            viewport: Viewport::default(),
            inspector: Inspector::new(),
            cull: true,
            frozen: None,
            background: BACKGROUND,
            stage: Stage::new(),
            glyphs: Glyphs::new(),
            lines: Lines::new(),
            found,
        }
    }

    pub fn shown(&self) -> usize {
        self.shown
    }

    pub fn show(&mut self, space: usize, assets: &Assets) {
        (self.shown, self.inspector, self.frozen) = (space, Inspector::new(), None);
        (self.flyer, self.extent) =
            (start_in(self.space(), assets, self.viewport.aspect()), extent(self.space()));
    }

    pub fn space(&self) -> &Space {
        &self.document.spaces[self.shown]
    }

    pub fn camera(&self) -> Camera {
        self.flyer.camera(self.viewport.aspect())
    }

    pub fn toggle_frozen(&mut self) {
        self.frozen = if self.frozen.is_some() { None } else { Some(self.camera()) };
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// The space's own lighting, or else daylight with shadows over the whole space. A space with
    /// rooms gets no shadows, since its ceilings would leave the rooms in the dark.
    fn lighting(&self, camera: &Camera) -> Lighting {
        Lighting::of(self.space()).unwrap_or_else(|| {
            let mut lighting = Lighting::default();
            (lighting.exposure, lighting.to_sun) = (1.15, Vec3::new(-0.3, 0.7, 0.65));
            if self.space().view::<&Room>().is_empty() {
                // Lower the exposure for bright lamps. Blender's default lamp is hundreds of times
                // as bright as this sun.
                lighting.exposure /= (self.brightest_lamp() / 2.0).max(1.0);
                lighting.shadow_distance = 1.3
                    * (camera.eye().distance(self.extent.center())
                        + self.extent.half_size().length());
            }
            lighting
        })
    }

    /// The most light that one lamp casts on the space as a whole, as a multiple of the sun's
    /// light.
    fn brightest_lamp(&self) -> f32 {
        let lamps =
            self.space().view::<(Entity, &Light)>().into_iter().filter_map(|(entity, light)| {
                let distance = self
                    .extent
                    .center()
                    .distance(world_transform(self.space(), entity)?.translation.into());
                let spread = distance.max(self.extent.half_size().length()).max(1.0);
                (distance < light.range).then(|| light.intensity / (spread * spread))
            });
        lamps.fold(0.0, f32::max)
    }

    /// Culls, batches and gathers the text and the lines for [`Self::views`].
    pub fn prepare(&mut self, assets: &mut Assets, typesetter: &mut Typesetter) {
        let (eye, camera) = (self.camera(), self.frozen.unwrap_or(self.camera()));
        let lighting = self.lighting(&camera);
        self.background =
            if lighting.fog.0[3] > 0 { lighting.fog.with_alpha(255) } else { BACKGROUND };
        let space = &mut self.document.spaces[self.shown];
        let placed = [(&mut *space, Affine3A::IDENTITY)];
        match self.cull {
            true => self.stage.cull(&camera, &lighting, placed).batch(assets),
            false => self.stage.keep_all(&camera, &lighting, placed).batch(assets),
        }
        typesetter.batch(&eye, [(&mut *space, Affine3A::IDENTITY)], assets, &mut self.glyphs);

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
            for entity in &space
                .view_filtered::<Entity, (With<Transform>, Without<Model>, Without<Children>)>()
            {
                world_transform(space, entity)
                    .into_iter()
                    .for_each(|world| axes(&mut self.lines, &world));
            }
        }
        self.lines.extend(segments.drain(..));
        if let Some((entity, world)) =
            self.inspector.picked.and_then(|entity| Some((entity, world_transform(space, entity)?)))
        {
            let bounds = space.get::<Bounds>(entity).copied().unwrap_or_default();
            self.lines.aabb(&bounds.0.transformed(&world), Color::hex(0xff9a1f));
        }
    }

    /// A view of the space, and over it a separate view of the lines, so that walls do not hide
    /// them.
    pub fn views(&self) -> [View<'_>; 2] {
        let space = View::of_stage(self.camera(), &self.stage)
            .with_text(&self.glyphs)
            .with_background(self.background);
        [space, View::new(self.camera(), &NOTHING).with_lines(&self.lines)]
            .map(|view| self.viewport.frame(view))
    }
}

fn axes(lines: &mut Lines, world: &Affine3A) {
    for (axis, color) in Vec3::AXES.into_iter().zip([0xf05252, 0x66e08a, 0x4f9cf7]) {
        lines.line(world.translation.into(), world.transform_point3(axis * 0.3), Color::hex(color));
    }
}
