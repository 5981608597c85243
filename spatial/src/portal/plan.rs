//! The graph of rooms and portals.
//!
//! Each room is a node of the graph. The outside is a node too, but with no shape. It has index 0, so a room's node is
//! its number plus one. Each node lists the portals that lead out of it. A *window* is a portal between a room and the
//! outside.
//!
//! Each room and each portal has a *stamp*: an arbitrary number from a global counter, which is copied into its id. A
//! plan compares stamps to refuse the ids of other plans.

use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::OnceLock;

use glam::{Vec3, Vec3A};

use super::grid::Grid;
use super::quad::{Four, gather};
use crate::geometry::{Aabb, Convex, Polygon};
use crate::octree::{Octree, OctreeConfig};
use crate::scene::slots::fresh_stamp;
use crate::scene::{Found, RoomId, Scene, SceneError};
use crate::util::once::Once;

pub(super) const OUTSIDE: u32 = 0;

/// An object that touches more rooms than this is not listed in each of them, so that memory stays linear in the
/// number of objects. It is treated as a *stray*: an object that no wall hides.
const MOST_ROOMS: usize = 64;

/// Names a portal in the [`Floorplan`] that issued it, and in that plan's clones. Any other plan refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortalId {
    index: u32,
    stamp: NonZeroU32,
}

/// The stamp is not hashed, because it can differ between runs, and the order of a hash map should not.
impl Hash for PortalId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

/// Which ways a portal can be seen through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Ways {
    /// From either room.
    #[default]
    Both,
    /// Only from the room behind it, into the room that it faces.
    Forward,
}

/// Which portals a search may pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doors {
    /// Those that are open, as for waking monsters.
    Open,
    /// Shut ones too, as for loading rooms before they are needed.
    All,
}

/// The rooms and portals of a [`PortalScene`](super::PortalScene).
///
/// Its methods panic when given the id of a room or portal that it does not have, such as one of
/// another plan.
///
/// ```
/// use spaces_spatial::glam::{Vec3, vec3};
/// use spaces_spatial::{Aabb, Doors, Floorplan, Found, Polygon, Ways};
///
/// let mut plan = Floorplan::new();
/// let hall = plan.add_room(Aabb::new(vec3(0.0, 0.0, -8.0), vec3(4.0, 3.0, 0.0)));
/// let vault = plan.add_room(Aabb::new(Vec3::ZERO, vec3(4.0, 3.0, 8.0)));
/// let frame = Polygon::new([Vec3::ZERO, Vec3::X, Vec3::Y])?;
/// let door = plan.add_portal(&frame, hall, vault, Ways::Both);
/// assert!(plan.is_open(door));
///
/// let mut near = Found::new();
/// plan.rooms_near(vec3(1.0, 1.0, -4.0), 1, Doors::Open, &mut near);
/// assert_eq!(near.ids, [hall, vault]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Floorplan {
    pub(super) nodes: Vec<Node>,
    /// The corners of all portals.
    pub(super) corners: Vec<Vec3A>,
    pub(super) open: Vec<bool>,
    /// The box around all rooms.
    pub(super) bounds: Aabb,
    /// Whether any portal has the outside on one side.
    pub(super) has_windows: bool,
    /// An octree of the rooms' nodes, indexed by their bounds.
    pub(super) finder: Octree<u32>,
    /// A grid that finds rooms faster than `finder` when the query box is small. It is built on first use.
    grid: Box<OnceLock<Grid>>,
    /// For each portal, the node behind it and the node in front of it.
    ends: Vec<[u32; 2]>,
    /// The stamp of each room, by number.
    room_stamps: Vec<NonZeroU32>,
    /// The stamp of each portal, by number.
    portal_stamps: Vec<NonZeroU32>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) shape: Convex,
    pub(super) exits: Vec<Exit>,
}

/// A portal, as seen from one side.
#[derive(Clone)]
pub(super) struct Exit {
    /// Points into the next room.
    pub(super) normal: Vec3A,
    /// The middle of the portal.
    pub(super) center: Vec3A,
    /// The range of its corners in `Floorplan::corners`. They run anticlockwise around the normal.
    pub(super) corners: std::ops::Range<usize>,
    /// The same corners, if there are four.
    pub(super) quad: Option<Four>,
    pub(super) portal: u32,
    pub(super) to: u32,
}

