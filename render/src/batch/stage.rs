//! A view's models, lights and shadow casters, kept from one frame to the next.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::Affine3A;
use spaces_ecs::Space;
use spaces_spatial::{Eye, Frustum};

use super::{
    cascades::Cascades,
    contents::Contents,
    cull::Culler,
    run::{Placed, recycle},
    sights::Sights,
};
use crate::{
    assets::{Assets, MissingAsset},
    camera::Camera,
    draw_list::{Draw, DrawList},
    lighting::{Lighting, PlacedLight},
};

/// What one view draws, frame after frame. Unlike a [`DrawList`], it has lights and shadows, and lets a renderer keep
/// the instances that do not move in GPU memory. Keep one for each view, and show it with `View::of_stage`.
///
/// [`changed_bytes`](Self::changed_bytes) and `Renderer::uploaded_bytes` count what a frame uploads. A *pass* draws the
/// models either for the camera or for one shadow map.
///
/// | For | Bytes |
/// |---|---|
/// | A model that is drawn for the first time, has changed, or has just stopped changing | 52 |
/// | Each model in a pass, if that pass's list of models has changed | 4 |
/// | Any other model | 0 |
///
/// The stage clears the instances that it keeps, and uploads what is in view again, in two cases:
///
/// - It keeps more than 2.5 million, and more than 2¼ times as many as the frame draws.
/// - It keeps over eight times as many as any frame drew in a period of 64 frames.
///
/// ```
/// # use spaces_ecs::Space;
/// # use spaces_render::{glam::{Affine3A, Vec3}, *};
/// # use spaces_spatial::{Bounds, Transform};
/// let mut yard = Space::new("yard");
/// yard.spawn((Model::default(), Transform::from_translation(Vec3::Z * -5.0), Bounds::default()));
///
/// let (mut stage, assets, mut lighting) = (Stage::new(), Assets::new(), Lighting::default());
/// lighting.shadow_distance = 50.0;
/// let camera = Camera::new(Lens::default(), 1.0);
/// for _frame in 0..2 {
///     stage.cull(&camera, &lighting, [(&mut yard, Affine3A::IDENTITY)]).batch(&assets);
/// }
/// assert_eq!((stage.triangles(), stage.changed_bytes()), (12, 0));
/// ```
pub struct Stage {
    /// Distinguishes this stage from the others that a renderer has copies of.
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    pub(crate) id: u64,
    pub(crate) lighting: Lighting,
    pub(crate) cascades: Option<Cascades>,
    pub(crate) contents: Contents,
    /// Empty between frames, and kept to reuse its allocation.
    spaces: Vec<Placed<'static>>,
    frustum: Frustum,
    casters: Frustum,
    culler: Culler,
}

/// A [`Stage`] between its cull and its batch. The spaces stay borrowed until it is batched or dropped.
#[must_use = "culling draws nothing until its result is batched"]
pub struct Staging<'a> {
    stage: &'a mut Stage,
    spaces: Vec<Placed<'a>>,
    camera: Camera,
    culls: bool,
}

impl Stage {
    /// A stage with nothing on it.
    pub fn new() -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let (lighting, cascades, contents, spaces, frustum, casters, culler) = Default::default();
        Self {
            id: IDS.fetch_add(1, Relaxed),
            lighting,
            cascades,
            contents,
            spaces,
            frustum,
            casters,
            culler,
        }
    }

    /// As [`Batcher::cull`](crate::Batcher::cull). It also finds the lights that reach the view. If the lighting has
    /// shadows, it finds the models that cast shadows into the view, even from outside it or from behind a wall.
    pub fn cull<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        lighting: &Lighting,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Staging<'a> {
        self.find(camera, Some(lighting), spaces, true)
    }

    /// As [`cull`](Self::cull), but keeps every model, light and caster.
    pub fn keep_all<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        lighting: &Lighting,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Staging<'a> {
        self.find(camera, Some(lighting), spaces, false)
    }

    /// Culls the spaces. With no lighting, it looks for no lights or shadow casters.
    pub(super) fn find<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        lighting: Option<&Lighting>,
        placed: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
        culls: bool,
    ) -> Staging<'a> {
        let mut spaces = recycle(std::mem::take(&mut self.spaces));
        spaces.extend(placed.into_iter().map(|(space, placement)| Placed { space, placement }));
        self.frustum.set_camera(&camera.projection(), &camera.placement);
        if let Some(lighting) = lighting {
            self.lighting = *lighting;
            self.cascades = Cascades::new(camera, lighting, &mut self.casters);
        }
        if !culls {
            self.casters.reset(Eye::default());
        }
        let casters = self.cascades.is_some().then_some(&self.casters);
        self.culler.cull(
            &mut spaces,
            Sights { camera: culls.then_some(&self.frustum), casters, lights: lighting.is_some() },
        );
        Staging { stage: self, spaces, camera: *camera, culls }
    }

    /// The draws of the camera's pass, in the order of a [`DrawList`]'s.
    pub fn draws(&self) -> &[Draw] {
        &self.contents.passes[0].draws
    }

    /// How many models the camera's pass draws.
    pub fn count(&self) -> usize {
        self.contents.passes[0].slots.len()
    }

    /// How many triangles the camera's pass draws, at the chosen levels of detail.
    pub fn triangles(&self) -> u64 {
        self.contents.triangles
    }

    /// How many bytes a renderer must upload for this batch, if it drew the previous one. That counts instances, each
    /// pass's list of instance indices, and poses, for the shadow passes too.
    pub fn changed_bytes(&self) -> u64 {
        self.contents.changed_bytes
    }

    /// The lights that may shine on something in view.
    pub fn lights(&self) -> &[PlacedLight] {
        &self.culler.marks().lights
    }

    /// The missing assets, each named once, that caused models or levels of detail to be left out.
    pub fn missing(&self) -> &[MissingAsset] {
        &self.contents.missing
    }

    /// Replaces the contents of `list` with the camera's pass, for another graphics API.
    pub fn list(&self, list: &mut DrawList) {
        self.contents.list(list);
    }
}

impl<'a> Staging<'a> {
    /// Replaces what is on the stage with what was found.
    ///
    /// # Panics
    /// If that is 2²⁸ models or more.
    pub fn batch(self, assets: &Assets) {
        self.stage.contents.kept.get_or_insert_default();
        self.fill(assets);
    }

    /// How many models the camera may see.
    pub(super) fn count(&self) -> usize {
        self.stage.culler.marks().count()
    }

    /// Batches what was found. Instances are kept between frames only once [`batch`](Self::batch) has been called on
    /// the stage, which a `Batcher` never does.
    pub(super) fn fill(self, assets: &Assets) -> &'a Stage {
        let Stage { contents, cascades, culler, spaces, .. } = self.stage;
        let shadows = cascades.as_ref().map(|cascades| (cascades, self.culls));
        contents.fill(&self.spaces, culler.marks(), assets, &self.camera, shadows);
        *spaces = recycle(self.spaces);
        self.stage
    }
}

impl Default for Stage {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stage").field("count", &self.count()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Staging<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Staging").finish_non_exhaustive()
    }
}
