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

#[derive(Default)]
pub(super) struct Report {
    files: Vec<(PathBuf, Arc<str>)>,
    /// The place, the cause, and the place of an earlier definition that it clashes with.
    found: Vec<(At, String, Option<At>)>,
    whole_files: Vec<Mistake>,
    /// A file was not read, so any name may be defined there, and unknown ones prove nothing.
    pub incomplete: bool,
}

impl Report {
    /// Makes a file known, and returns its start.
    pub fn add_file(&mut self, path: PathBuf, text: Arc<str>) -> At {
        self.files.push((path, text));
        At { file: self.files.len() as u32 - 1, offset: 0 }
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
        // Searching costs more than the mistake did, so only a readable number get a hint.
        let hint = if self.found.len() < 100 { did_you_mean(name, known) } else { String::new() };
        self.add(at, format_args!("no {kind} {name:?}{hint}"));
    }

    fn push(&mut self, at: At, cause: impl Display, first: Option<At>) {
        if !self.is_full() {
            self.found.push((at, cause.to_string(), first));
        }
    }

    /// The error, if there was a mistake.
    pub fn finish(mut self) -> Result<(), PrefabError> {
        if self.found.is_empty() && self.whole_files.is_empty() {
            return Ok(());
        }
        let full = self.is_full();
        self.found.sort();
        self.found.dedup();
        let places = self.found.iter().flat_map(|&(at, _, first)| [Some(at), first]).flatten();
        let positions = self.positions(places.collect());
        let locate = |at: At| {
            let (path, _) = self.files.get(at.file as usize)?;
            Some((path, positions[positions.partition_point(|&(known, _)| known < at)].1))
        };
        let mut mistakes = self.whole_files;
        for (at, cause, first) in self.found {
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
            let cause = format!("stopped after {} mistakes", limits::MISTAKES);
            mistakes.push(Mistake { file: None, position: None, cause });
        }
        Err(PrefabError::Mistakes(mistakes))
    }

    /// The line and column of each place, sorted.
    fn positions(&self, mut places: Vec<At>) -> Vec<(At, (u32, u32))> {
        places.sort();
        let mut positions = Vec::new();
        for group in places.chunk_by(|a, b| a.file == b.file) {
            let Some((_, text)) = self.files.get(group[0].file as usize) else { continue };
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
