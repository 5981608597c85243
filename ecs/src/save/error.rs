//! Why a save or a load failed.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use crate::codec;

pub(crate) type Result<T = ()> = std::result::Result<T, SaveError>;

/// A save or a load failed. No space has changed, and neither has an earlier file.
#[derive(Debug, thiserror::Error)]
pub struct SaveError(Box<(Option<PathBuf>, Fault)>);

/// What went wrong in a [`SaveError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Fault {
    /// The writer or the file system failed, or memory ran out.
    #[error(transparent)]
    Io(io::Error),

    /// The file does not start as a save does.
    #[error("it is not a save")]
    NotASave,

    /// The file does not end as a save does.
    #[error("the save is cut short")]
    Truncated,

    /// The checksum does not match, or the contents are impossible.
    #[error("the save is damaged: {cause}")]
    #[non_exhaustive]
    Corrupt { cause: Box<str> },

    /// A later version of this library wrote the file.
    #[error("the save has format version {found}, and this program reads only up to {supported}")]
    #[non_exhaustive]
    NewerFormat { found: u32, supported: u32 },

    /// A type lacks serde or cannot read back what it wrote, two types share a name, a value nests more
    /// than 128 deep, or a field or variant has a name of over 255 bytes.
    #[error("{component} cannot be saved: {cause}")]
    #[non_exhaustive]
    Unsavable { component: &'static str, cause: Box<str> },

    /// The save has types that the loader was not told of. `names` is sorted.
    #[error(
        "the save has types that the loader was not told of: {}; add them to its types, give a \
         renamed one an alias, or ask it to keep unknown types",
        names.join(", ")
    )]
    #[non_exhaustive]
    UnknownTypes { names: Vec<String> },

    /// A stored value does not fit its type, a field seems to have been renamed, a migration is missing or
    /// fails, or the stored version of the type is newer than the program's. `cause` names the entity and
    /// the field.
    #[error("{component} cannot be loaded into the space {space:?}: {cause}")]
    #[non_exhaustive]
    Incompatible { space: Box<str>, component: &'static str, cause: Box<str> },

    /// A method such as [`into_space`](super::Loaded::into_space) was called on a save that holds something else.
    #[error("the save does not hold {expected}")]
    #[non_exhaustive]
    WrongContents { expected: &'static str },
}

impl SaveError {
    /// What went wrong.
    pub fn fault(&self) -> &Fault {
        &self.0.1
    }

    /// The file, if there was one.
    pub fn path(&self) -> Option<&Path> {
        self.0.0.as_deref()
    }

    pub(super) fn in_file(mut self, path: &Path) -> Self {
        self.0.0 = Some(path.to_owned());
        self
    }
}

impl Display for SaveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().iter().try_for_each(|path| write!(f, "{}: ", path.display()))?;
        self.fault().fmt(f)
    }
}

impl From<Fault> for SaveError {
    fn from(fault: Fault) -> Self {
        Self(Box::new((None, fault)))
    }
}

impl From<io::Error> for SaveError {
    fn from(error: io::Error) -> Self {
        Fault::Io(error).into()
    }
}

impl From<codec::Error> for SaveError {
    fn from(error: codec::Error) -> Self {
        corrupt(error)
    }
}

#[cold]
pub(super) fn corrupt(cause: impl Display) -> SaveError {
    Fault::Corrupt { cause: cause.to_string().into() }.into()
}

/// Fails with [`Fault::Corrupt`] and the message `otherwise`, unless `holds` is true.
#[inline]
pub(crate) fn ensure(holds: bool, otherwise: &str) -> Result {
    if holds { Ok(()) } else { Err(corrupt(otherwise)) }
}
