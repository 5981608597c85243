//! The index of a space: its public face and its queries.
//!
//! `contents` keeps it in step, in `chunk`s of `rows` that are each a `mirror` or inserted in a tree,
//! with the world transforms of children from `hierarchy`. `interiors` is the scene of a space
//! that has rooms.

mod chunk;
mod contents;
mod hierarchy;
mod interiors;
mod mirror;
mod rows;

use glam::{Affine3A, Vec3};
use spaces_ecs::{Component, Entity, Space};

use self::chunk::{CHUNK_ROWS, Chunk};
use self::contents::Contents;
use crate::components::problem::LeftOut;
use crate::components::transform::Transform;
use crate::geometry::{Aabb, Frustum, Ray, Sphere};
use crate::portal::Doors;
use crate::scene::boxes::Word;
use crate::scene::probe::{Probe, distances};
use crate::scene::{Found, Hit, Scene};

/// The most pieces that the tree is culled in. Each piece walks the top of it again.
const MAX_TREE_PIECES: usize = 64;

/// Brings a space's [`SpatialIndex`] up to date, creating it if need be. Use it as a system, after
/// those that move things, or call it directly.
///
/// After a fork, a restore or a load, what the index finds is unspecified until the next update. So for
/// rollback to replay exactly, a system that reads the index must come after this one in the same run. It may
/// be in a schedule twice: where nothing has changed it costs a few comparisons a table.
pub fn update_index(space: &mut Space) {
    let now = space.mark();
    let mut index = space.remove_resource::<SpatialIndex>().unwrap_or_default();
    if index.0.update(space, now) {
        let invalid = LeftOut::tally(index.invalid());
        index.0.left_out.check(space, "Bounds", invalid);
    }
    space.insert_resource(index);
}

/// [`SpatialIndex::world_transform`], for a space that may have no index yet.
pub(crate) fn world_transform(space: &Space, entity: Entity, transform: &Transform) -> Affine3A {
    let index = space.resource::<SpatialIndex>();
    index.map_or_else(|| transform.to_affine(), |index| index.world_transform(entity, transform))
}

/// Finds a space's entities by place: those with a [`Transform`] and [`Bounds`](crate::Bounds), where
/// they were at the last [`update_index`]. It is a resource of the space.
///
/// Queries add to the results that are already there, as those of a [`Scene`] do.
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
#[derive(Component, Debug, Default)]
#[component(derived)]
pub struct SpatialIndex(Contents);

impl SpatialIndex {
    /// The number of entities that a query can find.
    pub fn len(&self) -> usize {
        self.0.chunks.iter().map(|chunk| chunk.len() - chunk.invalid().len()).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A box around them all, not always the smallest. It may be [`Aabb::EMPTY`] if there are none.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        self.0.bounds
    }

    /// The entities that are left out because their bounds in the world are NaN, infinite or inside
    /// out. Each comes back once that is put right. An update that finds more of them than the last
    /// also [reports](Space::report) that.
    pub fn invalid(&self) -> impl Iterator<Item = Entity> {
        self.0.chunks.iter().flat_map(Chunk::invalid)
    }

    /// From an entity's own coordinates to the world's, given its `Transform`. For an entity with
    /// a parent this is the result of the last update; an ancestor without a `Transform` counts as
    /// the identity.
    #[inline]
    pub fn world_transform(&self, entity: Entity, transform: &Transform) -> Affine3A {
        let inherited = self.0.hierarchy.as_ref().and_then(|hierarchy| hierarchy.world(entity));
        inherited.unwrap_or_else(|| transform.to_affine())
    }

    /// Finds the entities that may be visible, in an order that a rebuild may change.
    pub fn cull(&self, frustum: &Frustum, found: &mut Found<Entity>) {
        cull_mirrors(&self.0.chunks, frustum, found);
        self.0.scene().iter().for_each(|scene| scene.cull(frustum, found));
    }

    /// Whether it is plain, without a search, that [`cull`](Self::cull) would find every entity with
    /// bounds. It may say no where the answer is yes.
    #[inline]
    pub fn is_all_visible(&self, frustum: &Frustum) -> bool {
        self.0.interiors.is_none()
            && frustum.contains(&self.0.bounds)
            && self.invalid().next().is_none()
    }

