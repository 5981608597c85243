//! The format of a packet. Numbers are postcard's varints, unless a fixed size in bytes follows a colon. Fields in
//! brackets are present only if a flag says so.
//!
//! ```text
//! packet  = flags:u8 body check:3
//! hello   = session:8                                       from a client that has no connection yet
//! unknown = tag:4                                           from a server that does not know this connection
//! down    = tag:4 number step [session:8] [room] [ack] chunks   from the server
//! up      = tag:4 number ack [refusal] chunks                from the client
//! room    = first_packet token:8
//! chunk   = (payload << 3 | op) and what the op calls for
//! ```
//!
//! A *room* is one visit of the client to one of the server's spaces. A *session* is a random id by which a client asks
//! for a connection. The *tag* is the connection's id. The server picks it at random when it receives a new session,
//! and sends the session beside it until the client has answered. Nothing in this format is stored, so it may change
//! with the library.
//!
//! A *layout* describes the fields of a type. An *update* is the packets that one side sends in one step. An entity's
//! *birth* tells it from another that had the same handle before the space was restored.

use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::{Result, ensure};
use crate::Entity;
use crate::codec::{Input, put};
use crate::entity::SpaceId;

/// The format's version. It seeds the checksum, so that the packets of another format are refused.
const FORMAT: u64 = 1;
pub(super) const CHECK_BYTES: usize = 3;
/// The most bytes that a packet's header and checksum can take.
pub(super) const MOST_OVERHEAD: usize = 96;

/// After this many steps without a packet from the other side, a connection counts as broken until one comes.
pub(super) const MOST_SILENCE: u64 = 256;

/// The kinds of packet, in the top two bits of the flags.
pub(super) const KIND: u8 = 0xC0;
pub(super) const DOWN: u8 = 0x00;
pub(super) const UP: u8 = 0x40;
pub(super) const HELLO: u8 = 0x80;
pub(super) const UNKNOWN: u8 = 0xC0;

pub(super) const HAS_SESSION: u8 = 1;
pub(super) const HAS_ROOM: u8 = 2;
pub(super) const HAS_ACK: u8 = 4;
/// The packet is the first of its update.
pub(super) const IS_FIRST: u8 = 8;
/// The packet is the last of an update that has left nothing waiting.
pub(super) const IS_LAST: u8 = 16;
/// In a client's packet: the client is waiting for an acknowledgement.
pub(super) const WANTS_ACK: u8 = 1;
/// In a client's packet: the client has refused the server's version of a type.
pub(super) const HAS_REFUSAL: u8 = 2;

/// What a chunk of a packet is. The first four are *records*, whose payload is the difference from the previous
/// record's entity index to their own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op {
    /// `generation (birth << 1 | is_owned) parts`: all of an entity.
    Create,
    /// `parts`: what has changed in an entity since the last record that the client acknowledged.
    Update,
    /// `fields`: an update of the same fields of one component as in the previous record.
    Repeat,
    /// The entity has died, or has left the client's view.
    Gone,
    /// `bytes`: a layout or a name, under the number in the payload.
    Definition,
    /// `context fields`: a message, whose layout is the payload.
    Message,
    /// `offset bytes`: a piece of the stream that the payload names.
    Piece,
    /// `layout context fields`: the input whose number is the payload.
    Input,
}

impl Op {
    #[inline]
    pub(super) fn put(self, bytes: &mut Vec<u8>, payload: u64) {
        match payload << 3 | self as u64 {
            // A fast path: the varint of a number below 128 is a single byte, and most records begin with one.
            head @ ..128 => bytes.push(head as u8),
            head => put(bytes, &head),
        }
    }

    /// Writes the start of a record.
    #[inline]
    pub(super) fn put_record(self, bytes: &mut Vec<u8>, previous: u32, index: u32) {
        let step = index.wrapping_sub(previous).cast_signed();
        self.put(bytes, ((step << 1) ^ (step >> 31)).cast_unsigned().into());
    }

