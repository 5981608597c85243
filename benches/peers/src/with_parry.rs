//! The culling benchmarks done with parry3d's `Bvh`, with a shortcut for nodes that are wholly in view.

use parry3d::bounding_volume::Aabb;
use parry3d::partitioning::{Bvh, BvhBuildStrategy, BvhWorkspace, TraversalAction};
use spaces_workloads::boxes::{Corners, Field};
use spaces_workloads::{Job, Trial, Work};

use crate::planes::{Planes, Side};

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    if work.job == Job::FirstHit {
        return crate::casting::trials(work.entities);
    }
    let Job::Cull { visible, moving } = work.job else { return Vec::new() };
    let field = Field::new(work.entities, visible, moving);
    let tree = build(field.boxes.iter().copied());
    let way = |update: fn(&mut Bvh, &[(u32, Corners)])| {
        let planes = Planes::new(field.planes);
        let frame = move |(tree, found): &mut (Bvh, Vec<u32>), moves: &[_]| {
            if !moves.is_empty() {
                update(tree, moves);
            }
            found.clear();
            cull(tree, &planes, |id| found.push(id));
        };
        field.trial((tree.clone(), Vec::new()), frame, |(_, found)| found)
    };
    let mut ways = vec![way(|tree, moves| refit(tree, moves.iter().copied()))];
    if (1..100).contains(&moving) {
        ways.push(way(|tree, moves| moves.iter().for_each(|&(id, to)| tree.insert(aabb(to), id))));
    }
    ways
}

#[inline]
fn aabb([min, max]: Corners) -> Aabb {
    Aabb::new(min.to_array().into(), max.to_array().into())
}

pub(crate) fn build(boxes: impl Iterator<Item = Corners>) -> Bvh {
    let mut tree = Bvh::from_iter(BvhBuildStrategy::Binned, boxes.map(aabb).enumerate());
    // This also puts the nodes in the order in which they are visited.
    tree.refit(&mut BvhWorkspace::default());
    tree
}

#[inline]
pub(crate) fn refit(tree: &mut Bvh, moves: impl Iterator<Item = (u32, Corners)>) {
    moves.for_each(|(id, to)| _ = tree.insert_or_update_partially(aabb(to), id, 0.0));
    tree.refit_without_opt();
}

#[inline]
pub(crate) fn cull(tree: &Bvh, planes: &Planes, mut found: impl FnMut(u32)) {
    tree.traverse_indexed(None, |node, index| {
        match (planes.side(node.mins(), node.maxs()), node.leaf_data()) {
            (Side::Outside, _) => {}
            (_, Some(id)) => found(id),
            (Side::Partly, None) => return TraversalAction::Continue,
            (Side::Inside, None) => tree.traverse_indexed(Some(index), |node, _| {
                node.leaf_data().map(&mut found);
                TraversalAction::Continue
            }),
        }
        TraversalAction::Prune
    });
}