impl Floorplan {
    /// A plan with no rooms.
    pub fn new() -> Self {
        Self {
            nodes: vec![Node { shape: Convex::EMPTY, exits: Vec::new() }],
            corners: Vec::new(),
            open: Vec::new(),
            bounds: Aabb::EMPTY,
            has_windows: false,
            finder: Octree::with_config(OctreeConfig::default().bucket_limit(64)),
            grid: Box::default(),
            ends: Vec::new(),
            room_stamps: Vec::new(),
            portal_stamps: Vec::new(),
        }
    }

    /// Adds a room. Rooms are numbered from zero, and may overlap.
    pub fn add_room(&mut self, shape: impl Into<Convex>) -> RoomId {
        let (shape, node) = (shape.into(), self.nodes.len() as u32);
        // The octree refuses the bounds of an empty shape. Such a room contains no objects, but can still be seen
        // through.
        if self.finder.insert(node, shape.padded_bounds()).is_ok() {
            self.bounds = self.bounds.union(&shape.padded_bounds());
        }
        self.grid.take();
        self.nodes.push(Node { shape, exits: Vec::new() });
        self.room_stamps.push(fresh_stamp());
        self.room(node)
    }

    /// Adds an open portal whose front faces `to`. A window has [`RoomId::OUTSIDE`] on one side.
    pub fn add_portal(
        &mut self,
        shape: &Polygon,
        from: RoomId,
        to: RoomId,
        ways: Ways,
    ) -> PortalId {
        let (from, to, portal) = (self.node(from), self.node(to), self.open.len() as u32);
        self.open.push(true);
        self.ends.push([from, to]);
        self.has_windows |= from == OUTSIDE || to == OUTSIDE;
        self.add_exit(shape, portal, from, to);
        if ways == Ways::Both {
            self.add_exit(&shape.clone().flipped(), portal, to, from);
        }
        let stamp = fresh_stamp();
        self.portal_stamps.push(stamp);
        PortalId { index: portal, stamp }
    }

    /// The shape of a room.
    pub fn shape(&self, room: RoomId) -> &Convex {
        &self.nodes[self.node(room) as usize].shape
    }

    /// Whether a portal is open.
    pub fn is_open(&self, portal: PortalId) -> bool {
        self.open[self.portal(portal)]
    }

    /// Opens or shuts a portal.
    pub fn set_open(&mut self, portal: PortalId, open: bool) {
        let index = self.portal(portal);
        self.open[index] = open;
    }

    /// Finds the rooms that hold a point, and then those up to `steps` portals away from them,
    /// nearest first. No path leads through the outside.
    pub fn rooms_near(&self, point: Vec3, steps: u32, doors: Doors, found: &mut Found<RoomId>) {
        found.with_scratch(|(reached, holders): &mut (Once, Found<u32>), found| {
            reached.clear();
            self.find(&Aabb::new(point, point), holders);
            for &node in &holders.ids {
                reached.insert(node);
            }
            let mut done = 0;
            for _ in 0..steps {
                let frontier = done..reached.as_slice().len();
                if frontier.is_empty() {
                    break;
                }
                done = frontier.end;
                for index in frontier {
                    for exit in &self.nodes[reached.as_slice()[index] as usize].exits {
                        let passable = doors == Doors::All || self.open[exit.portal as usize];
                        if passable && exit.to != OUTSIDE {
                            reached.insert(exit.to);
                        }
                    }
                }
            }
            found.ids.extend(reached.as_slice().iter().map(|&node| self.room(node)));
        });
    }

    /// The box around all rooms.
    pub(crate) fn bounds(&self) -> Aabb {
        self.bounds
    }

    /// Gives a portal a new shape. Returns `None` if the new shape has a different number of corners.
    pub(crate) fn reshape_portal(
        &mut self,
        PortalId { index: portal, .. }: PortalId,
        shape: &Polygon,
    ) -> Option<()> {
        let [from, to] = self.ends[portal as usize];
        for (node, shape) in [(from, shape), (to, &shape.clone().flipped())] {
            let exits = &mut self.nodes[node as usize].exits;
            if let Ok(at) = exits.binary_search_by_key(&portal, |exit| exit.portal) {
                let fits = exits[at].corners.len() == shape.corners().len();
                fits.then(|| exits[at].set_shape(shape, &mut self.corners))?;
            }
        }
        Some(())
    }

