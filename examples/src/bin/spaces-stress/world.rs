//! All the tiles together: making, stepping, rolling back, saving and summing them up.

use std::{num::NonZeroU32, path::Path};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use spaces_ecs::{Schedule, Space, save};
use spaces_examples::progress_bar;
use spaces_render::glam::Affine3A;

use crate::{
    art::Art,
    life::{self, Arrivals},
    populate::populate,
    tile::Tile,
};

pub struct World {
    spaces: Vec<Space>,
    tiles: Vec<Tile>,
    placements: Vec<Affine3A>,
    schedule: Schedule,
    rollback: Option<Rollback>,
}

struct Rollback {
    period: u32,
    /// The steps taken since the snapshots.
    behind: u32,
    snapshots: Vec<Space>,
}

impl World {
    pub fn new(spaces: u32, entities: u32, seed: u64, art: &Art) -> Result<Self> {
        let bar = progress_bar("building", spaces.into());
        let tile = |number| {
            populate(Tile::new(number, spaces, entities), entities, seed, art)
                .inspect(|_| bar.inc(1))
        };
        Self::from_spaces((0..spaces).into_par_iter().map(tile).collect::<Result<_>>()?, art)
    }

    pub fn load(path: &Path, art: &Art) -> Result<Self> {
        let loaded = save::Loader::new(&life::types()).load_file(path)?;
        let foreign = || format!("{} is not a save of this demo", path.display());
        ensure!(
            loaded.unknown().is_empty(),
            "{}: it holds {}",
            foreign(),
            loaded.unknown().join(", ")
        );
        let mut spaces = loaded.into_spaces();
        spaces.iter_mut().for_each(life::wire);
        Self::from_spaces(spaces, art).with_context(foreign)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(save::write_file(path, &self.spaces)?)
    }

    fn from_spaces(spaces: Vec<Space>, art: &Art) -> Result<Self> {
        let tile = |space: &Space| {
            space.resource().copied().with_context(|| format!("{:?} is not a tile", space.name()))
        };
        let tiles: Vec<Tile> = spaces.iter().map(tile).collect::<Result<_>>()?;
        let placements =
            tiles.iter().map(|tile| Affine3A::from_translation(tile.center())).collect();
        Ok(Self { spaces, tiles, placements, schedule: life::schedule(art.spark), rollback: None })
    }

    /// From now on, every `period`th step goes back that many steps and replays them.
    pub fn roll_back_every(&mut self, period: NonZeroU32) -> Result<()> {
        let snapshots = self.spaces.par_iter().map(Space::fork).collect::<Result<_, _>>()?;
        self.rollback = Some(Rollback { period: period.get(), behind: 0, snapshots });
        Ok(())
    }

    pub fn step(&mut self) -> Result<()> {
        step(&self.schedule, &mut self.spaces)
    }

    /// Call this after each step. It returns the work of rolling back, if that is due.
    pub fn rollback_due(&mut self) -> Option<impl FnOnce() -> Result<()>> {
        let Self { spaces, schedule, rollback, .. } = self;
        let Rollback { period, behind, snapshots } = rollback.as_mut()?;
        *behind = (*behind + 1) % *period;
        (*behind == 0).then_some(|| {
            restore(spaces, snapshots)?;
            (0..*period).try_for_each(|_| step(schedule, spaces))?;
            restore(snapshots, spaces)
        })
    }

    pub fn placed(&mut self) -> impl Iterator<Item = (&mut Space, Affine3A)> {
        self.spaces.iter_mut().zip(self.placements.iter().copied())
    }

    /// Any tile tells the size of them all.
    pub fn tile(&self) -> Tile {
        self.tiles.first().copied().unwrap_or_else(|| Tile::new(0, 1, 0))
    }

    /// The simulated seconds, those before a save included.
    pub fn seconds(&self) -> f64 {
        self.spaces.first().map_or(0.0, |space| space.time().elapsed())
    }

    pub fn spaces(&self) -> usize {
        self.spaces.len()
    }

    pub fn entities(&self) -> usize {
        self.spaces.iter().map(Space::len).sum()
    }

    /// How many migrants have crossed to another tile, before a save too.
    pub fn transfers(&self) -> u64 {
        self.spaces
            .iter()
            .map(|space| space.resource::<Arrivals>().map_or(0, |arrivals| arrivals.0))
            .sum()
    }

    pub fn checksum(&self) -> Result<u64> {
        let each: Vec<u64> =
            self.spaces.par_iter().map(Space::checksum).collect::<Result<_, _>>()?;
        Ok(each
            .into_iter()
            .fold(0, |all, one| (all.rotate_left(29) ^ one).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }
}

fn step(schedule: &Schedule, spaces: &mut [Space]) -> Result<()> {
    match schedule.run(spaces, life::STEP)?.problems() {
        [] => Ok(()),
        [first, ..] => bail!("{first}"),
    }
}

fn restore(spaces: &mut [Space], from: &[Space]) -> Result<()> {
    Ok(spaces.par_iter_mut().zip(from).try_for_each(|(space, from)| space.restore(from))?)
}
