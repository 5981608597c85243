//! Plays a replicated character on a client.
//!
//! The server's values of an `Animator` arrive unevenly, and some never do. Showing them as they come would stutter,
//! and playing on from each would pass some marks twice and skip others. So a client plays a copy of its own, takes
//! from the server's values what has been started and stopped, and bends the copy's speed to stay level with them.

use serde::{Deserialize, Serialize};
use spaces_ecs::Component;

use super::animator::{Animator, Layer};

/// The most seconds by which a layer may trail or lead the server's. A greater difference is taken for a seek, and the
/// layer jumps.
const MOST_LAG: f32 = 0.5;
/// About how many seconds a layer takes to make up a lag.
const SETTLING_TIME: f32 = 0.2;
/// The most by which a layer's speed is bent for that, as a fraction of its speed.
const MOST_BEND: f32 = 0.5;

/// What a client plays of a replicated [`Animator`].
///
/// The [`animation_plugin`](crate::animation_plugin) gives one to each [`Replicated`](spaces_ecs::Replicated) character,
/// whose `Animator` then stays as the server has sent it. Drawing, sockets, bounds and clip events follow the playhead,
/// which runs smoothly and passes each mark once, however the packets arrive.
///
/// A client cannot know of a change before it arrives. So it may hear a mark or the end of a clip that the server has
/// just interrupted. Where that matters to the game, let the server send an event.
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Playhead")]
pub struct Playhead {
    pub(super) animator: Animator,
    /// For each layer, by how many seconds of its clip the server's is further on.
    pub(super) lags: Vec<f32>,
    /// The layers of the server's latest value, and its count of ended clips.
    received: Vec<Layer>,
    received_ends: u8,
}

/// What a playhead needs of the system that plays it.
pub(super) trait Player {
    /// The length of a layer's clip, unless the clip is missing.
    fn duration(&self, layer: &Layer) -> Option<f32>;
    /// Moves a layer on by some seconds of its clip at once, and sends the events that it passes.
    fn catch_up(&mut self, layer: &mut Layer, travel: f32);
}

impl Playhead {
    /// The layers as the client shows them. Pass this to a [`Poser`](crate::Poser) for the pose that is drawn.
    pub fn animator(&self) -> &Animator {
        &self.animator
    }

    /// A playhead for a character that has just come into view. Its clips that have ended send no events.
    pub(super) fn new(server: &Animator) -> Self {
        let mut animator = server.clone();
        animator.layers.retain(|layer| layer.ended);
        Self {
            lags: vec![0.0; animator.layers.len()],
            received: animator.layers.clone(),
            received_ends: server.ends,
            animator,
        }
    }

    /// Takes in the server's value, if that has changed since the last call.
    pub(super) fn follow(&mut self, server: &Animator, player: &mut impl Player) {
        if server.skeleton != self.animator.skeleton {
            *self = Self::new(server);
        }
        (self.animator.root_motion, self.animator.root_turns) =
            (server.root_motion, server.root_turns);
        if server.layers == self.received && server.ends == self.received_ends {
            return;
        }
        let mut own = Vec::from_iter(self.animator.layers.drain(..).zip(self.lags.drain(..)));
        let ended = Vec::from_iter(self.received.iter().copied().filter(|layer| layer.ended));
        let (mut started, mut unseen_ends) =
            (Vec::new(), server.ends.wrapping_sub(self.received_ends));
        for &latest in &server.layers {
            let earlier = self.received.iter().position(|earlier| earlier.plays_same_clip(&latest));
            let earlier = earlier.map(|position| self.received.remove(position));
            let duration = player.duration(&latest);
            let earlier = earlier.filter(|earlier| !has_restarted(earlier, &latest));
            if latest.ended && earlier.is_none_or(|earlier| !earlier.ended) {
                unseen_ends = unseen_ends.saturating_sub(1);
            }
            let (layer, lag) = if earlier.is_none() {
                started.push(self.animator.layers.len());
                begin(latest, duration)
            } else if let Some(position) =
                own.iter().position(|(own, _)| own.plays_same_clip(&latest))
            {
                go_on(own.remove(position).0, latest, duration)
            } else if latest.is_leaving() || (latest.once && latest.fade_out > 0.0) {
                // The client is a little ahead, and has faded this layer away already.
                continue;
            } else {
                (latest, 0.0)
            };
            self.animator.layers.push(layer);
            self.lags.push(lag);
        }
        finish_stopped(own, &ended, unseen_ends, player);
        for position in started {
            player.catch_up(
                &mut self.animator.layers[position],
                std::mem::take(&mut self.lags[position]),
            );
        }
        self.received.clone_from(&server.layers);
        self.received_ends = server.ends;
    }
}

