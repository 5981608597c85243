//! The rooms and portals that the names of a level's nodes describe.
//!
//! Shapes are kept in the coordinates of their own nodes. Which rooms a portal joins is worked out
//! in the level's coordinates.

use std::collections::{BTreeMap, HashMap};

use glam::Vec3;
use serde_json::Value;
use spaces_spatial::{Aabb, Convex, Found, Octree, Polygon, Portal, Ray, Scene};

use super::budget::Budget;
use super::error::{Fault, refuse};
use super::hull::hull;
use super::meshes::Meshes;
use super::names::{Role, parse_name};
use super::nodes::{Node, key};

/// Rooms and portals, by the numbers of their nodes.
pub(super) struct Plan {
    pub(super) rooms: BTreeMap<usize, Convex>,
    pub(super) portals: BTreeMap<usize, Portal>,
}

pub(super) fn find(nodes: &[Node], meshes: &Meshes, budget: &Budget) -> Result<Plan, Fault> {
    let (mut rooms, mut flat) = (BTreeMap::new(), BTreeMap::new());
    for (room, points) in room_points(nodes, meshes, budget)? {
        let (shape, solid) = hull(points.clone());
        rooms.insert(room, shape);
        if !solid {
            flat.insert(room, points);
        }
    }
    let mut joiner = Joiner::new(nodes, &rooms, budget);
    let mut portals = BTreeMap::new();
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.role == Role::Portal) {
        let (portal, joined) =
            joiner.join(index, meshes).map_err(|fault| fault.at_node(&node.label))?;
        // A camera could never be inside a room that is only a flat floor. So add the corners of its portals to its
        // hull, which gives it a volume.
        for room in joined {
            if let Some(points) = flat.get_mut(&room) {
                let to_room = nodes[room].to_level.inverse() * node.to_level;
                let corners = portal.shape.corners().iter().map(|&at| to_room.transform_point3(at));
                points.extend(corners.filter(|corner| corner.is_finite()));
            }
        }
        portals.insert(index, portal);
    }
    rooms.extend(flat.into_iter().map(|(room, points)| (room, hull(points).0)));
    Ok(Plan { rooms, portals })
}

/// The points that each room's convex hull must contain.
fn room_points(
    nodes: &[Node],
    meshes: &Meshes,
    budget: &Budget,
) -> Result<BTreeMap<usize, Vec<Vec3>>, Fault> {
    let (mut points, mut has_bound) = (BTreeMap::new(), vec![false; nodes.len()]);
    let mut uses = vec![0; meshes.pieces.len()];
    for (index, node) in nodes.iter().enumerate() {
        let Some((room, _)) = node.room else { continue };
        points.entry(room).or_insert_with(Vec::new);
        has_bound[room] |= node.role == Role::Bound && meshes.of(index).next().is_some();
        meshes.of_node[index].clone().for_each(|piece| uses[piece] += 1);
    }
    for (index, node) in nodes.iter().enumerate() {
        let Some((room, to_room)) = node.room else { continue };
        if node.role == Role::Portal || has_bound[room] != (node.role == Role::Bound) {
            continue;
        }
        let points = points.entry(room).or_default();
        let start = points.len();
        for (piece, mesh) in meshes.solid(index) {
            if let Some(instances) = meshes.instances.get(&index) {
                for to_node in instances.copies.iter().map(|copy| instances.to_node(copy)) {
                    points.extend(mesh.bounds().corners().map(|at| to_node.transform_point3(at)));
                }
                continue;
            }
            // For a detailed prop that is used many times in the level, take only the corners of
            // its bounding box.
            if mesh.vertices().len().saturating_mul(uses[piece] - 1) > 1 << 16 {
                points.extend(mesh.bounds().corners());
            } else {
                budget
                    .spend(mesh.vertices().len(), size_of::<Vec3>())
                    .map_err(|fault| fault.at_node(&node.label))?;
                points.extend(mesh.vertices().iter().map(|vertex| vertex.position));
            }
        }
        for point in &mut points[start..] {
            *point = to_room.transform_point3(*point);
            if !point.is_finite() {
                return Err(Fault::new("its mesh is too large for f32").at_node(&node.label));
            }
        }
    }
    Ok(points)
}