    /// Finds the [`Room`](crate::Room)s that may be visible, in ascending order.
    pub fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<Entity>) {
        let start = found.ids.len();
        self.0.interiors.iter().for_each(|interiors| interiors.visible_rooms(frustum, found));
        found.ids[start..].sort_unstable();
    }

    /// Finds the [`Room`](crate::Room)s that hold a point and those up to `steps` portals away from
    /// them, in ascending order.
    pub fn rooms_near(&self, point: Vec3, steps: u32, doors: Doors, found: &mut Found<Entity>) {
        let start = found.ids.len();
        self.0
            .interiors
            .iter()
            .for_each(|interiors| interiors.rooms_near(point, steps, doors, found));
        found.ids[start..].sort_unstable();
    }

    /// How many pieces [`cull_piece`](Self::cull_piece) takes, each worth a thread's while. A space of up
    /// to 16,384 entities has one, as has one with rooms.
    pub fn pieces(&self) -> usize {
        if self.0.rows <= CHUNK_ROWS || self.0.interiors.is_some() {
            1
        } else {
            self.0.chunks.len() + self.tree_pieces()
        }
    }

    /// Does one of the [`pieces`](Self::pieces) of [`cull`](Self::cull). Together they find each visible
    /// entity once.
    pub fn cull_piece(&self, piece: usize, frustum: &Frustum, found: &mut Found<Entity>) {
        let (chunks, pieces) = (&self.0.chunks, self.pieces());
        assert!(piece < pieces, "there is no piece {piece} in an index of {pieces}");
        match (piece.checked_sub(chunks.len()), &self.0.tree) {
            _ if pieces == 1 => self.cull(frustum, found),
            (Some(piece), Some(tree)) => tree.cull_piece(piece, self.tree_pieces(), frustum, found),
            _ => cull_mirrors(&chunks[piece..=piece], frustum, found),
        }
    }

    /// Finds the entities whose bounds overlap or touch a box, in ascending order.
    pub fn query_box(&self, bounds: &Aabb, found: &mut Found<Entity>) {
        self.query(bounds, found, |tree, found| tree.query_box(bounds, found));
    }

    /// Finds the entities whose bounds overlap or touch a sphere, in ascending order.
    pub fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Entity>) {
        self.query(sphere, found, |tree, found| tree.query_sphere(sphere, found));
    }

    /// Finds the entities whose bounds a ray hits: the nearest first, and then in ascending order.
    pub fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Entity>>) {
        let start = hits.ids.len();
        self.search_mirrors(ray, |word, mask| hits.ids.extend(distances(ray, word, mask)));
        self.0.scene().iter().for_each(|scene| scene.query_ray(ray, hits));
        hits.ids[start..]
            .sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id)));
    }

    /// A number that changes whenever the world transform of a child in this table does.
    pub(crate) fn last_carried(&self, table: usize) -> u64 {
        self.0.hierarchy.as_ref().map_or(0, |hierarchy| hierarchy.last_carried(table))
    }

    fn query(
        &self,
        probe: &impl Probe,
        found: &mut Found<Entity>,
        query_tree: impl FnOnce(&dyn Scene<Entity>, &mut Found<Entity>),
    ) {
        let start = found.ids.len();
        self.search_mirrors(probe, |word, mask| word.select(mask, &mut found.ids));
        if let Some(tree) = self.0.scene() {
            query_tree(tree, found);
        }
        found.ids[start..].sort_unstable();
    }

    fn search_mirrors(&self, probe: &impl Probe, mut visit: impl FnMut(Word<'_, Entity>, u64)) {
        for (mirror, rows) in self.0.chunks.iter().filter_map(Chunk::mirror) {
            mirror.search(rows, probe, &mut visit);
        }
    }

    fn tree_pieces(&self) -> usize {
        self.0.tree.as_ref().map_or(0, |tree| tree.len().div_ceil(CHUNK_ROWS).min(MAX_TREE_PIECES))
    }
}

fn cull_mirrors(chunks: &[Chunk], frustum: &Frustum, found: &mut Found<Entity>) {
    for (mirror, rows) in chunks.iter().filter_map(Chunk::mirror) {
        mirror.scan(rows, frustum, |word, mask| word.select(mask, &mut found.ids));
    }
}
