//! The culling benchmarks done with the bvh crate. The crate's own traversal has no shortcut for nodes that are wholly
//! in view, and its own update reinserts each box. So this file implements faster versions of both on the crate's
//! public nodes.

use bvh::aabb::{Aabb, Bounded};
use bvh::bounding_hierarchy::{BHShape, BoundingHierarchy};
use bvh::bvh::{Bvh, BvhNode};
use spaces_workloads::boxes::{Corners, Field};
use spaces_workloads::{Job, Trial, Work};

use crate::planes::{Planes, Side};

type Node = BvhNode<f32, 3>;

struct Shape {
    bounds: Aabb<f32, 3>,
    node: usize,
}

impl Bounded<f32, 3> for Shape {
    fn aabb(&self) -> Aabb<f32, 3> {
        self.bounds
    }
}

impl BHShape<f32, 3> for Shape {
    fn set_bh_node_index(&mut self, node: usize) {
        self.node = node;
    }

    fn bh_node_index(&self) -> usize {
        self.node
    }
}

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    let Job::Cull { visible, moving } = work.job else { return Vec::new() };
    let field = Field::new(work.entities, visible, moving);
    let mut shapes: Vec<_> =
        field.boxes.iter().map(|&corners| Shape { bounds: aabb(corners), node: 0 }).collect();
    let (mut nodes, planes) = (Bvh::build_par(&mut shapes).nodes, Planes::new(field.planes));
    let frame = move |found: &mut Vec<u32>, moves: &[(u32, Corners)]| {
        if !moves.is_empty() {
            moves.iter().for_each(|&(id, to)| shapes[id as usize].bounds = aabb(to));
            refit(&mut nodes, 0, &shapes);
        }
        found.clear();
        cull(&nodes, 0, Side::Partly, &planes, found);
    };
    vec![field.trial(Vec::new(), frame, |found| found)]
}

#[inline]
fn aabb([min, max]: Corners) -> Aabb<f32, 3> {
    Aabb::with_bounds(min.to_array().into(), max.to_array().into())
}

fn refit(nodes: &mut [Node], at: usize, shapes: &[Shape]) -> Aabb<f32, 3> {
    match nodes[at] {
        Node::Leaf { shape_index, .. } => shapes[shape_index].bounds,
        Node::Node { child_l_index, child_r_index, .. } => {
            let [left, right] = [child_l_index, child_r_index].map(|at| refit(nodes, at, shapes));
            if let Node::Node { child_l_aabb, child_r_aabb, .. } = &mut nodes[at] {
                (*child_l_aabb, *child_r_aabb) = (left, right);
            }
            left.join(&right)
        }
    }
}

fn cull(nodes: &[Node], at: usize, side: Side, planes: &Planes, found: &mut Vec<u32>) {
    match &nodes[at] {
        Node::Leaf { shape_index, .. } => found.push(*shape_index as u32),
        Node::Node { child_l_index, child_l_aabb, child_r_index, child_r_aabb, .. } => {
            for (&child, bounds) in [(child_l_index, child_l_aabb), (child_r_index, child_r_aabb)] {
                let side = match side {
                    Side::Inside => Side::Inside,
                    _ => planes.side(bounds.min, bounds.max),
                };
                if side != Side::Outside {
                    cull(nodes, child, side, planes, found);
                }
            }
        }
    }
}
