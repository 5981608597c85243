//! Where new systems go among those of a schedule.
//!
//! What a schedule has keeps its order, and so do two neighbours in a plug-in, unless both are placed by labels
//! or that would make a circle. Beyond that each system comes as late as it can, in the order of adding.

use super::system::{Side, System};
use crate::error::Error;
use crate::util::spelling::nearest;

impl System {
    fn answers_to(&self, label: &str) -> bool {
        let short = self
            .label
            .text
            .strip_suffix(label)
            .is_some_and(|it| it.is_empty() || it.ends_with("::"));
        short || self.plugin.iter().chain(&self.within).any(|name| name == label)
    }
}

/// The positions of the systems in the order in which they are to run. The first `settled` are the schedule's own.
pub(super) fn sort(systems: &[&System], settled: usize) -> Result<Vec<usize>, Error> {
    let mut earlier = vec![Vec::new(); systems.len()];
    (1..settled).for_each(|at| earlier[at].push(at - 1));
    for (at, system) in systems.iter().enumerate().skip(settled) {
        for (side, label) in &system.order {
            let named =
                (0..systems.len()).filter(|&other| other != at && systems[other].answers_to(label));
            let named = Vec::from_iter(named);
            if named.is_empty() {
                let labels = systems.iter().flat_map(|it| {
                    it.label.text.rsplit("::").next().into_iter().chain(it.plugin.as_deref())
                });
                let (system, nearest) =
                    (system.label.text.as_str().into(), nearest(label, labels).map(Into::into));
                return Err(Error::UnknownLabel { system, label: label.as_str().into(), nearest });
            }
            match side {
                Side::Before => named.into_iter().for_each(|other| earlier[other].push(at)),
                Side::After => earlier[at].extend(named),
            }
        }
    }
    let mut order = walk(&earlier).map_err(|cycle| Error::OrderCycle {
        systems: cycle.into_iter().map(|at| systems[at].label.text.as_str().into()).collect(),
    })?;
    for at in settled..systems.len() {
        let mut fellows =
            (settled..at).filter(|&other| systems[other].plugin == systems[at].plugin);
        if let Some(previous) = fellows
            .next_back()
            .filter(|&it| systems[it].order.is_empty() || systems[at].order.is_empty())
        {
            earlier[at].push(previous);
            match walk(&earlier) {
                Ok(better) => order = better,
                Err(_) => _ = earlier[at].pop(),
            }
        }
    }
    Ok(order)
}

/// Lists each position after those that must be earlier, or else gives a cycle.
fn walk(earlier: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut order, mut done) = (Vec::new(), vec![false; earlier.len()]);
    for start in 0..earlier.len() {
        let mut path = Vec::from_iter((!done[start]).then_some(start));
        while let Some(&at) = path.last() {
            match earlier[at].iter().copied().filter(|&it| !done[it]).min() {
                Some(next) if path.contains(&next) => {
                    return Err(path
                        .into_iter()
                        .rev()
                        .take_while(|&it| it != next)
                        .chain([next])
                        .collect());
                }
                Some(next) => path.push(next),
                None => {
                    done[at] = true;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}
