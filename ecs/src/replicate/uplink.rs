//! The client's side of one connection: reading the server's packets, and writing the client's.
//!
//! Entity state is read into the *room*, which holds what the client has received of the server's space that it is in.
//! A *definition* describes a type's fields or gives a name a number, and a *piece* is a fragment of a reliable stream.
//! Each belongs to one of two *lanes*: messages or entity state. A *stamp* is a packet's number.

use std::collections::VecDeque;

use super::agreement::Agreement;
use super::error::{ReplicationError, Result};
use super::link::{Flight, Received};
use super::messages::{Inbox, MOST_ITEM_BYTES, Message, Outbox};
use super::packer::{Header, Packer, Packets, Previous};
use super::prediction::Inputs;
use super::protocol::Listing;
use super::room::{Moment, Room};
use super::wire::{HAS_ACK, HAS_REFUSAL, HAS_ROOM, IS_FIRST, IS_LAST, Lane, Op, UP, WANTS_ACK};
use crate::codec::{Input, put};
use crate::entity::SpaceId;

/// The most bytes that a client sends at a time.
const BUDGET: usize = 1 << 14;

pub(super) struct Uplink {
    pub tag: [u8; 4],
    flight: Flight,
    received: Received,
    /// How many times the client has sent since it last heard the server.
    pub silence: u64,
    /// How the two sides' types match. It is set once the server's first message has arrived.
    pub agreement: Option<Agreement>,
    pub room: Option<Room>,
    pub outbox: Outbox,
    inbox: Inbox,
    /// The events that wait to be applied, in their order.
    pub events: VecDeque<Message>,
    pub inputs: Inputs,
    /// The number of the newest packet, and the server's step in it.
    pub newest: (u64, u64),
    /// The server may send several packets in one step. While the newest step's have all arrived in order, this is the
    /// number of the next packet. After a gap it is 0.
    unbroken: u64,
}

impl Uplink {
    pub(super) fn new(tag: [u8; 4]) -> Self {
        let (flight, received, outbox, events, inputs) = Default::default();
        let inbox = Inbox::new(MOST_ITEM_BYTES);
        Self {
            tag,
            flight,
            received,
            silence: 0,
            agreement: None,
            room: None,
            outbox,
            inbox,
            events,
            inputs,
            newest: (0, 0),
            unbroken: 0,
        }
    }

    /// The error for a type whose versions differ, if there is one.
    pub(super) fn refusal(&self) -> Option<&(usize, u32, ReplicationError)> {
        self.agreement.as_ref()?.refusal.as_ref()
    }

    /// Reads the rest of a packet, from the header's `room` field on. Returns false if the packet is a duplicate, or of
    /// a room that the client has left.
    pub(super) fn read(
        &mut self,
        flags: u8,
        moment: Moment,
        input: &mut Input<'_>,
        listing: &Listing,
    ) -> Result<bool> {
        let number = moment.stamp;
        if flags & HAS_ROOM != 0 {
            let (first_packet, token): (u64, [u8; 8]) = input.take()?;
            if self.room.as_ref().is_none_or(|room| room.first_packet < first_packet) {
                self.room = Some(Room::new(first_packet, u64::from_le_bytes(token)));
            }
        }
        // A packet from outside the current room is not acknowledged, so the server sends the reliable messages in it
        // again.
        if self.room.as_ref().is_none_or(|room| number < room.first_packet)
            || !self.received.is_new(number)
        {
            return Ok(false);
        }
        if flags & HAS_ACK != 0 {
            self.flight.read_acknowledgement(input, |_, cargo| {
                self.outbox.note(&cargo.definitions, &cargo.pieces, true);
                self.inputs.delivered = self.inputs.delivered.max(cargo.last_input);
            })?;
        }
        self.read_chunks(moment, input)?;
        self.read_messages(listing)?;
        self.received.insert(number);
        self.silence = 0;

        if number > self.newest.0 {
            self.newest = (number, moment.step);
            let is_unbroken = flags & IS_FIRST != 0 || number == self.unbroken;
            self.unbroken = if is_unbroken { number + 1 } else { 0 };
            if is_unbroken
                && flags & IS_LAST != 0
                && let Some(room) = &mut self.room
            {
                room.settled_step = moment.step;
            }
        }
        self.refusal().map_or(Ok(true), |(.., error)| Err(error.clone()))
    }

    fn read_chunks(&mut self, moment: Moment, input: &mut Input<'_>) -> Result {
        let (room, mut previous) =
            (self.room.as_mut().expect("the packet is of the room"), Previous::default());
        while !input.rest().is_empty() {
            match Op::take(input)? {
                (Op::Definition, payload) => match Lane::of(payload) {
                    Lane::Messages => self.inbox.glossary.define(payload >> 1, input)?,
                    Lane::State => room.glossary.define(payload >> 1, input)?,
                },
                (Op::Piece, lane) => match Lane::of(lane) {
                    Lane::Messages => self.inbox.stream.read_piece(input)?,
                    Lane::State => room.stream.read_piece(input)?,
                },
                (Op::Message, layout) => {
                    self.events.push_back(self.inbox.read(layout, input, SpaceId::NONE)?)
                }
                head => room.read_record(head, input, &mut previous, moment)?,
            }
        }
        room.read_stream()
    }

    fn read_messages(&mut self, listing: &Listing) -> Result {
        while let Some(item) = self.inbox.stream.take_item()? {
            match self.agreement {
                None => self.agreement = Some(Agreement::new(&item, listing)?),
                Some(_) => self.events.push_back(self.inbox.read_item(&item, SpaceId::NONE)?),
            }
        }
        Ok(())
    }

    /// Writes the client's packets of one step. There is always one, since it carries the acknowledgement.
    pub(super) fn write(&mut self, packets: &mut Packets, size: usize) {
        self.silence += 1;
        self.flight
            .begin_update(|_, cargo| self.outbox.note(&cargo.definitions, &cargo.pieces, false));
        let (mut flags, mut rest) = (UP, Vec::new());
        self.received.acknowledge(&mut rest, 64);
        if let Some((position, version, _)) = self.refusal() {
            flags |= HAS_REFUSAL;
            put(&mut rest, &(position, version));
        } else if self.flight.is_waiting()
            || self.outbox.stream.backlog() > 0
            || !self.inputs.are_all_delivered()
        {
            flags |= WANTS_ACK;
        }
        let mut packer = Packer::new(
            packets,
            &mut self.flight,
            Header { flags, tag: self.tag, rest: &rest },
            size,
            BUDGET.max(2 * size),
        );
        if flags & HAS_REFUSAL == 0 {
            self.inputs.send(&self.outbox, &mut packer);
            self.outbox.send(&mut packer, usize::MAX);
        }
        self.outbox.end_update();
        packer.finish(0);
    }
}
