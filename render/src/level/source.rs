//! The bytes that a document refers to: its binary chunk, data URIs, and files beside it.
//!
//! Each is fetched when first needed, and once. No path leaves the level's folder, whether by
//! `..`, by being absolute, or through a link.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use gltf::json::{self, Index};
use percent_encoding::percent_decode_str;

use super::budget::Budget;
use super::document::{Document, item};
use super::error::{Fault, refuse};

const MAX_FILE_SIZE: u64 = 2 << 30;

pub(super) struct Source<'a> {
    pub(super) document: &'a Document,
    pub(super) budget: &'a Budget,
    binary: Option<&'a [u8]>,
    folder: Option<&'a Path>,
    buffers: Vec<OnceCell<Rc<Vec<u8>>>>,
    files: RefCell<HashMap<PathBuf, Rc<Vec<u8>>>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(
        document: &'a Document,
        binary: Option<&'a [u8]>,
        folder: Option<&'a Path>,
        budget: &'a Budget,
    ) -> Self {
        let buffers = vec![OnceCell::new(); document.buffers.len()];
        Self { document, budget, binary, folder, buffers, files: RefCell::default() }
    }

    /// The bytes of a buffer view, and its stride if it has one.
    pub(super) fn view(
        &self,
        index: Index<json::buffer::View>,
    ) -> Result<(&[u8], Option<usize>), Fault> {
        let view = item(&self.document.buffer_views, index, "buffer view")?;
        let buffer = self.buffer(view.buffer)?;
        let Some(bytes) =
            slice(buffer, view.byte_offset.map_or(0, |offset| offset.0), view.byte_length.0)
        else {
            refuse!(
                "buffer view {index} reaches past the end of its buffer of {} bytes",
                buffer.len()
            );
        };
        Ok((bytes, view.byte_stride.map(|stride| stride.0).filter(|&stride| stride > 0)))
    }

    pub(super) fn fetch(&self, uri: &str) -> Result<Rc<Vec<u8>>, Fault> {
        let Some(data) = uri.strip_prefix("data:") else {
            return self.file(uri).map_err(|fault| fault.within(format_args!("{uri:?}")));
        };
        let Some((kind, text)) = data.split_once(',') else { refuse!("a data URI has no comma") };
        let mut bytes: Vec<u8> = percent_decode_str(text).collect();
        if kind.ends_with(";base64") {
            bytes.retain(|&byte| byte != b'=' && !byte.is_ascii_whitespace());
            bytes = STANDARD_NO_PAD
                .decode(bytes)
                .map_err(|error| Fault::new(error).within("a data URI"))?;
        }
        Ok(Rc::new(bytes))
    }

    fn buffer(&self, index: Index<json::Buffer>) -> Result<&[u8], Fault> {
        match (&item(&self.document.buffers, index, "buffer")?.uri, self.binary) {
            (Some(uri), _) => {
                let cell = &self.buffers[index.value()];
                let bytes = cell.get().cloned().map_or_else(|| self.fetch(uri), Ok)?;
                Ok(cell.get_or_init(|| bytes))
            }
            (None, Some(binary)) if index.value() == 0 => Ok(binary),
            (None, _) => refuse!("buffer {index} has no data"),
        }
    }

    fn file(&self, uri: &str) -> Result<Rc<Vec<u8>>, Fault> {
        let Some(folder) = self.folder else {
            refuse!("a level in memory cannot read other files")
        };
        let folder = Path::new(".").join(folder).canonicalize().map_err(Fault::new)?;
        // Not every exporter encodes its paths, so `100%25.png` may be the file's real name.
        let path = locate(&folder, &percent_decode_str(uri).decode_utf8_lossy())
            .or_else(|fault| locate(&folder, uri).map_err(|_| fault))?;
        if let Some(bytes) = self.files.borrow().get(&path) {
            return Ok(bytes.clone());
        }
        let bytes = Rc::new(read_file(&path)?);
        self.budget.add_input(bytes.len());
        self.files.borrow_mut().insert(path, bytes.clone());
        Ok(bytes)
    }
}

/// The real path of a file, which must be in or below `folder`.
fn locate(folder: &Path, relative: &str) -> Result<PathBuf, Fault> {
    let outside = || Fault::new("a level may only read files in or below its own folder");
    let relative = relative.replace('\\', "/");
    // A colon in the first part makes a URL or a drive.
    if relative.split('/').next().is_some_and(|first| first.contains(':')) {
        return Err(outside());
    }
    // Checked before the disk is asked, so that no message tells what exists elsewhere.
    let mut path = PathBuf::new();
    for part in Path::new(&relative).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return Err(outside()),
        }
    }
    let path = folder.join(path).canonicalize().map_err(Fault::new)?;
    if path.starts_with(folder) { Ok(path) } else { Err(outside()) }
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

pub(super) fn slice(bytes: &[u8], offset: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)
}
