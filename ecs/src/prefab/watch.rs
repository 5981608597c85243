//! Learns from the operating system when a file in use may have changed.
//!
//! Folders are watched, not files, since editors replace a file rather than write to it. The watch is not recursive,
//! since the content folder may be as large as a home directory: only the folders between it and each file in use are
//! watched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use notify_debouncer_full::notify::{RecommendedWatcher, RecursiveMode};
use notify_debouncer_full::{DebounceEventResult, Debouncer, RecommendedCache, new_debouncer};

use super::error::PrefabError;

/// How long the files must stay unchanged before a reload: long enough for an editor to finish saving, and
/// short enough to feel immediate.
const QUIET: Duration = Duration::from_millis(100);

pub(super) struct Watcher {
    root: PathBuf,
    debouncer: Debouncer<RecommendedWatcher, RecommendedCache>,
    events: Receiver<DebounceEventResult>,
    /// The files in use and the folders above them, whether or not they exist.
    paths: BTreeSet<PathBuf>,
}

impl Watcher {
    pub fn new(root: &Path) -> Result<Self, PrefabError> {
        let (sender, events) = channel();
        let debouncer = new_debouncer(QUIET, None, sender).map_err(|error| refused(root, error))?;
        Ok(Self { root: root.into(), debouncer, events, paths: BTreeSet::new() })
    }

    /// Watches these files. Every folder's watch is set up again, because a folder that was deleted and recreated has
    /// lost its watch.
    pub fn follow(&mut self, files: impl Iterator<Item = PathBuf>) -> Result<(), PrefabError> {
        self.paths.clear();
        for file in files {
            let inside = file.ancestors().take_while(|path| path.starts_with(&self.root));
            self.paths.extend(inside.map(PathBuf::from));
        }
        // A folder that is reached through a symbolic link is not watched, since the link may lead outside the content
        // folder. If it leads inside, nothing is missed: the caller also lists each file by its resolved path, so the
        // real folder is watched.
        let is_folder =
            |path: &&PathBuf| path.is_dir() && path.canonicalize().is_ok_and(|p| p == **path);
        for folder in self.paths.iter().filter(is_folder) {
            let watched = self.debouncer.watch(folder, RecursiveMode::NonRecursive);
            watched.map_err(|error| refused(folder, error))?;
        }
        Ok(())
    }

    /// Whether anything happened to the files since the last call. Lost notifications count as a change.
    pub fn stirred(&mut self) -> bool {
        let concerns = |batch: &DebounceEventResult| match batch {
            Ok(events) => events.iter().any(|event| {
                event.need_rescan() || event.paths.iter().any(|path| self.paths.contains(path))
            }),
            Err(_) => true,
        };
        self.events.try_iter().filter(concerns).count() > 0
    }
}

fn refused(folder: &Path, cause: impl ToString) -> PrefabError {
    PrefabError::Watch { folder: folder.into(), cause: cause.to_string() }
}
