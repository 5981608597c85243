//! Moving whole spaces between ranks.

use std::collections::BTreeSet;

use rayon::prelude::*;
use spaces_ecs::Space;

use crate::cluster::{Cluster, names_of, pack_space, unpack_space};
use crate::error::Error;
use crate::job::Call;
use crate::setup::agreed_owners;

/// A rank whose load is less than this many per cent above the mean is left alone: measurements are noisy.
const TOLERANCE: u64 = 5;

impl Cluster {
    /// Moves spaces from the ranks that have taken longest in recent steps to those that have been quickest, as
    /// [`relocate`](Self::relocate) does. Its work grows with the number of all spaces, so call it now and then.
    /// Collective.
    pub fn rebalance(&mut self) -> Result<usize, Error> {
        let costs = self.in_order(self.job.gather(&self.costs)?);
        self.move_to(level(self.owners.clone(), &costs, self.job.ranks()))
    }

    /// Gives the space of each number to a rank, and returns how many have moved. That changes no result. As after
    /// a load, handles from outside a space that has moved no longer work in it, and neither do its forks. If it
    /// fails, none has moved. Collective.
    pub fn relocate(&mut self, rank_of: impl Fn(usize) -> usize) -> Result<usize, Error> {
        self.move_to(agreed_owners(&self.job, (0..self.len()).map(rank_of))?)
    }

    fn move_to(&mut self, owners: Vec<u32>) -> Result<usize, Error> {
        self.job.agree(self.find_renamed().map_or(Ok(()), Err))?;
        let is_ours = |number: usize| owners[number] as usize == self.job.rank();
        let leaving = (self.numbers.par_iter().zip(&self.costs).zip(&self.spaces))
            .filter(|((number, _), _)| !is_ours(**number));
        let packed = leaving.map(|((&number, &cost), space)| {
            Ok((number, cost, pack_space(&self.schedule, space)?))
        });
        let mut outgoing = vec![Vec::new(); self.job.ranks()];
        for space in self.job.agree(packed.collect::<Result<Vec<_>, String>>())? {
            outgoing[owners[space.0] as usize].push(space);
        }
        let arrived = self.job.deal(Call::Move, outgoing)?.into_par_iter().flatten();
        let unpacked =
            arrived.map(|(number, cost, bytes)| match unpack_space(&self.loader, &bytes) {
                Ok(mut space) => {
                    self.schedule.install(&mut space);
                    Ok((number, (cost, space)))
                }
                Err(cause) => Err(format!("space {number} cannot move: {cause}")),
            });
        let mut all: Vec<(usize, (u64, Space))> =
            self.job.agree(unpacked.collect::<Result<_, _>>())?;

        let old = self.numbers.drain(..).zip(self.costs.drain(..).zip(self.spaces.drain(..)));
        all.extend(old.filter(|&(number, _)| is_ours(number)));
        all.sort_unstable_by_key(|&(number, _)| number);
        (self.numbers, (self.costs, self.spaces)) = all.into_iter().unzip();
        let moved = owners.iter().zip(&self.owners).filter(|(new, old)| new != old).count();
        (self.owners, self.names) = (owners, names_of(&self.spaces));
        Ok(moved)
    }
}

/// Again and again gives the lightest rank that space of the heaviest which best evens the two out. Every rank
/// works this out for itself, from the same figures.
fn level(mut owners: Vec<u32>, costs: &[u64], ranks: usize) -> Vec<u32> {
    let mut held = vec![BTreeSet::new(); ranks];
    owners
        .iter()
        .zip(costs)
        .enumerate()
        .for_each(|(number, (&rank, &cost))| _ = held[rank as usize].insert((cost, number)));
    let load = |(rank, spaces): (usize, &BTreeSet<(u64, usize)>)| {
        (spaces.iter().map(|it| it.0).sum::<u64>(), rank)
    };
    let mut loads = BTreeSet::from_iter(held.iter().enumerate().map(load));
    let enough = costs.iter().sum::<u64>() / ranks as u64 * (100 + TOLERANCE) / 100;

    while let Some(((most, from), &(least, to))) =
        loads.pop_last().zip(loads.first()).filter(|((most, _), _)| *most > enough)
    {
        let (gap, half) = (most - least, ((most - least) / 2, 0));
        let nearest = [held[from].range(..half).next_back(), held[from].range(half..).next()];
        let helpful = nearest.into_iter().flatten().filter(|&&(cost, _)| 0 < cost && cost < gap);
        // A rank that no move can help stays out of the list.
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
        [0, 1, 2]
            .map(|rank| owners.iter().zip(costs).filter(|it| *it.0 == rank).map(|it| it.1).sum())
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
