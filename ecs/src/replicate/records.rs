//! Writes the *records* for one client. A record is what a packet says about one entity.
//!
//! A record has every field that has changed since the version that the client last acknowledged. So it brings the
//! entity fully up to date whichever of the records in between have arrived, and each packet is useful by itself.
//!
//! The bytes come from the entity's *entry* in the *ledger*, the cache of encoded entities that all clients share. The
//! client's *view* says which entities to send, and a *stay* is one period for which an entity is in that view. A
//! *part* is one encoded component. A *definition* describes a type's fields or gives a name a number, and must reach
//! the client with or before the first record that uses it.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::dictionary::Known;
use super::entry::Entry;
use super::ledger::Ledger;
use super::link::Cargo;
use super::messages::MOST_ITEM_BYTES;
use super::packer::{Packer, Previous};
use super::parts::Part;
use super::patching::send_patch;
use super::roster::{Seen, Stay, Ticket};
use super::stream::Sender;
use super::view::{GONE, Interest, View};
use super::wire::{Handle, Lane, Op, PartKind, RESOURCES};
use crate::codec::put;

/// The server's state for one client's visit to one space. The client's side of it is a *room*.
pub(super) struct Visit {
    pub view: View,
    /// The number of the visit's first packet, which identifies the visit on both sides.
    pub first_packet: u64,
    known: Known,
    /// A reliable stream, which carries in pieces the records that are too large for a packet.
    pub stream: Sender,
    streaming: VecDeque<Streamed>,
    /// The indices of the entities that are too large to send at all, which are yet to be reported.
    pub oversized: Vec<u32>,
    scratch: Vec<u8>,
}

/// A record in the stream.
struct Streamed {
    /// The offset in the stream at which the record ends.
    end: u64,
    ticket: Ticket,
    version: u64,
    /// The number of the packet that was being filled when the record was written. This orders it among the entity's
    /// records.
    stamp: u64,
    definitions: Definitions,
}

type Definitions = SmallVec<[u32; 4]>;

/// What all the records of one update have in common.
pub(super) struct Round<'a> {
    pub ledger: &'a Ledger,
    pub step: u64,
    /// The number of the client's last input that the server has applied.
    pub input: u64,
    /// A record of more bytes than this is split into pieces, and sent through the stream.
    pub capacity: usize,
}

impl Visit {
    pub(super) fn new(view: View, first_packet: u64) -> Self {
        let (known, stream, streaming, oversized, scratch) = Default::default();
        Self { view, first_packet, known, stream, streaming, oversized, scratch }
    }

    /// Notes that the packet with this number has arrived or was lost. Only its state *lane* is handled here: the
    /// records, definitions and pieces that are about entities, as opposed to messages.
    pub(super) fn note(
        &mut self,
        packet: u64,
        cargo: Cargo,
        has_arrived: bool,
        interest: &Interest,
    ) {
        if packet < self.first_packet {
            return;
        }
        let pieces = cargo.pieces.into_iter().filter(|(lane, _)| *lane == Lane::State);
        if !has_arrived {
            pieces.for_each(|(_, piece)| self.stream.note_loss(piece));
            return cargo
                .records
                .into_iter()
                .for_each(|(ticket, _)| self.view.note_loss(ticket, packet, interest));
        }
        pieces.for_each(|(_, piece)| self.stream.note_arrival(piece));
        cargo.records.iter().for_each(|(ticket, _)| self.view.seen.prefetch(ticket.place));
        cargo
            .records
            .into_iter()
            .for_each(|(ticket, version)| self.view.note_arrival(ticket, version, packet));
        let definitions = cargo.definitions.into_iter().filter(|(lane, _)| *lane == Lane::State);
        definitions.for_each(|(_, number)| self.known.insert(number));
        while let Some(record) =
            self.streaming.pop_front_if(|record| record.end <= self.stream.settled)
        {
            record.definitions.into_iter().for_each(|number| self.known.insert(number));
            self.view.note_streamed(record.ticket, record.version, record.stamp, interest);
        }
    }

