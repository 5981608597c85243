//! What a view knows of each entity.
//!
//! A *view* is the set of entities that the server shows to one client. A *stay* is one unbroken period for which an
//! entity is in that view.
//!
//! The server goes through this for every client and every change, so an entity's `Seen` takes one cache line. Sending
//! and acknowledging find it by its *place*, which is its slot in the roster, without a look-up by entity index.
//!
//! A *record* is what a packet says about one entity. A *version* numbers the server's scans of the space for changes.

use super::index_map::IndexMap;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stay {
    pub generation: u16,
    pub birth: u32,
    pub is_owned: bool,
}

/// An entity's index, with its place. The place may be reused for another entity once nothing more is to be sent about
/// this one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub index: u32,
    pub place: u32,
}

/// What a view knows of one entity index.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Seen {
    /// The entity's index, or `None` at a vacant place.
    index: Option<u32>,
    /// `None` if the entity is not in view.
    pub stay: Option<Stay>,
    /// The generation of the last stay's entity, until the client has acknowledged that it is gone.
    pub leaving: Option<u16>,
    /// The number of the first packet that can be about this stay, or about its end.
    pub first_packet: u64,
    /// The newest version of the entity that has been sent, or 0. What was lost counts as not sent.
    pub sent: u64,
    /// The newest version of the entity that the client has acknowledged, or 0.
    pub acknowledged: u64,
    /// The number of the packet with the newest record.
    pub last_packet: u64,
    pub is_queued: bool,
    /// Whether a large record of the entity is being sent in pieces. No other record of it is sent meanwhile.
    pub is_streaming: bool,
    /// Whether the view keeps alive the entity's entry in the *ledger*, the shared cache of encoded entities.
    pub is_held: bool,
    /// One more than its parent's index, while it is in view and has a parent.
    parent: Option<std::num::NonZeroU32>,
    /// How many of its children are in view.
    pub children: u32,
}

const _: () = assert!(size_of::<Seen>() == 64);

impl Seen {
    /// Sets the index of the entity's parent, and returns the old one.
    pub(super) fn replace_parent(&mut self, parent: Option<u32>) -> Option<u32> {
        let parent = parent.and_then(|index| std::num::NonZeroU32::new(index + 1));
        std::mem::replace(&mut self.parent, parent).map(|old| old.get() - 1)
    }
}

pub(super) type Roster = IndexMap<Seen>;

impl Roster {
    /// The ticket and the `Seen` of an entity index, which is added if it is new.
    pub(super) fn enrol(&mut self, index: u32) -> (Ticket, &mut Seen) {
        let (place, seen) = self.entry(index);
        seen.index = Some(index);
        (Ticket { index, place }, seen)
    }

    /// The ticket and the `Seen` at a place that is known to be occupied.
    #[inline]
    pub(super) fn taken(&mut self, place: u32) -> (Ticket, &mut Seen) {
        let seen = self.at(place);
        (Ticket { index: seen.index.expect("the place is taken"), place }, seen)
    }

    #[inline]
    pub(super) fn find(&mut self, index: u32) -> Option<(Ticket, &mut Seen)> {
        let place = self.place(index)?;
        Some((Ticket { index, place }, self.at(place)))
    }

    /// The `Seen` that a ticket refers to, or `None` if its place is now vacant or holds another entity index.
    #[inline]
    pub(super) fn redeem(&mut self, ticket: Ticket) -> Option<&mut Seen> {
        Some(self.at(ticket.place)).filter(|seen| seen.index == Some(ticket.index))
    }

    /// Frees a place, if nothing more is to be sent about its entity.
    #[inline]
    pub(super) fn drop_if_idle(&mut self, place: u32) {
        if let (
            ticket,
            Seen {
                stay: None, leaving: None, is_held: false, is_queued: false, children: 0, ..
            },
        ) = self.taken(place)
        {
            self.remove(ticket.index);
        }
    }
}
