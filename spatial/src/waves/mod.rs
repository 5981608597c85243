//! Running the waves in which a `Spawner` spawns entities. All of a spawner's changing state, including its random
//! number generator, is in its [`WaveProgress`]. That is an ordinary component, so waves are copied and saved with
//! their space.

mod ground;
mod spawner;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Error, Random, Space};

use self::ground::Ground;
pub use self::spawner::{NextWave, SpawnArea, SpawnBlocker, Spawner, Wave};
use crate::geometry::Segment;
use crate::index::update_index;

/// The most entities that one spawner spawns in one step. The rest follow in later steps.
const MAX_SPAWNS_A_STEP: u32 = 1 << 16;

/// The event that [`run_waves`] sends, to the whole space and not to one entity.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaveEvent {
    /// The entity with the [`Spawner`].
    pub spawner: Entity,
    /// The wave's position in the spawner's list.
    pub wave: usize,
    /// What happened.
    pub kind: WaveEventKind,
}

/// What happened to a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WaveEventKind {
    /// It has started.
    Started,
    /// Its timer has run out: see [`NextWave::After`].
    TimedOut,
    /// Every entity that it spawned is gone. A wave that has timed out also gets this event, later.
    Cleared,
    /// There is nowhere to spawn. The wave waits and tries again each step, without further events.
    NoPlace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    #[default]
    Due,
    Spawning,
    /// Spawning, but the last try failed and `NoPlace` has been sent.
    Stuck,
    Spawned,
}

/// How far a [`Spawner`] has come. [`run_waves`] adds it; remove it to start again.
#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaveProgress {
    wave: usize,
    phase: Phase,
    spawned: u32,
    /// The seconds until the next spawn or the end of the timer. Below zero, it is overdue.
    wait: f64,
    random: Random,
    /// Each wave that has started and has not yet had its `Cleared` event, with the entities that it spawned, some of
    /// which may be dead.
    uncleared: Vec<(usize, Vec<Entity>)>,
}

impl WaveProgress {
    /// The position of the current wave; after the last, the number of waves.
    pub fn wave(&self) -> usize {
        self.wave
    }

    /// How many entities the current wave has spawned.
    pub fn spawned(&self) -> u32 {
        self.spawned
    }
}

/// Advances every [`Spawner`] of a space by the step's time, and sends [`WaveEvent`]s. It calls
/// [`update_index`] first.
///
/// `spawn` is given a wave's [`what`](Wave::what) and a point, and returns the entity whose death counts towards
/// clearing the wave. If it fails, the error is [reported](Space::report) and the wave goes on without that entity.
///
/// Points are spread uniformly over the usable area, which may be flat. A long step does all the spawns that fell due
/// during it, and a wave with a count of zero is a pause.
///
/// | Case | Result |
/// |---|---|
/// | Every chunk (grid cell) of the area is too near a `SpawnBlocker` | `NoPlace`, at once |
/// | 256 random points in a row fail `in_rooms` or `out_of_sight` | `NoPlace` for this step |
/// | A corner entity is missing, or the area or `chunk_size` is invalid | one error and `NoPlace`; the wave waits |
/// | More than 1,048,576 chunks | the same, with `SpawnError::TooManyChunks` |
/// | More than 65,536 spawns are due from one spawner | the rest follow in later steps |
///
/// ```
/// use spaces_ecs::{Error, Schedule, Space};
/// use spaces_spatial::{Aabb, SpawnArea, Spawner, Transform, Wave, glam::Vec3, run_waves};
///
/// fn waves(space: &mut Space) {
///     run_waves(space, |space, what, point| match what {
///         "rat" => Ok(space.spawn(Transform::from_translation(point))),
///         _ => Err(Error::other(format!("there is no monster {what:?}"))),
///     });
/// }
///
/// let mut cellar = Space::new("cellar");
/// let area = SpawnArea::Box(Aabb::new(Vec3::ZERO, Vec3::new(20.0, 0.0, 20.0)));
/// cellar.spawn(Spawner::new(area, [Wave::new("rat", 5)]));
/// Schedule::new().with(waves).run([&mut cellar], 0.1)?;
/// assert_eq!(cellar.view::<&Transform>().count(), 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run_waves<E>(
    space: &mut Space,
    mut spawn: impl FnMut(&mut Space, &str, Vec3) -> Result<Entity, E>,
) where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    let mut spawners = Vec::new();
    space.view::<(Entity, &Spawner)>().for_each(|(entity, _)| spawners.push(entity));
    if !spawners.is_empty() {
        update_index(space);
    }
    let spawn: &mut Spawn<'_> =
        &mut |space, what, point| spawn(space, what, point).map_err(Error::other);
    let delta = f64::from(space.time().delta());
    for entity in spawners {
        // An earlier spawner's `spawn` callback may have removed this spawner, and its own callback may still do
        // so.
        let Ok(seed) = space.get::<Spawner>(entity).map(|spawner| spawner.seed) else { continue };
        let progress = match space.get_mut::<WaveProgress>(entity).map(std::mem::take) {
            Ok(progress) => WaveProgress { wait: progress.wait - delta, ..progress },
            Err(_) => WaveProgress { random: Random::new(seed), ..WaveProgress::default() },
        };
        let mut run = Run { space, entity, progress, ground: None, budget: MAX_SPAWNS_A_STEP };
        run.note_cleared();
        while run.advance(spawn).is_some() {}
        let progress = run.progress;
        _ = space.insert(entity, progress);
    }
}

