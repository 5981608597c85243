//! From spaces to a draw list, on all threads of the current rayon pool.
//!
//! `cull` marks the rows of each table that are in its `sights`, as `run`s. `sort` is a stable counting sort of those
//! rows by draw, which writes each instance once, straight to its place.
//!
//! A `stage` also finds `lights` and the casters of each of the `cascades`. In place of the sort, it has `sift`
//! go through the rows once, choose a level of detail by `styles`, and leave still instances where they are `kept`.
//!
//! Rows are always taken in the order of spaces, tables and rows, whatever order an index found them
//! in. So the list is the same at any thread count, and a culled list is the unculled one with
//! instances left out: even surfaces that coincide come out alike.

mod cascades;
mod contents;
mod cull;
mod kept;
mod kind;
mod lights;
mod run;
mod sift;
mod sights;
mod sort;
mod stage;
mod styles;

use std::fmt;

use glam::Affine3A;
use spaces_ecs::Space;
use spaces_spatial::Frustum;

#[cfg(feature = "gpu")]
pub(crate) use self::cascades::{CASCADES, Cascades, MAP_SIDE};
pub use self::stage::{Stage, Staging};
use self::{
    contents::Contents,
    cull::Culler,
    run::{Placed, recycle},
    sights::Sights,
    sort::Sorter,
};
use crate::{assets::Assets, camera::Camera, draw_list::DrawList};

/// Culls and batches any number of spaces. It holds only working memory: keep one, and a frame no
/// larger than earlier ones allocates nothing.
///
/// ```
/// # use spaces_ecs::Space;
/// # use spaces_render::{glam::{Affine3A, Vec3}, *};
/// # use spaces_spatial::{Bounds, Transform};
/// let mut yard = Space::new("yard");
/// for z in [-9.0, -5.0, 5.0] {
///     yard.spawn((Model::default(), Transform::from_translation(Vec3::Z * z), Bounds::default()));
/// }
///
/// let (mut batcher, mut list) = (Batcher::new(), DrawList::new());
/// let camera = Camera::new(Lens::default(), 1.0);
/// batcher.cull(&camera, [(&mut yard, Affine3A::IDENTITY)]).batch(&Assets::new(), &mut list);
/// assert_eq!((list.instances().len(), list.draws().len()), (2, 1));
/// ```
#[derive(Default)]
pub struct Batcher {
    /// Empty, and kept for its memory.
    spaces: Vec<Placed<'static>>,
    frustum: Frustum,
    culler: Culler,
    sorter: Sorter,
    /// Takes the place of the sorter once it has met levels of detail or translucent models.
    detailed: Option<Box<Contents>>,
}

impl Batcher {
    /// A batcher that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds the models that `camera` may see, in spaces that are each placed in the world by a
    /// transform.
    ///
    /// It first calls [`update_index`](spaces_spatial::update_index) on each space, and changes
    /// nothing else. So what it finds is current even just after a delivery, a restore or a load.
    pub fn cull<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Visible<'a> {
        self.frustum.set_camera(&camera.projection(), &camera.placement);
        self.find(camera, spaces, true)
    }

    /// As [`cull`](Self::cull), but keeps every model. The camera only orders translucent ones.
    pub fn keep_all<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Visible<'a> {
        self.find(camera, spaces, false)
    }

    fn find<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        placed: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
        cull: bool,
    ) -> Visible<'a> {
        let mut spaces = recycle(std::mem::take(&mut self.spaces));
        spaces.extend(placed.into_iter().map(|(space, placement)| Placed { space, placement }));
        self.culler.cull(
            &mut spaces,
            Sights { camera: cull.then_some(&self.frustum), ..Sights::default() },
        );
        Visible { batcher: self, spaces, camera: *camera }
    }
}

/// The models that passed a cull. Their spaces stay borrowed until it is batched or dropped.
#[must_use = "culling draws nothing until its result is batched"]
pub struct Visible<'a> {
    batcher: &'a mut Batcher,
    spaces: Vec<Placed<'a>>,
    camera: Camera,
}

impl Visible<'_> {
    /// How many models there are.
    pub fn count(&self) -> usize {
        self.batcher.culler.marks().count()
    }

    /// Replaces the contents of `list` with these models, each at its level of detail. Those that lack an asset are left out,
    /// and the asset is named in [`DrawList::missing`].
    ///
    /// # Panics
    /// If there are 2³² or more, or 2²⁸ where meshes have levels of detail.
    pub fn batch(self, assets: &Assets, list: &mut DrawList) {
        let Batcher { culler, sorter, detailed, spaces, .. } = self.batcher;
        if assets.has_details
            || detailed.is_some()
            || !sorter.sort(&self.spaces, culler.marks(), assets, list)
        {
            let contents = detailed.get_or_insert_default();
            contents.fill(&self.spaces, culler.marks(), assets, &self.camera, None);
            contents.list(list);
        }
        *spaces = recycle(self.spaces);
    }
}

impl fmt::Debug for Batcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batcher").finish_non_exhaustive()
    }
}

impl fmt::Debug for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visible").field("count", &self.count()).finish_non_exhaustive()
    }
}
