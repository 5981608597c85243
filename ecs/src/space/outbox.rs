//! The parcels that a space has posted, and that have not been delivered. A *parcel* is a group of entities on its way
//! to another space, and its *address* is that space's name.
//!
//! A separate parcel needs a private space to hold its entities, which costs far more than moving one entity. So all
//! parcels to one address share a *sack*, from which they are delivered one by one. This is not observable: the first
//! time that a fork, a checksum or a save reads the outbox, the sacks are split into *letters*, which hold one parcel
//! each.

use std::ops::Range;
use std::sync::OnceLock;

use ahash::HashMap;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::state::{Parcel, Space};

/// A parcel with its address.
pub(crate) struct Letter {
    pub to: SmolStr,
    pub parcel: Parcel,
}

/// Several parcels to one address, which share a private space. No handle points from one parcel
/// into another.
pub(crate) struct Sack {
    pub to: SmolStr,
    pub contents: Parcel,
    pub parts: Vec<Part>,
}

/// One parcel in a sack.
pub(crate) struct Part {
    /// The parcel's position in the outbox.
    pub number: usize,
    /// The parcel's range within the sack's root entities.
    pub roots: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Sacks {
    /// The sacks, oldest first. The lock allows them to be split through a shared reference to the
    /// space.
    pub all: Mutex<Vec<Sack>>,
    /// The position of the latest sack for each address, not counting the last sack.
    pub latest: HashMap<SmolStr, usize>,
    /// The total number of parcels in the sacks.
    pub len: usize,
    /// The letters that the sacks were split into, once the outbox has been read.
    pub split: OnceLock<Vec<Letter>>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub earlier: Vec<Letter>,
    /// The parcels that were posted after those in `earlier`.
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

    /// Calls `visit` with the private space of each letter and each sack.
    pub(super) fn for_each_space(&mut self, mut visit: impl FnMut(&mut Space)) {
        self.earlier.iter_mut().for_each(|letter| visit(&mut letter.parcel.space));
        if let Some(Sacks { all, split, .. }) = self.sacks.as_deref_mut() {
            all.get_mut().iter_mut().for_each(|sack| visit(&mut sack.contents.space));
            split
                .get_mut()
                .into_iter()
                .flatten()
                .for_each(|letter| visit(&mut letter.parcel.space));
        }
    }
}
