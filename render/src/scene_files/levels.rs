//! The glTF files that scenes name, read through the content folder so that they are confined and watched.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ahash::{HashMap, RandomState};
use spaces_ecs::prefab::Reading;

use crate::{
    assets::Assets,
    level::{Files, Level},
    mesh::Mesh,
};

/// By their paths from the content folder.
pub(super) type Cache = HashMap<String, Arc<Opened>>;

pub(super) struct Opened {
    pub level: Level,
    pub assets: Assets,
    kit: OnceLock<Assets>,
    /// Each file that it asked for, with a hash of its bytes if there were any.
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
        Ok(Self { level, assets, kit: OnceLock::new(), files: files.read })
    }

    /// Reads its files again, which also has them watched.
    pub fn is_current(&self, reading: &mut Reading<'_>) -> bool {
        self.files.iter().all(|(file, hash)| fingerprint(&reading.read(file)) == *hash)
    }

    /// Its meshes under the names of their nodes. Those of one node are joined, since a model has one mesh.
    pub fn kit(&self) -> &Assets {
        self.kit.get_or_init(|| {
            let mut kit = Assets::empty();
            for parts in Vec::from_iter(self.level.meshes()).chunk_by(|a, b| std::ptr::eq(a.0, b.0))
            {
                let join = || Mesh::joined(parts.iter().map(|part| part.1));
                kit.insert(
                    parts[0].0,
                    if let [(_, mesh)] = parts { Mesh::clone(mesh) } else { join() },
                );
            }
            kit
        })
    }
}

impl Mesh {
    fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let (mut vertices, mut indices) = (Vec::new(), Vec::new());
        for part in parts {
            indices.extend(part.indices().iter().map(|index| index + vertices.len() as u32));
            vertices.extend_from_slice(part.vertices());
        }
        Self::new(vertices, indices).expect("each part is a mesh")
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
