//! Reads the buffers and images that a glTF file refers to. No path may leave the content folder (the folder that the
//! level was opened in), whether by `..`, by being absolute, or through a symbolic link.

use std::path::{Component, Path, PathBuf};

use super::error::{Fault, refuse};

const MAX_FILE_SIZE: u64 = 2 << 30;

pub(crate) trait Files {
    /// Resolves a path that is relative to the level. All paths to the same file give the same
    /// result.
    fn locate(&self, path: &str) -> Result<PathBuf, String>;

    fn read(&mut self, located: &Path) -> Result<Vec<u8>, String>;
}

/// The file source for a level that is loaded from memory, and so can read no other files.
pub(super) struct NoFiles;

impl Files for NoFiles {
    fn locate(&self, _: &str) -> Result<PathBuf, String> {
        Err("a level in memory cannot read other files".into())
    }

    fn read(&mut self, _: &Path) -> Result<Vec<u8>, String> {
        unreachable!("nothing is ever located")
    }
}

pub(super) struct Disk {
    /// The content folder, with links resolved.
    root: PathBuf,
    /// The level's own folder, relative to `root`.
    own: PathBuf,
}

impl Disk {
    pub fn new(content: &Path, own: &Path) -> Result<Self, Fault> {
        // Join each path to `.`, because the parent of a bare file name is the empty path.
        let [root, own] =
            [content, own].map(|path| Path::new(".").join(path).canonicalize().map_err(Fault::new));
        let (root, own) = (root?, own?);
        let Ok(own) = own.strip_prefix(&root) else {
            refuse!("it is not inside {}", content.display())
        };
        Ok(Self { own: own.into(), root })
    }
}

impl Files for Disk {
    fn locate(&self, relative: &str) -> Result<PathBuf, String> {
        let outside = || {
            "a level may only read files in or below its own folder, or a content folder that it is opened in (`Level::open_in`, or the viewer's --content)".into()
        };
        let relative = relative.replace('\\', "/");
        // A colon in the first component means a URL or a Windows drive.
        if relative.split('/').next().is_some_and(|first| first.contains(':')) {
            return Err(outside());
        }
        // Check the path before touching the disk, so that no error message reveals which files
        // exist outside the folder.
        let mut path = self.own.clone();
        for part in Path::new(&relative).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return Err(outside()),
            }
        }
        let path = self.root.join(path).canonicalize().map_err(|error| error.to_string())?;
        if path.starts_with(&self.root) { Ok(path) } else { Err(outside()) }
    }

    fn read(&mut self, located: &Path) -> Result<Vec<u8>, String> {
        read_file(located).map_err(|fault| fault.to_string())
    }
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, Fault> {
    let metadata = path.metadata().map_err(Fault::new)?;
    if !metadata.is_file() {
        refuse!("it is not a file");
    }
    if metadata.len() > MAX_FILE_SIZE {
        refuse!("it is larger than {} GiB", MAX_FILE_SIZE >> 30);
    }
    std::fs::read(path).map_err(Fault::new)
}
