//! What happens to characters in each step: time passes, bounds follow the clips, and sockets follow the joints.

use std::cell::RefCell;
use std::ops::DerefMut;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{Error, QueryData, Replicated};
use spaces_spatial::{Bounds, Transform};

use super::actions::add_actions;
use super::animator::{Animator, Layer};
use super::bounds::Reaches;
use super::clip::Clip;
use super::playhead::{Player, Playhead, take_from_lag};
use super::poser::Poser;
use super::root_motion::{Root, Stride, Strides};
use super::skeleton::Skeleton;
use super::socket::Socket;
use crate::assets::{Assets, MissingAsset};
use crate::handle::Handle;

/// A layer has passed a [mark](Clip::with_mark) of its clip. Each mark is sent once in each pass through the clip, at
/// any frame rate, unless the layer has no weight. The event goes to the character's observers, and is also broadcast
/// if the space has a reader for it.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// # use spaces_render::MarkReached;
/// fn footsteps(mut marks: EventReader<MarkReached>) {
///     for mark in marks.read().iter().filter(|mark| mark.name == "step") {
///         println!("{} takes a step", mark.entity);
///     }
/// }
/// # let _ = Schedule::new().with(footsteps);
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::MarkReached")]
#[non_exhaustive]
pub struct MarkReached {
    /// The character.
    pub entity: Entity,
    /// The clip, as the layer names it.
    pub clip: Handle<Clip>,
    /// The mark's name.
    pub name: String,
    /// The layer's weight, by which to choose among the footsteps of a blend.
    pub weight: f32,
}

/// A layer that plays once has reached its end. This event is sent in the same way as a [`MarkReached`].
///
/// ```
/// # use spaces_ecs::prelude::*;
/// # use spaces_render::{Animator, ClipEnded};
/// let mut yard = Space::new("yard");
/// yard.observe::<Animator, ClipEnded>(|space, ended| {
///     space.get_mut::<Animator>(ended.entity)?.cross_fade("Idle", 0.2);
///     Ok(())
/// });
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::ClipEnded")]
#[non_exhaustive]
pub struct ClipEnded {
    /// The character.
    pub entity: Entity,
    /// The clip, as the layer names it.
    pub clip: Handle<Clip>,
}

/// The plug-in `animation`. Add it after the systems that choose clips, and before the plug-ins for the spatial index
/// and collisions.
///
/// | System | Does |
/// |---|---|
/// | `advance_animators` | Advances times and fades, applies root motion, and sends events for marks and ends, for up to 1,024 laps of a loop in one step. |
/// | `fit_bounds` | Sets each character's `Bounds`, if it has any, to cover every pose that its layers can give. |
/// | `follow_sockets` | Places each entity that has a [`Socket`]. |
///
/// It gives characters the actions `play`, `blend` and `stop`, which scripts can call. A skeleton, clip or joint that
/// is missing is reported in each step. The schedule shares a clone of `assets`, of which only skeletons and clips are
/// read; after reloading assets, replace that clone through `Schedule::shared_mut`.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// # use spaces_render::*;
/// # let assets = Assets::new();
/// let plugins = [&animation_plugin(&assets), &spaces_spatial::plugin()];
/// Schedule::new().with_plugins(plugins)?.run([&mut Space::new("yard")], 1.0 / 60.0)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn animation_plugin(assets: &Assets) -> Plugin {
    Plugin::new("animation")
        .with_types(crate::plugin().types())
        .share(assets.clone())
        .with(advance_animators.label("advance_animators"))
        .with(fit_bounds.label("fit_bounds"))
        .with(follow_sockets.label("follow_sockets"))
        .setup(add_actions)
}

thread_local! {
    /// Scratch memory is kept for each thread, not each space, since there may be far more spaces than threads.
    static POSER: RefCell<Poser> = RefCell::default();
    static REACHES: RefCell<Reaches> = RefCell::default();
}

/// What `advance_animators` cannot do in its parallel loop, and defers to a command.
enum News {
    Mark(MarkReached),
    End(ClipEnded),
    /// Inserts a playhead on a character that is replicated or, with `None`, removes it from one that no longer is.
    Playhead(Entity, Option<Box<Playhead>>),
}

#[derive(QueryData)]
struct Character<'a> {
    entity: Entity,
    animator: Mut<'a, Animator>,
    transform: Option<Mut<'a, Transform>>,
    playhead: Option<&'a mut Playhead>,
    #[query(Has<Replicated>)]
    is_replicated: bool,
}

