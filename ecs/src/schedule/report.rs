//! The report of a run, and the problems in it.

use std::fmt;

use smol_str::SmolStr;

use crate::error::Error;

/// Something that went wrong in one space during a run.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) position: usize,
    pub(super) space: SmolStr,
    pub(super) system: Option<SmolStr>,
    pub(super) error: Error,
}

impl Problem {
    /// The name of the space.
    pub fn space(&self) -> &str {
        &self.space
    }

    /// The space's position among those of the run.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The label of the system, if one was running.
    pub fn system(&self) -> Option<&str> {
        self.system.as_deref()
    }

    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    fn is_panic(&self) -> bool {
        matches!(self.error, Error::Panic { .. })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "space {:?}", self.space)?;
        self.system.iter().try_for_each(|system| write!(f, ", system {system}"))?;
        write!(f, ": {}", self.error)
    }
}

/// What happened in a run besides the systems' own work.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let schedule = Schedule::new().with(|mut commands: Commands| commands.despawn(Entity::DANGLING));
/// let report = schedule.run([&mut Space::new("cave")], 0.1)?;
/// assert_eq!(report.problems()[0].space(), "cave");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) problems: Vec<Problem>,
    pub(super) delivered: usize,
    pub(super) senders: Vec<usize>,
}

impl Report {
    /// Skipped commands, lost events, undelivered parcels and whatever else was
    /// [reported](crate::Space::report), in the order of the spaces.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The positions, in ascending order, of the spaces that had parcels in their outboxes at the end of their steps.
    /// After a run that [keeps mail](crate::Schedule::keep_mail), no other space needs to be asked for any.
    pub fn senders(&self) -> &[usize] {
        &self.senders
    }

    /// How many parcels were delivered.
    pub fn delivered(&self) -> usize {
        self.delivered
    }

    pub(super) fn into_result(self) -> Result<Self, Panicked> {
        if self.problems.iter().any(Problem::is_panic) { Err(Panicked(self)) } else { Ok(self) }
    }
}

/// The error of a run in which something panicked. Each space with a panic skipped the rest of its
/// step, and can still be used or restored. All other spaces finished their steps.
#[derive(Clone, Debug)]
pub struct Panicked(Report);

impl Panicked {
    /// The panics, each with its space and system.
    pub fn panics(&self) -> impl Iterator<Item = &Problem> {
        self.0.problems.iter().filter(|problem| problem.is_panic())
    }

    /// The report of the whole run.
    pub fn report(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let shown: Vec<_> = self.panics().take(SHOWN).map(Problem::to_string).collect();
        f.write_str(&shown.join("\n"))?;
        match self.panics().skip(SHOWN).count() {
            0 => Ok(()),
            more => write!(f, "\nand {more} more panics"),
        }
    }
}

impl std::error::Error for Panicked {}
