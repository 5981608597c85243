//! Workloads that read entities other than the current one: joins, ancestors, and look-ups by value.
//!
//! Each library implements a trait for each scenario. In `Harbour`, ships are docked at ports, ports have owners, and a
//! ship's debt grows by its port's fee. In `Forest`, some nodes of a tree have a *theme*, a number that their
//! descendants inherit. In `Registry`, entities have an id and a weight.

use crate::Trial;
use crate::entities::{mix, total};

/// One of the workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Dock 1% of the ships elsewhere, and then add each port's fee to the debts of its ships.
    OneHop,
    /// Like `OneHop`, but a fee is added only if the port's owner is hostile, as one owner in four is.
    TwoHops,
    /// In trees six levels deep, each node finds its nearest ancestor that has a theme, and adds the theme to its own
    /// tally.
    Ancestor,
    /// Give 1% of the entities new ids. Then look up 10% of the entities by id, and read their weights.
    Lookup,
}

/// A number that looks random, and that differs for each input.
#[inline]
fn scramble(number: u64) -> u64 {
    let number = (number ^ number >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (number ^ number >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// A pseudo-random position below `count`, derived from `number`.
#[inline]
fn pick(number: u64, count: usize) -> usize {
    (((scramble(number) >> 32) * count as u64) >> 32) as usize
}

/// A hash of one number for each entity, which also depends on which entity has which number.
fn digest(numbers: impl Iterator<Item = u32>) -> u64 {
    total(numbers.enumerate().map(|(position, number)| mix(position as u64, number.into())))
}

/// Ships, ports and owners in one library's world.
pub trait Harbour: 'static {
    /// What refers to an entity.
    type Handle: Copy + 'static;

    /// Spawns an owner.
    fn owner(&mut self, is_hostile: bool) -> Self::Handle;
    /// Spawns a port.
    fn port(&mut self, fee: u32, owner: Self::Handle) -> Self::Handle;
    /// Spawns a ship with no debt.
    fn ship(&mut self, port: Self::Handle) -> Self::Handle;
    /// Docks a ship at another port.
    fn dock(&mut self, ship: Self::Handle, port: Self::Handle);
    /// Adds the ports' fees to the ships' debts, as `Question::OneHop` or `Question::TwoHops` describes.
    fn charge(&mut self, question: Question);
    /// A ship's debt.
    fn debt(&mut self, ship: Self::Handle) -> u32;
}

/// Sets up a join for one library, with ten ships for each port and a hundred ports for each owner.
pub fn joining<H: Harbour>(mut world: H, question: Question, ships: usize) -> Trial {
    let owners =
        Vec::from_iter((0..(ships / 1000).max(4)).map(|owner| world.owner(owner % 4 == 0)));
    let port = |port| world.port(1 + port as u32 % 9, owners[pick(port, owners.len())]);
    let ports = Vec::from_iter((0..ships.div_ceil(10) as u64).map(port));
    let ships =
        Vec::from_iter((0..ships as u64).map(|ship| world.ship(ports[pick(!ship, ports.len())])));
    let mut moves = 0;
    let step = move |(world, ships): &mut (H, Vec<H::Handle>)| {
        for _ in 0..ships.len().div_ceil(100) {
            moves += 2;
            world.dock(ships[pick(moves, ships.len())], ports[pick(moves + 1, ports.len())]);
        }
        world.charge(question);
    };
    Trial::new((world, ships), step, |(world, ships)| {
        digest(ships.iter().map(|&ship| world.debt(ship)))
    })
}

/// Trees in one library's world.
pub trait Forest: 'static {
    /// What refers to an entity.
    type Handle: Copy + 'static;

    /// Spawns a node with a tally of 0.
    fn node(&mut self, parent: Option<Self::Handle>, theme: Option<u32>) -> Self::Handle;
    /// For each node, finds the nearest ancestor that has a theme, and adds that theme to the node's tally.
    fn inherit(&mut self);
    /// A node's tally.
    fn tally(&mut self, node: Self::Handle) -> u32;
}

/// Sets up [`Question::Ancestor`] for one library. A node has two to four children, and each root and one other node
/// in eight has a theme.
pub fn inheriting<F: Forest>(mut world: F, count: usize) -> Trial {
    const LEVELS: usize = 6;
    let (mut nodes, mut waiting) = (Vec::new(), Vec::new());
    for number in 0..count as u64 {
        let (parent, level) = waiting.pop().unwrap_or((None, 1));
        let has_theme = parent.is_none() || pick(number, 8) == 0;
        let node = world.node(parent, has_theme.then_some(1 + number as u32 % 9));
        if level < LEVELS {
            waiting.extend(std::iter::repeat_n((Some(node), level + 1), 2 + pick(!number, 3)));
        }
        nodes.push(node);
    }
    let tallies = move |world: &mut F| digest(nodes.iter().map(|&node| world.tally(node)));
    Trial::new(world, F::inherit, tallies)
}

/// Entities with ids in one library's world.
pub trait Registry: 'static {
    /// What refers to an entity.
    type Handle: Copy + 'static;

    /// Spawns an entity.
    fn enrol(&mut self, id: u64, weight: u32) -> Self::Handle;
    /// Gives an entity another id.
    fn renumber(&mut self, entity: Self::Handle, id: u64);
    /// The sum of the weights of the entities that have these ids.
    fn weigh(&mut self, ids: &[u64]) -> u64;
    /// Like `weigh`, but finds all the entities first and reads their weights afterwards.
    fn weigh_in_two_passes(&mut self, ids: &[u64]) -> u64;
}

/// Sets up two trials of [`Question::Lookup`] for one library: one with `weigh`, and one with `weigh_in_two_passes`.
pub fn looking_up<R: Registry + Default>(count: usize) -> [Trial; 2] {
    let in_batches = |world: &mut R, ids: &[u64]| {
        ids.chunks(1024).map(|batch| world.weigh_in_two_passes(batch)).sum()
    };
    [looking_up_by(R::default(), count, R::weigh), looking_up_by(R::default(), count, in_batches)]
}

/// Sets up one look-up trial that uses `weigh`. Choosing the next step's ids is not timed.
fn looking_up_by<R: Registry>(
    mut world: R,
    count: usize,
    weigh: fn(&mut R, &[u64]) -> u64,
) -> Trial {
    struct State<R: Registry> {
        world: R,
        changes: Vec<(R::Handle, u64)>,
        wanted: Vec<u64>,
        sum: u64,
    }

    let mut ids = Vec::from_iter((0..count as u64).map(scramble));
    let entities = Vec::from_iter(ids.iter().map(|&id| world.enrol(id, (id >> 48) as u32)));
    let mut drawn = count as u64;
    let mut plan = move |state: &mut State<R>| {
        state.changes.clear();
        for _ in 0..count.div_ceil(100) {
            drawn += 1;
            let entity = pick(drawn, count);
            ids[entity] = scramble(drawn);
            state.changes.push((entities[entity], ids[entity]));
        }
        state.wanted.clear();
        state
            .wanted
            .extend((0..count.div_ceil(10) as u64).map(|n| ids[pick(drawn << 24 | n, count)]));
    };
    let step = move |State { world, changes, wanted, sum }: &mut State<R>| {
        changes.iter().for_each(|&(entity, id)| world.renumber(entity, id));
        *sum = weigh(world, wanted);
    };
    let mut state = State { world, changes: Vec::new(), wanted: Vec::new(), sum: 0 };
    plan(&mut state);
    Trial::one_way(state, step, plan, |state| state.sum)
}
