//! The order in which the entities that have changed are sent, when the budget does not cover them all.
//!
//! This is weighted fair queueing. Each entity gets a deadline in virtual time, which is later for a lower priority,
//! and the earliest is sent first. Sending an entity advances virtual time, by an amount inversely proportional to the
//! total weight that is waiting. So entities are sent about as often as their priorities say, and none starves.
//!
//! An entity is identified by its *place*: its slot in the `Roster`, which tracks what one client has been sent.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// How far away the deadline of an entity with the default priority is.
pub(super) const DEFAULT_DELAY: u64 = 1 << 24;
/// The weight of such an entity. That of the lowest priority is 1.
const DEFAULT_WEIGHT: u64 = 1024;

#[derive(Default)]
pub(super) struct Queue {
    now: u64,
    /// The sum of the weights of all that are waiting.
    weight: u64,
    /// The deadline and the place in the roster of each entity with the default priority. These deadlines are pushed in
    /// ascending order, so they need no heap.
    ordinary: VecDeque<(u64, u32)>,
    /// The deadline, the place and the weight of each entity with another priority.
    others: BinaryHeap<Reverse<(u64, u32, u64)>>,
}

impl Queue {
    /// `delay` is not 0.
    #[inline]
    pub(super) fn push(&mut self, place: u32, delay: u64) {
        let deadline = self.now.saturating_add(delay);
        if delay == DEFAULT_DELAY {
            self.weight += DEFAULT_WEIGHT;
            self.ordinary.push_back((deadline, place));
        } else {
            let weight = (DEFAULT_DELAY * DEFAULT_WEIGHT / delay).max(1);
            self.weight += weight;
            self.others.push(Reverse((deadline, place, weight)));
        }
    }

    #[inline]
    fn is_ordinary_next(&self) -> bool {
        match (self.ordinary.front(), self.others.peek()) {
            (Some(ordinary), Some(Reverse(other))) => ordinary.0 <= other.0,
            (_, other) => other.is_none(),
        }
    }

    /// The place in the roster of the entity that is to be sent next.
    #[inline]
    pub(super) fn peek(&self) -> Option<u32> {
        match self.is_ordinary_next() {
            true => self.ordinary.front().map(|&(_, place)| place),
            false => self.others.peek().map(|&Reverse((_, place, _))| place),
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        let weight = match self.is_ordinary_next() {
            true => self.ordinary.pop_front().map(|_| DEFAULT_WEIGHT),
            false => self.others.pop().map(|Reverse((.., weight))| weight),
        };
        let Some(weight) = weight else { return };
        let elapsed = (DEFAULT_DELAY * DEFAULT_WEIGHT).div_ceil(self.weight);
        self.weight -= weight;
        // Virtual time is reset whenever the queue is empty, so that it does not overflow.
        self.now = if self.weight == 0 { 0 } else { self.now.saturating_add(elapsed) };
    }
}
