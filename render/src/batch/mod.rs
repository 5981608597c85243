//! From spaces to a draw list, on all threads of the current rayon pool.
//!
//! `cull` marks the visible rows of each table, as `run`s. `sort` is a stable counting sort of those
//! rows by draw, which writes each instance once, straight to its place. `blend` then orders the
//! translucent ones by depth.
//!
//! Rows are always taken in the order of spaces, tables and rows, whatever order an index found them
//! in. So the list is the same at any thread count, and a culled list is the unculled one with
//! instances left out: even surfaces that coincide come out alike.

mod blend;
mod cull;
mod run;
mod sort;

use std::fmt;

use glam::Affine3A;
use spaces_ecs::Space;
use spaces_spatial::Frustum;

use self::{
    cull::Culler,
    run::{Placed, recycle},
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

    /// Puts a list's draws in the order of a batch, and joins those that are alike. Lists that were batched apart
    /// and [pushed](DrawList::push_draw) one after another become the list of all their spaces together.
    pub fn regroup(&mut self, camera: &Camera, assets: &Assets, list: &mut DrawList) {
        self.sorter.regroup(assets, camera, list);
    }

    fn find<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        placed: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
        cull: bool,
    ) -> Visible<'a> {
        let mut spaces = recycle(std::mem::take(&mut self.spaces));
        spaces.extend(placed.into_iter().map(|(space, placement)| Placed { space, placement }));
        self.culler.cull(&mut spaces, cull.then_some(&self.frustum));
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

    /// Replaces the contents of `list` with these models. Those that lack an asset are left out,
    /// and the asset is named in [`DrawList::missing`].
    ///
    /// # Panics
    /// If there are 2³² or more.
    pub fn batch(self, assets: &Assets, list: &mut DrawList) {
        let Batcher { culler, sorter, spaces, .. } = self.batcher;
        sorter.sort(&self.spaces, culler.marks(), assets, &self.camera, list);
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
