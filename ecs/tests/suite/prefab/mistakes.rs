//! What a designer is told.

use super::*;

#[test]
fn all_mistakes_are_reported_together_and_each_once() {
    let message = mistakes(
        r#"<component name="Health"><field name="hp" type="int"/><field name="top" type="flaot"/></component>
<entity name="é"><Health hpp="3" hp="1,5" top="1"/><Helth/></entity>
<entity name="é" prefab="Hem"/>
<prefab name="Hen" extends="Egg"/>
<prefab name="Egg"><entity name="inside" prefab="Hen"/></prefab>
<entity nmae="x"><Brain><route><item>1 2 3</item>
<item>1,5 2 3</item></route><mood>Agnry</mood></Brain></entity>
<prefb name="x"/>"#,
    );
    let expected = [
        r#"a.xml:1:80: no field type "flaot"; did you mean "float"?"#,
        r#"a.xml:2:26: Health.hpp: no field "hpp"; did you mean "hp"?"#,
        r#"a.xml:2:34: Health.hp: "1,5" is not a number; a decimal point is expected, and no thousands separator"#,
        r#"a.xml:2:52: no component "Helth"; did you mean "Health"?"#,
        r#"a.xml:3:9: the name "é" is taken, at line 2"#,
        r#"a.xml:3:18: no prefab "Hem"; did you mean "Hen"?"#,
        r#"a.xml:5:42: a prefab cannot extend or contain itself; the loop: Hen, Egg, Hen"#,
        r#"a.xml:6:9: no attribute "nmae"; did you mean "name"?"#,
        r#"a.xml:7:1: Brain.route.1: "1,5 2 3" is not 3 values, separated by spaces or else by commas; a decimal point is expected in a number"#,
        r#"a.xml:7:29: Brain.mood: no variant "Agnry"; did you mean "Angry"?"#,
        r#"a.xml:8:1: no element "prefb"; did you mean "prefab"?"#,
    ];
    assert_eq!(message.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn each_kind_of_mistake_names_its_cause() {
    let health = |attributes| format!("{HEALTH}<entity><Health {attributes}/></entity>");
    for (body, cause) in [
        (&*health(r#"hp="2.5""#), "expected a whole number"),
        (&health(r#"hp="1e30""#), "out of range"),
        (&health(r#"hp="""#), "is not a number"),
        (&health(r#"regen="NaN""#), "is not a number"),
        (&health(r#"regen="1e999""#), "too large"),
        (r#"<entity><Speed>1e39</Speed></entity>"#, "out of range for f32"),
        (r#"<entity><Speed/></entity>"#, "Speed: expected a number"),
        (r#"<entity><Transform translation="1,5 2"/></entity>"#, "a decimal point"),
        (r#"<entity><Boss big="1"/></entity>"#, "derive Deserialize"),
        (r#"<entity><Mood><Fleeing speed="1"/></Mood></entity>"#, r#""seconds" has no default"#),
        (r#"<entity><Mood/><Mood/></entity>"#, r#"the component "Mood" is taken"#),
        (r#"<entity><Brain home="a"><home>b</home></Brain></entity>"#, "given twice"),
        (r#"<entity name="a/b"/>"#, r#"has no "/""#),
        (r#"<entity>rat</entity>"#, r#"stray text "rat""#),
        (r#"<entity><prefab name="P"/></entity>"#, "belongs directly inside <scene>"),
        (r#"<prefab/>"#, r#"<prefab> needs a "name""#),
        (r#"<prefab name="P"/><prefab name="P"/>"#, r#"the prefab name "P" is taken, at line 1"#),
        (r#"<component name="Mood"/>"#, "is taken, by the program"),
        (
            r#"<component name="C"><field name="b" type="bool" default="2"/></component>"#,
            "neither true",
        ),
        (r#"<choice name="C"/>"#, "needs an option"),
        (
            r#"<prefab name="P"/><choice name="C"><option prefab="P" weight="-1"/></choice>"#,
            "weight -1",
        ),
        (r#"<include file="a.xlm"/><entity prefab="FromThere"/>"#, r#"did you mean "a.xml"?"#),
        (r#"<entity name="R&D"/>"#, "write & as &amp;"),
        (r#"<entity></entiti>"#, "bad XML"),
    ] {
        let message = mistakes(body);
        assert!(message.starts_with("a.xml:") && message.contains(cause), "{body}: {message}");
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[test]
fn a_file_that_is_not_a_scene_has_a_position_too() {
    for (bytes, expected) in [
        (&b""[..], "a.xml:1:1: the file is empty"),
        (b"<scene>\n<entity name=\"a\">\n", "a.xml:2:18: the file ends before"),
        (b"\r\n<level/>", "a.xml:2:1: the root element is <level>"),
        (b"<scene>\r<entity name=\"\xC9\"/></scene>", "a.xml:2:15: this is not UTF-8"),
    ] {
        let message = load_files(&[("a.xml", bytes)]).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_name_is_taken_across_files() {
    let a = b"<scene><include file=\"b.xml\"/>\n<entity name=\"door\"/></scene>";
    let error = load_files(&[("a.xml", a), ("b.xml", br#"<scene><entity name="door"/></scene>"#)]);
    assert_eq!(
        error.unwrap_err().to_string(),
        r#"a.xml:2:9: the name "door" is taken, at line 1 of b.xml"#
    );
}

#[test]
fn files_stay_inside_the_content_folder() {
    let outer = tempfile::tempdir().unwrap();
    let (folder, secret) = (outer.path().join("content"), outer.path().join("secret.xml"));
    fs::create_dir(&folder).unwrap();
    fs::write(&secret, "<scene/>").unwrap();
    let mut paths =
        vec!["../secret.xml", r"x\..\..\secret.xml", secret.to_str().unwrap(), r"C:\secret.xml"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&secret, folder.join("link.xml")).unwrap();
        paths.push("link.xml");
    }
    for path in paths {
        fs::write(folder.join("a.xml"), format!(r#"<scene><include file="{path}"/></scene>"#))
            .unwrap();
        let message = open(&folder, "a.xml").unwrap_err().to_string();
        assert!(
            message.contains("a.xml:1:17: ") && message.contains("the content folder"),
            "{message}"
        );
    }
    assert!(open(&folder, ".").unwrap_err().to_string().contains("not a file"));
}

#[test]
fn a_refused_file_leaves_no_types_and_no_paths_behind() {
    let refuse = |number: usize| {
        let long = "x".repeat(200);
        let error = mistakes(&format!(
            "<component name='{long}{number}' relation='remove'><field name='to' type='entity'/></component>
            <entity><{long}{number} to='/{long}{number}'/><Nothing/></entity>"
        ));
        assert!(error.contains("Nothing") && !error.contains('\n'), "{error}");
    };
    refuse(0);
    let before = crate::allocator::bytes_held();
    (1..=200).for_each(refuse);
    // Other threads' paths may make the shared table grow on this one.
    assert!(crate::allocator::bytes_held() - before < 10_000);
}

#[test]
fn the_mistakes_in_a_component_are_the_same_whether_or_not_its_type_exists_yet() {
    let ty = "<component name='Novel'><field name='n' type='int'/><field name='at' type='vec3'/>
        <field name='who' type='entity'/><field name='on' type='bool'/></component>";
    let faulty = format!(
        "{ty}<entity><Novel nn='1' n='x' who='/a' on='2'><at q='1'/></Novel></entity>
        <entity><Novel>3</Novel></entity><entity><Novle/><Novel/><Novel><at y='1'/></Novel></entity>"
    );
    let before = mistakes(&faulty);
    load(ty).unwrap();
    assert_eq!((before.lines().count(), &before), (8, &mistakes(&faulty)));
}
