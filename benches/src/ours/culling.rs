//! Spaces' side of the culling benchmarks. It uses a `FlatScene` if most boxes move, and otherwise an `Octree`.

use spaces_spatial::{Aabb, Eye, FlatScene, Found, Frustum, Octree, Plane, Scene};
use spaces_workloads::Trial;
use spaces_workloads::boxes::{Corners, Field};

pub(super) fn trial(boxes: usize, visible: usize, moving: usize) -> Trial {
    let field = Field::new(boxes, visible, moving);
    if moving > 50 { in_scene(&field, FlatScene::new()) } else { in_scene(&field, Octree::new()) }
}

fn in_scene(field: &Field, mut scene: impl Scene<u32> + 'static) -> Trial {
    let insert =
        |(id, &[min, max]): (u32, &Corners)| scene.insert(id, Aabb::new(min, max)).unwrap();
    let handles: Vec<_> = (0..).zip(&field.boxes).map(insert).collect();
    let planes = field.planes.map(|plane| Plane { normal: plane.truncate(), offset: plane.w });
    let frustum = Frustum::new(Eye::default(), planes);
    let frame = move |found: &mut Found<u32>, moves: &[(u32, Corners)]| {
        for &(id, [min, max]) in moves {
            scene.update(handles[id as usize], Aabb::new(min, max)).unwrap();
        }
        found.clear();
        scene.cull(&frustum, found);
    };
    field.trial(Found::new(), frame, |found| &found.ids)
}
