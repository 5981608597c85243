//! Numbering packets, acknowledging them, and finding out which were lost.
//!
//! An acknowledgement lists ranges of packet numbers, newest first. A packet counts as lost if it is still
//! unacknowledged when the other side acknowledges a packet that was sent a few *updates* later. An update is all that
//! one side sends in a step. There is no timeout, so nothing is sent again to a peer that is silent, however long that
//! lasts.

use std::collections::VecDeque;
use std::ops::Range;

use super::error::{Result, ensure};
use super::roster::Ticket;
use super::wire::Lane;
use crate::codec::{Input, put};

/// The most packets that wait for an acknowledgement. Beyond that the oldest counts as lost.
const MOST_IN_FLIGHT: usize = 1 << 14;
/// The most ranges in an acknowledgement, and that a receiver remembers.
const MOST_RANGES: usize = 256;
/// A packet is acknowledged this many times, in case some acknowledgements are lost.
const REPEATS: usize = 8;
/// The bounds of a connection's *patience*: by how many updates a packet may arrive out of order before it counts as
/// lost. Patience starts at the lower bound, and grows when a packet that was counted as lost is acknowledged.
const PATIENCE: Range<u64> = 2..16;

/// A set of numbers, as ranges in ascending order that do not touch.
#[derive(Clone, Default)]
pub(super) struct Ranges(pub Vec<Range<u64>>);

impl Ranges {
    pub(super) fn contains(&self, number: u64) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= number))
            .is_some_and(|range| range.start <= number)
    }

    pub(super) fn insert(&mut self, mut new: Range<u64>) {
        let first = self.0.partition_point(|range| range.end < new.start);
        let end = self.0.partition_point(|range| range.start <= new.end);
        if first < end {
            new = new.start.min(self.0[first].start)..new.end.max(self.0[end - 1].end);
        }
        self.0.splice(first..end, [new]);
    }

    /// Takes out the range that holds `start`, if there is one, and returns where it ends.
    pub(super) fn take_from(&mut self, start: u64) -> u64 {
        let taken = self.0.partition_point(|range| range.start <= start);
        self.0.drain(..taken).map(|range| range.end).fold(start, u64::max)
    }
}

/// The packets that have arrived.
#[derive(Default)]
pub(super) struct Received {
    numbers: Ranges,
    /// Packets before this one have been forgotten, so any of them may be a repeat.
    floor: u64,
    /// For each of the latest acknowledgements, the lowest number that was new in it. The first element is for the next
    /// acknowledgement.
    lowest: [Option<u64>; REPEATS],
}

impl Received {
    pub(super) fn is_new(&self, number: u64) -> bool {
        number >= self.floor && !self.numbers.contains(number)
    }

    /// `number` must come from [`take_number`], whose limit keeps `number + 1` from overflowing.
    pub(super) fn insert(&mut self, number: u64) {
        self.numbers.insert(number..number + 1);
        if self.numbers.0.len() > MOST_RANGES {
            self.floor = self.numbers.0.remove(0).end;
        }
        self.lowest[0] = Some(self.lowest[0].map_or(number, |lowest| lowest.min(number)));
    }

    /// Writes an acknowledgement of no more than `most_bytes`, which is at least 32.
    pub(super) fn acknowledge(&mut self, bytes: &mut Vec<u8>, most_bytes: usize) {
        let lowest = self.lowest.iter().flatten().min().copied().unwrap_or(u64::MAX);
        self.lowest.rotate_right(1);
        self.lowest[0] = None;

        let (limit, mut previous) = (bytes.len() + most_bytes - 1, None);
        for range in self.numbers.0.iter().rev().take_while(|range| range.end > lowest) {
            let before = bytes.len();
            put(
                bytes,
                &(
                    range.end - range.start.max(lowest),
                    previous.map_or(range.end, |start| start - range.end),
                ),
            );
            if bytes.len() > limit {
                bytes.truncate(before);
                break;
            }
            previous = Some(range.start);
        }
        bytes.push(0);
    }
}

/// Reads a packet's number.
pub(super) fn take_number(input: &mut Input<'_>) -> Result<u64> {
    let number = input.take()?;
    ensure(number < 1 << 48, "its number is impossible").map(|()| number)
}

