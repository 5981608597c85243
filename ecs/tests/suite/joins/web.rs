//! A random graph that changes, and the plain way to follow its links.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Template, Value};

macro_rules! components {
    ($($(#[$option:meta])* $Name:ident($($field:ty),*);)*) => {$(
        #[derive(Component, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        $(#[$option])*
        pub struct $Name($(pub $field),*);
    )*};
}

components! {
    #[component(tracked)] Gold(u32);
    #[component(tracked, sparse)] Rare(u32);
    Tally(u32);
    #[component(indexed)] Id(u32);
    #[component(indexed, sparse)] Cell(i32, i32);
    #[component(requires(Cell))] Piece(u32);
    #[component(relation)] One(Entity);
    #[component(relation)] Many(Vec<Entity>);
}

pub fn types() -> Types {
    let types = Types::new().with::<Gold>().with::<Rare>().with::<Tally>().with::<Piece>();
    types.with::<Id>().with::<Cell>().with::<One>().with::<Many>()
}

/// A component whose targets can be read from its value.
pub trait Link: Component {
    fn handles(&self) -> Vec<Entity>;
}

impl Link for One {
    fn handles(&self) -> Vec<Entity> {
        vec![self.0]
    }
}

impl Link for Many {
    fn handles(&self) -> Vec<Entity> {
        self.0.clone()
    }
}

impl Link for Parent {
    fn handles(&self) -> Vec<Entity> {
        vec![self.get()]
    }
}

pub fn targets<R: Link>(space: &Space, source: Entity) -> BTreeSet<Entity> {
    let handles = space.get::<R>(source).map(R::handles).unwrap_or_default();
    handles.into_iter().filter(|&target| space.contains(target)).collect()
}

pub fn is_in_play(space: &Space, entity: Entity) -> bool {
    !space.has::<Disabled>(entity)
}

/// The lowest target that is enabled and passes a test.
pub fn via<R: Link>(
    space: &Space,
    source: Entity,
    test: impl Fn(Entity) -> bool,
) -> Option<Entity> {
    targets::<R>(space, source)
        .into_iter()
        .find(|&target| is_in_play(space, target) && test(target))
}

/// The nearest entity along `R` that is enabled and passes a test, by a breadth-first search.
pub fn up<R: Link>(space: &Space, source: Entity, test: impl Fn(Entity) -> bool) -> Option<Entity> {
    let (mut level, mut seen) = (BTreeSet::from([source]), BTreeSet::new());
    while !level.is_empty() {
        let next = level.iter().flat_map(|&entity| targets::<R>(space, entity));
        level = next.filter(|&target| seen.insert(target)).collect();
        if let Some(&found) = level.iter().find(|&&next| is_in_play(space, next) && test(next)) {
            return Some(found);
        }
    }
    None
}

/// Every entity in the order of rows, disabled or not.
pub fn everything(space: &Space) -> Vec<Entity> {
    space.tables().flat_map(|table| table.entities().iter()).collect()
}

pub struct Web {
    pub space: Space,
    pub dice: Pcg32,
    size: usize,
    snapshot: Option<Space>,
    elsewhere: Space,
}

impl Web {
    /// The seed also decides how rare each component is, and whether links make long chains.
    pub fn new(seed: u64, size: usize) -> Self {
        let (mut space, mut dice) = (Space::new("web"), Pcg32::seed_from_u64(seed));
        let all = Vec::from_iter(space.spawn_batch((0..size).map(|_| Tally(0))));
        let [gold, rare] = [(); 2].map(|()| *[0.01, 0.1, 0.6].choose(&mut dice).unwrap());
        let has_chains = seed.is_multiple_of(3);
        for (number, &entity) in all.iter().enumerate() {
            let earlier = if has_chains { number } else { dice.random_range(0..=number) };
            if number % 60 != 0 {
                _ = space.set_parent(entity, all[earlier.saturating_sub(1)]);
            }
            let mut other = || *all.choose(&mut dice).unwrap();
            let target =
                if has_chains { all[number / 50 * 50 + (number + 1) % size % 50] } else { other() };
            space.insert(entity, One(target)).unwrap();
            space.insert(entity, Many((0..number % 3).map(|_| other()).collect())).unwrap();
            if dice.random_bool(gold) {
                space.insert(entity, (Gold(number as u32 % 7), Id(number as u32 % 40))).unwrap();
            }
            if dice.random_bool(rare) {
                space.insert(entity, Rare(number as u32)).unwrap();
            }
        }
        Self { space, dice, size, snapshot: None, elsewhere: Space::new("elsewhere") }
    }

    /// Makes some random changes. Those that the space refuses are left out.
    pub fn change(&mut self, count: usize) {
        for _ in 0..count {
            while self.space.len() < self.size / 2 {
                self.space.spawn(Tally(0));
            }
            if self.dice.random_ratio(1, 12) {
                self.change_much();
            } else {
                self.change_one();
            }
        }
        self.space.validate();
    }

    pub fn change_one(&mut self) {
        let Self { space, dice, elsewhere, .. } = self;
        let all = everything(space);
        let [a, b, c] = [(); 3].map(|()| *all.choose(dice).unwrap());
        let number = dice.random_range(0..7_u32);
        let cell = Cell(number as i32 % 3, 1);
        let (id, value) = (ComponentType::of::<Id>(), Value::from(number));
        _ = match dice.random_range(0..27) {
            0 => Ok(_ = space.spawn((Gold(number), One(a), Id(number)))),
            1 => Ok(_ = space.spawn_batch([(Id(number), cell), (Id(number + 1), Cell(0, 1))])),
            2 => Ok(_ = space.spawn((Piece(0), Many(vec![a, b, a])))),
            3 if !space.has::<Children>(a) => space.despawn(a),
            3 | 4 => space.insert(a, One(b)),
            5 => space.insert(a, Many(vec![b, c])),
            6 => space.remove_present::<(One, Id)>(a).map(drop),
            7 => space.remove::<Many>(a).map(drop),
            8 => space.set_parent(a, b),
            9 => space.remove_parent(a),
            10 | 11 => space.insert(a, Gold(number)),
            12 => space.remove::<Gold>(a).map(drop),
            13 => space.insert(a, Rare(number)),
            14 => space.remove::<Rare>(a).map(drop),
            15 => space.insert(a, (Id(number), cell)),
            16 => space.insert(a, Piece(1)),
            17 => space.remove::<Cell>(a).map(drop),
            18 => space.patch(a, id, &value).or_else(|_| space.insert_value(a, id, &value)),
            19 => space.remove_type(a, id),
            20 => space.insert(a, Disabled),
            21 => Ok(_ = space.remove_all::<With<Rare>, Disabled>()),
            22 if !space.has::<Children>(a) => space.clone_entity(a).map(drop),
            23 if !space.has::<Children>(a) => space.transfer(a, elsewhere).map(drop),
            24 => {
                let guest = elsewhere.spawn((Id(number), cell));
                elsewhere.transfer(guest, space).map(drop)
            }
            25 => {
                let mut template = Template::new();
                template.add(None, None, [AnyComponent::new(cell).into()]).unwrap();
                space.spawn_template(&template, (number < 3).then_some(a), [Id(number)]).map(drop)
            }
            _ => {
                let richer =
                    space.view_filtered::<Entity, With<Gold>>().iter().nth(number as usize);
                richer.map_or(Ok(()), |entity| space.insert(entity, Gold(1)))
            }
        };
    }

    fn change_much(&mut self) {
        let Self { space, dice, snapshot, elsewhere, .. } = self;
        match (dice.random_range(0..12), &*snapshot) {
            (0..=2, Some(snapshot)) => _ = space.restore(snapshot),
            (0..=4, _) => *snapshot = Some(space.snapshot().unwrap()),
            (5, _) => *space = space.fork().unwrap(),
            (6, _) => _ = space.merge(elsewhere).unwrap(),
            (7, _) => _ = space.despawn_all::<(With<Id>, Without<Tally>)>(),
            (8, _) => _ = space.insert_all::<With<Piece>>(Id(3)),
            (9, _) => _ = space.remove_all::<Without<Gold>, Id>(),
            #[cfg(feature = "save")]
            (10, _) => _ = space.load_from(crate::common::saved_and_loaded(space, &types())),
            _ => space.query::<&mut Gold>().for_each(|gold| gold.0 = (gold.0 + 1) % 7),
        }
    }
}

/// Calls `check` on webs of several sizes, again after each few changes.
pub fn on_changing_webs(sizes: &[(usize, u64)], rounds: usize, mut check: impl FnMut(&mut Web)) {
    for &(size, seeds) in sizes {
        for seed in 0..seeds {
            let mut web = Web::new(seed, size);
            for _ in 0..rounds {
                web.change(8);
                check(&mut web);
            }
        }
    }
}
