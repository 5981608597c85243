//! What loading content and spawning from it can report.

use std::fmt;
use std::path::{Path, PathBuf};

/// One thing wrong with the content, or one warning. It prints as `FILE:LINE:COLUMN: cause`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    pub(super) file: Option<PathBuf>,
    pub(super) position: Option<(u32, u32)>,
    pub(super) cause: String,
}

impl Mistake {
    /// The file, unless the mistake is in a prefab that was built in code.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line and the column in characters, both from 1, unless the whole file is at fault.
    pub fn position(&self) -> Option<(u32, u32)> {
        self.position
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.position) {
            (Some(file), Some((line, column))) => {
                write!(f, "{}:{line}:{column}: ", file.display())?
            }
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Mistake {}

/// Why content was not loaded, or not spawned. Nothing has changed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum PrefabError {
    /// Everything that is wrong with the files, or with a prefab built in code; one to a line.
    #[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\n"))]
    Mistakes(Vec<Mistake>),
    /// No such prefab, scene or source file is loaded.
    #[error("no {kind} {name:?} is loaded{hint}")]
    #[non_exhaustive]
    Unknown {
        /// `"prefab"`, `"scene"` or `"file"`.
        kind: &'static str,
        /// The name that was asked for.
        name: String,
        /// A suggestion of the nearest name, to append to the message. It may be empty.
        hint: String,
    },
    /// The space refused the entities, as it does when a name is taken.
    #[error(transparent)]
    Space(#[from] crate::Error),
    /// The operating system would not watch the folder.
    #[error("cannot watch {}: {cause}", folder.display())]
    #[non_exhaustive]
    Watch {
        /// The folder.
        folder: PathBuf,
        /// The system's reason.
        cause: String,
    },
}

/// Lets a command or an observer use `?` on the result of spawning a prefab.
impl From<PrefabError> for crate::Error {
    fn from(error: PrefabError) -> Self {
        match error {
            PrefabError::Space(error) => error,
            other => Self::other(other),
        }
    }
}

/// Prints as `Display` does, so that `unwrap` and `main` show the mistakes in readable form.
impl fmt::Debug for PrefabError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
