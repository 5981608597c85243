//! Starting a cluster: checking that the ranks agree, and giving each its spaces.
//!
//! A *rank* is one process of the job, and a *placement* says which rank owns each space. A *collective* function must
//! be called by all ranks.

use std::fmt::{self, Display};
use std::path::Path;

use ahash::HashMap;
use rayon::prelude::*;
use spaces_ecs::save::Loader;
use spaces_ecs::{AnyComponent, ComponentType, Schedule, Space, Types, Value, dynamic};

use crate::checkpoint::Source;
use crate::cluster::{Cluster, names_of};
use crate::error::Error;
use crate::job::{Call, Job};

/// A [`Cluster`] that has no spaces yet.
#[must_use]
pub struct Setup {
    job: Job,
    schedule: Schedule,
    types: Types,
    loader: Loader,
    placement: Option<Box<dyn Fn(usize) -> usize>>,
}

impl Cluster {
    /// Begins to set up a cluster. `types` must include every component and resource type that its spaces hold.
    pub fn setup(job: &Job, schedule: Schedule, types: &Types) -> Setup {
        let (job, loader) = (job.clone(), Loader::new(types));
        Setup { job, schedule: schedule.keep_mail(), types: types.clone(), loader, placement: None }
    }
}

impl Setup {
    /// Sets the starting rank of each space, given its number. By default each rank gets an equal run of
    /// consecutive numbers.
    pub fn placement(self, rank_of: impl Fn(usize) -> usize + 'static) -> Self {
        Self { placement: Some(Box::new(rank_of)), ..self }
    }

    /// Adds migrations to the `Loader` that reads saves, so that it can resume from a checkpoint that an earlier
    /// version of the program wrote.
    pub fn migrations(self, add: impl FnOnce(Loader) -> Loader) -> Self {
        Self { loader: add(self.loader), ..self }
    }

    /// Makes `count` spaces. Each rank calls `build` with the number of each space that it owns, in parallel.
    /// Collective.
    pub fn build<E: Display>(
        self,
        count: usize,
        build: impl Fn(usize) -> Result<Space, E> + Sync,
    ) -> Result<Cluster, Error> {
        let owners = self.place(count)?;
        self.start(owners, |_, numbers| {
            let each = numbers
                .par_iter()
                .map(|&number| build(number).map_err(|error| format!("{error:#}")));
            each.collect()
        })
    }

    /// Resumes from a [checkpoint](Cluster::checkpoint) that any number of ranks wrote. Each rank reads only its
    /// own spaces. It also accepts an ordinary save, which every rank must read whole. Collective.
    pub fn resume(self, path: impl AsRef<Path>) -> Result<Cluster, Error> {
        let path = path.as_ref();
        let in_file = |cause| format!("cannot resume from {}: {cause}", path.display());
        let source = self.job.agree(Source::open(path, &self.loader).map_err(in_file))?;
        let owners = self.place(source.len())?;
        source.check_is_shared(&self.job, &owners, in_file)?;
        self.start(owners, |loader, numbers| source.take(loader, numbers).map_err(in_file))
    }

    /// Checks that the ranks agree, and returns the rank of each space.
    fn place(&self, count: usize) -> Result<Vec<u32>, Error> {
        let ranks = self.job.ranks();
        let owner = |number| {
            self.placement.as_ref().map_or(number * ranks / count, |rank_of| rank_of(number))
        };
        self.check_agreement(count)?;
        agreed_owners(&self.job, (0..count).map(owner))
    }

    fn start(
        self,
        owners: Vec<u32>,
        make: impl FnOnce(&Loader, &[usize]) -> Result<Vec<Space>, String>,
    ) -> Result<Cluster, Error> {
        let Self { job, schedule, loader, .. } = self;
        let numbers = Vec::from_iter(
            (0..owners.len()).filter(|&number| owners[number] as usize == job.rank()),
        );
        let mut spaces = job.agree(make(&loader, &numbers))?;
        spaces.par_iter_mut().for_each(|space| schedule.prepare(space));
        let (names, costs, directory) =
            (names_of(&spaces), vec![0; spaces.len()], HashMap::default());
        let mut cluster = Cluster {
            job,
            schedule,
            loader,
            owners,
            directory,
            spaces,
            numbers,
            names,
            costs,
            steps: 0,
        };
        for (number, name) in
            cluster.gather(|space| space.name().to_owned())?.into_iter().enumerate()
        {
            cluster
                .directory
                .entry(name)
                .and_modify(|shared| *shared = None)
                .or_insert(Some(number));
        }
        Ok(cluster)
    }

    fn check_agreement(&self, count: usize) -> Result<(), Error> {
        let mut facts =
            vec![format!("version {}", env!("CARGO_PKG_VERSION")), format!("{count} spaces")];
        facts.extend(self.types.iter().map(describe));
        facts.extend(self.schedule.labels().map(|label| format!("the system {label}")));
        facts.push("no more types or systems".into());
        let all = self.job.gather_as(Call::Start, &facts)?;
        let difference = all.iter().enumerate().find_map(|(rank, theirs)| {
            let (first, other) = all[0].iter().zip(theirs).find(|(first, other)| first != other)?;
            Some(Error::Disagreement { rank, first: first.clone(), other: other.clone() })
        });
        difference.map_or(Ok(()), Err)
    }
}

/// Describes a type's name, size and fields, as far as they can be known without a value, so that the ranks can
/// compare their types.
fn describe(ty: ComponentType) -> String {
    let default = AnyComponent::from_value(ty, &Value::None)
        .and_then(|value| value.value())
        .unwrap_or(Value::None);
    let fields = String::from_iter(default.fields().iter().map(|(name, _)| format!(", {name}")));
    format!("the type {} ({} bytes{fields})", ty.name(), dynamic::layout(ty).size())
}

/// Checks a placement, and that every rank has been given the same. Collective.
pub(crate) fn agreed_owners(
    job: &Job,
    owners: impl Iterator<Item = usize>,
) -> Result<Vec<u32>, Error> {
    let owners = Vec::from_iter(owners);
    let hash = owners.iter().fold(0, |all: u64, &rank| {
        (all.rotate_left(29) ^ rank as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    if let Some(rank) =
        job.gather(&hash).map(|all| all.iter().position(|&theirs| theirs != all[0]))?
    {
        return Err(Error::Disagreement {
            rank,
            first: "one placement".into(),
            other: "another".into(),
        });
    }
    match owners.iter().position(|&rank| rank >= job.ranks()) {
        Some(number) => {
            let message = format!(
                "space {number} is placed on rank {}, and the last is {}",
                owners[number],
                job.ranks() - 1
            );
            Err(Error::Failed { rank: None, message })
        }
        None => Ok(owners.into_iter().map(|rank| rank as u32).collect()),
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("job", &self.job)
            .field("schedule", &self.schedule)
            .finish_non_exhaustive()
    }
}
