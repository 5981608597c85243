//! Hostile files: refused or loaded, on a small stack, and never a panic.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn assert_refused(body: String, cause: &str) {
    let message = mistakes(&body);
    assert!(message.contains(cause), "{message:.500}");
}

#[test]
fn prefabs_that_multiply_are_refused_without_expanding() {
    let level = |i| {
        format!(
            r#"<prefab name="P{}"><entity prefab="P{i}"/><entity prefab="P{i}"/></prefab>"#,
            i + 1
        )
    };
    assert_refused(repeat(100, level) + r#"<prefab name="P0"/>"#, "more than 4000000 entities");

    let sign = format!(
        r#"<component name="S"><field name="s" type="string" default="{}"/></component>"#,
        "x".repeat(1 << 20)
    );
    assert_refused(
        repeat(12, level) + &sign + r#"<prefab name="P0"><S/></prefab>"#,
        "more than 2 GiB",
    );
}

#[test]
fn depth_is_limited_in_elements_values_and_prefabs() {
    let nest = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
    let content = load(&nest("<entity>", "</entity>", 128)).unwrap();
    assert_eq!(show_scene(&content, "a.xml").as_object().unwrap().len(), 128);
    assert_refused(nest("<entity>", "</entity>", 20_000), "nested more than 128 deep");
    assert_refused(
        format!("<entity><Brain>{}</Brain></entity>", nest("<a>", "</a>", 20_000)),
        "nested more",
    );
    let level = |i| format!(r#"<prefab name="P{i}"><entity prefab="P{}"/></prefab>"#, i + 1);
    assert_refused(repeat(200, level) + r#"<prefab name="P200"/>"#, "more than 128 levels");
}

#[test]
fn a_long_line_of_inheritance_needs_no_stack() {
    let chain = repeat(10_000, |i| format!(r#"<prefab name="P{i}" extends="P{}"/>"#, i + 1));
    let run = move || {
        let content =
            load(&format!(r#"{chain}<prefab name="P10000"><Boss/></prefab><entity prefab="P0"/>"#));
        assert_eq!(show_scene(&content.unwrap(), "a.xml"), json!({"/#0": {"Boss": {}}}));
        assert_refused(chain + r#"<prefab name="P10000" extends="P0"/>"#, "the loop: P0, P1, ");
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn what_would_slow_the_parser_is_refused() {
    assert_refused(
        format!("<entity{}/>", repeat(2000, |i| format!(" a{i}=''"))),
        "1024 attributes",
    );
    assert_refused(repeat(300, |i| format!("<entity xmlns:a{i}='u'/>")), "256 namespace prefixes");
    assert_refused(repeat(5000, |_| "<oops/>".into()), "stopped after 1000 mistakes");
    let laughs = br#"<!DOCTYPE scene [<!ENTITY a "ha">]><scene/>"#;
    assert!(
        load_files(&[("a.xml", laughs)]).unwrap_err().to_string().contains("entity declarations")
    );
}

#[test]
fn entities_cannot_exhaust_the_tables_of_a_space() {
    let types = repeat(14, |i| format!("<component name='Flag{i}'/>"));
    let flags = |set: usize| {
        repeat(14, |i| if set >> i & 1 == 1 { format!("<Flag{i}/>") } else { String::new() })
    };
    assert_refused(
        types + &repeat(6000, |set| format!("<entity>{}</entity>", flags(set))),
        "combinations",
    );
}

#[test]
fn types_and_the_components_of_an_entity_are_limited() {
    let types = |count| repeat(count, |i| format!("<component name='Kind{i}'/>"));
    assert_refused(types(4097), "more than 4096 component types");
    let entity = |count| format!("<entity>{}</entity>", repeat(count, |i| format!("<Kind{i}/>")));
    load(&(types(256) + &entity(256))).unwrap();
    assert_refused(types(257) + &entity(257), "at most 256 components");
}

#[test]
fn the_files_in_use_are_limited() {
    let names = Vec::from_iter((0..10_000).map(|i| format!("{i}.xml")));
    let include = |count| {
        let top =
            format!("<scene>{}</scene>", repeat(count, |i| format!("<include file='{i}.xml'/>")));
        let others = names.iter().map(|name| (name.as_str(), &b"<scene/>"[..]));
        load_files(&Vec::from_iter([("a.xml", top.as_bytes())].into_iter().chain(others)))
    };
    include(9_999).unwrap();
    assert!(include(10_000).unwrap_err().to_string().contains("more than 10000 files"));
}

#[test]
fn a_huge_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    fs::File::create(folder.path().join("a.xml")).unwrap().set_len(65 << 20).unwrap();
    assert!(
        open(folder.path(), "a.xml").unwrap_err().to_string().ends_with("a.xml: it is over 64 MiB")
    );
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mangled_file_is_refused_or_spawns(edits in prop::collection::vec((0..900usize, 0..900usize, 0..60usize), 1..4)) {
        let crew = include_bytes!("../../scenes/rooms/crew.xml");
        let mut bytes = include_bytes!("../../scenes/harbour.xml").to_vec();
        for (to, from, len) in edits {
            let (to, from) = (to % bytes.len(), from % crew.len());
            bytes.splice(to..(to + len % 3).min(bytes.len()), crew[from..].iter().copied().take(len / 3));
        }
        match load_files(&[("harbour.xml", &bytes), ("rooms/crew.xml", crew)]) {
            Ok(content) => prop_assert!(show_scene(&content, "harbour.xml").is_object()),
            Err(PrefabError::Mistakes(all)) => prop_assert!(all.iter().all(|m| m.position().is_some())),
            Err(other) => panic!("{other}"),
        }
    }
}
