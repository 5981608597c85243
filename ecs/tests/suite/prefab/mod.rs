//! Scene files and prefabs, and the types and shorthands that their tests share.

mod after_play;
mod files;
mod fresh_start;
mod limits;
mod mistakes;
mod random_files;
mod reload;
mod serde_kinds;
mod spawning;
mod watching;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use spaces_ecs::prefab::{Content, Prefab, PrefabError, dump};
use spaces_ecs::{Component, Entity, Key, Space, Types, Value};

#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Transform {
    translation: [f32; 3],
}

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Brain {
    mood: Mood,
    senses: Senses,
    route: Vec<[f32; 3]>,
    loot: BTreeMap<String, u32>,
    home: Option<Key>,
    #[serde(skip)]
    thoughts: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Senses {
    sight: f32,
    smell: f32,
}

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Mood {
    #[default]
    Calm,
    Angry,
    Fleeing {
        speed: f32,
        seconds: u32,
    },
}

/// Has no default.
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Speed(f32);

/// Has no serde.
#[derive(Component, Clone, Default)]
struct Boss;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(requires(Mood))]
struct Moody;

const HEALTH: &str = r#"<component name="Health">
    <field name="hp" type="int" default="10"/><field name="regen" type="float" default="0.5"/>
</component>"#;

fn types() -> Types {
    Types::new()
        .with::<Transform>()
        .with::<Brain>()
        .with::<Mood>()
        .with::<Speed>()
        .with::<Boss>()
        .with::<Moody>()
}

fn load_files(files: &[(&str, &[u8])]) -> Result<Content, PrefabError> {
    let mut content = Content::embedded(files.iter().copied(), &types());
    content.load([files[0].0]).map(|()| content)
}

/// Loads `a.xml`, whose first line is `body`'s.
fn load(body: &str) -> Result<Content, PrefabError> {
    load_files(&[("a.xml", format!("<scene>{body}</scene>").as_bytes())])
}

fn mistakes(body: &str) -> String {
    load(body).unwrap_err().to_string()
}

fn show(space: &Space, roots: &[Entity]) -> Json {
    serde_json::from_str(&serde_json::to_string(&dump(space, roots).unwrap()).unwrap()).unwrap()
}

fn show_scene(content: &Content, file: &str) -> Json {
    let mut space = Space::new("test");
    let roots = content.factory().spawn_scene(&mut space, file).unwrap();
    show(&space, &roots)
}

fn open(folder: &Path, file: &str) -> Result<Content, PrefabError> {
    let mut content = Content::open(folder, &types())?;
    content.load([file]).map(|()| content)
}

fn at(space: &Space, path: &str) -> Entity {
    space.resolve(&Key::new(path)).unwrap_or_else(|| panic!("nothing is at {path}"))
}

fn fields<const N: usize>(fields: [(&'static str, Value); N]) -> Value {
    Value::from_fields(fields)
}