    /// Sends records until the queue is empty or the budget is spent.
    pub(super) fn send(&mut self, round: &Round<'_>, packer: &mut Packer<'_>) {
        let mut bytes = std::mem::take(&mut self.scratch);
        while let Some(place) = self.view.queue.peek() {
            let (ticket, seen) = self.view.seen.taken(place);
            let patch = round
                .ledger
                .entry(ticket.index)
                .and_then(|entry| round.ledger.changes.patch_of(ticket.index, entry));
            let is_patched =
                patch.is_some_and(|patch| send_patch(patch, (ticket, seen), round.ledger, packer));
            if !(is_patched || self.send_one(ticket, round, packer, &mut bytes)) {
                break;
            }
            self.view.dequeue(place);
        }
        self.scratch = bytes;
    }

    /// Returns false if the entity has to wait for the next update.
    fn send_one(
        &mut self,
        ticket: Ticket,
        round: &Round<'_>,
        packer: &mut Packer<'_>,
        bytes: &mut Vec<u8>,
    ) -> bool {
        let index = ticket.index;
        let seen = self.view.seen.get(index).expect("it is queued");
        if seen.is_streaming || (seen.stay.is_none() && seen.leaving.is_none()) {
            return true;
        }
        let record = Record::new(index, seen, &self.view, round);
        let version = record.version;
        if !record.is_empty() {
            let is_known = |number| {
                self.known.has(number) || packer.cargo.definitions.contains(&(Lane::State, number))
            };
            let (mut definitions, mut previous) = record.write(bytes, packer.previous, is_known);
            if bytes.len() > packer.room() {
                (definitions, previous) =
                    record.write(bytes, Previous::default(), |number| self.known.has(number));
                if bytes.len() > round.capacity {
                    drop(record);
                    return self.send_in_pieces(
                        ticket,
                        (version, definitions),
                        bytes,
                        round.step,
                        packer.number(),
                    );
                }
                if !packer.start_packet(bytes.len()) {
                    return false;
                }
            }
            packer.bytes().extend_from_slice(bytes);
            packer.previous = previous;
            packer
                .cargo
                .definitions
                .extend(definitions.into_iter().map(|number| (Lane::State, number)));
            packer.note_record(ticket, version);
        }
        let is_sent = !record.is_empty();
        drop(record);
        let (_, seen) = self.view.seen.taken(ticket.place);
        seen.sent = version;
        if is_sent {
            seen.last_packet = packer.number();
        }
        true
    }

    fn send_in_pieces(
        &mut self,
        ticket: Ticket,
        (version, definitions): (u64, Definitions),
        record: &[u8],
        step: u64,
        stamp: u64,
    ) -> bool {
        let mut item = Vec::new();
        put(&mut item, &(stamp, step));
        item.extend_from_slice(record);
        if item.len() > MOST_ITEM_BYTES {
            self.oversized.push(ticket.index);
            return true;
        }
        self.streaming.push_back(Streamed {
            end: self.stream.push(&item),
            ticket,
            version,
            stamp,
            definitions,
        });
        let (_, seen) = self.view.seen.taken(ticket.place);
        (seen.is_streaming, seen.sent, seen.last_packet) = (true, version, stamp);
        true
    }
}