/// Finds the two rooms of each portal.
struct Joiner<'a> {
    nodes: &'a [Node],
    budget: &'a Budget,
    /// Each room's shape, in the level's coordinates.
    shapes: HashMap<usize, Convex>,
    by_place: Octree<usize>,
    by_label: HashMap<&'a str, Vec<usize>>,
    /// The rooms by name, in lower case and without the role suffix.
    by_stem: HashMap<String, Vec<usize>>,
    nearby: Found<usize>,
}

impl<'a> Joiner<'a> {
    fn new(nodes: &'a [Node], rooms: &BTreeMap<usize, Convex>, budget: &'a Budget) -> Self {
        let (shapes, by_label, by_stem, by_place, nearby) = Default::default();
        let mut joiner = Self { nodes, budget, shapes, by_place, by_label, by_stem, nearby };
        for (&room, shape) in rooms {
            let shape = shape.transformed(&nodes[room].to_level);
            // The octree rejects a room with no shape, so such a room can be found only by name.
            joiner.by_place.insert(room, shape.bounds()).ok();
            joiner.shapes.insert(room, shape);
            joiner.by_label.entry(&nodes[room].label).or_default().push(room);
            joiner.by_stem.entry(parse_name(&nodes[room].label).0).or_default().push(room);
        }
        joiner
    }

    fn join(&mut self, index: usize, meshes: &Meshes) -> Result<(Portal, [usize; 2]), Fault> {
        let node = &self.nodes[index];
        let mut triangles = Vec::new();
        for mesh in meshes.of(index) {
            self.budget.spend(mesh.indices().len(), size_of::<Vec3>())?;
            let corner = |index: u32| mesh.vertices()[index as usize].position;
            triangles.extend(
                mesh.indices().as_chunks::<3>().0.iter().map(|triangle| triangle.map(corner)),
            );
        }
        if triangles.is_empty() {
            refuse!("a portal needs a mesh with a face");
        }
        let misshapen =
            |error| Fault::new(error).within("a portal must be one flat convex polygon");
        let shape = Polygon::from_triangles(&triangles).map_err(misshapen)?;
        let placed = shape.transformed(&node.to_level).map_err(misshapen)?;
        let parent = node.room.map(|(room, _)| room);
        let (from, to) = match (&node.extras["to"], parent) {
            (Value::Null, _) => self.by_sides(&placed, parent)?,
            (Value::String(name), _) if name.trim().is_empty() => self.by_sides(&placed, parent)?,
            (Value::String(name), Some(parent)) => self.by_name(&placed, parent, name)?,
            (Value::String(_), None) => {
                refuse!("a portal with `to` must be below the room that it leads from")
            }
            (other, _) => refuse!("`to` must be the name of a room, not {other}"),
        };
        let key = |room| key(self.nodes, index, room, self.budget);
        let mut portal = Portal::new(shape, key(from)?, key(to)?);
        portal.open = is_open(&node.extras["open"])?;
        Ok((portal, [from, to]))
    }

    fn by_name(&self, portal: &Polygon, from: usize, name: &str) -> Result<(usize, usize), Fault> {
        let named = self.by_label.get(name).or_else(|| self.by_stem.get(&parse_name(name).0));
        let to = match named.map(Vec::as_slice) {
            Some(&[to]) if to == from => {
                refuse!("the portal leads to {name:?}, which is its own room")
            }
            Some(&[to]) => to,
            Some(rooms) => {
                refuse!("the portal leads to {name:?}, but {} rooms have that name", rooms.len())
            }
            None => {
                let short = |text: &str| text.chars().take(64).collect::<String>();
                let distance = |label: &&str| {
                    (strsim::levenshtein(&short(label), &short(name)), label.to_string())
                };
                let nearest =
                    self.by_label.keys().copied().min_by_key(distance).unwrap_or_default();
                refuse!(
                    "the portal leads to {name:?}, which is not a room; the nearest name is {nearest:?}"
                );
            }
        };
        // It is easy to make a portal face the wrong way in a modelling tool. Swap its rooms if
        // they are clearly on the opposite sides.
        let (line, slack) = axis(portal);
        let span = |room| self.shapes[&room].span(line.origin, line.direction);
        Ok(match (span(from), span(to)) {
            (Some(ahead), Some(behind))
                if ahead.0 > -slack && behind.1 < slack && ahead.1 > slack && behind.0 < -slack =>
            {
                (to, from)
            }
            _ => (from, to),
        })
    }

