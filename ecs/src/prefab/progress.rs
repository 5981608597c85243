//! The state of one load: the files read, the memory used and the mistakes found so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ahash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::draft::Word;
use super::extension::Extensions;
use super::folder::Folder;
use super::pending::PendingType;
use super::report::{At, Report};
use super::{limits, xml};
use crate::ComponentType;

/// Each file that a load tried to read, with the size limit that applied and, if it could be read, its hash.
pub(super) type Seen = BTreeMap<String, (u64, Option<u64>)>;

pub(super) fn fingerprint(read: &Result<Vec<u8>, String>) -> Option<u64> {
    read.as_deref().ok().map(xxh3_64)
}

#[derive(Default)]
pub(super) struct Progress {
    pub report: Report,
    /// `None` when `Factory::spawn_with` compiles the overrides of one instance, which is long after the load.
    pub folder: Option<Arc<Folder>>,
    pub seen: Seen,
    pub extensions: Extensions,
    /// An estimate of the memory of all that was compiled.
    pub bytes: u64,
    /// A hash of each distinct set of components that an entity has had so far.
    pub combinations: HashSet<u64>,
    /// The cost of those sets, which is counted against `limits::COMBINED`.
    pub combined: usize,
    /// The fields that name source files, as a component and a field name.
    pub links: Vec<(ComponentType, &'static str)>,
    /// The source files that such fields have named, each with the index of the field in `links`.
    pub linked: Vec<(usize, Word)>,
    pub sources: BTreeMap<Arc<str>, Arc<str>>,
    /// The names of the prefabs and the choices.
    pub spawnable: BTreeSet<String>,
    /// The components that `<extern>` allows to be unknown.
    pub external: HashSet<String>,
    /// Whether any component may be unknown.
    pub allows_unknown: bool,
    /// The unknown components that have been warned of.
    pub left_out: HashSet<String>,
    /// The types that the files define and the process does not have yet, by name.
    pub pending: BTreeMap<String, PendingType>,
    /// The components of which a scene should have only one.
    pub singles: Vec<ComponentType>,
}

impl Progress {
    /// The path that messages give for a file.
    pub fn show(&self, name: &str) -> PathBuf {
        self.folder.as_ref().map_or_else(|| name.into(), |folder| folder.show(name))
    }

    pub fn read(&mut self, name: &str, most: u64) -> Result<Vec<u8>, String> {
        let folder = self.folder.as_ref().ok_or("files are read only when content is loaded")?;
        if self.seen.len() >= limits::FILES && !self.seen.contains_key(name) {
            return Err(format!("more than {} files are in use", limits::FILES));
        }
        let bytes = folder.read(name, most);
        self.seen.insert(name.into(), (most, fingerprint(&bytes)));
        bytes
    }

    /// Reads and decodes the file `name`, and returns its text and the place of its first byte. `path` is the reference
    /// to the file, where an error in reading it is reported.
    pub fn read_text(&mut self, name: &str, path: &Word) -> Option<(Arc<str>, At)> {
        let bytes = self.read(name, limits::FILE_BYTES);
        let (text, fault) =
            xml::decode(&bytes.map_err(|cause| self.unreadable(path, &cause)).ok()?);
        let text: Arc<str> = text.into();
        let start = self.report.add_file(name, self.show(name), text.clone());
        let Some((offset, cause)) = fault else { return Some((text, start)) };
        self.report.add(At { offset: offset as u32, ..start }, cause);
        None
    }

    pub fn unreadable(&mut self, Word { text, at }: &Word, cause: &str) {
        match *at {
            At::CODE => self.report.add_in(self.show(text), None, cause),
            at => self.report.add(at, format_args!("cannot read {text:?}: {cause}")),
        }
    }
}