/// What the client is to be told about one entity.
struct Record<'a> {
    index: u32,
    /// `None` if the entity is gone.
    stay: Option<Stay>,
    is_first: bool,
    /// Whether the record has to be sent even if it has no parts.
    must_begin: bool,
    version: u64,
    /// The components to send, each with the mask of the fields that are sent.
    parts: SmallVec<[(Part<'a>, PartKind, u64); 4]>,
    /// The definitions of the names that those components use.
    names: Vec<u32>,
    awaited: Vec<Handle>,
    input: Option<u64>,
    ledger: &'a Ledger,
}

impl<'a> Record<'a> {
    #[inline]
    fn new(index: u32, seen: &Seen, view: &View, round: &Round<'a>) -> Self {
        let (ledger, is_first) = (round.ledger, seen.acknowledged == 0);
        let (parts, names, awaited) = Default::default();
        // A client starts with no resources, so it need not be told that there are none unless it may have had some.
        let must_begin = is_first && (index != RESOURCES || seen.last_packet > 0);
        let mut record = Self {
            index,
            stay: seen.stay,
            is_first,
            must_begin,
            version: GONE,
            parts,
            names,
            awaited,
            input: None,
            ledger,
        };
        if let Some(stay) = seen.stay {
            let entry = ledger.entry(index).expect("the view holds what is in view");
            record.version = ledger.scribe.version;
            record.choose_parts(entry, stay, seen.acknowledged, view);
            record.input = (stay.is_owned && round.input > 0).then_some(round.input);
        }
        record
    }

    #[inline]
    fn choose_parts(&mut self, entry: &'a Entry, stay: Stay, acknowledged: u64, view: &View) {
        for part in entry.parts.iter() {
            let item = self.ledger.listing.item(part.position);
            let (kind, mask) = match (part.is_present(), part.whole_since() > acknowledged) {
                _ if item.is_owner_only && !stay.is_owned => continue,
                (false, true) if !self.is_first => (PartKind::Removed, 0),
                (false, _) => continue,
                (true, true) => (PartKind::Whole, u64::MAX),
                (true, false) => match part.changed_after(acknowledged) {
                    0 => continue,
                    mask => (PartKind::Fields, mask),
                },
            };
            self.parts.push((part, kind, mask));
            let Some(references) = entry.references(part.position) else { continue };
            self.names.extend(&references.names);
            if item.ty.is_relation() {
                let handles = references.handles.iter();
                self.awaited.extend(
                    handles.filter(|handle| {
                        view.is_on_its_way(handle.within(self.ledger.scribe.space))
                    }),
                );
            }
        }
    }

    /// Whether the record would tell the client nothing.
    fn is_empty(&self) -> bool {
        self.stay.is_some() && !self.must_begin && self.parts.is_empty() && self.input.is_none()
    }

    /// Writes the record, after the definitions that it uses and the client may lack. Returns those definitions, and
    /// what the next record is encoded relative to.
    #[inline]
    fn write(
        &self,
        bytes: &mut Vec<u8>,
        previous: Previous,
        is_known: impl Fn(u32) -> bool,
    ) -> (Definitions, Previous) {
        bytes.clear();
        let mut definitions = Definitions::new();
        for number in
            self.names.iter().copied().chain(self.parts.iter().map(|(part, ..)| part.layout))
        {
            if !is_known(number) && !definitions.contains(&number) {
                self.ledger.scribe.dictionary.put_definition(bytes, Lane::State, number);
                definitions.push(number);
            }
        }
        let has_extras = self.input.is_some() || !self.awaited.is_empty() || self.parts.is_empty();
        let shape = match self.parts[..] {
            [(part, PartKind::Fields, mask)] if !has_extras => Some((part.layout, mask)),
            _ => None,
        };
        let op = match self.stay {
            None => Op::Gone,
            Some(_) if self.is_first => Op::Create,
            Some(_) if shape.is_some() && shape == previous.shape => Op::Repeat,
            Some(_) => Op::Update,
        };
        op.put_record(bytes, previous.index, self.index);
        if let (Op::Create, Some(stay)) = (op, self.stay) {
            put(bytes, &(stay.generation, u64::from(stay.birth) << 1 | u64::from(stay.is_owned)));
        }
        match op {
            Op::Gone => {}
            Op::Repeat => self.parts[0].0.put_fields(bytes, self.parts[0].2),
            _ => self.put_parts(bytes, has_extras),
        }
        (definitions, Previous { index: self.index, shape })
    }

    fn put_parts(&self, bytes: &mut Vec<u8>, has_extras: bool) {
        for (number, &(part, kind, mask)) in self.parts.iter().enumerate() {
            kind.put(bytes, part.layout.into(), number + 1 == self.parts.len() && !has_extras);
            if kind == PartKind::Fields {
                put(bytes, &mask);
                part.put_fields(bytes, mask);
            } else {
                bytes.extend_from_slice(part.bytes);
            }
        }
        if has_extras {
            PartKind::Extras.put(
                bytes,
                (self.awaited.len() as u64) << 1 | u64::from(self.input.is_some()),
                true,
            );
            self.input.iter().for_each(|input| put(bytes, input));
            self.awaited.iter().for_each(|handle| put(bytes, handle));
        }
    }
}
