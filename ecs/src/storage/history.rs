//! What two copies of a storage still have in common, so that a restore copies only the rest.
//!
//! Ticks alone cannot tell, since a replay issues the same ticks for other writes. So each copy or
//! restore starts a new *branch*, and a storage remembers up to which tick it agrees with the branches
//! that it came from. What two storages both stamped before they parted is the same in both.
//!
//! None of this is simulated state. Forgetting any of it only makes a restore copy more.

use super::store::Storage;
use crate::entity::SpaceId;

/// Later branches are greater. The first branch of a space is the space's id.
pub(crate) type Branch = SpaceId;

/// How many partings are remembered: enough for a ring of sixteen snapshots with a restore after each.
const REMEMBERED: usize = 32;

/// A space with fewer entities is copied whole in less time than remembering would take.
const LEAST_ENTITIES: usize = 256;

/// A branch, and the first tick at which this storage may differ from it.
type Parting = (Branch, u64);

pub(super) struct History {
    branch: Branch,
    /// The branches that the present contents came from, oldest first.
    ancestors: Vec<Parting>,
    /// The branches that this very storage was on before its restores, oldest first.
    abandoned: Vec<Parting>,
    /// By table: the last branch that began by changing its rows or a tracked column.
    overwritten: Vec<Branch>,
}

impl Storage {
    #[inline]
    pub(crate) fn branch(&self) -> Branch {
        self.history.as_ref().map_or(self.slots.space, |history| history.branch)
    }

    /// The tick after which a table's changes are news to someone who last looked at `tick` on `branch`.
    /// It is 0 if a restore has changed the table since, which leaves no trace in its ticks.
    #[inline]
    pub(crate) fn news_after(&self, branch: Branch, tick: u64, table: usize) -> u64 {
        if branch == self.branch() {
            return tick;
        }
        let Some(history) = &self.history else { return 0 };
        let spared = history.overwritten.get(table).is_none_or(|&last| last <= branch);
        let parting = history.abandoned.iter().rfind(|parting| spared && parting.0 == branch);
        parting.map_or(0, |parting| tick.min(parting.1.saturating_sub(1)))
    }

    /// The first tick at which the two may differ.
    pub(crate) fn parting_from(&self, other: &Self) -> u64 {
        let shared = self.branches().filter_map(|(branch, mine)| {
            other.branches().find(|theirs| theirs.0 == branch).map(|theirs| theirs.1.min(mine))
        });
        shared.max().unwrap_or(0)
    }

    fn branches(&self) -> impl Iterator<Item = Parting> {
        let ancestors = self.history.iter().flat_map(|history| &history.ancestors);
        ancestors.copied().chain([(self.branch(), self.tick)])
    }

    /// Starts a branch that has nothing in common with any other.
    pub(crate) fn forget_history(&mut self) {
        let (ancestors, abandoned, overwritten) = Default::default();
        let branch = Branch::fresh();
        self.history = Some(Box::new(History { branch, ancestors, abandoned, overwritten }));
    }

    /// Starts the branch of a copy of `source`, before anything is copied.
    pub(super) fn branch_from(&mut self, source: &Self, parting: u64) {
        let old = self.branch();
        if self.history.is_none() {
            self.forget_history();
        }
        let history = self.history.as_mut().expect("it was just made");
        history.branch = Branch::fresh();
        history.ancestors.clear();
        if source.slots.alive as usize >= LEAST_ENTITIES {
            history.ancestors.extend(source.branches());
            history.abandoned.push((old, source.tick));
            history.abandoned.iter_mut().for_each(|it| it.1 = it.1.min(source.tick));
            for list in [&mut history.ancestors, &mut history.abandoned] {
                list.drain(..list.len().saturating_sub(REMEMBERED));
            }
            let tables = self.tables.len().max(source.tables.len());
            history.overwritten.resize(tables.max(history.overwritten.len()), SpaceId::NONE);
            for (number, last) in history.overwritten[..tables].iter_mut().enumerate() {
                let both = self.tables.get(number).zip(source.tables.get(number));
                if !both.is_some_and(|(mine, theirs)| mine.looks_like(theirs, parting)) {
                    *last = history.branch;
                }
            }
        } else {
            history.abandoned.clear();
        }
    }
}
