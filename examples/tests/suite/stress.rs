//! Runs `spaces-stress` as a user does, and compares what it prints.

use std::io::Write;

use serde_json::Value;
use spaces_render::Texture;

use crate::desk::{Desk, stderr};

const SMALL: &str = "--spaces 12 --entities 150";

fn desk() -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_spaces-stress"))
}

/// All that must not depend on how a run was carried out.
fn outcome(report: &Value) -> [Value; 7] {
    ["spaces", "entities", "checksum", "transfers", "visible", "draw_calls", "triangles"]
        .map(|field| report[field].clone())
}

#[test]
fn the_outcome_is_the_same_at_any_thread_count_without_avx2_and_with_rollback() {
    let desk = desk();
    let run = format!("{SMALL} --frames 100");
    let straight = desk.json(&format!("{run} --threads 1"));
    assert!(straight["transfers"].as_u64() > Some(5), "{straight}");
    for options in ["--threads 2", "--threads 8", "--rollback 8", "--rollback 1"] {
        assert_eq!(
            outcome(&desk.json(&format!("{run} {options}"))),
            outcome(&straight),
            "{options}"
        );
    }
    let baseline = desk.json_with(&run, &[("SPACES_SIMD", "off")]);
    assert_eq!(
        (outcome(&baseline), baseline["simd"].as_str()),
        (outcome(&straight), Some("baseline"))
    );

    assert_ne!(desk.json(&format!("{run} --seed 2"))["checksum"], straight["checksum"]);
    assert_ne!(desk.json(&format!("{SMALL} --frames 99"))["checksum"], straight["checksum"]);
}

#[test]
fn large_spaces_give_the_same_outcome_when_threads_share_them() {
    let desk = desk();
    let run = |options| {
        outcome(&desk.json(&format!("--spaces 2 --entities 18000 --frames 21 {options}")))
    };
    assert_eq!(run("--threads 1"), run("--threads 5 --rollback 20"));
}

#[test]
fn a_save_goes_on_in_a_new_process_as_if_it_had_not_stopped() {
    let desk = desk();
    let straight = outcome(&desk.json(&format!("{SMALL} --frames 100")));
    // After 50 steps events are waiting, and after 52 a change as well.
    for first in [0, 50, 52] {
        let saved = desk.json(&format!("{SMALL} --frames {first} --save game.save"));
        assert_eq!(outcome(&desk.json("--load game.save --frames 0")), outcome(&saved));
        let resumed = desk.json(&format!("--load game.save --frames {} --rollback 7", 100 - first));
        assert_eq!(outcome(&resumed), straight, "saved after {first} frames");
    }
}

#[test]
fn the_population_stays_steady() {
    let report = desk().json("--spaces 3 --entities 100 --frames 2000");
    assert!((295..=300).contains(&report["entities"].as_u64().unwrap()), "{report}");
    assert!(report["transfers"].as_u64() > Some(20), "{report}");
}

#[test]
fn edge_sizes_run_and_start_with_exactly_the_entities_asked_for() {
    let desk = desk();
    for (spaces, entities) in [(0, 5), (1, 0), (1, 1), (3, 2), (2, 3), (500, 10), (1, 2501)] {
        let size = format!("--spaces {spaces} --entities {entities}");
        let start = desk.json(&format!("{size} --frames 0"));
        assert_eq!(
            [&start["spaces"], &start["entities"], &start["frames"]],
            [spaces, spaces * entities, 0]
        );
        let saved = desk.json(&format!("{size} --frames 1 --rollback 1 --save edge.save"));
        assert!(
            ["update", "cull", "batch"].iter().all(|stage| saved["ms"][stage].as_f64() > Some(0.0))
        );
        assert_eq!(outcome(&desk.json("--load edge.save --frames 0")), outcome(&saved), "{size}");
    }
}

