//! The bytes that a document refers to: its binary chunk, data URIs, and files beside it.
//!
//! Each is fetched when first needed, and once.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::PathBuf;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use gltf::json::{self, Index};
use percent_encoding::percent_decode_str;

use super::budget::Budget;
use super::document::{Document, item};
use super::error::{Fault, refuse};
use super::files::Files;

/// The most warnings that are kept for one file.
const MOST_WARNINGS: usize = 1000;

pub(super) struct Source<'a> {
    pub(super) document: &'a Document,
    pub(super) budget: &'a Budget,
    pub(super) warnings: RefCell<BTreeSet<String>>,
    binary: Option<&'a [u8]>,
    files: RefCell<&'a mut dyn Files>,
    buffers: Vec<OnceCell<Rc<Vec<u8>>>>,
    /// The decompressed bytes of each buffer view.
    #[cfg(feature = "meshopt")]
    decompressed: Vec<OnceCell<Vec<u8>>>,
    read: RefCell<HashMap<PathBuf, Rc<Vec<u8>>>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(
        document: &'a Document,
        binary: Option<&'a [u8]>,
        files: &'a mut dyn Files,
        budget: &'a Budget,
    ) -> Self {
        Self {
            document,
            budget,
            warnings: RefCell::default(),
            binary,
            files: RefCell::new(files),
            buffers: vec![OnceCell::new(); document.buffers.len()],
            #[cfg(feature = "meshopt")]
            decompressed: vec![OnceCell::new(); document.buffer_views.len()],
            read: RefCell::default(),
        }
    }

    pub(super) fn warn(&self, warning: impl Display) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MOST_WARNINGS {
            warnings.insert(warning.to_string());
        }
    }

    /// Returns the value, or on an error records a warning that this part of the file is left out.
    pub(super) fn optional<T>(&self, what: impl Display, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.warn(format_args!("{what} is left out: {fault}"))).ok()
    }

    /// The bytes of a buffer view, and its stride if it has one.
    pub(super) fn view(
        &self,
        index: Index<json::buffer::View>,
    ) -> Result<(&[u8], Option<usize>), Fault> {
        let view = item(&self.document.buffer_views, index, "buffer view")?;
        let stride = view.byte_stride.map(|stride| stride.0).filter(|&stride| stride > 0);
        #[cfg(feature = "meshopt")]
        for name in ["EXT_meshopt_compression", "KHR_meshopt_compression"] {
            if let Some(extension) =
                self.document.extended.buffer_views[index.value()].extensions.get(name)
            {
                let cell = &self.decompressed[index.value()];
                if cell.get().is_none() {
                    let decoded = super::meshopt::decode(self, extension);
                    _ = cell.set(
                        decoded
                            .map_err(|fault| fault.within(format_args!("buffer view {index}")))?,
                    );
                }
                return Ok((cell.get().expect("it was just decoded"), stride));
            }
        }
        let buffer = self.buffer(view.buffer)?;
        let Some(bytes) =
            slice(buffer, view.byte_offset.map_or(0, |offset| offset.0), view.byte_length.0)
        else {
            refuse!(
                "buffer view {index} reaches past the end of its buffer of {} bytes",
                buffer.len()
            );
        };
        Ok((bytes, stride))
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

    pub(super) fn buffer(&self, index: Index<json::Buffer>) -> Result<&[u8], Fault> {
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
        let mut files = self.files.borrow_mut();
        // Not every exporter encodes its paths, so `100%25.png` may be the file's real name. Try the percent-decoded
        // path first, and then the path as written.
        let mut read = |path: &str| {
            let located = files.locate(path)?;
            if let Some(bytes) = self.read.borrow().get(&located) {
                return Ok(bytes.clone());
            }
            let bytes = Rc::new(files.read(&located)?);
            self.budget.add_input(bytes.len());
            self.read.borrow_mut().insert(located, bytes.clone());
            Ok::<_, String>(bytes)
        };
        let bytes = read(&percent_decode_str(uri).decode_utf8_lossy());
        let bytes = bytes.or_else(|cause| read(uri).map_err(|_| Fault::new(cause)))?;
        Ok(bytes)
    }
}

pub(super) fn slice(bytes: &[u8], offset: u64, length: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)
}
