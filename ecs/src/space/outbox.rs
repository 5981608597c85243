//! The parcels that a space has posted, and that have not been delivered.
//!
//! A parcel of its own costs a private space, which is far more than moving one entity does. So what is posted
//! to one address goes into a common *sack*, from which it is delivered parcel by parcel. That shows nowhere:
//! the first look at the outbox, be it by a fork, a checksum or a save, splits the sacks into letters.

use std::ops::Range;
use std::sync::OnceLock;

use ahash::HashMap;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::state::Parcel;

/// A parcel with its address.
pub(crate) struct Letter {
    pub to: SmolStr,
    pub parcel: Parcel,
}

/// Several parcels to one address, which share a private space. No handle leads from one to another.
pub(crate) struct Sack {
    pub to: SmolStr,
    pub contents: Parcel,
    pub parts: Vec<Part>,
}

/// One parcel in a sack.
pub(crate) struct Part {
    /// Its position in the outbox.
    pub number: usize,
    /// Its stretch of the sack's roots.
    pub roots: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Sacks {
    /// Oldest first. The lock lets a reader of the space split them.
    pub all: Mutex<Vec<Sack>>,
    /// The position of the latest sack for each address, not counting the last sack.
    pub latest: HashMap<SmolStr, usize>,
    /// How many parcels they have.
    pub len: usize,
    /// What they have become, once they have been looked at.
    pub split: OnceLock<Vec<Letter>>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub earlier: Vec<Letter>,
    /// What has been posted after those.
    pub sacks: Option<Box<Sacks>>,
}

impl Outbox {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.earlier.len() + self.sacks.as_ref().map_or(0, |sacks| sacks.len)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
