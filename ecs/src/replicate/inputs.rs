//! The inputs of one client that have reached the server, and wait for their steps.
//!
//! The server applies one input a step, and the client sends one a step. So the queue never gets shorter by itself, and
//! each input that waits in it is one more step of lag for the player.

use std::collections::VecDeque;

use crate::AnyComponent;

/// The most inputs that wait. Beyond that the oldest is dropped.
const MOST_WAITING: usize = 32;
/// This many inputs may wait indefinitely, to absorb the network's jitter.
const SLACK: usize = 4;
/// After this many steps in a row with more than `SLACK` inputs waiting, the excess is dropped.
const PATIENCE: u32 = 60;

#[derive(Default)]
pub(super) struct InputQueue {
    /// Each input with its number.
    waiting: VecDeque<(u64, AnyComponent)>,
    /// For how many steps in a row more than `SLACK` inputs have been waiting.
    steps_behind: u32,
    /// The smallest excess over `SLACK` during those steps, which is how many inputs will be dropped.
    least_excess: usize,
}

impl InputQueue {
    pub(super) fn push(&mut self, number: u64, input: AnyComponent) {
        if self.waiting.len() == MOST_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back((number, input));
    }

    /// Takes the input for one step.
    pub(super) fn pop(&mut self) -> Option<(u64, AnyComponent)> {
        let excess = self.waiting.len().saturating_sub(SLACK);
        self.least_excess =
            if self.steps_behind == 0 { excess } else { self.least_excess.min(excess) };
        self.steps_behind = if excess == 0 { 0 } else { self.steps_behind + 1 };
        if self.steps_behind == PATIENCE {
            self.waiting.drain(..self.least_excess);
            self.steps_behind = 0;
        }
        self.waiting.pop_front()
    }
}