/// A summary of what a sent packet held, so that this can be sent again if the packet is lost, or marked as delivered.
#[derive(Default)]
pub(super) struct Cargo {
    pub definitions: Vec<(Lane, u32)>,
    pub pieces: Vec<(Lane, Range<u64>)>,
    /// Each entity that the packet had a record of, with that record's version.
    pub records: Vec<(Ticket, u64)>,
    /// The number of the packet's last input, or 0.
    pub last_input: u64,
}

impl Cargo {
    fn is_empty(&self) -> bool {
        self.definitions.is_empty()
            && self.pieces.is_empty()
            && self.records.is_empty()
            && self.last_input == 0
    }
}

struct Sent {
    number: u64,
    update: u64,
    /// The packet counts as lost if the other side acknowledges this number, or a later one, before it.
    overtaken_by: Option<u64>,
    cargo: Cargo,
}

/// The packets that have been sent.
pub(super) struct Flight {
    /// The number of the next packet.
    pub next: u64,
    /// The highest number that has been acknowledged, or 0.
    pub acknowledged: u64,
    updates: u64,
    patience: u64,
    /// The unacknowledged packets that have cargo, in ascending order.
    waiting: VecDeque<Sent>,
    /// The last few packets that were counted as lost. If one is acknowledged after all, the link reorders more than
    /// was allowed for.
    given_up: VecDeque<u64>,
}

impl Default for Flight {
    fn default() -> Self {
        let (waiting, given_up) = Default::default();
        Self { next: 1, acknowledged: 0, updates: 0, patience: PATIENCE.start, waiting, given_up }
    }
}

impl Flight {
    pub(super) fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Registers a sent packet under the number `next`, and advances `next`.
    pub(super) fn push(&mut self, cargo: Cargo) {
        if !cargo.is_empty() {
            self.waiting.push_back(Sent {
                number: self.next,
                update: self.updates,
                overtaken_by: None,
                cargo,
            });
        }
        self.next += 1;
    }

    /// Reads an acknowledgement, and calls `arrived` with the number and the cargo of each packet that it newly
    /// acknowledges.
    pub(super) fn read_acknowledgement(
        &mut self,
        input: &mut Input<'_>,
        mut arrived: impl FnMut(u64, Cargo),
    ) -> Result {
        let mut ranges = smallvec::SmallVec::<[Range<u64>; 8]>::new();
        while let len @ 1.. = input.take::<u64>()? {
            let gap: u64 = input.take()?;
            let end = ranges.last().map_or(gap, |later| later.start.saturating_sub(gap));
            ensure(
                len < end && end <= self.next && ranges.len() < MOST_RANGES,
                "it acknowledges what was never sent",
            )?;
            ranges.push(end - len..end);
        }
        for range in ranges {
            self.acknowledged = self.acknowledged.max(range.end - 1);
            let [first, end] = [range.start, range.end]
                .map(|bound| self.waiting.partition_point(|sent| sent.number < bound));
            self.waiting.drain(first..end).for_each(|sent| arrived(sent.number, sent.cargo));
            let given_up = self.given_up.len();
            self.given_up.retain(|number| !range.contains(number));
            self.patience =
                PATIENCE.end.min(self.patience + u64::from(self.given_up.len() < given_up));
        }
        Ok(())
    }

    /// Begins an update, and calls `lost` with the number and the cargo of each packet that now counts as lost.
    pub(super) fn begin_update(&mut self, mut lost: impl FnMut(u64, Cargo)) {
        self.updates += 1;
        if self.updates.is_multiple_of(256) {
            self.patience = PATIENCE.start.max(self.patience - 1);
        }
        let first_untimed = self.waiting.partition_point(|sent| sent.overtaken_by.is_some());
        let due = self
            .waiting
            .range_mut(first_untimed..)
            .take_while(|sent| sent.update + self.patience <= self.updates);
        due.for_each(|sent| sent.overtaken_by = Some(self.next));

        loop {
            let is_full = self.waiting.len() > MOST_IN_FLIGHT;
            let is_lost = |sent: &mut Sent| {
                is_full || sent.overtaken_by.is_some_and(|later| later <= self.acknowledged)
            };
            let Some(sent) = self.waiting.pop_front_if(is_lost) else { return };
            if self.given_up.len() == 16 {
                self.given_up.pop_front();
            }
            self.given_up.push_back(sent.number);
            lost(sent.number, sent.cargo);
        }
    }
}
