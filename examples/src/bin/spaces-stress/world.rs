//! All the tiles together: building, stepping, rolling back and saving them, and their totals and checksum.
//!
//! A *tile* is one space, which holds a square piece of the world. A *rank* is one process of an MPI job.

use std::{num::NonZeroU32, path::Path};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use rayon::prelude::*;
use spaces_cluster::{Cluster, Job, Setup};
use spaces_ecs::{Space, save};
use spaces_examples::progress_bar;
use spaces_render::glam::{Affine3A, Vec3};

use crate::{
    art::Art,
    crowd,
    life::{self, Arrivals},
    populate::populate,
    tile::Tile,
};

/// The tiles of this rank, which in a job of one process are all of them.
pub struct World {
    cluster: Cluster,
    tiles: Vec<Tile>,
    placements: Vec<Affine3A>,
    rollback: Option<Rollback>,
}

struct Rollback {
    period: u32,
    /// The steps taken since the snapshots.
    behind: u32,
    snapshots: Vec<Space>,
}

impl World {
    pub fn new(
        job: &Job,
        spaces: u32,
        entities: u32,
        crowd: u32,
        seed: u64,
        art: &Art,
    ) -> Result<Self> {
        let bar = progress(job, "building", u64::from(spaces).div_ceil(job.ranks() as u64));
        let tile = |number| {
            let folk = crowd / spaces + u32::from((number as u32) < crowd % spaces);
            populate(Tile::new(number as u32, spaces, entities), entities, folk, seed, art)
                .inspect(|_| bar.inc(1))
        };
        Self::of(setup(job, art, crowd > 0).build(spaces as usize, tile)?)
    }

    pub fn load(job: &Job, path: &Path, art: &Art) -> Result<Self> {
        // A crowd needs extra systems, but only the loaded tiles show whether the save has a crowd.
        let mut cluster = setup(job, art, false).resume(path)?;
        let has_folk = |space: &Space| !space.view::<&crowd::Stroll>().is_empty();
        if job.gather(&cluster.spaces().iter().any(has_folk))?.contains(&true) {
            drop(cluster);
            cluster = setup(job, art, true).resume(path)?;
        }
        Self::of(cluster).with_context(|| format!("{} is not a save of this demo", path.display()))
    }

    /// A job of one process writes an ordinary save, which any program with these types can load. A job of several
    /// ranks writes a cluster checkpoint.
    pub fn save(&self, path: &Path) -> Result<()> {
        match self.job().ranks() {
            1 => Ok(save::write_file(path, self.cluster.spaces())?),
            _ => Ok(self.cluster.checkpoint(path)?),
        }
    }

    fn of(cluster: Cluster) -> Result<Self> {
        let tile = |space: &Space| {
            space.resource().copied().with_context(|| format!("{:?} is not a tile", space.name()))
        };
        let tiles: Vec<Tile> =
            cluster.job().agree(cluster.spaces().iter().map(tile).collect::<Result<_>>())?;
        let placements =
            tiles.iter().map(|tile| Affine3A::from_translation(tile.center())).collect();
        Ok(Self { cluster, tiles, placements, rollback: None })
    }

    pub fn job(&self) -> &Job {
        self.cluster.job()
    }

    /// From now on, every `period`th step goes back that many steps and replays them.
    pub fn roll_back_every(&mut self, period: NonZeroU32) -> Result<()> {
        let snapshots =
            self.cluster.spaces().par_iter().map(Space::fork).collect::<Result<_, _>>()?;
        self.rollback = Some(Rollback { period: period.get(), behind: 0, snapshots });
        Ok(())
    }

    pub fn step(&mut self) -> Result<()> {
        step(&mut self.cluster)
    }

    /// Call this after each step. If a rollback is due, it returns a closure that does it, so that the caller can time
    /// it.
    pub fn rollback_due(&mut self) -> Option<impl FnOnce() -> Result<()>> {
        let Self { cluster, rollback, .. } = self;
        let Rollback { period, behind, snapshots } = rollback.as_mut()?;
        *behind = (*behind + 1) % *period;
        (*behind == 0).then_some(|| {
            restore(cluster.spaces_mut(), snapshots)?;
            (0..*period).try_for_each(|_| step(cluster))?;
            restore(snapshots, cluster.spaces())
        })
    }

    pub fn placed(&mut self) -> impl Iterator<Item = (&mut Space, Affine3A)> {
        self.cluster.spaces_mut().iter_mut().zip(self.placements.iter().copied())
    }

    /// Every rank calls this. Rank 0 gets copies of all ranks' tiles that come within `reach` of a point, in order. The
    /// other ranks get none.
    pub fn gather_near(&self, point: Vec3, reach: f32) -> Result<Vec<(Space, Affine3A)>> {
        let is_near =
            |(_, tile): &(&Space, &Tile)| tile.center().distance(point) < reach + tile.side();
        let mut bytes = Vec::new();
        let near = self.cluster.spaces().iter().zip(&self.tiles).filter(is_near);
        self.job().agree(save::write(&mut bytes, near.map(|(space, _)| space)))?;
        let saves = self.job().exchange(&[bytes])?;
        if self.job().rank() != 0 {
            return Ok(Vec::new());
        }
        let (loader, mut all) = (save::Loader::new(&life::types()), Vec::new());
        for bytes in saves.iter() {
            for space in loader.load(bytes)?.into_spaces() {
                let tile: Tile = *space.resource().context("a copy of a tile is no tile")?;
                all.push((space, Affine3A::from_translation(tile.center())));
            }
        }
        Ok(all)
    }

    /// One tile's description. All tiles have the same size, so any will do.
    pub fn tile(&self) -> Tile {
        self.tiles.first().copied().unwrap_or_else(|| Tile::new(0, 1, 0))
    }

    /// The simulated seconds, those before a save included.
    pub fn seconds(&self) -> f64 {
        self.cluster.spaces().first().map_or(0.0, |space| space.time().elapsed())
    }

    pub fn spaces(&self) -> usize {
        self.cluster.spaces().len()
    }

    pub fn entities(&self) -> usize {
        self.cluster.spaces().iter().map(Space::len).sum()
    }

    /// How many geese and balloons have crossed to another tile, including before the save that was loaded.
    pub fn transfers(&self) -> u64 {
        self.cluster
            .spaces()
            .iter()
            .map(|space| space.resource::<Arrivals>().map_or(0, |arrivals| arrivals.0))
            .sum()
    }

    /// The checksum of the tiles of all ranks.
    pub fn checksum(&self) -> Result<u64> {
        Ok(self.cluster.checksum()?)
    }
}

/// A progress bar that only the first rank shows.
pub fn progress(job: &Job, label: &'static str, len: u64) -> ProgressBar {
    if job.rank() == 0 { progress_bar(label, len) } else { ProgressBar::hidden() }
}

fn setup(job: &Job, art: &Art, has_crowd: bool) -> Setup {
    let crowd = has_crowd.then(|| crowd::plugin(art));
    Cluster::setup(job, life::schedule(art.spark, crowd.as_ref()), &life::types())
}

fn step(cluster: &mut Cluster) -> Result<()> {
    match &cluster.step(life::STEP)?.problems[..] {
        [] => Ok(()),
        [first, ..] => bail!("{first}"),
    }
}

fn restore(spaces: &mut [Space], from: &[Space]) -> Result<()> {
    Ok(spaces.par_iter_mut().zip(from).try_for_each(|(space, from)| space.restore(from))?)
}
