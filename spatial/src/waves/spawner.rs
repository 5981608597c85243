//! The data that describes waves of spawned entities, as a designer writes it in a scene file.

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Key, Written};

use crate::geometry::Aabb;

/// Makes its entity spawn waves, one after another, under [`run_waves`](crate::run_waves).
///
/// It is only data, and may be edited at any time. How far it has come is in the entity's
/// [`WaveProgress`](crate::WaveProgress). In a file, any field may be left out.
///
/// ```
/// # use spaces_spatial::{NextWave, SpawnArea, Spawner, Wave};
/// let yard = SpawnArea::Locators { from: "/gate".into(), to: "/well".into() };
/// let rats = Wave::new("Rat", 20).with_interval(0.5).with_next(NextWave::After(10.0));
/// let mut nest = Spawner::new(yard, [rats, Wave::new("Ghoul", 3)]);
/// nest.out_of_sight = true;
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spawner {
    /// The waves, in order.
    pub waves: Vec<Wave>,
    /// Where things may appear.
    pub area: SpawnArea,
    /// The area is divided into a [`SpawnGrid`](crate::SpawnGrid) of cells, called chunks, whose sides are at most this
    /// long. By default 4.
    pub chunk_size: f32,
    /// Chunks nearer than this to any [`SpawnBlocker`] are not used. By default 0.
    pub clearance: f32,
    /// Use only points inside a [`Room`](crate::Room).
    pub in_rooms: bool,
    /// Use only points that no [`SpawnBlocker`] can see. A room counts as hidden only if no part of it is visible
    /// through a portal.
    pub out_of_sight: bool,
    /// The same seed gives the same points.
    pub seed: u64,
}

impl Spawner {
    /// A spawner that uses all of its area. Set its other fields afterwards.
    pub fn new(area: SpawnArea, waves: impl IntoIterator<Item = Wave>) -> Self {
        Self {
            waves: waves.into_iter().collect(),
            area,
            chunk_size: 4.0,
            clearance: 0.0,
            in_rooms: false,
            out_of_sight: false,
            seed: 0,
        }
    }
}

impl Default for Spawner {
    fn default() -> Self {
        Self::new(SpawnArea::Box(Aabb::default()), [])
    }
}

/// The box in which a [`Spawner`] places things.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SpawnArea {
    /// A box in the world's coordinates.
    Box(Aabb),
    /// The box with two entities at opposite corners. Each is named by a key (a path of entity names), and relative
    /// keys start at the spawner.
    Locators {
        /// One corner.
        from: Key,
        /// The opposite corner.
        to: Key,
    },
}

/// One wave of a [`Spawner`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Wave {
    /// What to spawn: the name of a prefab, or whatever the spawning code understands.
    pub what: String,
    /// How many. By default 1.
    pub count: u32,
    /// The seconds from one spawn to the next. By default 0: all at once.
    pub interval: f32,
    /// When the next wave starts. By default, when this one is cleared.
    pub next: NextWave,
}

impl Wave {
    /// A wave that comes all at once, and lasts until it is cleared.
    pub fn new(what: impl Into<String>, count: u32) -> Self {
        Self { what: what.into(), count, interval: 0.0, next: NextWave::WhenCleared }
    }

    /// This wave, with `interval` seconds from one spawn to the next.
    #[must_use]
    pub fn with_interval(self, interval: f32) -> Self {
        Self { interval, ..self }
    }

    /// This wave with a different condition for starting the next wave.
    #[must_use]
    pub fn with_next(self, next: NextWave) -> Self {
        Self { next, ..self }
    }
}

impl Default for Wave {
    fn default() -> Self {
        Self::new("", 1)
    }
}

/// What ends a [`Wave`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NextWave {
    /// All that it spawned has died or left the space.
    WhenCleared,
    /// This many seconds have passed since its last spawn.
    After(f32),
}

/// Marks a player, or any entity with a [`Transform`](crate::Transform) that waves keep away from.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{SpawnBlocker, Transform};
///
/// let mut cellar = Space::new("cellar");
/// let player = cellar.spawn((Transform::IDENTITY, SpawnBlocker::new(90_f32.to_radians())));
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(spelling = check_angle)]
#[serde(default)]
#[non_exhaustive]
pub struct SpawnBlocker {
    /// The angle in radians that it sees around its -Z, both across and upwards, for
    /// [`Spawner::out_of_sight`]. At π or more it sees all round. By default a third of a turn.
    pub field_of_view: f32,
}

fn check_angle(written: &mut Written<'_>) -> Result<(), String> {
    let angle = written.fields.field("field_of_view").and_then(|value| value.to::<f32>().ok());
    written.warnings.extend(angle.filter(|&angle| angle > 7.0).map(|angle| {
        format!("field_of_view: {angle} radians is all round; for degrees, write field_of_view=\"{angle}deg\"")
    }));
    Ok(())
}

impl SpawnBlocker {
    /// A blocker that sees this angle.
    pub const fn new(field_of_view: f32) -> Self {
        Self { field_of_view }
    }
}

impl Default for SpawnBlocker {
    fn default() -> Self {
        Self::new(std::f32::consts::TAU / 3.0)
    }
}