    /// Replaces the contents of `nodes` with the nodes of the rooms that a box touches, in ascending order.
    #[inline]
    pub(super) fn find(&self, bounds: &Aabb, nodes: &mut Found<u32>) {
        let shape = |node: u32| &self.nodes[node as usize].shape;
        nodes.ids.clear();
        if !self.grid().find(bounds, &mut nodes.ids) {
            self.finder.query_box(bounds, nodes);
            nodes.ids.sort_unstable();
        }
        nodes.ids.retain(|&node| shape(node).is_box() || shape(node).intersects(bounds));
    }

    #[inline]
    pub(super) fn grid(&self) -> &Grid {
        let shape = |node: u32| &self.nodes[node as usize].shape;
        self.grid.get_or_init(|| Grid::new(&self.finder, &self.bounds, shape))
    }

    /// Replaces the contents of `nodes` with the rooms that an object's box touches, or with `pinned_to` if that is
    /// given. Returns false if the object is a *stray*, which is tested against the camera's whole frustum. A stray
    /// either touches more than `MOST_ROOMS` rooms, or touches no room and is not known to be outdoors. It is known to
    /// be outdoors if the plan has windows and the object is clear of the box around all rooms.
    #[inline]
    pub(super) fn house(
        &self,
        bounds: &Aabb,
        pinned_to: Option<u32>,
        nodes: &mut Found<u32>,
    ) -> bool {
        match pinned_to {
            Some(node) => {
                nodes.ids.clear();
                nodes.ids.push(node);
            }
            None => self.find(bounds, nodes),
        }
        match nodes.ids.len() {
            0 => self.has_windows && !self.bounds.intersects(bounds),
            rooms => rooms <= MOST_ROOMS,
        }
    }

    /// Whether an object in the rooms `nodes` must also be listed in the outside, because the plan has windows and none
    /// of those rooms wholly encloses the object.
    pub(super) fn is_exposed(&self, bounds: &Aabb, nodes: &[u32]) -> bool {
        let hides = |&node: &u32| node == OUTSIDE || self.nodes[node as usize].shape.hides(bounds);
        self.has_windows && !nodes.iter().any(hides)
    }

    /// The node of a room, unless this plan has no such room.
    pub(super) fn try_node(&self, room: RoomId) -> Result<u32, SceneError> {
        let is_known = match self.room_stamps.get(room.index() as usize) {
            Some(&own) => room.stamp.is_none_or(|stamp| stamp == own),
            None => room == RoomId::OUTSIDE,
        };
        if is_known { Ok(room.index().wrapping_add(1)) } else { Err(SceneError::NoSuchRoom(room)) }
    }

    pub(super) fn node(&self, room: RoomId) -> u32 {
        self.try_node(room).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The id of a node's room.
    pub(super) fn room(&self, node: u32) -> RoomId {
        let mut room = room_of(node);
        room.stamp = self.room_stamps.get(room.index() as usize).copied();
        room
    }

    fn portal(&self, PortalId { index, stamp }: PortalId) -> usize {
        let is_known = self.portal_stamps.get(index as usize) == Some(&stamp);
        assert!(is_known, "portal {index} is of another floorplan");
        index as usize
    }

    fn add_exit(&mut self, shape: &Polygon, portal: u32, from: u32, to: u32) {
        let corners = self.corners.len()..self.corners.len() + shape.corners().len();
        self.corners.resize(corners.end, Vec3A::ZERO);
        let mut exit =
            Exit { normal: Vec3A::ZERO, center: Vec3A::ZERO, corners, quad: None, portal, to };
        exit.set_shape(shape, &mut self.corners);
        self.nodes[from as usize].exits.push(exit);
    }
}

impl Exit {
    fn set_shape(&mut self, shape: &Polygon, all_corners: &mut [Vec3A]) {
        let corners = &mut all_corners[self.corners.clone()];
        corners.iter_mut().zip(shape.corners()).for_each(|(mine, &theirs)| *mine = theirs.into());
        self.normal = shape.normal().into();
        self.center = corners.iter().sum::<Vec3A>() / corners.len() as f32;
        self.quad = (&*corners).try_into().ok().map(gather);
    }
}

impl Default for Floorplan {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Floorplan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (rooms, portals) = (self.nodes.len() - 1, self.open.len());
        f.debug_struct("Floorplan").field("rooms", &rooms).field("portals", &portals).finish()
    }
}

/// The id of a node's room, without a stamp, so that any plan accepts it. It is for use within the crate.
pub(super) fn room_of(node: u32) -> RoomId {
    RoomId::new(node.wrapping_sub(1))
}