fn advance_animators(
    mut characters: Query<Character<'static>>,
    time: Res<Time>,
    assets: Shared<Assets>,
    mut commands: Commands,
) {
    let (seconds, faults) = (time.delta(), Faults::default());
    let news = characters.par_fold(
        Vec::new,
        |news, character| {
            let entity = character.entity;
            if let Err(missing) = advance(character, seconds, &assets, news) {
                faults.note(entity, Some(missing));
            }
        },
        |mut earlier, mut later| {
            earlier.append(&mut later);
            earlier
        },
    );
    faults.report("cannot be animated", &mut commands);
    if !news.is_empty() {
        commands.push(|space| {
            for item in news {
                // The only error is that an observer of an earlier event has despawned the character.
                match item {
                    News::Mark(event) => tell(space, event.entity, event),
                    News::End(event) => tell(space, event.entity, event),
                    News::Playhead(entity, Some(playhead)) => _ = space.insert(entity, *playhead),
                    News::Playhead(entity, None) => _ = space.remove::<Playhead>(entity),
                }
            }
            Ok(())
        });
    }
}

fn tell<E: Component + Clone>(space: &mut Space, entity: Entity, event: E) {
    if space.has_event_readers::<E>() {
        space.send(event.clone());
    }

    _ = space.emit(entity, event);
}

/// Plays one character's layers, and applies its root motion. A component that does not change is not written.
fn advance(
    character: Character<'_>,
    seconds: f32,
    assets: &Assets,
    news: &mut Vec<News>,
) -> Result<(), MissingAsset> {
    let Character { entity, mut animator, transform, playhead, is_replicated } = character;
    let skeleton = assets.get(animator.skeleton)?;
    let root = Root::of(&animator, skeleton)?;
    let mut step =
        Step { entity, seconds, assets, skeleton, root, strides: Strides::default(), news };
    let result = match (is_replicated, playhead) {
        (true, Some(playhead)) => step.follow(&animator, playhead),
        (true, None) => {
            let mut playhead = Box::new(Playhead::new(&animator));
            let result = step.follow(&animator, &mut playhead);
            step.news.push(News::Playhead(entity, Some(playhead)));
            result
        }
        (false, playhead) => {
            if playhead.is_some() {
                step.news.push(News::Playhead(entity, None));
            }
            step.play_all(&mut animator, &mut Vec::new())
        }
    };
    if root.is_some()
        && let Some(mut transform) = transform
        && let Some(moved) = step.strides.moved(&transform)
    {
        *transform = moved;
    }
    result
}

/// One character during one step.
struct Step<'a> {
    entity: Entity,
    seconds: f32,
    assets: &'a Assets,
    skeleton: &'a Skeleton,
    root: Option<Root>,
    strides: Strides,
    news: &'a mut Vec<News>,
}

impl Player for Step<'_> {
    fn duration(&self, layer: &Layer) -> Option<f32> {
        self.skeleton.clip(layer.clip, self.assets).ok().map(Clip::duration)
    }

    fn catch_up(&mut self, layer: &mut Layer, travel: f32) {
        // Root motion is switched off, since the server has already moved the entity for this part of the clip. A
        // missing clip is reported when the layer plays.
        let root = self.root.take();
        _ = self.play(layer, 0.0, travel);
        self.root = root;
    }
}

