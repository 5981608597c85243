//! Line segments for debug views, which any renderer can draw.

use glam::{Affine3A, Vec3};

use super::aabb::Aabb;

/// What a [`Segment`] is part of, so that a debug view can choose its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outline {
    /// A node of an octree.
    Node,
    /// A room of a portal scene.
    Room,
    /// A portal.
    Portal,
    /// A frustum, whole or narrowed by portals.
    Frustum,
    /// A collider.
    Collider,
    /// A cell of a [`SpawnGrid`](crate::SpawnGrid) in which things may spawn.
    OpenChunk,
    /// A cell of a [`SpawnGrid`](crate::SpawnGrid) that is too near a player.
    BlockedChunk,
}

/// One line of a debug view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    /// One end.
    pub from: Vec3,
    /// The other end.
    pub to: Vec3,
    /// What it is part of.
    pub outline: Outline,
}

impl Segment {
    /// The twelve edges of a box.
    pub fn edges(bounds: &Aabb, outline: Outline) -> impl Iterator<Item = Self> + use<> {
        let corners = bounds.corners();
        [1, 2, 4].into_iter().flat_map(move |axis| {
            let edge = move |i: usize| Self { from: corners[i], to: corners[i | axis], outline };
            (0..8).filter(move |i| i & axis == 0).map(edge)
        })
    }

    /// The same line in other coordinates.
    #[must_use]
    pub fn transformed(&self, transform: &Affine3A) -> Self {
        let [from, to] = [self.from, self.to].map(|end| transform.transform_point3(end));
        Self { from, to, outline: self.outline }
    }
}