#[test]
fn with_no_display_it_prints_a_table_and_draws_the_last_frame() {
    let desk = desk();
    // Without this variable, as in a container, a probe for Wayland makes Mesa print errors.
    let output = desk
        .command(&format!("{SMALL} --frames 2"))
        .env_remove("XDG_RUNTIME_DIR")
        .output()
        .unwrap();
    assert!(!stderr(&output).lines().any(|line| line.starts_with("error:")), "{output:?}");
    let table = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success()
            && ["update", "cull", "batch"].iter().all(|stage| table.contains(stage)),
        "{output:?}"
    );
    if stderr(&output).contains("no graphics adapter") && std::env::var_os("CI").is_none() {
        return writeln!(
            std::io::stderr(),
            "skipped the stress demo's picture: there is no graphics adapter"
        )
        .unwrap();
    }
    desk.json("--spaces 12 --entities 0 --frames 2 --png sky.png");
    let [islands, sky] = ["stress.png", "sky.png"]
        .map(|name| Texture::decode(&std::fs::read(desk.path(name)).unwrap()).unwrap());
    let covered = islands
        .pixels()
        .iter()
        .zip(sky.pixels())
        .filter(|(a, b)| a.0[2].abs_diff(b.0[2]) > 60)
        .count();
    assert!(covered > 50_000, "the islands cover {covered} pixels");
}

#[test]
fn with_no_adapter_it_still_measures_and_says_what_to_install() {
    let desk = desk();
    // This back end exists only in browsers.
    let output = desk
        .run(&format!("{SMALL} --frames 1 --json --png last.png"), &[("WGPU_BACKEND", "webgpu")]);
    assert!(
        output.status.success()
            && stderr(&output).contains("no graphics adapter was found. Install"),
        "{output:?}"
    );
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["frames"], 1);
    assert!(!desk.path("last.png").exists());
}

#[test]
fn drawing_every_frame_is_timed_and_changes_no_outcome() {
    let (desk, arguments) = (desk(), format!("{SMALL} --frames 2 --json --draw"));
    let refused = desk.run(&arguments, &[("WGPU_BACKEND", "webgpu")]);
    assert!(!refused.status.success() && stderr(&refused).contains("no graphics adapter"));

    let output = desk.run(&arguments, &[]);
    if stderr(&output).contains("no graphics adapter") && std::env::var_os("CI").is_none() {
        return writeln!(std::io::stderr(), "skipped --draw: there is no graphics adapter")
            .unwrap();
    }
    let drawn: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(drawn["ms"]["draw"].as_f64() > Some(0.0) && drawn["adapter"].is_string(), "{drawn}");
    assert_eq!(outcome(&drawn), outcome(&desk.json(&format!("{SMALL} --frames 2"))));
}

#[test]
fn bad_input_gets_a_message_that_names_the_cause() {
    let desk = desk();
    std::fs::write(desk.path("notes.txt"), "not a save, though it is long enough to be one")
        .unwrap();
    spaces_ecs::save::write_file(desk.path("other.save"), &spaces_ecs::Space::new("menu")).unwrap();
    for (arguments, cause) in [
        ("--spaces 4000000000 --entities 4000000000", "of memory"),
        ("--spaces 4000000000 --entities 0", "of memory"),
        ("--spaces -1", "--spaces"),
        ("--threads 0", "--threads"),
        ("--threads 100000", "the limit is 1024"),
        ("--rollback 0", "--rollback"),
        ("--space 5", "--spaces"),
        ("--png nowhere/last.png", "there is no folder nowhere"),
        ("--save .", "it is a folder"),
        ("--load absent.save", "absent.save"),
        ("--load notes.txt", "notes.txt"),
        ("--load other.save", "not a save of this demo"),
    ] {
        let output = desk.run(arguments, &[]);
        let message = stderr(&output);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && message.contains(cause),
            "{arguments}: {message}"
        );
    }
}

#[test]
fn a_crowd_gives_the_same_outcome_with_rollback_at_any_thread_count_without_avx2_and_after_a_load()
{
    let desk = desk();
    let crowd = "--spaces 3 --entities 40 --crowd 40";
    let run = format!("{crowd} --frames 150");
    let straight = outcome(&desk.json(&format!("{run} --threads 1")));
    for options in ["--threads 2", "--threads 1 --rollback 7", "--threads 2 --rollback 7"] {
        assert_eq!(outcome(&desk.json(&format!("{run} {options}"))), straight, "{options}");
    }
    assert_eq!(outcome(&desk.json_with(&run, &[("SPACES_SIMD", "off")])), straight);
    desk.json(&format!("{crowd} --frames 80 --save crowd.save"));
    assert_eq!(outcome(&desk.json("--load crowd.save --frames 70")), straight);
    // One in eight on each island has a lantern.
    assert_eq!(desk.json(&format!("{crowd} --frames 0"))["entities"], 3 * 40 + 40 + 6);
}