impl Step<'_> {
    /// Plays a replicated character, whose `Animator` is the server's.
    fn follow(&mut self, server: &Animator, playhead: &mut Playhead) -> Result<(), MissingAsset> {
        playhead.follow(server, self);
        self.play_all(&mut &mut playhead.animator, &mut playhead.lags)
    }

    /// Plays every layer, and removes those that have faded away. For a replicated character, `lags` says how far each
    /// layer trails the server's. For any other it is empty.
    fn play_all(
        &mut self,
        animator: &mut impl DerefMut<Target = Animator>,
        lags: &mut Vec<f32>,
    ) -> Result<(), MissingAsset> {
        let (seconds, mut position, mut result) = (self.seconds, 0, Ok(()));
        while let Some(&before) = animator.layers.get(position) {
            let mut layer = before;
            let extra =
                lags.get_mut(position).map_or(0.0, |lag| take_from_lag(lag, &layer, seconds));
            // A layer that cannot play still fades, so that a cross-fade to a valid clip removes it.
            let is_gone = self.play(&mut layer, seconds, extra).unwrap_or_else(|missing| {
                result = result.and(Err(missing));
                layer.advance_fade(seconds)
            });
            if layer.ended && !before.ended {
                animator.ends = animator.ends.wrapping_add(1);
            }
            if is_gone {
                animator.layers.remove(position);
                if position < lags.len() {
                    lags.remove(position);
                }
                continue;
            }
            if layer != before {
                animator.layers[position] = layer;
            }
            position += 1;
        }
        result
    }

    /// Plays a layer for `seconds` at its speed, plus `extra` seconds of clip time. Returns whether it has faded away.
    fn play(&mut self, layer: &mut Layer, seconds: f32, extra: f32) -> Result<bool, MissingAsset> {
        let (entity, skeleton, before) = (self.entity, self.skeleton, *layer);
        let clip = skeleton.clip(before.clip, self.assets)?;
        let tracks = clip.tracks(skeleton)?;
        before.mask.map(|joint| skeleton.position(joint)).transpose()?;
        let root = if before.mask.is_none() && !before.additive { self.root } else { None };
        let has_weight = before.weight > 0.0 || (before.fade_left > 0.0 && before.fade_to > 0.0);

        let mut stride = Stride::NONE;
        let outcome = layer.advance(clip.duration(), seconds, extra, |stretch| {
            if !has_weight {
                return;
            }
            stretch.for_each_mark(clip, |name| {
                let (clip, name, weight) = (before.clip, name.to_owned(), before.weight);
                self.news.push(News::Mark(MarkReached { entity, clip, name, weight }));
            });
            if let Some(root) = root {
                let next =
                    POSER.with_borrow_mut(|poser| root.stride(skeleton, tracks, stretch, poser));
                stride = stride.then(next);
            }
        });
        if root.is_some() {
            self.strides.add(stride, before.effective_weight().midpoint(layer.effective_weight()));
        }
        if outcome.has_ended {
            self.news.push(News::End(ClipEnded { entity, clip: before.clip }));
        }
        Ok(outcome.is_gone)
    }
}

fn fit_bounds(
    mut characters: Query<(&Animator, Option<&Playhead>, Mut<Bounds>)>,
    assets: Shared<Assets>,
) {
    characters.par_for_each(|(animator, playhead, mut bounds)| {
        let animator = playhead.map_or(animator, Playhead::animator);
        let reach = REACHES.with_borrow_mut(|reaches| reaches.of(animator, &assets));
        if let Some(reach) = reach
            && reach != bounds.0
        {
            bounds.0 = reach;
        }
    });
}

fn follow_sockets(
    mut sockets: Query<(Entity, &Socket, &Parent, Mut<Transform>)>,
    // Naming `Disabled` makes the query match disabled characters too, so that their sockets report no error.
    characters: Query<(&Animator, Option<&Playhead>, Has<Disabled>)>,
    assets: Shared<Assets>,
    mut commands: Commands,
) {
    let faults = Faults::default();
    sockets.par_for_each(|(entity, socket, parent, mut transform)| {
        let Ok((animator, playhead, _)) = characters.get(parent.get()) else {
            return faults.note(entity, None);
        };
        let animator = playhead.map_or(animator, Playhead::animator);
        match POSER.with_borrow_mut(|poser| poser.joint(&assets, animator, socket.joint)) {
            Ok(joint) => {
                let placed = socket.transform(joint);
                if placed != *transform {
                    *transform = placed;
                }
            }
            Err(missing) => faults.note(entity, Some(missing)),
        }
    });
    faults.report("cannot follow its joint", &mut commands);
}

/// The entities that a system had to skip. The report names the one with the lowest handle, so it is the same at any
/// thread count.
#[derive(Default)]
struct Faults(Mutex<Option<Fault>>);

struct Fault {
    entity: Entity,
    /// The missing asset, or `None` if the fault is that the entity's parent has no `Animator`.
    missing: Option<MissingAsset>,
    others: usize,
}

impl Faults {
    #[cold]
    fn note(&self, entity: Entity, missing: Option<MissingAsset>) {
        match &mut *self.0.lock() {
            Some(fault) if fault.entity < entity => fault.others += 1,
            Some(fault) => *fault = Fault { entity, missing, others: fault.others + 1 },
            none => *none = Some(Fault { entity, missing, others: 0 }),
        }
    }

    fn report(self, problem: &'static str, commands: &mut Commands<'_>) {
        let Some(Fault { entity, missing, others }) = self.0.into_inner() else { return };
        commands.push(move |space| {
            let cause =
                missing.map_or("its parent has no Animator".into(), |missing| missing.to_string());
            let others = if others > 0 { format!(" (and {others} more)") } else { String::new() };
            Err(Error::other(format!("{} {problem}: {cause}{others}", space.subject(entity))))
        });
    }
}
