//! What a view knows of each entity, in a slab.
//!
//! A *view* is the set of entities that the server shows to one client. A *stay* is one unbroken period for which an
//! entity is in that view.
//!
//! Sending and acknowledging use an entity's *place* in the slab, so that they need no hashing, and read memory in the
//! order in which the entities came into view.

use ahash::HashMap;

use crate::Entity;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stay {
    pub entity: Entity,
    pub birth: u32,
    pub is_owned: bool,
}

/// An entity's index, with its place. The place goes to another entity once nothing more is to be sent about this one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub index: u32,
    pub place: u32,
}

/// What a view knows of one entity index.
#[derive(Default)]
pub(super) struct Seen {
    pub ticket: Ticket,
    /// `None` if the entity is not in view.
    pub stay: Option<Stay>,
    /// The entity of the last stay, until the client has acknowledged that it is gone.
    pub leaving: Option<Entity>,
    /// The number of the first packet that can be about this stay, or about its end.
    pub first_packet: u64,
    /// The newest versions that have been sent and acknowledged, or 0. What was lost counts as not sent.
    pub sent: u64,
    pub acknowledged: u64,
    /// The number of the packet with the newest record.
    pub last_packet: u64,
    pub is_queued: bool,
    /// Whether a large record of the entity is being sent in pieces. No other record of it is sent meanwhile.
    pub is_streaming: bool,
    /// Whether the view keeps alive the entity's entry in the *ledger*, the shared cache of encoded entities.
    pub is_held: bool,
    /// Its parent's index while it is in view, and how many of its children are in view.
    pub parent: Option<u32>,
    pub children: u32,
}

#[derive(Default)]
pub(super) struct Roster {
    /// By entity index.
    places: HashMap<u32, u32>,
    slab: Vec<Option<Seen>>,
    free: Vec<u32>,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Seen> {
        self.slab.iter().flatten()
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> {
        self.iter().map(|seen| seen.ticket.index)
    }

    pub(super) fn get(&self, index: u32) -> Option<&Seen> {
        self.slab[*self.places.get(&index)? as usize].as_ref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut Seen> {
        self.slab[*self.places.get(&index)? as usize].as_mut()
    }

    /// What is at a place that is known to be taken.
    #[inline]
    pub(super) fn at(&mut self, place: u32) -> &mut Seen {
        self.slab[place as usize].as_mut().expect("the place is taken")
    }

    /// What a ticket was issued for, unless its place has been given up.
    #[inline]
    pub(super) fn redeem(&mut self, ticket: Ticket) -> Option<&mut Seen> {
        self.slab[ticket.place as usize].as_mut().filter(|seen| seen.ticket == ticket)
    }

    pub(super) fn get_or_insert(&mut self, index: u32) -> &mut Seen {
        let place = *self.places.entry(index).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.slab.push(None);
                self.slab.len() as u32 - 1
            })
        });
        self.slab[place as usize]
            .get_or_insert_with(|| Seen { ticket: Ticket { index, place }, ..Seen::default() })
    }

    /// Frees a place, if nothing more is to be sent about its entity.
    #[inline]
    pub(super) fn drop_if_idle(&mut self, place: u32) {
        if let Seen {
            stay: None,
            leaving: None,
            is_held: false,
            is_queued: false,
            children: 0,
            ticket,
            ..
        } = *self.at(place)
        {
            self.places.remove(&ticket.index);
            self.slab[place as usize] = None;
            self.free.push(place);
        }
    }
}
