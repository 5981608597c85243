//! Fuzzes the loader of XML scene files. The input is two files, separated by a form feed.
//!
//! The files must either be refused with an error, or give a scene that can be spawned and refreshed.
#![no_main]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::{Content, dump};
use spaces_ecs::prelude::*;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Brain {
    mood: Mood,
    route: Vec<[f32; 3]>,
    loot: BTreeMap<String, u8>,
    home: Option<Key>,
    pair: (i16, char),
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
enum Mood {
    #[default]
    Calm,
    Says(String),
    Fleeing {
        speed: f32,
    },
}

thread_local! {
    static TYPES: Types = spaces_spatial::plugin().types().clone().with::<Brain>().with::<Mood>();
}

const FILES: [&str; 2] = ["harbour.xml", "rooms/crew.xml"];
const FORM_FEED: u8 = 12;
const HARBOUR: &str = include_str!("../../ecs/tests/scenes/harbour.xml");
const CREW: &str = include_str!("../../ecs/tests/scenes/rooms/crew.xml");
const BRAINS: &str = include_str!("brains.xml");

fn load(bytes: &[u8]) -> Result<Content, String> {
    let files = FILES.into_iter().zip(bytes.split(|&byte| byte == FORM_FEED));
    let mut content = TYPES.with(|types| Content::embedded(files, types));
    content.load(["harbour.xml"]).map_err(|error| error.to_string())?;
    Ok(content)
}

/// Spawns the first seed from a folder, replaces its files with these, and brings the space up to date.
fn reload_into(bytes: &[u8]) {
    let folder = std::env::temp_dir().join(format!("spaces-fuzz-scene-{}", std::process::id()));
    let write = |bytes: &[u8]| {
        std::fs::create_dir_all(folder.join("rooms")).unwrap();
        for (name, text) in FILES.into_iter().zip(bytes.split(|&byte| byte == FORM_FEED)) {
            std::fs::write(folder.join(name), text).unwrap();
        }
    };
    write(format!("{HARBOUR}\x0c{CREW}").as_bytes());
    let mut content = TYPES.with(|types| Content::open(&folder, types)).unwrap();
    content.load([FILES[0]]).unwrap();
    let mut space = Space::new("edited");
    space.insert_resource(Random::new(1));
    content.factory().spawn_scene(&mut space, FILES[0]).unwrap();
    write(bytes);
    if content.reload().is_ok() {
        content.factory().refresh(&mut space);
    }
    std::fs::remove_dir_all(folder).unwrap();
    space.validate();
}

fn seeds() -> [Vec<u8>; 3] {
    let wide = "\u{feff}<scene><entity name='é'/></scene>".encode_utf16();
    let wide = wide.flat_map(u16::to_le_bytes).collect();
    let seeds = [format!("{HARBOUR}\x0c{CREW}").into(), BRAINS.into(), wide];
    seeds.iter().for_each(|seed: &Vec<u8>| _ = load(seed).unwrap());
    seeds
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("scene", seeds()), |bytes: &[u8]| {
    let Ok(content) = load(bytes) else { return };
    let (factory, mut space) = (content.factory(), Space::new("scene"));
    space.insert_resource(Random::new(1));
    let roots = factory.spawn_scene(&mut space, "harbour.xml").unwrap();
    dump(&space, &roots).unwrap();
    factory.prefabs().for_each(|prefab| _ = factory.spawn(&mut space, prefab).unwrap());
    space.validate();

    // Refreshing the space from the same content must change nothing, and refreshing it from other content must leave
    // it valid.
    let checksum = space.checksum().unwrap();
    factory.refresh(&mut space);
    assert_eq!(space.checksum().unwrap(), checksum);
    reload_into(bytes);
spaces_fuzz::look_around(&mut space);
});
