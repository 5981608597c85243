//! Real files under the real watcher.

use std::time::{Duration, Instant};

use spaces_ecs::ComponentType;

use super::*;

/// Polls until `done` accepts what a poll gave. Saving takes several steps, any of which may be seen.
fn wait(content: &mut Content, mut done: impl FnMut(&Content, Result<bool, PrefabError>) -> bool) {
    let start = Instant::now();
    loop {
        let polled = content.poll();
        if done(content, polled) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "the change was never seen");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn every_way_of_saving_reloads_in_every_space() {
    let folder = tempfile::tempdir().unwrap();
    let (inner, draft) = (folder.path().join("beasts"), folder.path().join("rat.xml~"));
    let file = inner.join("rat.xml");
    let save = |path: &Path, speed: f32| {
        fs::write(
            path,
            format!(r#"<scene><prefab name="Rat"><Speed>{speed}</Speed></prefab></scene>"#),
        )
        .unwrap();
    };
    fs::create_dir(&inner).unwrap();
    save(&file, 1.0);
    fs::write(folder.path().join("a.xml"), r#"<scene><include file="beasts/rat.xml"/></scene>"#)
        .unwrap();
    let mut content = open(folder.path(), "a.xml").unwrap();
    content.watch().unwrap();
    assert!(!content.poll().unwrap());

    let mut spaces = ["east", "west"].map(Space::new);
    let rats = spaces.each_mut().map(|space| content.factory().spawn(space, "Rat").unwrap());
    let mut expect = |content: &mut Content, speed| {
        wait(content, |content, polled| {
            if polled.is_ok_and(|reloaded| reloaded) {
                spaces.iter_mut().for_each(|space| content.factory().refresh(space));
            }
            spaces.iter().zip(rats).all(|(space, rat)| space.get::<Speed>(rat).unwrap().0 == speed)
        });
    };
    let expect_missing = |content: &mut Content| {
        wait(content, |_, polled| {
            polled.is_err_and(|error| error.to_string().contains("no such file"))
        });
    };

    save(&file, 2.0);
    expect(&mut content, 2.0);

    save(&draft, 3.0);
    fs::rename(&draft, &file).unwrap();
    expect(&mut content, 3.0);

    fs::remove_file(&file).unwrap();
    save(&file, 4.0);
    expect(&mut content, 4.0);

    fs::remove_file(&file).unwrap();
    expect_missing(&mut content);
    save(&file, 5.0);
    expect(&mut content, 5.0);

    // As switching branches does.
    fs::remove_dir_all(&inner).unwrap();
    expect_missing(&mut content);
    fs::create_dir(&inner).unwrap();
    save(&file, 6.0);
    expect(&mut content, 6.0);
    save(&file, 7.0);
    expect(&mut content, 7.0);
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Dialogue {
    file: String,
}

#[test]
fn linked_sources_are_read_checked_confined_and_watched() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("a.xml", r#"<scene><entity><Dialogue file="./hello.talk"/></entity></scene>"#);
    write("b.xml", r#"<scene><entity><Dialogue file="../hello.talk"/></entity></scene>"#);
    write("hello.talk", "\u{FEFF}hello");
    write("bye.talk", "bye");
    let mut content = Content::open(folder.path(), &Types::new().with::<Dialogue>()).unwrap();
    content.link_sources(ComponentType::of::<Dialogue>(), "file", "talk", |_, text| {
        if text.contains('!') { Err((2, "no shouting".into())) } else { Ok(()) }
    });
    content.load(["a.xml", "bye.talk"]).unwrap();
    assert!(
        content.load(["b.xml"]).unwrap_err().to_string().contains("outside the content folder")
    );
    content.watch().unwrap();
    assert!(!content.poll().unwrap());
    let source = |content: &Content, file| content.factory().source(file).unwrap().to_string();
    assert_eq!([source(&content, "hello.talk"), source(&content, "bye.talk")], ["hello", "bye"]);

    write("hello.talk", "well\nhello!");
    wait(&mut content, |_, polled| {
        polled.is_err_and(|e| e.to_string().ends_with("hello.talk:2:1: no shouting"))
    });
    assert_ne!(source(&content, "hello.talk"), "well\nhello!");
    write("hello.talk", "good day");
    wait(&mut content, |content, _| source(content, "hello.talk") == "good day");
}
