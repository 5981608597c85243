//! Plays a replicated character on a client.
//!
//! The server's values of an `Animator` arrive unevenly, and some never do. Showing them as they come would stutter,
//! and playing on from each would pass some marks twice and skip others. (A *mark* is a named time in a clip, at which
//! an event is sent.) So a client plays its own copy. It learns from the server's values which layers have started and
//! stopped, and adjusts the copy's speed to stay in sync with them.
//!
//! A layer's *lag* is the server's time in the clip minus the client's.

use serde::{Deserialize, Serialize};
use spaces_ecs::Component;

use super::animator::{Animator, Layer};

/// The most seconds by which a layer may trail or lead the server's. A greater difference is taken for a seek, and the
/// layer jumps.
const MOST_LAG: f32 = 0.5;
/// About how many seconds a layer takes to make up a lag.
const SETTLING_TIME: f32 = 0.2;
/// The most by which a layer's speed is adjusted to make up a lag, as a fraction of its speed.
const MOST_BEND: f32 = 0.5;

/// The client's own copy of a replicated [`Animator`], which it plays locally.
///
/// The [`animation_plugin`](crate::animation_plugin) gives one to each [`Replicated`](spaces_ecs::Replicated) character,
/// whose `Animator` then stays as the server has sent it. Drawing, sockets, bounds and clip events follow the playhead,
/// which runs smoothly and passes each mark once, however the packets arrive.
///
/// A client cannot know of a change before it arrives. So it may send the event for a mark, or for the end, of a clip
/// that the server has just interrupted. Where that matters to the game, let the server send an event.
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Playhead")]
pub struct Playhead {
    pub(super) animator: Animator,
    /// The lag of each layer, in seconds of its clip.
    pub(super) lags: Vec<f32>,
    /// The layers of the server's latest value.
    received: Vec<Layer>,
    /// The count of ended clips, `Animator::ends`, in the server's latest value.
    received_ends: u8,
}

/// What a playhead needs of the system that plays it.
pub(super) trait Player {
    /// The length of a layer's clip, unless the clip is missing.
    fn duration(&self, layer: &Layer) -> Option<f32>;
    /// Advances a layer at once by `travel` seconds of its clip, and sends the events for the marks and the end that it
    /// passes.
    fn catch_up(&mut self, layer: &mut Layer, travel: f32);
}

impl Playhead {
    /// The layers as the client shows them. Pass this to a [`Poser`](crate::Poser) for the pose that is drawn.
    pub fn animator(&self) -> &Animator {
        &self.animator
    }

    /// A playhead for a character that the client has just received. Clips that have already ended send no events. The
    /// other layers are added by `follow`, as if they had just started.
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
                go_on(own.remove(position), latest, player)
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

/// Plays the layers that the server has removed or restarted up to where the server's got, so that their last events
/// are sent. `stopped` holds the client's copies, each with its lag.
///
/// `ended` lists the layers that the server's previous value showed at their ends. `unseen_ends` counts the clips that
/// have ended since then without any received value showing it. They are assumed to be the layers with the least time
/// left.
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
            // Aim a second past the end, so that rounding cannot leave the layer short of it.
            lag = (seconds + 1.0) * layer.speed;
        }
        if lag * layer.speed > 0.0 {
            player.catch_up(&mut layer, lag);
        }
    }
}

/// Returns the extra clip time that a layer plays in this step to catch up, and subtracts it from `lag`.
pub(super) fn take_from_lag(lag: &mut f32, layer: &Layer, seconds: f32) -> f32 {
    let most = (MOST_BEND * layer.speed * seconds).abs();
    let part = (*lag * (seconds / SETTLING_TIME).min(1.0)).max(-most).min(most);
    *lag -= part;
    part
}

/// Whether the server has restarted a clip between two received values. This is never so for a loop, since playing a
/// loop again only continues it.
fn has_restarted(earlier: &Layer, latest: &Layer) -> bool {
    let has_gone_back =
        (latest.time - earlier.time) * latest.speed < 0.0 || (earlier.ended && !latest.ended);
    let has_another_start =
        earlier.has_begun && (!latest.has_begun || earlier.start != latest.start);
    latest.once && (has_another_start || (earlier.speed * latest.speed > 0.0 && has_gone_back))
}

fn is_small(lag: f32, layer: &Layer) -> bool {
    lag.abs() < MOST_LAG * layer.speed.abs()
}

/// The client's copy of a layer that the server has started, with its lag. Unless the lag would be too large, the copy
/// is rewound to where the server began, so that the marks since then are sent.
fn begin(latest: Layer, duration: Option<f32>) -> (Layer, f32) {
    let (Some(duration), true) = (duration, latest.has_begun) else { return (latest, 0.0) };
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
fn go_on(
    (mut own, old_lag): (Layer, f32),
    latest: Layer,
    player: &mut impl Player,
) -> (Layer, f32) {
    let Some(duration) = player.duration(&latest) else { return (latest, 0.0) };
    // A paused layer shows the server's time. If the client had got further, its lag remembers how far, so that it
    // resumes from there and passes no mark again.
    let had_ended = own.ended;
    let paused =
        |lag: f32| (Layer { ended: latest.ended || (had_ended && lag != 0.0), ..latest }, lag);
    match (own.speed == 0.0, latest.speed == 0.0) {
        (true, true) => return paused(if latest.time == own.time { old_lag } else { 0.0 }),
        (true, false) => own.time -= old_lag,
        (false, _) => {}
    }
    let mut lag = latest.time_within(duration) - own.time_within(duration);
    if !latest.once {
        // A loop's time wraps around, so take the shorter way round to the server's time.
        lag -= (lag / duration).round() * duration;
    }
    let is_trailing = lag * own.speed > 0.0;
    if latest.speed == 0.0 && is_small(lag, &own) && !is_trailing {
        return paused(lag);
    }
    // The client has no time left to make up a lag by degrees if the server's layer has stopped.
    let has_stopped = latest.speed == 0.0 || (latest.ended && latest.is_leaving());
    if has_stopped && is_trailing && is_small(lag, &own) {
        let overshoot = if latest.ended { own.speed } else { 0.0 };
        player.catch_up(&mut own, lag + overshoot);
        return (latest, 0.0);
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
    // If the client's clip has ended before the server's, it waits at its end. Its lag is dropped, so that nothing
    // pulls it back into playing.
    let is_waiting = own.ended && own.speed * latest.speed > 0.0;
    (layer, if is_waiting { 0.0 } else { lag })
}
