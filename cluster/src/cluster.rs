//! The spaces of one *rank*, or process, and a record of which rank owns each of the others. That assignment of spaces
//! to ranks is the *placement*. A *collective* function must be called by all ranks.

use std::fmt;

use ahash::HashMap;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smol_str::SmolStr;
use spaces_ecs::save::{self, Contents, Loaded, Loader};
use spaces_ecs::{Schedule, Space};

use crate::error::Error;
use crate::job::Job;

/// A fixed number of spaces, spread over the ranks of a [`Job`]. Each has a number, which never changes.
///
/// Its work uses the current rayon pool. A space moves to another rank by being saved and loaded, after which the
/// schedule's plug-ins set it up again. So its state must survive a save, and its hooks must come from those plug-ins.
/// A posted parcel, or a space in a move, is saved and loaded even when it stays on this rank, so that what a save
/// leaves out is lost whichever ranks the spaces are on.
///
/// ```no_run
/// # use spaces_cluster::{Cluster, Job};
/// # use spaces_ecs::prelude::*;
/// let setup = Cluster::setup(&Job::join()?, Schedule::new(), &Types::new());
/// let mut cluster = setup.build(4, |number| Ok::<_, spaces_ecs::Error>(Space::new(format!("town {number}"))))?;
/// cluster.step(0.1)?;
/// # Ok::<(), spaces_cluster::Error>(())
/// ```
pub struct Cluster {
    pub(crate) job: Job,
    pub(crate) schedule: Schedule,
    pub(crate) loader: Loader,
    /// Each space's rank, by number.
    pub(crate) owners: Vec<u32>,
    /// Maps a name to its space's number, or to `None` if several spaces have that name.
    pub(crate) directory: HashMap<String, Option<usize>>,
    /// This rank's spaces, sorted by number.
    pub(crate) spaces: Vec<Space>,
    /// The number of each of `spaces`.
    pub(crate) numbers: Vec<usize>,
    /// The name that each of `spaces` had at the start.
    pub(crate) names: Vec<SmolStr>,
    /// A moving average of the time that each of `spaces` takes to step, in nanoseconds.
    pub(crate) costs: Vec<u64>,
    pub(crate) steps: u64,
}

impl Cluster {
    /// The job that it runs in.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// How many spaces there are on all ranks together.
    pub fn len(&self) -> usize {
        self.owners.len()
    }

    /// Whether there are no spaces on any rank.
    pub fn is_empty(&self) -> bool {
        self.owners.is_empty()
    }

    /// The numbers of this rank's spaces, in ascending order.
    pub fn numbers(&self) -> &[usize] {
        &self.numbers
    }

    /// This rank's spaces, in the order of their [numbers](Self::numbers).
    pub fn spaces(&self) -> &[Space] {
        &self.spaces
    }

    /// This rank's spaces, to change or to restore. Each space must keep its name and its position in the slice.
    pub fn spaces_mut(&mut self) -> &mut [Space] {
        &mut self.spaces
    }

    /// Computes a value from every space, and gives all ranks the list in order of the spaces' numbers. A sum of
    /// floats over that list is therefore the same under any placement. Collective.
    pub fn gather<T: Serialize + DeserializeOwned + Send>(
        &self,
        figure: impl Fn(&Space) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let mine: Vec<T> = self.spaces.par_iter().map(&figure).collect();
        Ok(self.in_order(self.job.gather(&mine)?))
    }

    /// A hash of the checksums of all spaces. Collective.
    pub fn checksum(&self) -> Result<u64, Error> {
        let mine: Result<Vec<u64>, _> = self.spaces.par_iter().map(Space::checksum).collect();
        let each = self.in_order(self.job.gather(&self.job.agree(mine)?)?);
        Ok(each
            .into_iter()
            .fold(0, |all, one| (all.rotate_left(29) ^ one).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    /// Turns each rank's list, with one item for each of its spaces, into one list by number.
    pub(crate) fn in_order<T>(&self, by_rank: Vec<Vec<T>>) -> Vec<T> {
        let mut by_rank = Vec::from_iter(by_rank.into_iter().map(Vec::into_iter));
        self.owners
            .iter()
            .map(|&rank| by_rank[rank as usize].next().expect("a rank lists all its spaces"))
            .collect()
    }
}

pub(crate) fn names_of(spaces: &[Space]) -> Vec<SmolStr> {
    spaces.iter().map(|space| space.name().into()).collect()
}

/// Serialises a parcel or a space for sending to another rank.
pub(crate) fn pack<'a>(contents: impl Contents<'a>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    save::write(&mut bytes, contents).map_or_else(|error| Err(error.to_string()), |()| Ok(bytes))
}

pub(crate) fn pack_space(schedule: &Schedule, space: &Space) -> Result<Vec<u8>, String> {
    match schedule.can_restore_callbacks(space) {
        true => pack(space),
        false => Err("its hooks, observers, actions or provided values are not those of the schedule's plug-ins".into()),
    }
    .map_err(|cause| format!("the space {:?} cannot be saved: {cause}", space.name()))
}

pub(crate) fn unpack_space(loader: &Loader, bytes: &[u8]) -> Result<Space, String> {
    loader.load(bytes).and_then(Loaded::into_space).map_err(|error| error.to_string())
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} spaces, on {:?}", self.spaces.len(), self.len(), self.job)
    }
}
