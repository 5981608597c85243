//! The spatial index of a space, and its public API.
//!
//! The index has two forms. The smallest spaces keep a plain list of bounding boxes (module `few`), which `batch`
//! computes. Every other space has the form in `contents`, with two main parts. One is a `Catalog`, which stores the
//! boxes that `fill` computes. The other is `frames`: the coordinate systems of the world and of each `Nested` entity,
//! with their rooms and portals, which `fixtures` keeps up to date. `cull` and `queries` search this larger form.
//! `update` asks the space what has changed since the last update. `ancestry` computes one entity's world transform,
//! with or without an index.
//!
//! A space of up to 64 objects has only the list, unless it has rooms, a `Nested` entity, more than 32 children, or any
//! children at all while it uses collision detection. In a space of more than 2,048 objects, those that have stood
//! still for 8 to 16 updates are also put into a tree, until they move. That tree is built over several updates, unless
//! the space is searched within its first four.

mod ancestry;
mod answers;
mod batch;
mod contents;
mod cull;
mod few;
mod fill;
mod fixtures;
mod frames;
mod interest;
mod queries;
mod update;

use glam::{Affine3A, Vec3};
use spaces_ecs::{Children, Component, ComponentType, Entity, Name, Parent, Space, Tick, Trail};

pub use self::ancestry::world_transform;
pub use self::answers::Answers;
use self::contents::Contents;
use self::few::Few;
use self::queries::Shortlist;
pub(crate) use self::update::update_hierarchy;
pub use self::update::update_index;
use crate::components::rooms::{Portal, Room};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::{Aabb, Frustum, Ray, Sphere};
use crate::hierarchy::Hierarchy;
use crate::portal::Doors;
use crate::scene::packed::Share;
use crate::scene::probe::Probe;
use crate::scene::{Found, Hit};
pub use interest::within;

/// How many entities make it worthwhile to cull on another thread.
const PIECE: usize = 16 * 1024;

/// The maximum number of pieces into which a cull is split for threads. It is limited because each piece repeats the
/// walk of the top of the search trees.
const MOST_PIECES: usize = 32;
/// The same for a space with rooms or `Nested` entities, where each piece also repeats the tracing of visibility
/// through them.
const MOST_PIECES_INDOORS: usize = 8;

/// Finds a space's entities by place: those with a [`Transform`](crate::Transform) and [`Bounds`](crate::Bounds), where
/// they were at the last [`update_index`]. It is a resource of the space.
///
/// Queries add to the results that are already there, as those of a [`Scene`](crate::Scene) do.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Bounds, Found, SpatialIndex, Sphere, Transform, glam::Vec3, update_index};
///
/// let mut space = Space::new("harbour");
/// let ship = space.spawn((Transform::from_translation(Vec3::X * 100.0),));
/// let mast = space.spawn((Transform::from_translation(Vec3::Y * 5.0), Bounds::default()));
/// space.set_parent(mast, ship)?;
/// update_index(&mut space);
///
/// let mut found = Found::new();
/// let index = space.resource::<SpatialIndex>().unwrap();
/// index.query_sphere(&Sphere::new(Vec3::new(100.0, 5.0, 0.0), 1.0), &mut found);
/// assert_eq!(found.ids, [mast]);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Component, Debug)]
#[component(mirror, trail = SpatialIndex::lay_trail)]
#[repr(C)] // Keeps first the fields that a cull reads when the space is out of view, to save cache misses.
pub struct SpatialIndex {
    bounds: Aabb,
    seen: Tick,
    table_set: u64,
    /// A bit for each table that had rows at the last update. With more than 64 tables, several tables share a bit.
    occupied: u64,
    /// How many tables the space had at the last update.
    tables: usize,
    contents: Option<Box<Contents>>,
    /// Whether a `Hierarchy` must be kept if any entity has a parent, even in a small space. Collision detection needs
    /// one.
    needs_hierarchy: bool,
    /// The form of the index for a small space. It is empty while `contents` is `Some`.
    few: Few,
}

impl Default for SpatialIndex {
    fn default() -> SpatialIndex {
        let (seen, few, contents) = Default::default();
        Self {
            bounds: Aabb::EMPTY,
            seen,
            table_set: 0,
            occupied: 0,
            tables: 0,
            needs_hierarchy: false,
            few,
            contents,
        }
    }
}

impl SpatialIndex {
    /// A space's index, if it is certainly up to date: nothing that it depends on has changed since its last
    /// [`update_index`].
    #[inline(always)]
    pub fn current(space: &Space) -> Option<&Self> {
        let followed = [
            ComponentType::of::<Transform>,
            ComponentType::of::<Bounds>,
            ComponentType::of::<Parent>,
            ComponentType::of::<Children>,
            ComponentType::of::<Name>,
            ComponentType::of::<Room>,
            ComponentType::of::<Portal>,
        ];
        let index = space.resource::<Self>()?;
        (!space.changed_since(index.seen, followed.into_iter().map(|ty| ty()))).then_some(index)
    }

