//! Script files: how they are loaded, and edited while they run.

use std::fs;
use std::time::{Duration, Instant};

use super::*;

fn adding(amount: u32) -> String {
    format!(
        "function on_spawn(self) self.Count.n += 1000 end\nfunction on_step(self) self.Count.n += {amount} end"
    )
}

/// A folder with the scene and `a.luau`, loaded.
fn folder(script: &str) -> (tempfile::TempDir, Content, Scripts) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scene.xml"), SCENE).unwrap();
    fs::write(folder.path().join("a.luau"), script).unwrap();
    let mut content = Content::open(folder.path(), &types()).unwrap();
    let scripts = Scripts::new(&mut content);
    content.load(["scene.xml"]).unwrap();
    (folder, content, scripts)
}

fn room(content: &Content, scripts: &Scripts) -> (Space, Entity) {
    let mut space = Space::new("room");
    space.install(&scripts.plugin());
    let actor = content.factory().spawn(&mut space, "Actor").unwrap();
    (space, actor)
}

/// What a step adds to the actor's count.
#[track_caller]
fn gain((space, actor): &mut (Space, Entity)) -> f64 {
    let before = space.get::<Count>(*actor).unwrap().n;
    assert_eq!(texts(&step(space)), [""; 0]);
    space.get::<Count>(*actor).unwrap().n - before
}

#[test]
fn every_way_of_saving_reloads_in_every_space() {
    let (folder, mut content, scripts) = folder(&adding(1));
    let (file, draft) = (folder.path().join("a.luau"), folder.path().join("a.luau~"));
    content.watch().unwrap();
    let mut rooms = [(); 2].map(|()| room(&content, &scripts));
    assert_eq!(rooms.each_mut().map(gain), [1001.0; 2]);
    let mut expect = |amount: u32| {
        let start = Instant::now();
        while !content.poll().unwrap_or(false) {
            assert!(start.elapsed() < Duration::from_secs(60), "the change was never seen");
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(rooms.each_mut().map(gain), [f64::from(amount); 2]);
    };
    fs::write(&file, adding(2)).unwrap();
    expect(2);
    fs::write(&draft, adding(3)).unwrap();
    fs::rename(&draft, &file).unwrap();
    expect(3);
    fs::remove_file(&file).unwrap();
    fs::write(&file, adding(4)).unwrap();
    expect(4);
}

#[test]
fn a_broken_edit_is_reported_and_the_old_version_runs_on() {
    let (folder, mut content, scripts) = folder(&adding(1));
    let mut room = room(&content, &scripts);
    gain(&mut room);
    let deep = format!("\nx = {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    let edits = [
        ("\nfunction on_step(self", "a.luau:2:", "Expected"),
        ("", "a.luau:1:", "no handler"),
        ("local function on_step() end", "a.luau:1:", "no handler"),
        ("\n\nlocal x = nil + 1", "a.luau:3:", "arithmetic"),
        ("\nspace:spawn()", "a.luau:2:", "only inside a handler"),
        ("\nlocal luck = math.random()", "a.luau:2:", "only inside a handler"),
        ("\nwhile true do end", "a.luau:2:", "budget"),
        (&deep, "a.luau:2:", "recursion"),
    ];
    for (text, place, cause) in edits {
        fs::write(folder.path().join("a.luau"), text).unwrap();
        let error = content.reload().unwrap_err().to_string();
        assert!(error.contains(place) && error.contains(cause), "{error}");
        assert_eq!(gain(&mut room), 1.0);
    }
}

#[test]
fn an_edit_to_its_script_or_its_prefab_starts_a_stopped_behaviour_again() {
    let (folder, mut content, scripts) = folder("function on_spawn() error('typo') end");
    let mut room = room(&content, &scripts);
    let mut edit = |name: &str, text: &str, space: &mut Space| {
        fs::write(folder.path().join(name), text).unwrap();
        assert!(content.reload().unwrap());
        content.factory().refresh(space);
    };
    assert_eq!(step(&mut room.0).len(), 1);
    assert_eq!(gain(&mut room), 0.0);
    edit("a.luau", &adding(1), &mut room.0);
    assert_eq!(gain(&mut room), 1001.0);

    edit("a.luau", &stepping("self.Count.n += self.Health.hp"), &mut room.0);
    assert_eq!(step(&mut room.0).len(), 1);
    let healthy = SCENE.replace("<Behaviour", "<Health/><Behaviour");
    edit("scene.xml", &healthy, &mut room.0);
    assert_eq!(gain(&mut room), 10.0);

    // A new field makes Health another type, which the running script must find.
    let wider = healthy
        .replace(r#"<field name="hp""#, r#"<field name="regen" type="int"/><field name="hp""#);
    edit("scene.xml", &wider, &mut room.0);
    assert_eq!(gain(&mut room), 10.0);
}

#[test]
fn files_load_as_people_save_them_and_only_from_the_folder() {
    let text = adding(1).replace('\n', " -- é\r\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        let mut content =
            Content::embedded([("scene.xml", SCENE.into()), ("a.luau", bytes)], &types());
        let scripts = Scripts::new(&mut content);
        content.load(["scene.xml"]).unwrap();
        assert_eq!(gain(&mut room(&content, &scripts)), 1001.0);
    }

    let mut content =
        Content::embedded([("scene.xml", SCENE.replace("a.luau", "../a.luau"))], &types());
    Scripts::new(&mut content);
    assert!(
        content.load(["scene.xml"]).unwrap_err().to_string().contains("outside the content folder")
    );
}

#[test]
fn a_script_may_go_with_the_last_entity_that_has_it() {
    let (folder, mut content, scripts) = folder(COUNTER);
    let mut space = Space::new("room");
    space.install(&scripts.plugin());
    let inline = "<Behaviour>function on_despawn(self) space:spawn() end</Behaviour>";
    let mut write = |body: &str| {
        fs::write(folder.path().join("scene.xml"), format!("<scene>{body}</scene>")).unwrap();
        assert!(content.reload().unwrap());
        content.factory().clone()
    };
    let body =
        format!("<entity><Count/><Behaviour script='a.luau'/></entity><entity>{inline}</entity>");
    write(&body).spawn_scene(&mut space, "scene.xml").unwrap();
    assert_eq!(texts(&step(&mut space)), [""; 0]);
    write("").refresh(&mut space);
    assert_eq!((space.len(), texts(&space.take_problems())), (0, vec![]));
}
