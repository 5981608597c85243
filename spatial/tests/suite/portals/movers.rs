//! Objects that move find their rooms as they are culled, many at a time.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Entity, Space};
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{
    Aabb, Bounds, Floorplan, Found, Polygon, Portal, PortalScene, Room, Scene, SpatialIndex,
    Transform, Ways, update_index,
};

use super::{camera, kept};
use crate::support::{point, sorted};

const ACROSS: usize = 9;

#[test]
fn a_space_keeps_what_a_portal_scene_does_among_rooms_of_uneven_height() {
    for (seed, origin) in [(0, 0.0), (1, -300.0), (2, 1e6)] {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let (mut space, mut plan, mut rooms) =
            (Space::new("cellars"), Floorplan::new(), Vec::new());
        let corner =
            |at: usize| vec3((at % ACROSS) as f32 * 8.0 + origin, 0.0, (at / ACROSS) as f32 * 8.0);
        for at in 0..ACROSS * ACROSS {
            // Some rooms leave a gap, where no wall is known to hide anything.
            let size = vec3(
                if rng.random_ratio(1, 9) { 6.0 } else { 8.0 },
                rng.random_range(3..6) as f32,
                8.0,
            );
            let shape = Aabb::new(corner(at), corner(at) + size);
            let room = space.spawn((Transform::IDENTITY, Room(shape.into())));
            space.set_name(room, &at.to_string()).unwrap();
            rooms.push(plan.add_room(shape));
        }
        for at in (0..ACROSS * ACROSS).filter(|at| at % ACROSS + 1 < ACROSS) {
            let corners = [(0.0, 3.0), (2.0, 3.0), (2.0, 5.0), (0.0, 5.0)];
            let door = Polygon::new(corners.map(|(y, z)| corner(at) + vec3(8.0, y, z))).unwrap();
            plan.add_portal(&door, rooms[at], rooms[at + 1], Ways::Both);
            let [from, to] = [at, at + 1].map(|room| format!("/{room}"));
            space.spawn((Transform::IDENTITY, Portal::new(door, from.as_str(), to.as_str())));
        }
        let mut scene: PortalScene<Entity> = PortalScene::new(plan);
        for _ in 0..2000 {
            let middle = corner(rng.random_range(0..ACROSS * ACROSS))
                + vec3(4.0, 2.0, 4.0)
                + point(rng, 5.0);
            let half = point(rng, 1.0).abs() * [0.0, 0.5, 3.0][rng.random_range(0..3)];
            let bounds = Aabb::from_center(middle, half);
            scene.insert(space.spawn((Transform::IDENTITY, Bounds(bounds))), bounds).unwrap();
        }
        update_index(&mut space);

        let mut hidden = 0;
        for _ in 0..30 {
            let eye = corner(rng.random_range(0..ACROSS * ACROSS)) + vec3(3.0, 1.0, 4.0);
            let (view, mut found) =
                (camera(eye, eye + Vec3::X * 9.0 + point(rng, 4.0)), Found::new());
            space.resource::<SpatialIndex>().unwrap().cull(&view, &mut found);
            hidden +=
                space.view::<&Bounds>().iter().filter(|bounds| view.intersects(&bounds.0)).count()
                    - found.ids.len();
            assert_eq!(sorted(found.ids), kept(&scene, &view), "seed {seed}");
        }
        assert!(hidden > 1000, "{hidden}");
    }
}
