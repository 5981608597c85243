//! The content folder: the only place where files are read, and the check that no path leads outside the folder.
//!
//! A file's *name* is its path from the folder, with `/` between the parts and no `.` or `..`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::did_you_mean;

const OUTSIDE: &str = "it is outside the content folder";

pub(super) enum Folder {
    Disk {
        /// The folder as the user spelled it, for messages.
        shown: PathBuf,
        /// The folder with symbolic links resolved.
        root: PathBuf,
    },
    Memory(BTreeMap<String, Vec<u8>>),
}

/// Resolves `path`, which was written in the file named `from` and is relative to it, to a file's name.
pub(crate) fn resolve(from: &str, path: &str) -> Result<String, String> {
    let path = path.trim();
    // Windows' absolute paths are refused on every system, so that content which loads on one loads on all.
    if path.starts_with(['/', '\\']) || path.contains(':') {
        return Err("the path must be relative, and stay inside the content folder".into());
    }
    let mut parts: Vec<&str> = from.split('/').collect();
    parts.pop();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or(OUTSIDE)?),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

impl Folder {
    pub fn open(folder: &Path) -> io::Result<Self> {
        // The parent of a bare file name is the empty path, which cannot be canonicalized until it is joined to
        // `.`.
        let root = Path::new(".").join(folder).canonicalize()?;
        Ok(Self::Disk { shown: folder.into(), root })
    }

    /// The path that messages give for a file.
    pub fn show(&self, name: &str) -> PathBuf {
        match self {
            Self::Disk { shown, .. } => shown.join(name),
            Self::Memory(_) => name.into(),
        }
    }

    /// The real path of a file, with symbolic links resolved.
    pub fn locate(&self, name: &str) -> Result<PathBuf, String> {
        let root = match self {
            Self::Disk { root, .. } => root,
            Self::Memory(files) if files.contains_key(name) => return Ok(name.into()),
            Self::Memory(files) => return Err(missing(name, files.keys())),
        };
        let path = root.join(name);
        match path.canonicalize() {
            Ok(real) if real.starts_with(root) => Ok(real),
            Ok(_) => Err(OUTSIDE.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
                let entries = folder.filter(|folder| folder.starts_with(root)).map(fs::read_dir);
                let entries = entries.into_iter().flatten().flatten().flatten();
                let mut names: Vec<_> = entries.flat_map(|e| e.file_name().into_string()).collect();
                names.sort();
                Err(missing(name.rsplit('/').next().unwrap_or(name), &names))
            }
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn read(&self, name: &str, most: u64) -> Result<Vec<u8>, String> {
        let path = self.locate(name)?;
        let bytes = match self {
            Self::Memory(files) => files[name].clone(),
            Self::Disk { .. } => read_file(&path, most).map_err(|error| error.to_string())?,
        };
        check_size(bytes.len() as u64, most).map_err(|error| error.to_string())?;
        Ok(bytes)
    }
}

fn missing<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    format!("there is no such file{}", did_you_mean(name, known.into_iter().map(String::as_str)))
}

fn read_file(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    // The kind of file is checked first, because opening a pipe could block for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    check_size(metadata.len(), most)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_size(bytes: u64, most: u64) -> io::Result<()> {
    if bytes > most {
        return Err(io::Error::other(format!("it is over {} MiB", most >> 20)));
    }
    Ok(())
}
