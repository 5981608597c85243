//! Moving whole spaces between *ranks*, the processes of the job. A space's *cost* is the measured time of its step,
//! and a rank's *load* is the sum of its spaces' costs. A *collective* function must be called by all ranks.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cluster::{Cluster, names_of, pack_space, unpack_space};
use crate::error::Error;
use crate::job::Call;
use crate::setup::agreed_owners;

/// A rank whose load is less than this many per cent above the mean is left alone: measurements are noisy.
const TOLERANCE: u64 = 5;

/// A space on its way to its rank.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Packed {
    number: usize,
    cost: u64,
    save: Vec<u8>,
}

impl Cluster {
    /// Moves spaces from the ranks that have taken longest in recent steps to those that have been quickest, as
    /// [`relocate`](Self::relocate) does. That saves and loads every space, so call it only now and then. Collective.
    pub fn rebalance(&mut self) -> Result<usize, Error> {
        let costs = self.in_order(self.job.gather(&self.costs)?);
        self.move_to(level(self.owners.clone(), &costs, self.job.ranks()))
    }

    /// Moves each space to the rank that `rank_of` gives for its number, and returns how many spaces have changed
    /// ranks. If it fails, nothing has changed. Collective.
    ///
    /// Every space is saved and loaded, even one that stays, so the results do not depend on which have moved. As after
    /// any load, fields that serde skips are reset to their defaults, and the entity handles and forks that you held no
    /// longer work.
    pub fn relocate(&mut self, rank_of: impl Fn(usize) -> usize) -> Result<usize, Error> {
        self.move_to(agreed_owners(&self.job, (0..self.len()).map(rank_of))?)
    }

    fn move_to(&mut self, owners: Vec<u32>) -> Result<usize, Error> {
        self.job.agree(self.find_renamed().map_or(Ok(()), Err))?;
        let ours = self.exchange_saves(&owners)?;

        // Each save is loaded once as a trial before the old spaces are dropped, and loaded again afterwards. That
        // takes longer than keeping what the trial loaded, but a rank never holds two copies of its spaces.
        let tried = ours.par_iter().try_for_each(|packed| {
            let loaded = unpack_space(&self.loader, &packed.save);
            loaded
                .map(drop)
                .map_err(|cause| format!("space {} cannot move: {cause}", packed.number))
        });
        self.job.agree(tried)?;
        self.spaces.clear();
        (self.numbers, self.costs) = ours.iter().map(|packed| (packed.number, packed.cost)).unzip();
        let load = |packed: Packed| {
            let mut space = unpack_space(&self.loader, &packed.save).expect("it has loaded once");
            self.schedule.prepare(&mut space);
            space
        };
        self.spaces = ours.into_par_iter().map(load).collect();

        let moved = owners.iter().zip(&self.owners).filter(|(new, old)| new != old).count();
        (self.owners, self.names) = (owners, names_of(&self.spaces));
        Ok(moved)
    }

    /// Saves this rank's spaces, and returns the saves of the spaces that it is to own, sorted by number.
    /// Collective.
    fn exchange_saves(&self, owners: &[u32]) -> Result<Vec<Packed>, Error> {
        let all = self.numbers.par_iter().zip(&self.costs).zip(&self.spaces);
        let packed = all.map(|((&number, &cost), space)| {
            Ok(Packed { number, cost, save: pack_space(&self.schedule, space)? })
        });
        let mut outgoing = vec![Vec::new(); self.job.ranks()];
        for packed in self.job.agree(packed.collect::<Result<Vec<_>, String>>())? {
            outgoing[owners[packed.number] as usize].push(packed);
        }
        let mut ours = std::mem::take(&mut outgoing[self.job.rank()]);
        ours.extend(self.job.deal(Call::Move, outgoing)?.into_iter().flatten());
        ours.sort_unstable_by_key(|packed| packed.number);
        Ok(ours)
    }
}

/// Repeatedly moves one space from the busiest rank to the idlest, choosing the space that best evens the two out.
/// Every rank works this out for itself, from the same figures.
fn level(mut owners: Vec<u32>, costs: &[u64], ranks: usize) -> Vec<u32> {
    let mut held = vec![BTreeSet::new(); ranks];
    owners
        .iter()
        .zip(costs)
        .enumerate()
        .for_each(|(number, (&rank, &cost))| _ = held[rank as usize].insert((cost, number)));
    let load = |(rank, spaces): (usize, &BTreeSet<(u64, usize)>)| {
        (spaces.iter().map(|(cost, _)| cost).sum::<u64>(), rank)
    };
    let mut loads = BTreeSet::from_iter(held.iter().enumerate().map(load));
    let enough = costs.iter().sum::<u64>() / ranks as u64 * (100 + TOLERANCE) / 100;

    while let Some(((most, from), &(least, to))) =
        loads.pop_last().zip(loads.first()).filter(|((most, _), _)| *most > enough)
    {
        let (gap, half) = (most - least, ((most - least) / 2, 0));
        let nearest = [held[from].range(..half).next_back(), held[from].range(half..).next()];
        let helpful = nearest.into_iter().flatten().filter(|&&(cost, _)| 0 < cost && cost < gap);
        // If no move would help, the busiest rank is not put back into `loads`, and the next busiest is tried.
        let Some(&(cost, number)) = helpful.min_by_key(|(cost, _)| cost.abs_diff(gap / 2)) else {
            continue;
        };
        held[from].remove(&(cost, number));
        held[to].insert((cost, number));
        owners[number] = to as u32;
        loads.remove(&(least, to));
        loads.extend([(most - cost, from), (least + cost, to)]);
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::level;

    fn loads(owners: &[u32], costs: &[u64]) -> [u64; 3] {
        let mut loads = [0; 3];
        for (&rank, cost) in owners.iter().zip(costs) {
            loads[rank as usize] += cost;
        }
        loads
    }

    #[test]
    fn levelling_evens_loads_out_and_leaves_even_ones_alone() {
        let costs = Vec::from_iter((0..300).map(|number| 1000 + number * number % 700));
        let owners = level(vec![0; 300], &costs, 3);
        let mean = costs.iter().sum::<u64>() / 3;
        assert!(loads(&owners, &costs).iter().all(|&load| load <= mean * 105 / 100));
        assert_eq!(level(owners.clone(), &costs, 3), owners);
    }

    #[test]
    fn one_huge_space_does_not_keep_the_other_ranks_uneven() {
        let costs = [1000, 400, 400, 400, 400];
        assert_eq!(loads(&level(vec![0, 1, 1, 1, 1], &costs, 3), &costs), [1000, 800, 800]);
        assert_eq!(level(vec![1, 1], &[0, 0], 3), [1, 1]);
    }
}
