//! Sends an entity's change by copying its [patch](super::journal::Patch), which was prepared once for all clients. The
//! packet gets the same bytes as if the `records` module had encoded the change for this client alone. Nearly all of a
//! server's time for a client is spent here.

use super::journal::Patch;
use super::ledger::Ledger;
use super::packer::{Packer, Previous};
use super::roster::{Seen, Ticket};
use super::wire::{Op, PartKind};
use crate::codec::put;

/// The most bytes that precede a patch in a packet: the opcode, the component's header and the mask of fields.
const OVERHEAD: usize = 24;
/// A patch of up to this many bytes is copied as a block of this size, which needs no call to `memcpy`.
const BLOCK: usize = 32;

impl Patch {
    /// The most bytes that the patch takes in a packet.
    #[inline]
    pub(super) fn most_bytes(&self) -> usize {
        OVERHEAD + self.bytes.len()
    }
}

/// Sends a patch, if it is enough to bring the client's copy of the entity up to date and it fits the packet that is
/// being filled. Returns whether it was sent.
#[inline(always)]
pub(super) fn send_patch(
    patch: &Patch,
    (ticket, seen): (Ticket, &mut Seen),
    ledger: &Ledger,
    packer: &mut Packer<'_>,
) -> bool {
    let is_ordinary = seen.stay.is_some_and(|stay| !stay.is_owned) && !seen.is_streaming;
    let is_enough = (patch.base..ledger.changes.version).contains(&seen.acknowledged);
    let (from, len) = (&ledger.changes.bytes[patch.bytes.start as usize..], patch.bytes.len());
    if !is_ordinary || !is_enough || packer.room() < patch.most_bytes() {
        return false;
    }
    let shape = (patch.mask != 0).then_some((patch.layout, patch.mask));
    let previous = std::mem::replace(&mut packer.previous, Previous { index: ticket.index, shape });
    let bytes = packer.bytes();
    if shape.is_some() && shape == previous.shape {
        Op::Repeat.put_record(bytes, previous.index, ticket.index);
    } else {
        Op::Update.put_record(bytes, previous.index, ticket.index);
        if shape.is_some() {
            PartKind::Fields.put(bytes, patch.layout.into(), true);
            put(bytes, &patch.mask);
        }
    }
    match from.first_chunk::<BLOCK>() {
        Some(block) if len <= BLOCK => {
            bytes.extend_from_slice(block);
            bytes.truncate(bytes.len() - (BLOCK - len));
        }
        _ => bytes.extend_from_slice(&from[..len]),
    }
    packer.note_record(ticket, ledger.scribe.version);
    (seen.sent, seen.last_packet) = (ledger.scribe.version, packer.number());
    true
}
