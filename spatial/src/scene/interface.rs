//! The trait that every kind of scene implements, and the types that pass through it.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;

use crate::geometry::{Aabb, Frustum, Ray, Segment, Sphere};

/// A set of boxes, each with an id of the caller's choosing, that can be searched by place.
///
/// Queries take `&self`, so any number of threads can search one scene. They *add* their results
/// to what is already there, each object once and in no particular order.
///
/// ```
/// use spaces_spatial::{Aabb, Found, Octree, Ray, Scene, glam::Vec3};
///
/// fn first_hit(scene: &dyn Scene<char>, ray: &Ray) -> Option<char> {
///     let mut hits = Found::new();
///     scene.query_ray(ray, &mut hits);
///     hits.ids.iter().min_by(|a, b| a.distance.total_cmp(&b.distance)).map(|hit| hit.id)
/// }
///
/// let mut scene = Octree::new();
/// scene.insert('f', Aabb::from_center(Vec3::X * 9.0, Vec3::ONE))?;
/// scene.insert('n', Aabb::from_center(Vec3::X * 3.0, Vec3::ONE))?;
/// assert_eq!(first_hit(&scene, &Ray::new(Vec3::ZERO, Vec3::X)), Some('n'));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Scene<Id>: Send + Sync {
    /// Adds an object. Ids need not be unique.
    ///
    /// # Errors
    /// The bounds are not [valid](Aabb::is_valid), or the scene is full. Nothing changes.
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError>;

    /// Moves or resizes an object.
    ///
    /// # Errors
    /// The bounds are not [valid](Aabb::is_valid), or there is no such object. Nothing changes.
    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError>;

    /// Takes an object out and returns its id. Its handle is refused from then on.
    ///
    /// # Errors
    /// There is no such object.
    fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError>;

    /// The number of objects.
    fn len(&self) -> usize;

    /// Whether there are no objects.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A box around everything that a query can find, not always the smallest. It may be
    /// [`Aabb::EMPTY`] if there is nothing.
    fn bounds(&self) -> Aabb;

    /// Finds the objects that may be visible: those that the frustum
    /// [intersects](Frustum::intersects), less any that the scene knows to be hidden.
    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>);

    /// Finds the objects whose bounds overlap or touch a box.
    fn query_box(&self, bounds: &Aabb, found: &mut Found<Id>);

    /// Finds the objects whose bounds overlap or touch a sphere.
    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Id>);

    /// Finds the objects whose bounds a ray [hits](Ray::hit).
    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Id>>);

    /// Culls as one part of a [`NestedScene`](crate::NestedScene), which needs to know through which frustum each
    /// thing is seen. Only a kind of scene that has walls need implement this. `work` is scratch space, whose ids
    /// the implementation may overwrite.
    fn trace(&self, frustum: &Frustum, work: &mut Found<Id>, seen: &mut dyn FnMut(Seen<'_, Id>)) {
        work.ids.clear();
        self.cull(frustum, work);
        seen(Seen::Objects(frustum, &work.ids));
        seen(Seen::Surroundings(frustum));
    }

    /// A box around the scene's rooms: the region from which walls may hide whatever is outside the scene. It is empty
    /// for a scene without walls.
    fn interior(&self) -> Aabb {
        Aabb::EMPTY
    }
}

/// What [`Scene::trace`] reports.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Seen<'a, Id> {
    /// These objects are seen through this frustum. An object may be seen through several.
    Objects(&'a Frustum, &'a [Id]),
    /// Sight reaches this room.
    Room(RoomId),
    /// Sight leaves the scene through this frustum.
    Surroundings(&'a Frustum),
}

/// Names a room of a scene. Ids compare by their numbers alone.
///
/// An id that a [`Floorplan`](crate::Floorplan) has issued is refused by another plan, even if that plan has a
/// different room with the same number.
#[derive(Clone, Copy)]
pub struct RoomId {
    index: u32,
    /// An arbitrary number that the floorplan gave this room, with which other plans can refuse the id. It is `None`
    /// for an id from `RoomId::new`.
    pub(crate) stamp: Option<NonZeroU32>,
}

impl RoomId {
    /// All that is not in a room: the far side of a window.
    pub const OUTSIDE: Self = Self::new(u32::MAX);

    /// An id that any floorplan accepts as its own room with this number.
    #[inline]
    pub const fn new(index: u32) -> Self {
        Self { index, stamp: None }
    }

    /// Its number, counting from zero in the order in which rooms were added.
    #[inline]
    pub const fn index(self) -> u32 {
        self.index
    }
}

impl PartialEq for RoomId {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for RoomId {}

impl PartialOrd for RoomId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for RoomId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.index.cmp(&other.index)
    }
}

impl Hash for RoomId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl fmt::Debug for RoomId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RoomId").field(&self.index).finish()
    }
}

/// Names an object in the [`Scene`] that issued it, and in that scene's clones.
///
/// Once the object is removed, the built-in scenes refuse its handle for ever. They also refuse each other's
/// handles, but for a chance of about one in four billion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectHandle {
    index: u32,
    generation: u32,
}

impl ObjectHandle {
    /// Makes a handle, for a kind of scene of your own that never reuses a number.
    #[inline]
    pub const fn new(index: u32) -> Self {
        Self::with_generation(index, 0)
    }

