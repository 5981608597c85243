//! Plain draw lists, for any graphics API.

use std::fmt;

use glam::Affine3A;
use spaces_ecs::Space;

use super::stage::{Stage, Staging};
use crate::{assets::Assets, camera::Camera, draw_list::DrawList};

/// Culls and batches any number of spaces. It holds only scratch memory. Reuse it from frame to
/// frame, and a frame no larger than earlier ones allocates nothing.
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
    stage: Stage,
}

impl Batcher {
    /// A batcher that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds the models that `camera` may see, in spaces that are each placed in the world by a
    /// transform.
    ///
    /// It first calls [`update_index`](spaces_spatial::update_index) on each space, and changes nothing else. So the
    /// result is correct even if entities have just arrived from another space, or the space has just been restored or
    /// loaded.
    ///
    /// A space that is out of view costs one box test, if its spatial index is up to date. Its tables are still read if
    /// it has a `Light`, or a `Model` without `Bounds`.
    pub fn cull<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Visible<'a> {
        Visible(self.stage.find(camera, None, spaces, true))
    }

    /// As [`cull`](Self::cull), but keeps every model. The camera only orders translucent ones.
    pub fn keep_all<'a, 's: 'a>(
        &'a mut self,
        camera: &Camera,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
    ) -> Visible<'a> {
        Visible(self.stage.find(camera, None, spaces, false))
    }
}

/// The models that passed a cull. Their spaces stay borrowed until it is batched or dropped.
#[must_use = "culling draws nothing until its result is batched"]
pub struct Visible<'a>(Staging<'a>);

impl Visible<'_> {
    /// How many models there are.
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// Replaces the contents of `list` with these models, each at its level of detail. A model
    /// whose asset is missing is left out, and the asset is named in [`DrawList::missing`].
    ///
    /// # Panics
    /// If there are 2²⁸ or more models.
    pub fn batch(self, assets: &Assets, list: &mut DrawList) {
        self.0.fill(assets).list(list);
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