    /// The entity index that [`Self::put_record`] encoded as `payload`.
    pub(super) fn index_of(previous: u32, payload: u64) -> u32 {
        let zigzag = payload as u32;
        previous.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg())
    }

    pub(super) fn take(input: &mut Input<'_>) -> Result<(Self, u64)> {
        use Op::*;
        let head: u64 = input.take()?;
        Ok((
            [Create, Update, Repeat, Gone, Definition, Message, Piece, Input][head as usize & 7],
            head >> 3,
        ))
    }
}

/// What one part of a record is. It is written as `payload << 3 | kind << 1 | is_last`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PartKind {
    /// `fields`: all of a component, whose layout is the payload.
    Whole,
    /// `mask fields`: the fields that the mask has a bit for.
    Fields,
    /// The entity has lost the component with this layout.
    Removed,
    /// `[input] handles`: the payload is `count << 1 | has_input`. The handles are targets of the entity's relations
    /// that the client may not have received yet, and the input is the last that the server has applied to an entity
    /// that the client owns.
    Extras,
}

impl PartKind {
    #[inline]
    pub(super) fn put(self, bytes: &mut Vec<u8>, payload: u64, is_last: bool) {
        put(bytes, &(payload << 3 | (self as u64) << 1 | u64::from(is_last)));
    }

    /// Returns the payload, the kind, and whether the part is the last of its record.
    pub(super) fn take(input: &mut Input<'_>) -> Result<(u64, Self, bool)> {
        let head: u64 = input.take()?;
        Ok((
            head >> 3,
            [Self::Whole, Self::Fields, Self::Removed, Self::Extras][head as usize >> 1 & 3],
            head & 1 != 0,
        ))
    }
}

/// One of the two channels of a connection. Each lane has its own dictionary of definitions and its own reliable
/// stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// Events, requests and inputs. This lane lasts as long as the connection.
    Messages,
    /// The state of entities and resources. This lane starts afresh with each room.
    State,
}

impl Lane {
    pub(super) fn of(bit: u64) -> Self {
        if bit & 1 == 0 { Self::Messages } else { Self::State }
    }
}

/// A reserved entity index, under which a space's resources are sent as if they were one entity's components.
pub(super) const RESOURCES: u32 = u32::MAX;

/// One of the server's entities, without its space.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Handle {
    pub index: u32,
    pub generation: u16,
}

impl Handle {
    pub(super) fn of(entity: Entity) -> Self {
        Self { index: entity.index, generation: entity.generation }
    }

    pub(super) fn within(self, space: SpaceId) -> Entity {
        Entity { index: self.index, generation: self.generation, space }
    }
}

/// Ends the packet that begins at `start` with its checksum.
pub(super) fn seal(bytes: &mut Vec<u8>, start: usize) {
    let check = xxh3_64_with_seed(&bytes[start..], FORMAT).to_le_bytes();
    bytes.extend_from_slice(&check[..CHECK_BYTES]);
}

/// A packet's flags and its body.
pub(super) fn open(packet: &[u8]) -> Result<(u8, Input<'_>)> {
    ensure(
        (1 + CHECK_BYTES..=usize::from(u16::MAX)).contains(&packet.len()),
        "no packet has that length",
    )?;
    let (checked, check) = packet.split_at(packet.len() - CHECK_BYTES);
    let expected = xxh3_64_with_seed(checked, FORMAT).to_le_bytes();
    ensure(check == &expected[..CHECK_BYTES], "its check does not match")?;
    Ok((checked[0], Input::new(&checked[1..])))
}

/// A number that no other connection is likely to draw. It is no part of any simulation.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one(SpaceId::fresh())
}

/// A hash of a space's id, keyed for this process. Plain ids repeat between processes, so a client could mistake one of
/// its own spaces for the server's.
pub(super) fn token(space: SpaceId) -> u64 {
    static KEY: std::sync::LazyLock<RandomState> = std::sync::LazyLock::new(RandomState::new);
    KEY.hash_one(space)
}
