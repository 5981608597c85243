//! The flat scene: one list of boxes, all tested by every query.
//!
//! A handle's index is the object's position in the list, so moving an object costs one bounds check and six stores.
//! Removal leaves a hole, which the next insert fills; `live` has a bit for each position that is not a hole.

use crate::geometry::{Aabb, Frustum, Ray, Sphere};
use crate::scene::boxes::{Boxes, WORD, Word};
use crate::scene::probe::{Pending, Probe, distances};
use crate::scene::slots::Slots;
use crate::scene::{Found, Hit, ObjectHandle, Scene, SceneError};

/// A [`Scene`] that is a plain list, with no tree to maintain: the best choice when most objects move, or there are
/// few.
///
/// ```
/// use spaces_spatial::{Aabb, FlatScene, Found, Scene, Sphere, glam::Vec3};
///
/// let mut scene = FlatScene::new();
/// let bee = scene.insert("bee", Aabb::from_center(Vec3::ZERO, Vec3::ONE))?;
/// scene.update(bee, Aabb::from_center(Vec3::X * 20.0, Vec3::ONE))?;
///
/// let mut found = Found::new();
/// scene.query_sphere(&Sphere::new(Vec3::X * 18.0, 2.0), &mut found);
/// assert_eq!(found.ids, ["bee"]);
/// # Ok::<(), spaces_spatial::SceneError>(())
/// ```
#[derive(Clone, Debug)]
pub struct FlatScene<Id> {
    boxes: Boxes<Id>,
    live: Vec<u64>,
    handles: Slots<()>,
    /// A box around every position that an object has had since the scene was last empty.
    bounds: Aabb,
}

impl<Id> Default for FlatScene<Id> {
    fn default() -> Self {
        Self {
            boxes: Boxes::default(),
            live: Vec::new(),
            handles: Slots::new(),
            bounds: Aabb::EMPTY,
        }
    }
}

impl<Id: Copy> FlatScene<Id> {
    /// An empty scene. Allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// An object's id and bounds.
    pub fn get(&self, handle: ObjectHandle) -> Option<(Id, Aabb)> {
        self.position(handle).ok().map(|at| self.boxes.get(at))
    }

    #[inline]
    fn position(&self, handle: ObjectHandle) -> Result<usize, SceneError> {
        self.handles.get(handle).map(|()| handle.index() as usize)
    }

    fn search(&self, probe: &impl Probe, mut visit: impl FnMut(Word<'_, Id>, u64)) {
        let Some(pending) = probe.narrow(Pending::ALL, &self.bounds) else { return };
        for (word, &live) in self.boxes.words().zip(&self.live) {
            if live != 0 {
                visit(word, probe.hits(pending, &word) & live);
            }
        }
    }

    fn collect(&self, probe: &impl Probe, found: &mut Found<Id>) {
        self.search(probe, |word, mask| word.select(mask, &mut found.ids));
    }
}

impl<Id: Copy + Send + Sync> Scene<Id> for FlatScene<Id> {
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        SceneError::check(&bounds)?;
        let handle = self.handles.insert(())?;
        let at = handle.index() as usize;
        if at < self.boxes.len() {
            self.boxes.set(at, id, &bounds);
        } else {
            self.boxes.push(id, &bounds);
            self.live.resize(self.boxes.len().div_ceil(WORD), 0);
        }
        self.live[at / WORD] |= 1 << (at % WORD);
        self.bounds = self.bounds.union(&bounds);
        Ok(handle)
    }

    #[inline]
    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        let at = self.position(handle)?;
        if !bounds.is_valid_within(&self.bounds) {
            SceneError::check(&bounds)?;
            self.bounds = self.bounds.union(&bounds);
        }
        self.boxes.set_bounds(at, &bounds);
        Ok(())
    }

    fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError> {
        let at = self.position(handle)?;
        self.live[at / WORD] &= !(1 << (at % WORD));
        self.handles.remove(handle.index());
        if self.is_empty() {
            self.bounds = Aabb::EMPTY;
        }
        Ok(self.boxes.values()[at])
    }

    fn len(&self) -> usize {
        self.handles.len()
    }

    fn bounds(&self) -> Aabb {
        self.bounds
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        self.collect(frustum, found);
    }

    fn query_box(&self, bounds: &Aabb, found: &mut Found<Id>) {
        self.collect(bounds, found);
    }

    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Id>) {
        self.collect(sphere, found);
    }

    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Id>>) {
        self.search(ray, |word, mask| hits.ids.extend(distances(ray, word, mask)));
    }
}
