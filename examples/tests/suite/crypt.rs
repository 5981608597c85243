//! Lets bots play `spaces-crypt`, and compares what it prints.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::{fs, sync::mpsc, thread, time::Duration};

use serde_json::Value;
use spaces_ecs::save::{self, Loader};
use spaces_ecs::{Space, Spaces};
use spaces_render::Texture;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Cast, Collider, Colliders, Portal, Ray, Room, Transform};

use crate::desk::{Desk, stderr};

fn desk() -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_spaces-crypt"))
}

/// A `Desk` (a folder to run the program in) with a copy of the content in `content`.
fn desk_with_content() -> Desk {
    let (desk, source) = (desk(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for folder in ["content", "content/creatures", "content/scripts"].map(Path::new) {
        fs::create_dir(desk.path(folder)).unwrap();
        for file in fs::read_dir(source.join(folder)).unwrap().map(Result::unwrap) {
            if file.path().is_file() {
                fs::copy(file.path(), desk.path(folder.join(file.file_name()))).unwrap();
            }
        }
    }
    desk
}

fn edit(desk: &Desk, file: &str, old: &str, new: &str) {
    let path = desk.path("content").join(file);
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(old), "{file} has no {old}");
    fs::write(path, text.replace(old, new)).unwrap();
}

fn saved(desk: &Desk) -> Spaces {
    let loader = Loader::new(spaces_render::plugin().types()).keep_unknown();
    loader.load_file(desk.path("game.save")).unwrap().into_collection().unwrap()
}

/// Checks that walls enclose each place of the saved game, and that no creature or shot has got past them.
fn assert_walled_in(desk: &Desk) {
    const WALLS: u32 = 64;
    const CREATURES_AND_SHOTS: u32 = 15;
    for space in saved(desk).iter_mut() {
        let rooms = Vec::from_iter(space.view::<&Room>().iter().map(|room| room.0.bounds()));
        let colliders = Colliders::of(space);
        for (room, turn) in rooms.iter().flat_map(|room| (0..63).map(move |turn| (room, turn))) {
            let ray = Ray::new(room.center().with_y(1.0), Vec3::X.rotate_y(turn as f32 * 0.1));
            assert!(colliders.any_hit(&Cast::ray(ray).with_mask(WALLS)), "{ray:?}");
        }
        for (place, collider) in &space.view::<(&Transform, &Collider)>() {
            let is_inside =
                rooms.iter().any(|room| room.contains_point(place.translation.with_y(1.0)));
            assert!(is_inside || collider.layers & CREATURES_AND_SHOTS == 0, "{place:?}");
        }
    }
}

/// All that must not depend on how a run was carried out.
fn outcome(report: &Value) -> [Value; 6] {
    ["checksum", "entities", "transfers", "waves", "kills", "problems"]
        .map(|field| report[field].clone())
}

#[test]
fn bots_play_the_same_game_at_any_thread_count_and_after_a_load_and_a_rewind() {
    let desk = desk();
    let straight = desk.json("--crypts 2 --frames 400 --threads 1");
    for count in ["transfers", "waves", "kills", "sounds"] {
        assert!(straight[count].as_u64() > Some(0), "{straight}");
    }
    assert_eq!(straight["problems"], 0);
    assert!((4000..4600).contains(&straight["entities"].as_u64().unwrap()), "{straight}");

    let rewound = desk.json("--crypts 2 --frames 400 --threads 2 --rewind");
    assert_eq!((outcome(&rewound), &rewound["replayed"]), (outcome(&straight), &160.into()));

    let half = desk.json("--crypts 2 --frames 300 --save game.save");
    assert_walled_in(&desk);
    assert_ne!(half["checksum"], straight["checksum"]);
    assert_eq!(outcome(&desk.json("--load game.save --frames 100")), outcome(&straight));
}

/// The game's scene files, levels and scripts as they were released. Never edit them.
#[test]
fn the_released_content_still_plays() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/content/772be56");
    let desk = desk();
    let mut command = desk.command("--headless --json --crypts 2 --frames 100 --content");
    let output = command.arg(released).output().unwrap();
    assert_eq!((output.status.code(), stderr(&output).as_str()), (Some(0), ""));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["problems"], 0);
    assert!((4000..4600).contains(&report["entities"].as_u64().unwrap()), "{report}");
}

#[test]
fn a_save_from_before_pets_had_a_relation_goes_on() {
    let desk = desk();
    fs::write(desk.path("old.save"), include_bytes!("../saves/v1/game.save")).unwrap();
    assert_eq!(desk.json("--load old.save --frames 200 --save game.save")["problems"], 0);
    assert_walled_in(&desk);
    let (spaces, mut heroes) = (saved(&desk), 0);
    for space in spaces.iter() {
        let place = |entity| space.get::<spaces_spatial::Transform>(entity).unwrap().translation;
        for (hero, _) in space
            .view::<(spaces_ecs::Entity, &spaces_ecs::Name)>()
            .iter()
            .filter(|row| row.1.as_str() == "hero")
        {
            assert!(place(hero).distance(place(space.find_from(hero, "../pet").unwrap())) < 10.0);
            heroes += 1;
        }
    }
    assert_eq!(heroes, 2);
}

