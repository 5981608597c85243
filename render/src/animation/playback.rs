//! Advances one layer's time and weight.
//!
//! A step covers a half-open interval of time, and the next starts exactly where it ended. So each moment of a clip is
//! in exactly one step, whatever the steps' lengths.
//!
//! A *lap* is one pass through a looping clip. A *mark* is a named time in a clip, at which an event is sent.

use super::animator::Layer;
use super::clip::Clip;

/// The most laps of a loop for which one step sends marks and applies root motion. Further laps only advance the time.
const MOST_LAPS: u32 = 1024;

/// An interval of a clip that a step has played, within one lap.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub from: f32,
    pub to: f32,
    /// Whether the interval reaches an end of the clip. It then includes `to`, which no later interval will cover.
    arrives: bool,
}

impl Stretch {
    /// Visits the names of the marks in the interval, in the order in which they were passed.
    pub fn for_each_mark(self, clip: &Clip, mut visit: impl FnMut(&str)) {
        let marks = clip.marks();
        let first = marks.partition_point(|(time, _)| *time < self.from.min(self.to));
        let end = marks.partition_point(|(time, _)| *time <= self.from.max(self.to));
        let passed = marks[first..end].iter().filter(|(time, _)| self.arrives || *time != self.to);
        if self.from <= self.to {
            passed.for_each(|(_, name)| visit(name));
        } else {
            passed.rev().for_each(|(_, name)| visit(name));
        }
    }
}

/// What became of a layer in a step.
pub(super) struct Outcome {
    pub has_ended: bool,
    pub is_gone: bool,
}

impl Layer {
    /// Plays for `seconds` at the layer's speed, plus `extra` seconds of clip time, by which a client catches up with
    /// the server. Calls `visit` with each interval of the clip that is played.
    pub(super) fn advance(
        &mut self,
        duration: f32,
        seconds: f32,
        extra: f32,
        visit: impl FnMut(Stretch),
    ) -> Outcome {
        // A layer that is fading out plays only until its fade ends. Otherwise a long step would send marks that
        // several short steps would not.
        let played = if self.is_leaving() { seconds.min(self.fade_left) } else { seconds };
        let (travel, had_ended) =
            (f64::from(played) * f64::from(self.speed) + f64::from(extra), self.ended);
        let mut since_end = 0.0;
        if travel != 0.0 && travel.is_finite() {
            if !self.has_begun {
                (self.start, self.has_begun) = (self.time, true);
            }
            if self.once {
                since_end =
                    (self.play_once(duration, travel, visit) / f64::from(self.speed)) as f32;
            } else if duration > 0.0 {
                self.play_loop(duration, travel, visit);
            }
        }
        let has_ended = self.ended && !had_ended;
        if has_ended && self.fade_out > 0.0 && !self.is_leaving() {
            self.advance_fade(seconds - since_end);
            self.fade(0.0, self.fade_out);
            return Outcome { has_ended, is_gone: self.advance_fade(since_end) };
        }
        Outcome { has_ended, is_gone: self.advance_fade(seconds) }
    }

    /// Returns how far past its end the clip would have gone.
    fn play_once(&mut self, duration: f32, travel: f64, mut visit: impl FnMut(Stretch)) -> f64 {
        let from = self.time_within(duration);
        let unbounded = f64::from(from) + travel;
        let to = (unbounded as f32).clamp(0.0, duration);
        let is_at_end = to == if travel > 0.0 { duration } else { 0.0 };
        if from != to {
            // Game code has changed the time or reversed the speed, so the clip can end again.
            self.ended = false;
        }
        if !self.ended {
            visit(Stretch { from, to, arrives: is_at_end });
        }
        self.time = to;
        self.ended = is_at_end;
        unbounded - f64::from(to)
    }

    fn play_loop(&mut self, duration: f32, travel: f64, mut visit: impl FnMut(Stretch)) {
        let (start, end) = if travel > 0.0 { (0.0, duration) } else { (duration, 0.0) };
        let (mut from, length) = (self.time_within(duration), f64::from(duration));
        let unbounded = f64::from(from) + travel;
        let mut laps = ((unbounded - f64::from(start)).abs() / length).floor();
        let mut to = ((unbounded - (laps * length).copysign(travel)) as f32).clamp(0.0, duration);
        if to == end {
            (laps, to) = (laps + 1.0, start);
        }
        for _ in 0..(laps as u32).min(MOST_LAPS) {
            visit(Stretch { from, to: end, arrives: true });
            from = start;
        }
        visit(Stretch { from, to, arrives: false });
        (self.time, self.ended) = (to, false);
    }

    /// Returns whether the layer has faded away.
    pub(super) fn advance_fade(&mut self, seconds: f32) -> bool {
        if self.fade_left > 0.0 && seconds > 0.0 {
            if seconds >= self.fade_left {
                self.fade(self.fade_to, 0.0);
                return self.weight == 0.0;
            }
            self.weight += (self.fade_to - self.weight) * (seconds / self.fade_left);
            self.fade_left -= seconds;
        }
        false
    }
}
