//! Events, requests and inputs: values that are sent once, and are no part of a space.
//!
//! A message's *context* names the *room* that its handles belong to, or is 0 if it has no handles. A room is one visit
//! of the client to one of the server's spaces. An event with handles also says when it was sent and which of its
//! entities the client may not have received yet, so that the client can hold it back until they arrive.
//!
//! A *definition* describes a type's fields or gives a name a number, and must reach the other side with or before the
//! first message that uses it. Reliable messages go through a *stream*, which is sent in *pieces*.

use std::collections::VecDeque;
use std::ops::Range;

use super::dictionary::{Dictionary, Job, Known};
use super::error::{ReplicationError, Result};
use super::glossary::Glossary;
use super::packer::Packer;
use super::protocol::Reliability;
use super::stream::{Receiver, Sender};
use super::wire::{Handle, Lane, Op};
use crate::Value;
use crate::codec::{Input, put};
use crate::entity::SpaceId;

/// The most bytes of one request.
pub(super) const MOST_REQUEST_BYTES: usize = 1 << 14;
/// The most bytes of one event or one entity.
pub(super) const MOST_ITEM_BYTES: usize = 1 << 26;
/// The most messages that wait for a connection.
pub(super) const MOST_MESSAGES: usize = 1 << 16;
/// The most bytes of reliable messages that wait to be acknowledged.
const MOST_BACKLOG: usize = 1 << 24;

/// What the handles of a message mean.
#[derive(Clone, Default)]
pub(super) struct Context {
    /// The number of the room's first packet.
    pub room: u64,
    /// When the message was sent, as the number of the server's next packet at that time.
    pub stamp: u64,
    pub awaited: Vec<Handle>,
}

/// An encoded message.
pub(super) struct Letter {
    pub layout: u32,
    /// Its context and its fields.
    pub body: Vec<u8>,
    definitions: Vec<u32>,
}

/// The messages that one side sends.
#[derive(Default)]
pub(super) struct Outbox {
    dictionary: Dictionary,
    pub stream: Sender,
    /// The definitions that have been written to the stream, which later reliable messages need not repeat.
    in_stream: Known,
    /// The definitions that were sent outside the stream and acknowledged, which later unreliable messages and inputs
    /// need not repeat.
    in_packets: Known,
    unreliable: VecDeque<Letter>,
}

impl Outbox {
    pub(super) fn check_backlog(&self) -> Result {
        if self.stream.backlog() > MOST_BACKLOG {
            return Err(ReplicationError::Backlog);
        }
        Ok(())
    }

    pub(super) fn encode(&mut self, value: Value, job: Job<'_>, context: &Context) -> Letter {
        let references = self.dictionary.encode(value, job);
        let encoded = &self.dictionary.encoded;
        let mut body = Vec::new();
        if references.handles.is_empty() {
            body.push(0);
        } else {
            put(&mut body, &(context.room, context.stamp, &context.awaited));
        }
        body.extend_from_slice(&encoded.bytes);
        let mut definitions = references.names;
        definitions.push(encoded.layout);
        Letter { layout: encoded.layout, body, definitions }
    }

    /// Queues a message. An unreliable one of more than `capacity` bytes is sent reliably, since it must be split
    /// across packets. Returns false, and drops it, if it has more than `most` bytes.
    pub(super) fn push(
        &mut self,
        letter: Letter,
        reliability: Reliability,
        capacity: usize,
        most: usize,
    ) -> bool {
        let mut item = Vec::new();
        if reliability == Reliability::Unreliable {
            self.write(&letter, &mut item, |_| false, Op::Message, letter.layout.into());
            if item.len() <= capacity {
                self.unreliable.push_back(letter);
                return true;
            }
            item.clear();
        }
        self.write(
            &letter,
            &mut item,
            |number| self.in_stream.has(number),
            Op::Message,
            letter.layout.into(),
        );
        if item.len() > most {
            return false;
        }
        letter.definitions.iter().for_each(|&number| self.in_stream.insert(number));
        self.stream.push(&item);
        true
    }

    /// Writes the chunk of a message or an input, after the definitions that the other side may lack.
    fn write(
        &self,
        letter: &Letter,
        bytes: &mut Vec<u8>,
        is_known: impl Fn(u32) -> bool,
        op: Op,
        payload: u64,
    ) {
        for &number in letter.definitions.iter().filter(|&&number| !is_known(number)) {
            self.dictionary.put_definition(bytes, Lane::Messages, number);
        }
        op.put(bytes, payload);
        if op == Op::Input {
            put(bytes, &letter.layout);
        }
        bytes.extend_from_slice(&letter.body);
    }