    /// Identifies the set of tables that had rows at the last update. Use it as a cache key for anything that you
    /// derive from those tables' component types. It changes whenever the set may have changed, and no two indexes
    /// have the same number.
    #[inline]
    pub fn table_set_id(&self) -> u64 {
        self.table_set
    }

    /// The number of entities that a query can find.
    pub fn len(&self) -> usize {
        self.rows() - self.invalid().count()
    }

    /// Whether there is no entity that a query can find.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A box around all the indexed entities, not always the smallest. It may be [`Aabb::EMPTY`] if there are none.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        self.bounds
    }

    /// The entities that are left out because their bounds in the world are NaN or infinite, or have a minimum above
    /// their maximum. Each is indexed again once its bounds are valid. An update that finds more of them than the
    /// previous update did also [reports](spaces_ecs::Space::report) an error.
    pub fn invalid(&self) -> impl Iterator<Item = Entity> {
        self.contents.iter().flat_map(|contents| contents.invalid())
    }

    /// What [`world_transform`] gave at the last update, or `None` if the entity had no parent then. This is
    /// for a system that cannot borrow the whole space.
    #[inline]
    pub fn last_world_transform(&self, child: Entity) -> Option<Affine3A> {
        match self.hierarchy() {
            Some(hierarchy) => Some(hierarchy.to_world(hierarchy.child(child)?)),
            None => self.few.world_of(child),
        }
    }

    /// Finds the entities that may be visible. Their order is unspecified, and may change when the index rebuilds its
    /// search trees.
    pub fn cull(&self, frustum: &Frustum, found: &mut Found<Entity>) {
        self.cull_share(Share::WHOLE, frustum, found);
    }

    /// A quick test, with no search, of whether [`cull`](Self::cull) would find every entity with bounds. It may
    /// return false when the answer is yes, but never the reverse.
    #[inline]
    pub fn is_all_visible(&self, frustum: &Frustum) -> bool {
        let frames = self.contents.as_ref().and_then(|contents| contents.frames());
        !frames.is_some_and(|frames| frames.any_walls())
            && frustum.contains(&self.bounds)
            && self.invalid().next().is_none()
    }

    /// Finds the [`Room`](crate::Room)s that may be visible, in ascending order.
    pub fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<Entity>) {
        self.contents.iter().for_each(|contents| contents.visible_rooms(frustum, found));
    }

    /// Finds the [`Room`](crate::Room)s that hold a point and those up to `steps` portals away from
    /// them, in ascending order.
    pub fn rooms_near(&self, point: Vec3, steps: u32, doors: Doors, found: &mut Found<Entity>) {
        let start = found.ids.len();
        self.contents.iter().for_each(|contents| contents.rooms_near(point, steps, doors, found));
        found.ids[start..].sort_unstable();
    }

    /// How many pieces [`cull_piece`](Self::cull_piece) divides a cull into, each large enough to be worth a
    /// thread. A space of up to 16,384 entities has one.
    pub fn pieces(&self) -> usize {
        let indoors = self.contents.as_ref().is_some_and(|contents| contents.frames().is_some());
        self.rows()
            .div_ceil(PIECE)
            .clamp(1, if indoors { MOST_PIECES_INDOORS } else { MOST_PIECES })
    }

    /// Does one of the [`pieces`](Self::pieces) of [`cull`](Self::cull). Together they find each visible
    /// entity once.
    pub fn cull_piece(&self, piece: usize, frustum: &Frustum, found: &mut Found<Entity>) {
        let pieces = self.pieces();
        assert!(piece < pieces, "there is no piece {piece} in an index of {pieces}");
        self.cull_share(Share { number: piece, of: pieces }, frustum, found);
    }

    /// Like [`cull_piece`](Self::cull_piece), but ignores rooms and portals, so that no wall hides anything. Use it to
    /// find shadow casters.
    pub fn cull_piece_through_walls(
        &self,
        piece: usize,
        frustum: &Frustum,
        found: &mut Found<Entity>,
    ) {
        match self.contents.as_ref().filter(|contents| contents.frames().is_some()) {
            None => self.cull_piece(piece, frustum, found),
            Some(_) if piece > 0 => {}
            Some(contents) => {
                contents.query(frustum, &self.bounds, |bounds| frustum.intersects(bounds), found)
            }
        }
    }

    /// Finds the entities whose bounds overlap or touch a box, in ascending order.
    pub fn query_box(&self, bounds: &Aabb, found: &mut Found<Entity>) {
        self.query(bounds, bounds, |other| bounds.intersects(other), found);
    }

    /// Finds the entities whose bounds overlap or touch a sphere, in ascending order.
    pub fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Entity>) {
        self.query(sphere, &sphere.bounds(), |bounds| sphere.intersects(bounds), found);
    }

    /// Finds the entities whose bounds a ray hits: the nearest first, with ties in ascending order of entity.
    pub fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Entity>>) {
        let start = hits.ids.len();
        let hit = |(id, bounds)| Some(Hit::new(id, ray.hit(bounds)?));
        hits.ids.extend(self.few.find(|_| true).filter_map(hit));
        self.contents.iter().for_each(|contents| contents.query_ray(ray, hits));
        hits.ids[start..]
            .sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id)));
    }

    /// Finds the `count` entities whose bounds are nearest to the middle of a sphere, of those that touch it: the
    /// nearest first, with ties in ascending order of entity. The radius may be infinite.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// # use spaces_spatial::{glam::Vec3, *};
    /// let mut field = Space::new("field");
    /// let sheep = [9.0, 2.0, 5.0].map(|x| field.spawn((Transform::from_translation(Vec3::X * x), Bounds::default())));
    /// update_index(&mut field);
    ///
    /// let (index, mut hits) = (field.resource::<SpatialIndex>().unwrap(), Found::new());
    /// index.query_nearest(&Sphere::new(Vec3::ZERO, f32::INFINITY), 2, &mut hits);
    /// assert_eq!(hits.ids, [Hit::new(sheep[1], 1.5), Hit::new(sheep[2], 4.5)]);
    /// ```
    pub fn query_nearest(&self, within: &Sphere, count: usize, hits: &mut Found<Hit<Entity>>) {
        if count == 0 || !within.center.is_finite() || !within.intersects(&self.bounds) {
            return;
        }
        let (point, mut limit) = (within.center, within.radius * within.radius);
        hits.with_scratch(|best: &mut Shortlist, hits| {
            for (entity, bounds) in self.few.find(|bounds| within.intersects(bounds)) {
                best.offer(count, entity, bounds.distance_squared(point), &mut limit);
            }
            if let Some(contents) = &self.contents {
                contents.nearest(point, limit, hits, |entity, away, limit| {
                    best.offer(count, entity, away, limit)
                });
            }
            best.finish(&mut hits.ids);
        });
    }

    /// Replaces `answers` with what `ask` finds for each of many queries, on all threads.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// # use spaces_spatial::{glam::Vec3, *};
    /// let mut range = Space::new("range");
    /// let target = range.spawn((Transform::from_translation(Vec3::X * 9.0), Bounds::default()));
    /// update_index(&mut range);
    ///
    /// let (index, mut answers) = (range.resource::<SpatialIndex>().unwrap(), Answers::new());
    /// let shots = [Vec3::Y, Vec3::X].map(|direction| Ray::new(Vec3::ZERO, direction));
    /// index.query_each(&shots, &mut answers, SpatialIndex::query_ray);
    /// assert_eq!((answers[0].len(), answers[1][0].id), (0, target));
    /// ```
    pub fn query_each<Q: Sync, Id: Send>(
        &self,
        queries: &[Q],
        answers: &mut Answers<Id>,
        ask: impl Fn(&Self, &Q, &mut Found<Id>) + Sync,
    ) {
        self.contents.iter().for_each(|contents| contents.catalog.expect_searches(queries.len()));
        answers.fill(queries, |query, found| ask(self, query, found));
    }

    #[inline]
    pub(crate) fn hierarchy(&self) -> Option<&Hierarchy> {
        self.contents.as_ref()?.hierarchy.as_deref()
    }

    /// The number of entities with bounds, including those whose bounds are not valid.
    fn rows(&self) -> usize {
        self.contents.as_ref().map_or(self.few.len(), |contents| contents.catalog.rows())
    }

    fn cull_share(&self, share: Share, frustum: &Frustum, found: &mut Found<Entity>) {
        self.search_few(|bounds| frustum.intersects(bounds), found);
        self.contents.iter().for_each(|contents| contents.cull(frustum, share, found));
    }

    #[inline]
    fn query(
        &self,
        probe: &impl Probe,
        region: &Aabb,
        test: impl Fn(&Aabb) -> bool,
        found: &mut Found<Entity>,
    ) {
        let start = found.ids.len();
        self.search_few(&test, found);
        if let Some(contents) = &self.contents {
            contents.query(probe, region, test, found);
        }
        found.ids[start..].sort_unstable();
    }

    #[inline]
    fn search_few(&self, test: impl Fn(&Aabb) -> bool, found: &mut Found<Entity>) {
        if self.contents.is_none() && test(&self.bounds) {
            found.ids.extend(self.few.find(test).map(|(entity, _)| entity));
        }
    }

    fn lay_trail(&self, trail: &mut Trail) {
        self.few.lay_trail(trail);
    }
}
