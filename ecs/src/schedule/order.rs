//! Sorts a schedule's systems by their `before` and `after` constraints.
//!
//! Systems keep the order in which they were added, with two exceptions. `a.after("b")` delays `a` until `b` has run.
//! `a.before("b")` pulls `a` forward to just ahead of `b`, together with the unconstrained systems that directly precede
//! `a` in its plug-in.

use super::system::{Side, System};
use crate::error::Error;
use crate::util::spelling::nearest;

impl System {
    /// Whether a label in a constraint names this system, with or without its modules, or one of its plug-ins.
    fn has_label(&self, label: &str) -> bool {
        let is_named = |name: &str| {
            name.strip_suffix(label).is_some_and(|path| path.is_empty() || path.ends_with("::"))
        };
        is_named(&self.label.text)
            || self.shared_label.as_deref().is_some_and(is_named)
            || self.plugin.iter().chain(&self.within).any(|name| name == label)
    }

    /// Whether this system has a `before` or an `after`, as `side` says, that names `other`.
    fn asks(&self, side: Side, other: &Self) -> bool {
        self.order.iter().any(|(asked, label)| *asked == side && other.has_label(label))
    }

    /// Whether a constraint on either system requires this one to run first.
    pub(super) fn must_precede(&self, later: &Self) -> bool {
        self.asks(Side::Before, later) || later.asks(Side::After, self)
    }
}

/// The constraints as a directed graph. For each system, it has the positions of the systems that must run earlier.
struct Graph {
    /// For each system, the systems that its `after` names, and which it therefore waits for.
    awaited: Vec<Vec<usize>>,
    /// For each system, the systems whose `before` names it, and which are therefore pulled to just ahead of it.
    pulled: Vec<Vec<usize>>,
}

/// The positions of the systems, in the order in which they are to run. The first `settled` systems were in the schedule
/// already, and the others are new.
pub(super) fn sort(systems: &[&System], settled: usize) -> Result<Vec<usize>, Error> {
    let mut graph = Graph::of_labels(systems)?;
    graph.keep_settled_order(settled);
    graph.refuse_cycle(systems)?;
    graph.pull_predecessors(systems, settled);
    Ok(graph.order())
}

/// Like [`sort`], for a sorted schedule in which one system has been replaced. Systems move only as far as the
/// constraints require.
pub(super) fn sort_again(systems: &[&System]) -> Result<Vec<usize>, Error> {
    let graph = Graph::of_labels(systems)?;
    graph.refuse_cycle(systems)?;
    Ok(graph.order())
}

impl Graph {
    fn refuse_cycle(&self, systems: &[&System]) -> Result<(), Error> {
        let Some(cycle) = self.find_cycle() else { return Ok(()) };
        let label = |position: usize| systems[position].label.text.as_str().into();
        Err(Error::OrderCycle { systems: cycle.into_iter().map(label).collect() })
    }

    fn of_labels(systems: &[&System]) -> Result<Self, Error> {
        let empty = vec![Vec::new(); systems.len()];
        let mut graph = Self { awaited: empty.clone(), pulled: empty };
        for (position, system) in systems.iter().enumerate() {
            for (side, label) in &system.order {
                let is_named =
                    |&other: &usize| other != position && systems[other].has_label(label);
                let named: Vec<_> = (0..systems.len()).filter(is_named).collect();
                if named.is_empty() {
                    return Err(unknown_label(systems, system, label));
                }
                for other in named {
                    match side {
                        Side::Before => graph.pulled[other].push(position),
                        Side::After => graph.awaited[position].push(other),
                    }
                }
            }
        }
        Ok(graph)
    }

    /// Keeps the order of the systems that were in the schedule already, by making each wait for the previous one. The
    /// exception is a system whose `after` names a new system. It is delayed, and must not delay those that follow it.
    fn keep_settled_order(&mut self, settled: usize) {
        let (mut moves, mut previous) = (vec![false; settled], None);
        for position in 0..settled {
            let awaited = &mut self.awaited[position];
            moves[position] = awaited.iter().any(|&other| other >= settled || moves[other]);
            awaited.extend(previous);
            if !moves[position] {
                previous = Some(position);
            }
        }
    }

    /// For each new system with a `before`, also pulls forward the unconstrained systems that directly precede it in its
    /// plug-in, as far as that makes no cycle.
    fn pull_predecessors(&mut self, systems: &[&System], settled: usize) {
        for (position, system) in systems.iter().enumerate().skip(settled) {
            if system.order.iter().all(|(side, _)| *side != Side::Before) {
                continue;
            }
            let same_plugin =
                (settled..position).rev().filter(|&other| systems[other].plugin == system.plugin);
            for predecessor in same_plugin.take_while(|&other| systems[other].order.is_empty()) {
                self.pulled[position].push(predecessor);
                if self.find_cycle().is_some() {
                    self.pulled[position].pop();
                    break;
                }
            }
        }
    }

    fn earlier(&self, position: usize) -> impl Iterator<Item = usize> {
        self.awaited[position].iter().chain(&self.pulled[position]).copied()
    }

    /// Finds a cycle by depth-first search: systems that must each run before the next, and the last before the first.
    fn find_cycle(&self) -> Option<Vec<usize>> {
        let mut is_clear = vec![false; self.awaited.len()];
        for start in 0..is_clear.len() {
            let mut path = vec![start];
            while let Some(&last) = path.last() {
                let Some(next) = self.earlier(last).find(|&other| !is_clear[other]) else {
                    is_clear[last] = true;
                    path.pop();
                    continue;
                };
                if let Some(first) = path.iter().position(|&other| other == next) {
                    return Some(path.drain(first..).rev().collect());
                }
                path.push(next);
            }
        }
        None
    }

    /// A topological order that is as close as possible to the present one. The graph must have no cycle.
    fn order(&self) -> Vec<usize> {
        let count = self.awaited.len();
        let (mut order, mut is_placed) = (Vec::with_capacity(count), vec![false; count]);
        while order.len() < count {
            let mut unplaced = (0..count).filter(|&position| !is_placed[position]);
            let next = unplaced.find_map(|position| self.first_of_group(position, &is_placed));
            let next = next.expect("without a cycle, some system waits for no other");
            is_placed[next] = true;
            order.push(next);
        }
        order
    }

    /// The system to place next from a *group*: `leader` and the systems that are pulled ahead of it, directly or
    /// indirectly. Returns `None` while any of them waits for an unplaced system outside the group.
    fn first_of_group(&self, leader: usize, is_placed: &[bool]) -> Option<usize> {
        let (mut group, mut visited) = (vec![leader], 0);
        while let Some(&member) = group.get(visited) {
            for &other in &self.pulled[member] {
                if !is_placed[other] && !group.contains(&other) {
                    group.push(other);
                }
            }
            visited += 1;
        }
        let mut awaited = group.iter().flat_map(|&member| &self.awaited[member]);
        if awaited.any(|other| !is_placed[*other] && !group.contains(other)) {
            return None;
        }
        group.into_iter().filter(|&member| self.earlier(member).all(|other| is_placed[other])).min()
    }
}

fn unknown_label(systems: &[&System], system: &System, label: &str) -> Error {
    let known = systems.iter().flat_map(|other| {
        other.label.text.rsplit("::").next().into_iter().chain(other.plugin.as_deref())
    });
    Error::UnknownLabel {
        system: system.label.text.as_str().into(),
        label: label.into(),
        nearest: nearest(label, known).map(Into::into),
    }
}
