//! A client's inputs: sending them until they have arrived, and replaying those that the server has yet to apply.

use std::collections::VecDeque;

use super::messages::{Letter, Outbox};
use super::packer::Packer;
use super::wire::Op;
use crate::{AnyComponent, Entity, Schedule, Space};

/// The most inputs that are kept for replay.
const MOST_KEPT: usize = 256;
/// The most unacknowledged inputs that one packet carries.
const MOST_REPEATED: u64 = 32;

/// The systems that act on an input, and the length of one step.
pub(super) struct Predictor {
    pub schedule: Schedule,
    pub seconds: f32,
}

impl Predictor {
    /// Runs one step for each input. Each owned entity comes with the number of the last input that the server has
    /// applied to it, and is given only the later ones.
    fn run<'a>(
        &self,
        space: &mut Space,
        owned: &[(Entity, u64)],
        inputs: impl IntoIterator<Item = &'a (u64, AnyComponent, Letter)>,
    ) {
        let mut input_type = None;
        for (number, input, _) in inputs {
            for &(entity, _) in owned.iter().filter(|&&(_, applied)| applied < *number) {
                // This fails only if the entity has died.
                _ = space.insert_any(entity, input.try_clone().expect("an input is Clone"));
            }
            input_type = Some(input.ty());
            self.schedule.run_inside(space, self.seconds);
        }
        // An input that stayed would keep moving its entity after the client had stopped owning it.
        if let Some(ty) = input_type {
            owned.iter().for_each(|&(entity, _)| _ = space.remove_type(entity, ty));
        }
    }
}

/// The inputs of one connection. They are numbered from 1.
#[derive(Default)]
pub(super) struct Inputs {
    kept: VecDeque<(u64, AnyComponent, Letter)>,
    last: u64,
    /// The number of the last input that is known to have reached the server.
    pub delivered: u64,
}

impl Inputs {
    pub(super) fn push(&mut self, input: AnyComponent, letter: Letter) {
        if self.kept.len() == MOST_KEPT {
            self.kept.pop_front();
        }
        self.last += 1;
        self.kept.push_back((self.last, input, letter));
    }

    pub(super) fn are_all_delivered(&self) -> bool {
        self.delivered >= self.last
    }

    /// Adds the inputs that may not have arrived to the packet that is being filled, so that one lost packet delays
    /// none of them.
    pub(super) fn send(&self, outbox: &Outbox, packer: &mut Packer<'_>) {
        let skipped = self.delivered.max(self.last.saturating_sub(MOST_REPEATED));
        for (number, _, letter) in self.kept.iter().skip_while(|(number, ..)| *number <= skipped) {
            if !outbox.send_letter(letter, packer, Op::Input, *number) {
                return;
            }
            packer.cargo.last_input = *number;
        }
    }

    pub(super) fn predict_last(
        &self,
        predictor: &Predictor,
        space: &mut Space,
        owned: &[(Entity, u64)],
    ) {
        if !owned.is_empty() {
            predictor.run(space, owned, self.kept.back());
        }
    }

    /// Replays on the owned entities the inputs that came after the states that the server has sent.
    pub(super) fn replay(
        &mut self,
        predictor: &Predictor,
        space: &mut Space,
        owned: &[(Entity, u64)],
    ) {
        let Some(applied) = owned.iter().map(|&(_, applied)| applied).min() else { return };
        while self.kept.pop_front_if(|(number, ..)| *number <= applied).is_some() {}
        self.delivered = self.delivered.max(applied.min(self.last));
        predictor.run(space, owned, &self.kept);
    }
}
