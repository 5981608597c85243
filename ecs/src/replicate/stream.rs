//! Items of any length, delivered once and in order. They are laid end to end, and sent in pieces that fit packets.
//!
//! A connection has one such stream for each *lane*: one for messages, and one for entity state.

use std::collections::VecDeque;
use std::ops::Range;

use super::error::{Result, ensure};
use super::link::Ranges;
use super::packer::Packer;
use super::wire::{Lane, Op};
use crate::codec::{Input, put};

/// How many bytes a sender may go beyond the first byte that has not been acknowledged.
const WINDOW: u64 = 1 << 18;
/// The most bytes that a piece's opcode, offset and length take.
const PIECE_OVERHEAD: usize = 12;
/// The most gaps that a receiver keeps track of. An honest sender stays far below it.
const MOST_GAPS: usize = 4096;

#[derive(Default)]
pub(super) struct Sender {
    /// The stream from the first unacknowledged byte on.
    bytes: VecDeque<u8>,
    /// The offset in the stream of the first unacknowledged byte.
    pub settled: u64,
    /// The offset of the first byte that has never been sent.
    unsent: u64,
    arrived: Ranges,
    lost: VecDeque<Range<u64>>,
}

impl Sender {
    /// Appends an item, and returns the offset at which it ends.
    pub(super) fn push(&mut self, item: &[u8]) -> u64 {
        let mut length = Vec::new();
        put(&mut length, &item.len());
        self.bytes.extend(length.iter().chain(item));
        self.settled + self.bytes.len() as u64
    }

    /// How many bytes are yet to be acknowledged.
    pub(super) fn backlog(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn note_arrival(&mut self, piece: Range<u64>) {
        self.arrived.insert(piece);
        let settled = self.arrived.take_from(self.settled);
        self.bytes.drain(..(settled - self.settled) as usize);
        self.settled = settled;
    }

    pub(super) fn note_loss(&mut self, piece: Range<u64>) {
        self.lost.push_back(piece);
    }

    /// Sends what was lost and then what is new, until that or the budget runs out, or about `most` bytes are sent.
    pub(super) fn send(&mut self, lane: Lane, packer: &mut Packer<'_>, mut most: usize) {
        let end = self.settled + WINDOW.min(self.bytes.len() as u64);
        while most > 0 {
            let range = self.lost.front().cloned().unwrap_or(self.unsent..end);
            if range.is_empty() || !packer.make_room(PIECE_OVERHEAD + 16) {
                return;
            }
            let len =
                (packer.room() - PIECE_OVERHEAD).min(most).min((range.end - range.start) as usize);
            let piece = range.start..range.start + len as u64;
            Op::Piece.put(packer.bytes(), lane as u64);
            put(packer.bytes(), &(piece.start, len));
            let first = (piece.start - self.settled) as usize;
            packer.bytes().extend(self.bytes.range(first..first + len));

            match self.lost.front_mut() {
                Some(lost) if lost.end > piece.end => lost.start = piece.end,
                Some(_) => _ = self.lost.pop_front(),
                None => self.unsent = piece.end,
            }
            packer.cargo.pieces.push((lane, piece));
            most -= len;
        }
    }
}

pub(super) struct Receiver {
    /// The stream from the offset `start` on.
    bytes: Vec<u8>,
    start: u64,
    /// The offset up to which `take_item` has returned the bytes.
    taken: u64,
    /// The offset up to which all bytes have arrived.
    whole: u64,
    arrived: Ranges,
    /// The longest item that the receiver accepts.
    most: usize,
}

impl Receiver {
    pub(super) fn new(most: usize) -> Self {
        Self { bytes: Vec::new(), start: 0, taken: 0, whole: 0, arrived: Ranges::default(), most }
    }

    /// Reads a piece from a packet, after its opcode.
    pub(super) fn read_piece(&mut self, input: &mut Input<'_>) -> Result {
        let (offset, piece): (u64, &[u8]) = input.take()?;
        let end = offset.saturating_add(piece.len() as u64);
        let is_within =
            end <= self.whole + WINDOW && self.whole - self.taken <= self.most as u64 + WINDOW;
        ensure(is_within && self.arrived.0.len() < MOST_GAPS, "a piece is too far ahead")?;
        if end <= self.whole {
            return Ok(());
        }
        // The buffer is compacted only once at least half of it has been consumed, so that the amortised cost of a byte
        // stays constant.
        if 2 * (self.taken - self.start) as usize >= self.bytes.len() {
            self.bytes.drain(..(self.taken - self.start) as usize);
            self.start = self.taken;
        }
        let first = offset.max(self.whole);
        let place = (first - self.start) as usize..(end - self.start) as usize;
        self.bytes.resize(self.bytes.len().max(place.end), 0);
        self.bytes[place].copy_from_slice(&piece[(first - offset) as usize..]);
        self.arrived.insert(first..end);
        self.whole = self.arrived.take_from(self.whole);
        Ok(())
    }

    /// The next item, if all of it has arrived.
    pub(super) fn take_item(&mut self) -> Result<Option<Vec<u8>>> {
        let mut input = Input::new(
            &self.bytes[(self.taken - self.start) as usize..(self.whole - self.start) as usize],
        );
        let Ok(len) = input.take::<usize>() else { return Ok(None) };
        ensure(len <= self.most, "an item is too long")?;
        let Some(item) = input.rest().get(..len) else { return Ok(None) };
        self.taken = self.whole - (input.rest().len() - len) as u64;
        Ok(Some(item.to_vec()))
    }
}
