//! What can go wrong in replication.

use crate::{Error, codec};

pub(super) type Result<T = ()> = std::result::Result<T, ReplicationError>;

/// Why a type, a message or a packet was refused.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum ReplicationError {
    /// A type cannot be used in the way that it was listed or sent.
    #[error("{component} cannot be replicated: {cause}")]
    #[non_exhaustive]
    Unsuitable { component: Box<str>, cause: Box<str> },
    /// The two sides have different versions of a type, so the connection cannot start.
    #[error("the server has version {server} of {name}, and the client has version {client}")]
    #[non_exhaustive]
    Version { name: Box<str>, server: u32, client: u32 },
    /// The other side has a type that this one lacks, or lacks one that this one sends. Its values are skipped.
    #[error("only the {side} knows the type {name}, so its values are skipped")]
    #[non_exhaustive]
    Unknown { side: &'static str, name: Box<str> },
    /// The bytes are not a packet of this library, or were changed on their way. Drop them, and go on.
    #[error("the packet is damaged: {cause}")]
    #[non_exhaustive]
    Damaged { cause: Box<str> },
    /// Messages are sent faster than they are delivered or taken.
    #[error("too many messages are waiting to be delivered or taken")]
    Backlog,
}

impl ReplicationError {
    pub(super) fn unsuitable(component: &str, cause: impl ToString) -> Self {
        Self::Unsuitable { component: component.into(), cause: cause.to_string().into() }
    }

    #[cold]
    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged { cause: cause.to_string().into() }
    }
}

#[doc(hidden)]
impl From<codec::Error> for ReplicationError {
    fn from(error: codec::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<ReplicationError> for Error {
    fn from(error: ReplicationError) -> Self {
        Self::other(error)
    }
}

/// Refuses a packet as damaged unless `holds` is true.
#[inline]
pub(super) fn ensure(holds: bool, otherwise: &str) -> Result {
    if holds { Ok(()) } else { Err(ReplicationError::damaged(otherwise)) }
}
