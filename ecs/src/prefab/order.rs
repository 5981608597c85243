//! Sorts prefabs topologically, so that each comes after those that it is made from, and finds cycles.

use ahash::HashMap;

use super::draft::{Prefab, Word};
use super::report::Report;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    /// The prefab is on the current path of the depth-first search, at this position.
    Open(usize),
    Done,
}

/// The indices of `prefabs`, ordered so that each prefab comes after its *bases*, the prefabs that it extends or
/// contains. A cycle is reported, and the reference that closes it is ignored.
pub(super) fn bases_first(prefabs: &[(Word, Prefab)], report: &mut Report) -> Vec<usize> {
    let names = prefabs.iter().enumerate().rev();
    let positions: HashMap<&str, usize> = names.map(|(i, (name, _))| (&*name.text, i)).collect();
    let mut states = vec![State::Waiting; prefabs.len()];
    let mut order = Vec::with_capacity(prefabs.len());
    // The stack is explicit, since a chain of prefabs may be long enough to overflow the call stack.
    let mut path = Vec::new();
    for first in 0..prefabs.len() {
        let mut next = Some(first);
        loop {
            if let Some(prefab) = next.take().filter(|&prefab| states[prefab] == State::Waiting) {
                states[prefab] = State::Open(path.len());
                path.push((prefab, prefabs[prefab].1.bases().into_iter()));
            }
            let Some((prefab, bases)) = path.last_mut() else { break };
            let Some(base) = bases.next() else {
                states[*prefab] = State::Done;
                order.push(*prefab);
                path.pop();
                continue;
            };
            next = positions.get(&*base.text).copied();
            if let Some(State::Open(start)) = next.map(|next| states[next]) {
                let members = path[start..].iter().map(|&(prefab, _)| &*prefabs[prefab].0.text);
                let mut names: Vec<_> =
                    members.take(20).map(|name| format!("{name:.64}")).collect();
                names.extend((path.len() - start > 20).then(|| "…".into()));
                let cause = "a prefab cannot extend or contain itself; the loop";
                report.add(base.at, format_args!("{cause}: {}, {}", names.join(", "), base.text));
            }
        }
    }
    order
}