#[test]
fn the_lever_opens_a_door_that_was_paged_out_and_the_party_goes_on_to_the_next_crypt() {
    let desk = desk_with_content();
    // With no monsters in the way, the bots keep to a timetable.
    edit(&desk, "crypt.xml", r#"clearance="14""#, r#"clearance="1000""#);
    edit(&desk, "crypt.xml", r#"count="1850""#, r#"count="0""#);
    edit(&desk, "field.xml", r#"interval="0.1""#, r#"interval="1000""#);
    let mut arguments = "--crypts 2";
    let mut stages = Vec::new();
    for _ in 0..20 {
        let report =
            desk.json(&format!("{arguments} --content content --frames 100 --save game.save"));
        assert_eq!(report["problems"], 0);
        arguments = "--load game.save";
        let spaces = saved(&desk);
        let crypt = spaces.get("crypt 1").unwrap();
        let portal = crypt.get::<Portal>(crypt.find("/level/vault-portal").unwrap()).unwrap();
        let [vault, door] = ["/vault", "/vault/door"].map(|path| crypt.find(path).is_ok());
        stages.push((vault, door, portal.open));
        if report["transfers"] == 6 {
            break;
        }
    }
    stages.dedup();
    let (out, shut) = ((false, false, false), (true, true, false));
    assert_eq!(stages, [out, shut, out, (true, false, true), (false, false, true)]);

    // The red wizard has come from the second crypt, with all that is his.
    let spaces = saved(&desk);
    let crypt = spaces.get("crypt 1").unwrap();
    let mut models = crypt.view::<(spaces_ecs::Entity, &spaces_render::Model)>();
    let (hero, _) =
        models.iter_mut().find(|(_, model)| model.mesh.name().contains("red-wizard")).unwrap();
    assert!(["bag", "../pet"].iter().all(|part| crypt.find_from(hero, part).is_ok()));
}

#[test]
fn edits_reach_a_running_game_and_a_broken_one_does_not_end_it() {
    let desk = desk_with_content();
    let step = "function on_step(self)";
    edit(&desk, "scripts/lever.luau", step, &format!("{step} print('first')"));
    let mut command = desk.command("--headless --crypts 1 --frames 100000 --content content");
    let mut game = command.stderr(Stdio::piped()).spawn().unwrap();
    let (output, (sender, lines)) = (BufReader::new(game.stderr.take().unwrap()), mpsc::channel());
    thread::spawn(move || {
        output.lines().map_while(Result::ok).all(|line| sender.send(line).is_ok())
    });
    let says = |text: &str| {
        std::iter::from_fn(|| lines.recv_timeout(Duration::from_secs(60)).ok())
            .any(|line| line.contains(text))
    };

    let mut heard = vec![says("first")];
    edit(&desk, "scripts/lever.luau", "'first'", "'first");
    heard.extend([says("Not reloaded"), says("first")]);
    edit(&desk, "scripts/lever.luau", "'first", "self.Opens.door");
    heard.push(says("/vault/door"));
    edit(&desk, "crypt.xml", "/vault/door", "/vault/hatch");
    heard.push(says("/vault/hatch"));
    game.kill().and_then(|()| game.wait()).unwrap();
    assert_eq!(heard, [true; 5]);
}

#[test]
fn the_picture_has_a_half_for_each_player() {
    let desk = desk();
    let output = desk.run("--headless --crypts 1 --frames 0 --png town.png", &[]);
    if stderr(&output).contains("no graphics adapter") && std::env::var_os("CI").is_none() {
        return writeln!(std::io::stderr(), "skipped the crypt's picture: there is no adapter")
            .unwrap();
    }
    let picture = Texture::decode(&fs::read(desk.path("town.png")).unwrap()).unwrap();
    let width = picture.size()[0] as usize;
    // Each wizard stands in the middle of a half, the blue one on the left.
    for (x, own, other) in [(width / 4, 2, 0), (width * 3 / 4, 0, 2)] {
        let column = picture.pixels().iter().skip(x).step_by(width);
        let coat = column.filter(|pixel| pixel.0[own] / 2 > pixel.0[other]).count();
        assert!(coat > 40, "{coat} pixels of coat at {x}");
    }
}

#[test]
fn bad_input_gets_a_message_that_names_the_cause() {
    let desk = desk_with_content();
    edit(&desk, "town.xml", "<Errand/>", "<Erand/>");
    save::write_file(desk.path("other.save"), &Space::new("menu")).unwrap();
    for (arguments, cause) in [
        ("--crypts 0", "1..=2000"),
        ("--png nowhere/last.png", "there is no folder nowhere"),
        ("--content nowhere", "nowhere"),
        ("--content content", "town.xml:8:"),
        ("--crypts 1 --load absent.save", "absent.save"),
        ("--crypts 1 --load other.save", "not a save of this game"),
    ] {
        let output = desk.run(arguments, &[]);
        let message = stderr(&output);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && message.contains(cause),
            "{arguments}: {message}"
        );
    }
}
