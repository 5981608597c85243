//! What a file means, however it was saved.

use super::*;

const HARBOUR: &str = include_str!("../../scenes/harbour.xml");
const CREW: &str = include_str!("../../scenes/rooms/crew.xml");

/// Objects compare without regard to order, so the paths are compared too.
fn assert_dump(found: &Json, expected: &str) {
    let expected: Json = serde_json::from_str(expected).unwrap();
    assert_eq!(*found, expected);
    assert!(found.as_object().unwrap().keys().eq(expected.as_object().unwrap().keys()));
}

fn assert_harbour(save: impl Fn(&str) -> Vec<u8>) {
    let content = load_files(&[("harbour.xml", &save(HARBOUR)), ("rooms/crew.xml", &save(CREW))]);
    assert_dump(
        &show_scene(&content.unwrap(), "harbour.xml"),
        include_str!("../../scenes/harbour.json"),
    );
}

#[test]
fn a_scene_dumps_as_expected() {
    assert_harbour(|text| text.into());
}

#[test]
fn the_reference_scenes_hold_where_they_are_present() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/scenes");
    let Ok(expected) = fs::read_to_string(folder.join("crypt.expected.json")) else {
        return eprintln!("skipped: {} is missing", folder.display());
    };
    let open = |folder, file: &str| {
        let mut content = Content::open(folder, &Types::new().with::<Transform>())?;
        content.load([file]).map(|()| content)
    };
    assert_dump(&show_scene(&open(&folder, "crypt.xml").unwrap(), "crypt.xml"), &expected);
    for (file, place, cause) in [
        ("cycle", ":4:44: ", "the loop: Hen, Egg, Hen"),
        ("decimal-comma", ":4:29: ", r#""1,5" is not a number; a decimal point is expected"#),
        ("twins", ":4:11: ", r#"the name "door" is taken, at line 3"#),
        ("typo", ":4:30: ", r#"no field "hpp"; did you mean "hp"?"#),
    ] {
        let message = open(&folder, &format!("bad/{file}.xml")).unwrap_err().to_string();
        assert!(
            message.contains(&format!("{file}.xml{place}")) && message.contains(cause),
            "{message}"
        );
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let utf16 = |text: &str| format!("\u{FEFF}{text}").encode_utf16().collect::<Vec<_>>();
    assert_harbour(|text| format!("\u{FEFF}{text}").into());
    assert_harbour(|text| utf16(text).into_iter().flat_map(u16::to_le_bytes).collect());
    assert_harbour(|text| utf16(text).into_iter().flat_map(u16::to_be_bytes).collect());
    assert_harbour(|text| text.replace("UTF-8", "utf-16").into());
    assert_harbour(|text| text.replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect());
    assert_harbour(|text| text.replace('\n', "\r\n").into());
    assert_harbour(|text| text.replace('\n', "\r").into());
}

#[test]
fn spelling_changes_nothing() {
    let root = r#"<!DOCTYPE scene><scene xmlns="urn:game" version="2" format="1"
        xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="urn:game s.xsd">"#;
    for (clean, typed) in [
        ("<?xml", "\n\n  <?xml"),
        ("<scene>", root),
        ("</prefab>", "<!-- a <note> --><?editor fold?></prefab>"),
        ("</prefab>", r#"<e:fold xmlns:e="urn:editor"><e:note/></e:fold></prefab>"#),
        ("</scene>", r#"<layout xmlns="urn:editor" zoom="2"/></scene>"#),
        ("rooms/crew.xml", r".\rooms\crew.xml"),
        (r#""true""#, r#"" True ""#),
        (r#""true""#, r#""1""#),
        (r#""1000""#, r#""1e3""#),
        (r#""1000""#, r#"" +1000.0 ""#),
        ("4 0 -2", " 4,0,\t-2 "),
        ("4 0 -2", "(4.0, 0, \u{2212}2e0)"),
        (r#""Pirate""#, r#"" Pirate ""#),
        ("../post", " ../post "),
        (r#"<Stamina rest="2"/>"#, "<Stamina>\n<rest> <![CDATA[2]]> </rest>\n</Stamina>"),
    ] {
        assert!(HARBOUR.contains(clean) || CREW.contains(clean));
        assert_harbour(|text| text.replace(clean, typed).into());
    }
}

#[test]
fn a_later_format_is_refused_whole() {
    let mut content =
        Content::embedded([("a.xml", r#"<scene format="2"><new/></scene>"#)], &Types::new());
    let error = content.load(["a.xml"]).unwrap_err().to_string();
    assert_eq!(error, r#"a.xml:1:1: the file has format "2"; this program reads 1"#);
}

#[test]
fn text_stays_text() {
    let content = load(
        r#"<component name="Sign"><field name="a" type="string"/><field name="b" type="string" default=" 1 "/></component>
        <entity name="007"><Sign a="1e3"/></entity>"#,
    );
    assert_eq!(
        show_scene(&content.unwrap(), "a.xml"),
        json!({"/007": {"Sign": {"a": "1e3", "b": " 1 "}}})
    );
}

#[test]
fn rust_types_nest_and_overrides_change_only_what_they_name() {
    let content = load(
        r#"<prefab name="Wolf">
          <Brain home="../den">
            <mood><Fleeing speed="2" seconds="9"/></mood>
            <senses sight="30" smell="80"/>
            <route><item>1 2 3</item><item>4 5 6</item></route>
            <loot fur="1" fang="2"/>
          </Brain>
          <Speed>3</Speed><Mood value="Angry"/><Boss/>
        </prefab>
        <entity name="old" prefab="Wolf">
          <Brain><mood><Fleeing speed="1"/></mood><senses sight="5"/></Brain><Speed/><Mood/>
        </entity>
        <entity name="cub" prefab="Wolf">
          <Brain mood="Calm" route=""><home><none/></home><loot><item key="milk tooth" value="1"/></loot></Brain>
          <Speed value="1.5"/>
        </entity>"#,
    );
    let expected = json!({
        "/old": {"Boss": {}, "Speed": 3, "Mood": "Angry", "Brain": {
            "mood": {"Fleeing": {"speed": 1, "seconds": 9}}, "senses": {"sight": 5, "smell": 80},
            "route": [[1, 2, 3], [4, 5, 6]], "loot": {"fang": 2, "fur": 1}, "home": "/den"}},
        "/cub": {"Boss": {}, "Speed": 1.5, "Mood": "Angry", "Brain": {
            "mood": "Calm", "senses": {"sight": 30, "smell": 80},
            "route": [], "loot": {"milk tooth": 1}, "home": null}},
    });
    assert_eq!(show_scene(&content.unwrap(), "a.xml"), expected);
}

#[test]
fn a_child_may_become_an_instance_of_another_prefab() {
    let content = load(
        r#"<prefab name="Claw"><Boss/></prefab><prefab name="Sword"><Speed>2</Speed></prefab>
        <prefab name="Ghoul"><entity name="l" prefab="Claw"/><entity name="r"><Mood/></entity></prefab>
        <entity prefab="Ghoul"><entity name="l" prefab="Sword"/><entity name="r" prefab="Sword"/></entity>"#,
    );
    let expected = json!({"/#0": {}, "/#0/l": {"Speed": 2}, "/#0/r": {"Speed": 2, "Mood": "Calm"}});
    assert_eq!(show_scene(&content.unwrap(), "a.xml"), expected);
}

#[test]
fn included_entities_come_once_where_they_are_first_included() {
    let a = br#"<scene><entity name="a"/><include file="b.xml"/><entity name="z"/><include file="c.xml"/></scene>"#;
    let b = br#"<scene><include file="x/../c.xml"/><entity name="b"/></scene>"#;
    let content = load_files(&[
        ("a.xml", a),
        ("b.xml", b),
        ("c.xml", br#"<scene><entity name="c"/></scene>"#),
    ]);
    assert_dump(
        &show_scene(&content.unwrap(), "a.xml"),
        r#"{"/a": {}, "/c": {}, "/b": {}, "/z": {}}"#,
    );
}