    /// The bytes that an input takes in a packet of its own.
    pub(super) fn len_alone(&self, letter: &Letter) -> usize {
        let mut bytes = Vec::new();
        self.write(letter, &mut bytes, |_| false, Op::Input, u32::MAX.into());
        bytes.len()
    }

    /// Adds a message or an input to the open packet. Returns false if there is no room for it there.
    pub(super) fn send_letter(
        &self,
        letter: &Letter,
        packer: &mut Packer<'_>,
        op: Op,
        payload: u64,
    ) -> bool {
        let is_known = |number| {
            self.in_packets.has(number)
                || packer.cargo.definitions.contains(&(Lane::Messages, number))
        };
        let mut chunks = Vec::new();
        self.write(letter, &mut chunks, is_known, op, payload);
        if chunks.len() > packer.room() {
            return false;
        }
        let new =
            Vec::from_iter(letter.definitions.iter().copied().filter(|&number| !is_known(number)));
        packer.cargo.definitions.extend(new.into_iter().map(|number| (Lane::Messages, number)));
        packer.bytes().extend_from_slice(&chunks);
        true
    }

    /// Sends about `most` bytes of messages, or as many as the budget allows.
    pub(super) fn send(&mut self, packer: &mut Packer<'_>, most: usize) {
        let limit = packer.bytes().len().saturating_add(most);
        self.stream.send(Lane::Messages, packer, most);
        while let Some(letter) = self.unreliable.front()
            && packer.bytes().len() < limit
        {
            let send = |packer: &mut Packer<'_>| {
                self.send_letter(letter, packer, Op::Message, letter.layout.into())
            };
            if !(send(packer) || packer.start_packet(self.len_alone(letter)) && send(packer)) {
                return;
            }
            self.unreliable.pop_front();
        }
    }

    /// Drops the unreliable messages that an update had no room for.
    pub(super) fn end_update(&mut self) {
        self.unreliable.clear();
    }

    /// Records that a packet has arrived or was lost. It handles only the definitions and stream pieces in the *lane*
    /// of messages, and not those of entity state.
    pub(super) fn note(
        &mut self,
        definitions: &[(Lane, u32)],
        pieces: &[(Lane, Range<u64>)],
        has_arrived: bool,
    ) {
        for &(lane, number) in definitions {
            if lane == Lane::Messages && has_arrived {
                self.in_packets.insert(number);
            }
        }
        for (_, piece) in pieces.iter().filter(|(lane, _)| *lane == Lane::Messages) {
            match has_arrived {
                true => self.stream.note_arrival(piece.clone()),
                false => self.stream.note_loss(piece.clone()),
            }
        }
    }
}

/// A message that has arrived.
pub(super) struct Message {
    /// The position of the message's type in the server's list of types.
    pub position: u16,
    pub context: Context,
    pub value: Value,
    /// How many bytes it took.
    pub len: usize,
}

/// What one side needs to read the other's messages.
pub(super) struct Inbox {
    pub glossary: Glossary,
    pub stream: Receiver,
}

impl Inbox {
    /// An inbox that accepts messages of up to `most` bytes, and four times that many bytes of definitions in all.
    pub(super) fn new(most: usize) -> Self {
        Self { glossary: Glossary::new(4 * most), stream: Receiver::new(most) }
    }

    /// Reads a message from a packet, after its opcode. Its handles get the space id `space`.
    pub(super) fn read(
        &self,
        layout: u64,
        input: &mut Input<'_>,
        space: SpaceId,
    ) -> Result<Message> {
        let (before, mut context) =
            (input.rest().len(), Context { room: input.take()?, ..Context::default() });
        if context.room > 0 {
            context.stamp = input.take()?;
            context.awaited =
                (0..input.count()?).map(|_| input.take()).collect::<std::result::Result<_, _>>()?;
        }
        let (position, value) =
            (self.glossary.layout(layout)?.position, self.glossary.value(layout, input, space)?);
        Ok(Message { position, context, value, len: before - input.rest().len() })
    }

    /// Reads the message that an item of the stream holds.
    pub(super) fn read_item(&mut self, item: &[u8], space: SpaceId) -> Result<Message> {
        let input = &mut Input::new(item);
        loop {
            match Op::take(input)? {
                (Op::Definition, payload) => self.glossary.define(payload >> 1, input)?,
                (Op::Message, layout) => return self.read(layout, input, space),
                _ => {
                    return Err(ReplicationError::damaged(
                        "the stream of messages holds something else",
                    ));
                }
            }
        }
    }
}
