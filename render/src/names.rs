//! The process-wide table that interns asset names, giving each a number.
//!
//! Which name gets which number depends on the timing of threads. So a number must never be saved or sent, and nothing
//! may be sorted by it.
//!
//! A name is normally kept for the life of the process. A name that comes from a file is *provisional* until that file
//! has loaded. If the file is refused (fails to load), everything made from it is dropped, so the name is forgotten and
//! its number is reused.

use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::{self, ThreadId};

use ahash::HashMap;
use parking_lot::RwLock;
use spaces_ecs::LoadAttempt;

#[derive(Default)]
struct Table {
    numbers: HashMap<Arc<str>, u32>,
    /// The text of each provisional name, and the thread that is reading its file.
    provisional: HashMap<u32, (Arc<str>, ThreadId)>,
    /// The numbers of forgotten names.
    free: Vec<u32>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

type Block = Box<[OnceLock<Arc<str>>]>;

/// The text of each permanent name. The blocks double in size and never move, so reading takes no lock.
static KEPT: [OnceLock<Block>; 32] = [const { OnceLock::new() }; 32];

fn kept(number: u32) -> &'static OnceLock<Arc<str>> {
    let block = (number + 1).ilog2();
    let texts = KEPT[block as usize].get_or_init(|| vec![OnceLock::new(); 1 << block].into());
    &texts[(number + 1 - (1 << block)) as usize]
}

impl Table {
    /// The number of a name. A new name starts as provisional.
    fn add(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let next = u32::try_from(self.numbers.len() + 1).expect("fewer than 2³² asset names") - 1;
        let (number, text) = (self.free.pop().unwrap_or(next), Arc::<str>::from(name));
        self.numbers.insert(text.clone(), number);
        self.provisional.insert(number, (text, thread::current().id()));
        number
    }

    fn keep(&mut self, number: u32) {
        if let Some((text, _)) = self.provisional.remove(&number) {
            kept(number).get_or_init(|| text);
        }
    }

    /// Forgets a provisional name, unless another use has made it permanent in the meantime.
    fn forget(&mut self, number: u32) {
        if let Some((text, _)) = self.provisional.remove(&number) {
            self.numbers.remove(&text);
            self.free.push(number);
        }
    }
}

/// Returns the number of a name, and makes the name permanent.
pub(crate) fn intern(name: &str) -> u32 {
    if let Some(&number) = TABLE.read().numbers.get(name)
        && kept(number).get().is_some()
    {
        return number;
    }
    let mut table = TABLE.write();
    let number = table.add(name);
    table.keep(number);
    number
}

/// Returns the number of a name that comes from a file. If this thread is reading a file, a new
/// name is provisional.
pub(crate) fn intern_from_file(name: &str) -> u32 {
    let table = TABLE.read();
    if let Some(&number) = table.numbers.get(name)
        && table.provisional.get(&number).is_none_or(|(_, owner)| *owner == thread::current().id())
    {
        return number;
    }
    drop(table);
    let mut table = TABLE.write();
    let is_new = !table.numbers.contains_key(name);
    let number = table.add(name);
    let settle = move |accepted| match accepted {
        true => TABLE.write().keep(number),
        false => TABLE.write().forget(number),
    };
    // If another thread's file uses the name too, make it permanent, since it must survive the
    // refusal of either file.
    if !(is_new && LoadAttempt::on_end(settle)) {
        table.keep(number);
    }
    number
}

/// Returns the name that has this number, and makes the name permanent.
pub(crate) fn text(number: u32) -> &'static str {
    if kept(number).get().is_none() {
        TABLE.write().keep(number);
    }
    kept(number).get().expect("a handle's name was interned")
}

/// Lends the text of a number to `read`, and leaves a provisional name provisional.
pub(crate) fn with_text<R>(number: u32, read: impl FnOnce(&str) -> R) -> R {
    if let Some(text) = kept(number).get() {
        return read(text);
    }
    let provisional = TABLE.read().provisional.get(&number).map(|(text, _)| text.clone());
    read(provisional.as_deref().unwrap_or_else(|| text(number)))
}

#[cfg(all(test, feature = "prefab"))]
mod tests {
    use spaces_ecs::prefab::Content;
    use spaces_ecs::{Space, save};

    use crate::{Assets, Model, scene_files};

    fn known(prefix: &str) -> usize {
        super::TABLE.read().numbers.keys().filter(|name| name.starts_with(prefix)).count()
    }

    #[test]
    fn a_refused_scene_leaves_no_names() {
        let level = r#"{"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}],
            "nodes": [{"name": "scene-node", "mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]}],
            "bufferViews": [{"buffer": 0, "byteLength": 36}],
            "buffers": [{"byteLength": 36, "uri": "data:application/octet-stream;base64,AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA"}]}"#;
        let load = |mistake: &str| {
            let scene = format!(
                "<scene><material name='scene-paint'/><meshes file='scene-kit.gltf'/>
                <entity><Model mesh='scene-mesh' material='scene-unknown' color='#ff000080'/></entity>
                <entity><Model file='scene-kit.gltf' material='scene-other'/>{mistake}</entity></scene>"
            );
            let files = [("a.xml", scene), ("scene-kit.gltf", level.into())];
            let mut content = Content::embedded(files, crate::plugin().types());
            scene_files::extend(&mut content, &Assets::new());
            content.load(["a.xml"]).map_err(|error| error.to_string())
        };
        assert!(load("<Nothing/>").unwrap_err().contains("Nothing"));
        assert_eq!(known("scene-"), 0);
        load("").unwrap();
        assert!(known("scene-") >= 6);
    }

    #[test]
    fn a_refused_save_leaves_no_names() {
        /// Serialises like a `Model`, but without interning any name.
        #[derive(spaces_ecs::Component, serde::Serialize, serde::Deserialize)]
        #[component(name = "Model")]
        struct Spelt {
            mesh: String,
            material: String,
            color: String,
        }
        let load = |color: &str| {
            let (mut space, mut bytes) = (Space::new("a"), Vec::new());
            let (mesh, material) = ("save-mesh".into(), "save-paint".into());
            space.spawn(Spelt { mesh, material, color: color.into() });
            save::write(&mut bytes, &space).unwrap();
            save::Loader::new(crate::plugin().types()).load(&bytes)
        };
        assert!(load("no colour").is_err());
        assert_eq!(known("save-"), 0);
        let space = load("red").unwrap().into_space().unwrap();
        let names =
            space.view::<&Model>().iter().map(|model| model.mesh.name()).collect::<Vec<_>>();
        assert_eq!((names, known("save-")), (vec!["save-mesh"], 2));
    }
}
