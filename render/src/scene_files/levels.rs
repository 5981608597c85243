//! The glTF files that scenes name. They are read through the content folder, so that their paths
//! cannot leave it and they are watched for changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ahash::{HashMap, RandomState};
use spaces_ecs::prefab::Reading;

use crate::{
    assets::Assets,
    handle::Handle,
    level::{Files, Level},
    mesh::{Mesh, VertexExtra},
};

/// The opened glTF files, keyed by their paths from the content folder.
pub(super) type Cache = HashMap<String, Arc<Opened>>;

/// An opened glTF file. It is immutable because a later load may fail. The names that such a load interned are then
/// freed, so no handle that it made may be left in the cache.
#[derive(Clone)]
pub(super) struct Opened {
    pub level: Arc<Level>,
    pub assets: Assets,
    /// Its meshes under the names of their nodes, once a `<meshes>` has named the file.
    pub kit: Option<Assets>,
    /// Each file that the level asked for, with a hash of its bytes if it could be read.
    files: Vec<(String, Option<u64>)>,
}

fn fingerprint(bytes: &Result<Vec<u8>, String>) -> Option<u64> {
    bytes.as_ref().ok().map(|bytes| RandomState::with_seed(0).hash_one(bytes))
}

impl Opened {
    pub fn read(file: &str, reading: &mut Reading<'_>) -> Result<Self, String> {
        let mut files = ContentFiles { reading, level: file, read: Vec::new() };
        let bytes = files.read(Path::new(file))?;
        let level =
            Level::with_files(file, &bytes, &mut files).map_err(|error| error.to_string())?;
        let mut assets = Assets::empty();
        level.add_assets(&mut assets);
        Ok(Self { level: Arc::new(level), assets, kit: None, files: files.read })
    }

    /// Whether the level's files are unchanged. This reads them again, which also registers them to
    /// be watched.
    pub fn is_current(&self, reading: &mut Reading<'_>) -> bool {
        self.files.iter().all(|(file, hash)| fingerprint(&reading.read(file)) == *hash)
    }

    /// Each node that is drawn: its name, and a mesh for each of its materials.
    pub fn nodes(&self) -> Vec<(&str, Vec<&Mesh>)> {
        let meshes = Vec::from_iter(self.level.meshes());
        // Two nodes may have equal names, so compare the addresses of the names.
        let nodes = meshes.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b));
        nodes.map(|parts| (parts[0].0, parts.iter().map(|&(_, mesh)| mesh).collect())).collect()
    }

    /// Returns a copy with `kit` filled in. The meshes of one node are joined, since a model has
    /// one mesh.
    pub fn with_kit(&self) -> Self {
        let mut kit = Assets::empty();
        for (name, parts) in self.nodes() {
            let mesh = if let [only] = parts[..] { only.clone() } else { Mesh::joined(&parts) };
            kit.insert(Handle::from_file(name), mesh);
        }
        Self { kit: Some(kit), ..self.clone() }
    }
}

impl Mesh {
    fn joined(parts: &[&Self]) -> Self {
        let (mut vertices, mut extras, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        let has_extras = parts.iter().any(|part| !part.extras().is_empty());
        for part in parts {
            indices.extend(part.indices().iter().map(|index| index + vertices.len() as u32));
            vertices.extend_from_slice(part.vertices());
            if has_extras {
                extras.extend_from_slice(part.extras());
                extras.resize(vertices.len(), VertexExtra::default());
            }
        }
        Self::with_extras(vertices, extras, indices).expect("each part is a mesh")
    }
}

struct ContentFiles<'a, 'r> {
    reading: &'a mut Reading<'r>,
    level: &'a str,
    read: Vec<(String, Option<u64>)>,
}

impl Files for ContentFiles<'_, '_> {
    fn locate(&self, path: &str) -> Result<PathBuf, String> {
        self.reading.locate_from(self.level, path).map(PathBuf::from)
    }

    fn read(&mut self, located: &Path) -> Result<Vec<u8>, String> {
        let file = located.to_string_lossy().into_owned();
        let bytes = self.reading.read(&file);
        self.read.push((file, fingerprint(&bytes)));
        bytes
    }
}