/// Plays the client's copies of the layers that the server has stopped, each with its lag, as far as the server did.
///
/// `ended` lists the layers that the server's previous value showed at their ends. `unseen_ends` more have ended since
/// then, and those are the ones that were nearest to it.
fn finish_stopped(
    stopped: Vec<(Layer, f32)>,
    ended: &[Layer],
    mut unseen_ends: u8,
    player: &mut impl Player,
) {
    let seconds_left = |layer: &Layer| {
        let end = if layer.speed > 0.0 { player.duration(layer)? } else { 0.0 };
        (layer.once && layer.speed != 0.0).then(|| (end - layer.time) / layer.speed)
    };
    let mut stopped =
        Vec::from_iter(stopped.into_iter().map(|(layer, lag)| (layer, lag, seconds_left(&layer))));
    stopped.sort_by(|(.., a), (.., b)| a.unwrap_or(0.0).total_cmp(&b.unwrap_or(0.0)));
    for (mut layer, mut lag, seconds_left) in stopped {
        let was_seen_to_end = ended.iter().any(|other| other.plays_same_clip(&layer));
        if let Some(seconds) = seconds_left
            && (was_seen_to_end || unseen_ends > 0)
        {
            unseen_ends -= u8::from(!was_seen_to_end);
            // This goes a second too far, so that rounding cannot stop it short.
            lag = (seconds + 1.0) * layer.speed;
        }
        if lag * layer.speed > 0.0 {
            player.catch_up(&mut layer, lag);
        }
    }
}

/// Takes from a layer's lag the part that one step makes up.
pub(super) fn take_from_lag(lag: &mut f32, layer: &Layer, seconds: f32) -> f32 {
    let most = (MOST_BEND * layer.speed * seconds).abs();
    let part = (*lag * (seconds / SETTLING_TIME).min(1.0)).max(-most).min(most);
    *lag -= part;
    part
}

/// Whether the server has played a clip again between two of its values. A loop has no end to start again from.
fn has_restarted(earlier: &Layer, latest: &Layer) -> bool {
    let has_gone_back =
        (latest.time - earlier.time) * latest.speed < 0.0 || (earlier.ended && !latest.ended);
    latest.once
        && (earlier.start != latest.start || (earlier.speed * latest.speed > 0.0 && has_gone_back))
}

fn is_small(lag: f32, layer: &Layer) -> bool {
    lag.abs() < MOST_LAG * layer.speed.abs()
}

/// The client's copy of a layer that the server has started, with its lag. It goes back to where the server began, so
/// that the marks there are heard.
fn begin(latest: Layer, duration: Option<f32>) -> (Layer, f32) {
    let Some(duration) = duration else { return (latest, 0.0) };
    let rewound = Layer { time: latest.start, ended: false, ..latest };
    let mut lag = latest.time_within(duration) - rewound.time_within(duration);
    if !latest.once && lag * latest.speed < 0.0 {
        lag += duration.copysign(latest.speed);
    }
    if lag * latest.speed >= 0.0 && is_small(lag, &latest) {
        (rewound, lag)
    } else {
        (Layer { ended: false, ..latest }, 0.0)
    }
}

/// The client's copy of a layer that it is playing already, with its lag.
fn go_on(own: Layer, latest: Layer, duration: Option<f32>) -> (Layer, f32) {
    let Some(duration) = duration else { return (latest, 0.0) };
    let mut lag = latest.time_within(duration) - own.time_within(duration);
    if !latest.once {
        // A loop is level with the server's in whichever lap is nearest.
        lag -= (lag / duration).round() * duration;
    }
    if !is_small(lag, &latest) {
        return (Layer { ended: own.ended && latest.ended, ..latest }, 0.0);
    }
    let mut layer = Layer { time: own.time, ended: own.ended, ..latest };
    let is_fading_out_early =
        own.ended && own.is_leaving() && !latest.ended && latest.fade_out > 0.0;
    if is_fading_out_early
        || (own.goal() == latest.goal() && own.is_leaving() == latest.is_leaving())
    {
        (layer.weight, layer.fade_to, layer.fade_left) = (own.weight, own.fade_to, own.fade_left);
    }
    // A clip that has ended early waits for the server's, and must not be pulled back into playing.
    let is_waiting = own.ended && own.speed * latest.speed > 0.0;
    (layer, if is_waiting { 0.0 } else { lag })
}
