//! Fills the packets of one *update*, which is all that one side sends in a step. It keeps each packet within the
//! packet size, and their total within a budget of bytes.
//!
//! The *open* packet is the one being filled. A *record* is what a packet says about one entity. A packet's *cargo* is
//! a summary of its contents, which the sender keeps until the packet is acknowledged or lost.

use super::link::{Cargo, Flight};
use super::roster::Ticket;
use super::wire::{CHECK_BYTES, IS_FIRST, seal};
use crate::codec::put;

/// Finished packets, end to end.
#[derive(Default)]
pub(super) struct Packets {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Packets {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub(super) fn len_in_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Adds a packet that has no number.
    pub(super) fn push(&mut self, flags: u8, body: &[u8]) {
        let start = self.bytes.len();
        self.bytes.push(flags);
        self.bytes.extend_from_slice(body);
        self.finish(start);
    }

    fn finish(&mut self, start: usize) {
        seal(&mut self.bytes, start);
        self.ends.push(self.bytes.len());
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.ends.len()).map(|number| {
            let start = number.checked_sub(1).map_or(0, |previous| self.ends[previous]);
            &self.bytes[start..self.ends[number]]
        })
    }
}

/// What begins each packet of an update.
pub(super) struct Header<'a> {
    pub flags: u8,
    pub tag: [u8; 4],
    /// What follows the packet's number.
    pub rest: &'a [u8],
}

/// The previous entity record in a packet. The next record is encoded relative to it.
#[derive(Clone, Copy, Default)]
pub(super) struct Previous {
    pub index: u32,
    /// The layout and the mask of the previous record, if it was an update of some fields of one component.
    pub shape: Option<(u32, u64)>,
}

/// Writes the packets of one update. There is always a packet open, so an update sends at least one.
pub(super) struct Packer<'a> {
    packets: &'a mut Packets,
    flight: &'a mut Flight,
    header: Header<'a>,
    size: usize,
    /// The length that `packets` may reach.
    budget: usize,
    /// The offset in `packets` at which the open packet begins.
    start: usize,
    /// The length of the open packet's header.
    header_len: usize,
    pub cargo: Cargo,
    pub previous: Previous,
}

impl<'a> Packer<'a> {
    pub(super) fn new(
        packets: &'a mut Packets,
        flight: &'a mut Flight,
        header: Header<'a>,
        size: usize,
        budget: usize,
    ) -> Self {
        let (cargo, previous) = Default::default();
        let mut packer = Self {
            packets,
            flight,
            header,
            size,
            budget,
            start: 0,
            header_len: 0,
            cargo,
            previous,
        };
        packer.open(IS_FIRST);
        packer
    }

    fn open(&mut self, flags: u8) {
        let bytes = &mut self.packets.bytes;
        self.start = bytes.len();
        put(bytes, &(self.header.flags | flags, self.header.tag, self.flight.next));
        bytes.extend_from_slice(self.header.rest);
        (self.header_len, self.previous) = (bytes.len() - self.start, Previous::default());
    }

    fn close(&mut self) {
        self.packets.finish(self.start);
        self.flight.push(std::mem::take(&mut self.cargo));
    }

    /// The number of the open packet.
    pub(super) fn number(&self) -> u64 {
        self.flight.next
    }

    /// The buffer that ends with the open packet, to append to. No more may be added than there is [room](Self::room)
    /// for.
    #[inline]
    pub(super) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.packets.bytes
    }

    /// How many more bytes fit in the open packet.
    #[inline]
    pub(super) fn room(&self) -> usize {
        (self.start + self.size)
            .min(self.budget)
            .saturating_sub(self.packets.bytes.len() + CHECK_BYTES)
    }

    /// Whether the packets so far take less than half of the budget.
    #[inline]
    pub(super) fn has_half_left(&self) -> bool {
        self.packets.bytes.len() < self.budget / 2
    }

    /// Lists an entity's record of some version in the open packet's cargo.
    #[inline]
    pub(super) fn note_record(&mut self, ticket: Ticket, version: u64) {
        let records = &mut self.cargo.records;
        if records.len() == 4 && records.capacity() == 4 {
            // A packet with several records is likely to be filled, and few records take less than eight bytes.
            records.reserve((self.size / 8).min(256));
        }
        records.push((ticket, version));
    }

    /// Makes sure of room for this many bytes, in a new packet if need be. Returns false if the budget has none.
    #[inline]
    pub(super) fn make_room(&mut self, bytes: usize) -> bool {
        bytes <= self.room() || self.start_packet(bytes)
    }

    /// Goes on to a new packet, if the budget has room for one that holds this many bytes.
    pub(super) fn start_packet(&mut self, bytes: usize) -> bool {
        // The next packet's number may take one more byte.
        let needed = self.header_len + 1 + bytes + CHECK_BYTES;
        let fits =
            needed <= self.size && self.packets.bytes.len() + CHECK_BYTES + needed <= self.budget;
        if fits {
            self.close();
            self.open(0);
        }
        fits
    }

    /// Ends the update. Its last packet gets these flags too.
    pub(super) fn finish(mut self, flags: u8) {
        self.packets.bytes[self.start] |= flags;
        self.close();
    }
}
