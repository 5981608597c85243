//! Spaces' side of the benchmarks of joins, ancestors and look-ups by value. `spaces_workloads::questions` describes
//! the scenarios.

use spaces_ecs::prelude::*;
use spaces_workloads::Trial;
use spaces_workloads::questions::{self, Forest, Harbour, Question, Registry};

#[derive(Component)]
#[component(relation)]
struct DockedAt(Entity);

#[derive(Component)]
#[component(relation)]
struct OwnedBy(Entity);

#[derive(Component)]
struct Hostile;

/// A port's fee, a tree node's theme or an entity's weight, depending on the scenario.
#[derive(Component)]
struct Amount(u32);

/// A ship's debt or a tree node's tally, depending on the scenario.
#[derive(Component)]
struct Sum(u32);

#[derive(Component, PartialEq, Eq, Hash)]
#[component(indexed)]
struct NetId(u64);

#[derive(Default)]
struct World(Space);

pub(super) fn trials(question: Question, entities: usize) -> Vec<Trial> {
    match question {
        Question::OneHop | Question::TwoHops => {
            vec![questions::joining(World::default(), question, entities)]
        }
        Question::Ancestor => vec![questions::inheriting(World::default(), entities)],
        Question::Lookup => {
            let [singly, in_batches] = questions::looking_up::<World>(entities);
            vec![in_batches, singly.aside("loop of get")]
        }
    }
}

fn add((sum, amount): (&mut Sum, &Amount)) {
    sum.0 = sum.0.wrapping_add(amount.0);
}

impl Harbour for World {
    type Handle = Entity;

    fn owner(&mut self, is_hostile: bool) -> Entity {
        if is_hostile { self.0.spawn(Hostile) } else { self.0.spawn(()) }
    }

    fn port(&mut self, fee: u32, owner: Entity) -> Entity {
        self.0.spawn((Amount(fee), OwnedBy(owner)))
    }

    fn ship(&mut self, port: Entity) -> Entity {
        self.0.spawn((Sum(0), DockedAt(port)))
    }

    fn dock(&mut self, ship: Entity, port: Entity) {
        self.0.insert(ship, DockedAt(port)).unwrap();
    }

    fn charge(&mut self, question: Question) {
        type IsHostile = Via<OwnedBy, With<Hostile>>;
        match question {
            Question::OneHop => self.0.query::<(&mut Sum, Via<DockedAt, &Amount>)>().for_each(add),
            _ => self.0.query::<(&mut Sum, Via<DockedAt, &Amount, IsHostile>)>().for_each(add),
        }
    }

    fn debt(&mut self, ship: Entity) -> u32 {
        self.0.get::<Sum>(ship).unwrap().0
    }
}

impl Forest for World {
    type Handle = Entity;

    fn node(&mut self, parent: Option<Entity>, theme: Option<u32>) -> Entity {
        let node = match theme {
            Some(theme) => self.0.spawn((Sum(0), Amount(theme))),
            None => self.0.spawn(Sum(0)),
        };
        if let Some(parent) = parent {
            self.0.set_parent(node, parent).unwrap();
        }
        node
    }

    fn inherit(&mut self) {
        self.0.query::<(&mut Sum, Up<Parent, &Amount>)>().for_each(add);
    }

    fn tally(&mut self, node: Entity) -> u32 {
        self.debt(node)
    }
}

impl Registry for World {
    type Handle = Entity;

    fn enrol(&mut self, id: u64, weight: u32) -> Entity {
        self.0.spawn((NetId(id), Amount(weight)))
    }

    fn renumber(&mut self, entity: Entity, id: u64) {
        self.0.insert(entity, NetId(id)).unwrap();
    }

    fn weigh(&mut self, ids: &[u64]) -> u64 {
        let (by_id, weights) = (self.0.lookup(), self.0.view::<&Amount>());
        let found = ids.iter().map(|&id| by_id.get(&NetId(id)).unwrap());
        found.map(|entity| u64::from(weights.get(entity).unwrap().0)).sum()
    }

    fn weigh_in_two_passes(&mut self, ids: &[u64]) -> u64 {
        let ids = Vec::from_iter(ids.iter().copied().map(NetId));
        let (mut found, mut sum) = (Vec::with_capacity(ids.len()), 0);
        self.0.lookup().get_each(&ids, |entity| found.extend(entity));
        self.0.view::<&Amount>().get_each_mut(&found, |weight| sum += u64::from(weight.unwrap().0));
        sum
    }
}
