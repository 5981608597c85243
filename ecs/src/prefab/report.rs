//! Collects mistakes, so that all are reported together.
//!
//! While loading, a place is a file number and a byte offset. Lines and columns are worked out only
//! for mistakes, in one pass over each file.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use super::error::{Mistake, PrefabError};
use super::limits;
use crate::did_you_mean;

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct At {
    pub file: u32,
    pub offset: u32,
}

impl At {
    /// The place of whatever was built in code.
    pub const CODE: Self = Self { file: u32::MAX, offset: 0 };
}

impl Default for At {
    fn default() -> Self {
        Self::CODE
    }
}

pub(super) struct File {
    /// Its path from the content folder.
    pub name: String,
    shown: PathBuf,
    pub text: Arc<str>,
}

/// The place, the cause, and the place of an earlier definition that it clashes with.
type Finding = (At, String, Option<At>);

#[derive(Default)]
pub(super) struct Report {
    files: Vec<File>,
    found: Vec<Finding>,
    whole_files: Vec<Mistake>,
    warnings: Vec<Finding>,
    source_warnings: Vec<Mistake>,
    /// Some file could not be read. Any name might be defined there, so unknown names are not reported.
    pub incomplete: bool,
}

impl Report {
    /// Registers a file, and returns the place of its first byte.
    pub fn add_file(&mut self, name: &str, shown: PathBuf, text: Arc<str>) -> At {
        self.files.push(File { name: name.into(), shown, text });
        At { file: self.files.len() as u32 - 1, offset: 0 }
    }

    pub fn file(&self, at: At) -> Option<&File> {
        self.files.get(at.file as usize)
    }

    pub fn warn(&mut self, at: At, cause: impl Display) {
        if self.warnings.len() < limits::MISTAKES {
            self.warnings.push((at, cause.to_string(), None));
        }
    }

    /// A warning that ends with the place of the `first` of two things.
    pub fn warn_of_clash(&mut self, at: At, cause: impl Display, first: At) {
        if self.warnings.len() < limits::MISTAKES {
            self.warnings.push((at, cause.to_string(), Some(first)));
        }
    }

    #[cfg(feature = "script")]
    pub fn warn_in(&mut self, file: PathBuf, line: u32, cause: String) {
        self.source_warnings.push(Mistake { file: Some(file), position: Some((line, 1)), cause });
    }

    pub fn is_full(&self) -> bool {
        self.found.len() >= limits::MISTAKES
    }

    pub fn add(&mut self, at: At, cause: impl Display) {
        self.push(at, cause, None);
    }

    /// A mistake at a position that another parser has worked out, or in the file as a whole.
    pub fn add_in(&mut self, file: PathBuf, position: Option<(u32, u32)>, cause: impl Display) {
        self.whole_files.push(Mistake { file: Some(file), position, cause: cause.to_string() });
    }

    pub fn taken(&mut self, at: At, kind: &str, name: &str, first: At) {
        self.push(at, format_args!("the {kind} {name:?} is taken"), Some(first));
    }

    pub fn unknown<'a>(
        &mut self,
        at: At,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) {
        // The search for a similar name is expensive, so only the first hundred mistakes get a hint.
        let hint = if self.found.len() < 100 { did_you_mean(name, known) } else { String::new() };
        self.add(at, format_args!("no {kind} {name:?}{hint}"));
    }

    fn push(&mut self, at: At, cause: impl Display, first: Option<At>) {
        if !self.is_full() {
            self.found.push((at, cause.to_string(), first));
        }
    }

    /// The warnings, or else the error if there was a mistake.
    pub fn finish(mut self) -> Result<Vec<Mistake>, PrefabError> {
        use std::mem::take;
        if self.found.is_empty() && self.whole_files.is_empty() {
            let (found, listed) = (take(&mut self.warnings), take(&mut self.source_warnings));
            return Ok(self.list(found, listed, "warnings"));
        }
        let (found, listed) = (take(&mut self.found), take(&mut self.whole_files));
        Err(PrefabError::Mistakes(self.list(found, listed, "mistakes")))
    }

    fn list(
        &self,
        mut found: Vec<Finding>,
        mut mistakes: Vec<Mistake>,
        kind: &str,
    ) -> Vec<Mistake> {
        let full = found.len() >= limits::MISTAKES;
        found.sort();
        found.dedup();
        let places = found.iter().flat_map(|&(at, _, first)| [Some(at), first]).flatten();
        let positions = self.positions(places.collect());
        let locate = |at: At| {
            let path = &self.file(at)?.shown;
            Some((path, positions[positions.partition_point(|&(known, _)| known < at)].1))
        };
        for (at, cause, first) in found {
            let cause = match first.map(|first| (first.file == at.file, locate(first))) {
                None => cause,
                Some((_, None)) => format!("{cause}, by the program"),
                Some((true, Some((_, (line, _))))) => format!("{cause}, at line {line}"),
                Some((false, Some((path, (line, _))))) => {
                    format!("{cause}, at line {line} of {}", path.display())
                }
            };
            let (file, position) = locate(at).map(|(path, at)| (path.clone(), at)).unzip();
            mistakes.push(Mistake { file, position, cause });
        }
        if full {
            let cause = format!("stopped after {} {kind}", limits::MISTAKES);
            mistakes.push(Mistake { file: None, position: None, cause });
        }
        mistakes
    }

    /// The line and column of each place, sorted.
    fn positions(&self, mut places: Vec<At>) -> Vec<(At, (u32, u32))> {
        places.sort();
        let mut positions = Vec::new();
        for group in places.chunk_by(|a, b| a.file == b.file) {
            let Some(File { text, .. }) = self.file(group[0]) else { continue };
            let mut letters = text.char_indices().peekable();
            let (mut line, mut column) = (1, 1);
            for &at in group {
                while let Some((_, letter)) = letters.next_if(|&(i, _)| i < at.offset as usize) {
                    let ends_line = match letter {
                        '\r' => !matches!(letters.peek(), Some((_, '\n'))),
                        _ => letter == '\n',
                    };
                    (line, column) = if ends_line { (line + 1, 1) } else { (line, column + 1) };
                }
                positions.push((at, (line, column)));
            }
        }
        positions
    }
}