    /// Looks along the portal's axis for the rooms behind and in front, across a thick wall if need be.
    fn by_sides(
        &mut self,
        portal: &Polygon,
        parent: Option<usize>,
    ) -> Result<(usize, usize), Fault> {
        let (line, slack) = axis(portal);
        self.nearby.clear();
        self.by_place.query_box(
            &Aabb::from_center(line.origin, line.direction.abs() * line.reach + slack),
            &mut self.nearby,
        );
        self.budget.spend(self.nearby.ids.len(), 64)?;
        let [behind, ahead] = [-line.direction, line.direction].map(|direction| {
            let mut rooms: Vec<_> = (self.nearby.ids.iter())
                .filter_map(|&room| Some((self.shapes[&room].span(line.origin, direction)?, room)))
                .filter(|&((enter, leave), _)| enter <= line.reach && leave > slack)
                // Lower scores are better: first a room that starts at the portal, then a room that
                // overlaps it, then a room beyond a gap.
                .map(|((enter, _), room)| {
                    (
                        if enter > slack { 1.0 + enter } else { enter.abs() / (1.0 + enter.abs()) },
                        room,
                    )
                })
                .collect();
            rooms.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            rooms.truncate(2);
            rooms
        });
        let pairs = behind
            .iter()
            .flat_map(|from| ahead.iter().map(move |to| (from.0 + to.0, from.1, to.1)));
        if let Some((_, from, to)) =
            pairs.filter(|(_, from, to)| from != to).min_by(|a, b| a.0.total_cmp(&b.0))
        {
            return Ok((from, to));
        }
        match (behind.first(), ahead.first(), parent) {
            // If only one side has a room, use the parent room for the other. The search misses the
            // parent if it is flat or has no mesh.
            (Some(&(_, from)), None, Some(parent)) if from != parent => Ok((from, parent)),
            (None, Some(&(_, to)), Some(parent)) if to != parent => Ok((parent, to)),
            (None, None, _) => refuse!("the portal leads nowhere: there is no room on either side"),
            (Some(&(_, room)), ..) | (_, Some(&(_, room)), _) => {
                refuse!(
                    "the portal leads nowhere: the only room beside it is {:?}",
                    self.nodes[room].label
                );
            }
        }
    }
}

/// Returns a ray from the centre of a portal along its normal, as long as the thickest wall that is
/// allowed, and a tolerance that is negligible at the portal's size.
fn axis(portal: &Polygon) -> (Ray, f32) {
    let corners = portal.corners();
    let origin = corners.iter().map(|&corner| corner / corners.len() as f32).sum::<Vec3>();
    let radius = corners.iter().map(|corner| corner.distance(origin)).fold(0.0, f32::max);
    let slack = radius * 1e-3 + origin.abs().max_element() * 2e-5;
    (Ray { origin, direction: portal.normal(), reach: radius / 2.0 }, slack)
}

/// Reads a portal's `open` property. Blender writes a custom property as a Boolean, a number or text, depending on
/// Blender's version and the property's type.
fn is_open(value: &Value) -> Result<bool, Fault> {
    match value {
        Value::Null => Ok(true),
        Value::Bool(open) => Ok(*open),
        Value::Number(number) => Ok(number.as_f64() != Some(0.0)),
        Value::String(text) if ["true", "1"].contains(&text.trim().to_lowercase().as_str()) => {
            Ok(true)
        }
        Value::String(text) if ["false", "0"].contains(&text.trim().to_lowercase().as_str()) => {
            Ok(false)
        }
        _ => refuse!("`open` must be true, false, 1 or 0, not {value}"),
    }
}
