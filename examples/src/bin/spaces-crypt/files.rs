//! The game's content: the copy inside the program, or a folder that is watched for edits.

use std::path::Path;

use anyhow::{Context, Result};
use spaces_ecs::prefab::{Content, Latest};
use spaces_ecs::script::Scripts;
use spaces_ecs::{Entity, Error, Space};
use spaces_render::{Assets, Level, scene_files};
use spaces_spatial::{CollisionBegan, Transform, WaveEvent};

use crate::parts;

macro_rules! embed {
    ($($name:literal)*) => {
        &[$(($name, include_bytes!(concat!("../../../content/", $name)))),*]
    };
}

const EMBEDDED: &[(&str, &[u8])] = embed! {
    "creatures.xml" "crypt.xml" "field.xml" "hud.xml" "menu.xml" "panels.xml" "things.xml" "town.xml"
    "crypt.glb" "field.glb" "kit.glb" "town.glb"
    "creatures/blue-wizard.glb" "creatures/fox.glb" "creatures/ghoul.glb" "creatures/knight.glb"
    "creatures/ogre.glb" "creatures/rat.glb" "creatures/red-wizard.glb" "creatures/wraith.glb"
    "scripts/creature.luau" "scripts/door.luau" "scripts/lever.luau" "scripts/loot.luau"
    "scripts/nest.luau"
};

/// Loads the scene files and their scripts.
pub fn content(folder: Option<&Path>, assets: &Assets) -> Result<(Content, Scripts)> {
    let mut content = match folder {
        Some(folder) => Content::open(folder, &parts::types())?,
        None => Content::embedded(EMBEDDED.iter().copied(), &parts::types()),
    };
    scene_files::extend(&mut content, assets);
    let scripts = Scripts::new(&mut content)
        .event::<CollisionBegan>("collision_began")
        .broadcast::<WaveEvent>("wave");
    content.load(["town.xml", "field.xml", "crypt.xml", "hud.xml", "menu.xml"])?;
    content.factory().warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    if folder.is_some() {
        content.watch()?;
    }
    Ok((content, scripts))
}

/// The glTF files. The program loads them itself, for scene files that use them without naming the files.
pub struct Levels {
    pub town: Level,
    pub field: Level,
    pub crypt: Level,
    kit: Level,
}

impl Levels {
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        // `Level::open` would put the folder's path into the assets' names. Saves hold those names, so they must not
        // depend on the folder.
        let open = |name: &str| -> Result<Level> {
            let Some(path) = folder.map(|folder| folder.join(name)) else {
                let (_, bytes) = EMBEDDED.iter().find(|file| file.0 == name).expect("it is listed");
                return Ok(Level::from_bytes(name, bytes)?);
            };
            let bytes =
                std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            Ok(Level::from_bytes(name, &bytes)?)
        };
        Ok(Self {
            town: open("town.glb")?,
            field: open("field.glb")?,
            crypt: open("crypt.glb")?,
            kit: open("kit.glb")?,
        })
    }

    pub fn assets(&self) -> Assets {
        let mut assets = Assets::new();
        for level in [&self.town, &self.field, &self.crypt] {
            level.add_assets(&mut assets);
        }
        for (name, mesh) in self.kit.meshes() {
            assets.insert(name, mesh.clone());
        }
        assets
    }
}

/// The newest version of the prefabs, which the game's plug-in makes available in every space.
pub fn factory(space: &Space) -> spaces_ecs::prefab::Factory {
    space.provided::<Latest>().expect("the plug-in is installed").get()
}

/// Spawns a prefab, or a random one of a scene file's `<choice>`, at `at`. The entity keeps the prefab's scale.
pub fn spawn(space: &mut Space, prefab: &str, at: Transform) -> Result<Entity, Error> {
    let entity = factory(space).spawn(space, prefab)?;
    let transform = space.get_mut::<Transform>(entity)?;
    *transform = Transform { scale: transform.scale, ..at };
    Ok(entity)
}