    /// Makes a handle, for a kind of scene of your own that reuses numbers.
    #[inline]
    pub const fn with_generation(index: u32, generation: u32) -> Self {
        Self { index, generation }
    }

    /// Its number. The built-in scenes count from zero and reuse numbers, so it can index an array.
    #[inline]
    pub const fn index(self) -> u32 {
        self.index
    }

    /// Distinguishes this handle from other handles with the same number. It may differ from one run of a program
    /// to the next.
    #[inline]
    pub const fn generation(self) -> u32 {
        self.generation
    }
}

/// The generation is not hashed, because it can differ between runs, and the order of a hash map should not.
impl Hash for ObjectHandle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

/// An object on a ray.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit<Id> {
    /// The object.
    pub id: Id,
    /// The distance at which the ray enters its bounds.
    pub distance: f32,
}

impl<Id> Hit<Id> {
    /// Makes a hit, for a kind of scene of your own.
    #[inline]
    pub const fn new(id: Id, distance: f32) -> Self {
        Self { id, distance }
    }
}

/// Why a [`Scene`] refused a change.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SceneError {
    /// The bounds are NaN or infinite, or their minimum is above their maximum on some axis.
    #[error("the bounds from {} to {} are NaN, infinite or inside out", .0.min, .0.max)]
    InvalidBounds(Aabb),
    /// The object was removed, or the handle is from another scene.
    #[error("the scene has no object with handle {}", .0.index())]
    NoSuchObject(ObjectHandle),
    /// The scene has run out of handles.
    #[error("the scene is full")]
    Full,
    /// The part of a nested scene was removed, belongs to another nested scene, or is the root where an inner part is
    /// needed.
    #[error("the nested scene has no such part")]
    NoSuchPart,
    /// The room does not belong to the scene's floorplan.
    #[error("the floorplan has no such room: room {} is beyond its last, or of another plan", .0.index())]
    NoSuchRoom(RoomId),
    /// A scene that was to become a part of a nested scene has objects already.
    #[error("a part must start empty: add its objects through the nested scene")]
    NotEmpty,
    /// An inner scene's transform is NaN or infinite, or has a scale of zero.
    #[error("the placement is NaN or infinite, or has a scale of zero")]
    InvalidPlacement,
}

impl SceneError {
    /// Refuses bounds that are not valid.
    #[inline]
    pub(crate) fn check(bounds: &Aabb) -> Result<(), Self> {
        if bounds.is_valid() { Ok(()) } else { Err(Self::InvalidBounds(*bounds)) }
    }
}

/// The results of queries, and their working memory. Keep one and [`clear`](Self::clear) it between
/// frames: once it has grown, queries allocate nothing.
///
/// ```
/// use spaces_spatial::{Aabb, FlatScene, Found, Scene, Sphere, glam::Vec3};
///
/// let mut scene = FlatScene::new();
/// scene.insert("rock", Aabb::from_center(Vec3::ZERO, Vec3::ONE))?;
///
/// let mut found = Found::new();
/// for _frame in 0..3 {
///     found.clear(); // Queries append to the results.
///     scene.query_sphere(&Sphere::new(Vec3::X, 2.0), &mut found);
///     assert_eq!(found.ids, ["rock"]);
/// }
/// # Ok::<(), spaces_spatial::SceneError>(())
/// ```
pub struct Found<Id> {
    /// The objects found.
    pub ids: Vec<Id>,
    /// Set this to `Some` and culling adds the outlines of the nodes, rooms and frusta that it kept.
    pub outlines: Option<Vec<Segment>>,
    scratch: Vec<Box<dyn Any + Send + Sync>>,
}

impl<Id> Found<Id> {
    /// No results yet. Allocates nothing.
    pub const fn new() -> Self {
        Self { ids: Vec::new(), outlines: None, scratch: Vec::new() }
    }

    /// Removes the results and keeps the allocations.
    pub fn clear(&mut self) {
        self.ids.clear();
        if let Some(outlines) = &mut self.outlines {
            outlines.clear();
        }
    }

    /// Lends a scene working memory of any type, in the state in which its last user left it. Calls
    /// may nest, and each gets a value of its own.
    pub fn with_scratch<T, R>(&mut self, work: impl FnOnce(&mut T, &mut Self) -> R) -> R
    where
        T: Any + Default + Send + Sync,
    {
        // Last in, first out: each level of nesting gets back the value whose buffers it grew.
        let kept = self.scratch.iter().rposition(|value| value.is::<T>());
        let kept = kept.and_then(|at| self.scratch.remove(at).downcast().ok());
        let mut value: Box<T> = kept.unwrap_or_default();
        let result = work(&mut value, self);
        self.scratch.push(value);
        result
    }

    /// Runs a query that finds ids of another type, converts each with `meaning`, and adds the results.
    pub(crate) fn translate<Other: Send + Sync + 'static>(
        &mut self,
        query: impl FnOnce(&mut Found<Other>),
        meaning: impl FnMut(Other) -> Id,
    ) {
        self.with_scratch(|others: &mut Found<Other>, found| {
            others.ids.clear();
            others.outlines = found.outlines.take();
            query(others);
            found.outlines = others.outlines.take();
            found.ids.extend(others.ids.drain(..).map(meaning));
        });
    }
}

impl<Id> Default for Found<Id> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Id: fmt::Debug> fmt::Debug for Found<Id> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Found").field("ids", &self.ids).finish_non_exhaustive()
    }
}