type Spawn<'a> = dyn FnMut(&mut Space, &str, Vec3) -> Result<Entity, Error> + 'a;

/// One spawner during one step.
struct Run<'a> {
    space: &'a mut Space,
    entity: Entity,
    progress: WaveProgress,
    /// The places where this spawner may spawn, computed when first needed.
    ground: Option<Ground>,
    budget: u32,
}

impl Run<'_> {
    /// Does the next thing that is due. Returns `None` if nothing more can be done in this step.
    fn advance(&mut self, spawn: &mut Spawn<'_>) -> Option<()> {
        let progress = &mut self.progress;
        let Some(wave) = self.space.get::<Spawner>(self.entity).ok()?.waves.get(progress.wave)
        else {
            progress.wait = 0.0;
            return None;
        };
        let (number, overdue) = (progress.wave, progress.wait <= 0.0);
        match (progress.phase, wave.next) {
            (Phase::Due, _) => {
                progress.phase = Phase::Spawning;
                progress.uncleared.push((number, Vec::new()));
                self.tell(number, WaveEventKind::Started);
            }
            (Phase::Spawned, NextWave::WhenCleared) => {
                progress.wait = 0.0;
                progress
                    .uncleared
                    .iter()
                    .all(|(wave, _)| *wave != number)
                    .then(|| self.next_wave())?;
            }
            (Phase::Spawned, NextWave::After(_)) => {
                overdue.then(|| self.next_wave())?;
                self.tell(number, WaveEventKind::TimedOut);
            }
            (_, next) if progress.spawned >= wave.count => {
                progress.phase = Phase::Spawned;
                if let NextWave::After(seconds) = next {
                    progress.wait += f64::from(seconds.max(0.0));
                }
                self.note_cleared();
            }
            _ => {
                if !overdue {
                    return None;
                }
                self.budget = self.budget.checked_sub(1)?;
                let interval =
                    if progress.spawned + 1 < wave.count { wave.interval.max(0.0) } else { 0.0 };
                let (what, point) = (wave.what.clone(), self.pick()?);
                let spawned =
                    spawn(self.space, &what, point).map_err(|error| self.complain(&error));
                let progress = &mut self.progress;
                (progress.phase, progress.spawned) = (Phase::Spawning, progress.spawned + 1);
                progress.wait += f64::from(interval);
                progress.uncleared.last_mut()?.1.extend(spawned);
            }
        }
        Some(())
    }

    fn next_wave(&mut self) {
        let progress = &mut self.progress;
        (progress.wave, progress.phase, progress.spawned) = (progress.wave + 1, Phase::Due, 0);
    }

    /// Sends `Cleared` for each finished wave whose entities are all dead. Dead entities are popped from the end of
    /// each list, so a wave costs only one lookup while its last entity lives.
    fn note_cleared(&mut self) {
        let (current, phase, spawner) = (self.progress.wave, self.progress.phase, self.entity);
        self.progress.uncleared.retain_mut(|(wave, spawned)| {
            while spawned.pop_if(|last| !self.space.contains(*last)).is_some() {}
            let cleared = spawned.is_empty() && (*wave < current || phase == Phase::Spawned);
            if cleared {
                self.space.send(WaveEvent { spawner, wave: *wave, kind: WaveEventKind::Cleared });
            }
            !cleared
        });
    }

    /// Picks a place to spawn. If there is none, it returns `None` and sets the phase to `Stuck`.
    fn pick(&mut self) -> Option<Vec3> {
        let survey = || Ground::survey(self.space, self.entity, self.space.get(self.entity)?);
        let problem = match self.ground.take().map_or_else(survey, Ok) {
            Ok(ground) => {
                match self.ground.insert(ground).pick(self.space, &mut self.progress.random) {
                    Some(point) => return Some(point),
                    None => None,
                }
            }
            Err(problem) => Some(problem),
        };
        // Discard the time spent waiting for a place, or all the overdue spawns would happen at once when one is found.
        self.progress.wait = 0.0;
        if std::mem::replace(&mut self.progress.phase, Phase::Stuck) != Phase::Stuck {
            problem.inspect(|problem| self.complain(problem));
            self.tell(self.progress.wave, WaveEventKind::NoPlace);
        }
        None
    }

    fn tell(&mut self, wave: usize, kind: WaveEventKind) {
        self.space.send(WaveEvent { spawner: self.entity, wave, kind });
    }

    fn complain(&mut self, cause: &Error) {
        let (subject, wave) = (self.space.subject(self.entity), self.progress.wave);
        self.space.report(Error::other(format!("wave {wave} of {subject} cannot spawn: {cause}")));
    }
}

/// Adds the chunks of every spawner's grid, marked as open or blocked, for a debug view.
pub fn outline_spawners(space: &Space, segments: &mut Vec<Segment>) {
    space.view::<(Entity, &Spawner)>().for_each(|(entity, spawner)| {
        if let Ok(ground) = Ground::survey(space, entity, spawner) {
            segments.extend(ground.grid.outlines());
        }
    });
}
