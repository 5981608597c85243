//! The convention for rooms and portals.

use serde_json::json;
use spaces_render::Model;
use spaces_render::glam::Vec3;
use spaces_spatial::{Portal, Room};

use super::camera;
use super::file::{File, TRIANGLE};

const BOTH: [&str; 2] = ["East-room", "West-room"];

#[track_caller]
fn assert_joined(file: &File) {
    let level = file.load();
    assert_eq!(level.rooms(&camera(1.0, 2.0)), BOTH);
    assert_eq!(level.rooms(&camera(19.0, 18.0)), BOTH);
    assert_eq!(level.rooms(&camera(9.0, 8.0)), ["West-room"]);
    assert_eq!(level.rooms(&camera(11.0, 12.0)), ["East-room"]);
}

#[test]
fn a_portal_joins_its_rooms_whichever_way_it_faces_and_wherever_it_is_kept() {
    for extras in [
        json!(null),
        json!("note"),
        json!({"to": "East-room"}),
        json!({"to": " east "}),
        json!({"to": ""}),
    ] {
        let file = File::house()
            .with("nodes/0/extras", extras)
            .with("nodes/0/translation", json!([20, 0, 0]));
        assert_joined(&file.clone().with("nodes/0/rotation", json!([0, 1, 0, 0])));
        assert_joined(&file.clone().with("nodes/0/scale", json!([-1, 1, 1])));
        assert_joined(&file.with("nodes/0/translation", json!([0, 0, 0])));
    }
    assert_joined(
        &File::house()
            .with("nodes/1/children", json!([]))
            .with("nodes/0/name", json!("Door-PORTAL.003")),
    );
}

#[test]
fn a_portal_joins_rooms_across_a_thick_wall_and_rooms_that_overlap() {
    for shift in [0.4, -0.4] {
        assert_joined(&File::house().with("nodes/2/translation", json!([shift, 0, 0])));
        assert_joined(
            &File::house()
                .with("nodes/2/translation", json!([shift, 0, 0]))
                .with("nodes/0/translation", json!([shift / 2.0, 0, 0])),
        );
    }
}

#[test]
fn a_portal_is_shut_however_the_exporter_spells_it() {
    for open in [json!(false), json!(0), json!(0.0), json!("False")] {
        let level = File::house().with("nodes/0/extras/open", open).load();
        assert_eq!(level.rooms(&camera(1.0, 2.0)), ["West-room"]);
        assert_eq!(level.objects(&camera(1.0, 2.0)), ["West-room"]);
    }
    assert_joined(&File::house().with("nodes/0/extras/open", json!(1)));
}

#[test]
fn a_room_is_the_hull_of_the_meshes_below_it_unless_it_has_a_bound() {
    let mut file = File::house().with("nodes/2/children", json!([3]));
    let mesh = file.mesh(4, &TRIANGLE);
    file.add("nodes", json!({"name": "Spire", "mesh": mesh, "translation": [15, 9, 0]}));
    let holds = |file: &File, at: [f32; 3]| {
        let level = file.load();
        level.space.get::<Room>(level.entity("East-room")).unwrap().0.contains_point(Vec3::from(at))
    };
    assert!(holds(&file, [15.0, 8.0, 0.0]) && !holds(&file, [19.0, 8.0, 0.0]));

    let bound = file.walls(10.0, 30.0);
    file.add("nodes", json!({"name": "East-bound", "mesh": bound}));
    let file = file.with("nodes/2/children", json!([3, 4]));
    assert!(holds(&file, [29.0, 0.0, 0.0]) && !holds(&file, [15.0, 8.0, 0.0]));
    assert_eq!(file.load().objects(&camera(-5.0, 0.0)), ["East-room", "Spire", "West-room"]);
}

#[test]
fn sight_passes_through_rooms_that_are_flat_slivers_or_have_no_mesh() {
    for (width, shape) in
        [(1.0, "floor"), (1.0, "none"), (1e-3, "box"), (1e-5, "box"), (0.0, "box")]
    {
        let (mut file, east) = (File::house(), 10.0 + width);
        let mesh = match shape {
            "floor" => {
                json!(file.mesh(4, &[[10.0, -2.0, -1.0], [10.0, -2.0, 1.0], [east, -2.0, 0.0]]))
            }
            "box" => json!(file.walls(10.0, east)),
            _ => json!(null),
        };
        let door = file.door(east);
        file.add(
            "nodes",
            json!({"name": "Out-portal", "mesh": door, "extras": {"to": "East-room"}}),
        );
        file.add("nodes", json!({"name": "Gap-room", "mesh": mesh, "children": [3]}));
        let level = file
            .with("nodes/0/extras/to", json!("Gap-room"))
            .with("nodes/2/translation", json!([width, 0, 0]))
            .load();
        for camera in [camera(1.0, 2.0), camera(19.0, 18.0)] {
            assert_eq!(
                level.rooms(&camera),
                ["East-room", "Gap-room", "West-room"],
                "{width} {shape}"
            );
        }
        assert!(level.rooms(&camera(10.0 + width / 2.0, 20.0)).contains(&"East-room"));
    }
}

#[test]
fn a_file_with_no_rooms_is_an_ordinary_model() {
    let level = File::triangle().with("nodes/0/name", json!("Magic-portal")).load();
    let entity = level.entity("Magic-portal");
    assert!(level.space.get::<Model>(entity).is_ok() && level.space.get::<Portal>(entity).is_err());
}

#[test]
fn a_faulty_portal_is_named_with_its_file_and_the_cause() {
    let shaped = |corners: &[[f32; 3]]| {
        let mut file = File::house();
        let mesh = file.mesh(6, corners);
        file.with("nodes/0/mesh", json!(mesh))
    };
    let to = |to| File::house().with("nodes/0/extras/to", to);
    let mut twins = to(json!("East-room"));
    twins.add("nodes", json!({"name": "East-room"}));
    for (file, cause) in [
        (
            shaped(&[[10.0, 0.0, 0.0], [10.0, 1.0, 0.0], [10.0, 1.0, 1.0], [10.2, 0.0, 1.0]]),
            "it is not flat",
        ),
        (
            shaped(&[[10.0, 0.7, 0.3], [10.0, 0.0, 0.0], [10.0, 1.0, 0.0], [10.0, 1.0, 1.0]]),
            "it is not convex",
        ),
        (shaped(&[[10.0, 0.0, 0.0]; 3]), "it has no area"),
        (File::house().with("nodes/0/mesh", json!(null)), "needs a mesh"),
        (
            File::house().with("nodes/0/translation", json!([-10, 0, 0])),
            "the only room beside it is \"West-room\"",
        ),
        (File::house().with("nodes/0/translation", json!([-5, 0, 0])), "leads nowhere"),
        (File::house().with("nodes/0/translation", json!([0, 50, 0])), "no room on either side"),
        (File::house().with("nodes/0/extras/open", json!("ajar")), "`open` must be"),
        (to(json!("Eats-room")), "the nearest name is \"East-room\""),
        (to(json!("West-room")), "its own room"),
        (to(json!(2)), "`to` must be the name of a room"),
        (to(json!("East-room")).with("nodes/1/children", json!([])), "must be below the room"),
        (twins, "2 rooms have that name"),
    ] {
        let error = file.refusal();
        assert!(
            error.starts_with("test.glb: node \"Door-portal\": ") && error.contains(cause),
            "{error}"
        );
    }
}
