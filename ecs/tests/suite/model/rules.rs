//! Relations, required components and disabling, against a model in which entities are numbers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;

use spaces_ecs::save::{self, Loader};
use spaces_ecs::{AnyComponent, ComponentType, Disabled, Has, Value};

use super::Operation;

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Component, Clone, Default, Serialize, Deserialize)]
        #[component(tracked)]
        $item
    )*};
}

components! {
    struct Id(u32);
    #[component(relation)]
    struct Likes(Vec<Entity>);
    #[component(relation = "despawn")]
    struct HeldBy(Entity);
    #[component(requires(Sword))]
    struct Knight;
    #[component(sparse, requires(Edge))]
    struct Sword;
    struct Edge(u8);
    struct Weather(u8);
}

fn types() -> Types {
    let types =
        Types::new().with::<Id>().with::<Likes>().with::<HeldBy>().with::<Knight>().with::<Sword>();
    types.with::<Edge>().with::<Weather>().with::<Disabled>().with::<Parent>().with::<Name>()
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Thing {
    likes: Vec<u32>,
    holder: Option<u32>,
    parent: Option<u32>,
    name: Option<String>,
    knight: bool,
    sword: bool,
    edge: Option<u8>,
    disabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    things: BTreeMap<u32, Thing>,
    weather: Option<u8>,
}

impl Model {
    fn read(space: &Space) -> Self {
        space.validate();
        let id = |entity| space.get::<Id>(entity).unwrap().0;
        let describe = |(entity, disabled)| {
            let likes = space.get::<Likes>(entity).map_or(&[][..], |likes| &likes.0);
            assert_eq!(likes.is_empty(), !space.has::<Likes>(entity));
            assert!(
                likes
                    .iter()
                    .all(|&target| space.sources::<Likes>(target).any(|source| source == entity))
            );
            assert!(space.sources::<Likes>(entity).is_sorted_by(|a, b| a < b));
            let thing = Thing {
                likes: likes.iter().copied().map(id).collect(),
                holder: space.get::<HeldBy>(entity).ok().map(|held_by| id(held_by.0)),
                parent: space.parent(entity).unwrap().map(id),
                name: space.get::<Name>(entity).ok().map(Name::to_string),
                knight: space.has::<Knight>(entity),
                sword: space.has::<Sword>(entity),
                edge: space.get::<Edge>(entity).ok().map(|edge| edge.0),
                disabled,
            };
            (id(entity), thing)
        };
        let things =
            BTreeMap::from_iter(space.view::<(Entity, Has<Disabled>)>().iter().map(describe));
        assert_eq!(things.len(), space.len());
        assert_eq!(
            space.view::<&Id>().count(),
            things.values().filter(|thing| !thing.disabled).count()
        );
        Self { things, weather: space.resource::<Weather>().map(|weather| weather.0) }
    }

    /// Some things with all that die and move with them.
    fn bound_to(&self, roots: impl IntoIterator<Item = u32>, held_too: bool) -> BTreeSet<u32> {
        let mut all = BTreeSet::from_iter(roots);
        while let Some((&id, _)) = self.things.iter().find(|(id, thing)| {
            let is_bound = |owner: Option<u32>| owner.is_some_and(|owner| all.contains(&owner));
            !all.contains(id) && (is_bound(thing.parent) || (held_too && is_bound(thing.holder)))
        }) {
            all.insert(id);
        }
        all
    }

    /// The things that pass a test, with their links to all others cut.
    fn only(&self, keeps: impl Fn(&u32) -> bool) -> Self {
        let mut things = self.things.clone();
        things.retain(|id, _| keeps(id));
        for thing in things.values_mut() {
            thing.likes.retain(&keeps);
            (thing.holder, thing.parent) =
                (thing.holder.filter(&keeps), thing.parent.filter(&keeps));
        }
        Self { things, ..*self }
    }
}

struct Game {
    space: Space,
    model: Model,
    snapshot: Option<(Space, Model)>,
    next_id: u32,
}

pub fn run(operations: &[Operation]) {
    let mut game =
        Game { space: Space::new("game"), model: Model::default(), snapshot: None, next_id: 0 };
    for &[action, _, first, second, value] in operations {
        let ids = Vec::from_iter(game.model.things.keys().copied());
        match (action % 24, ids.len()) {
            (0..5, ..40) | (_, 0) => game.spawn(value),
            (action @ 0..21, len) => {
                game.edit(action, [first, second].map(|pick| ids[usize::from(pick) % len]), value)
            }
            (action, _) => game.copy(action, value),
        }
        assert_eq!(Model::read(&game.space), game.model);
    }
}

impl Game {
    fn entity(&self, id: u32) -> Entity {
        let all = self.space.view::<(Entity, &Id, Has<Disabled>)>();
        all.iter().find(|row| row.1.0 == id).unwrap().0
    }

    fn spawn(&mut self, value: u8) {
        self.next_id += 1;
        let (id, knight) = (Id(self.next_id), value < 100);
        match value % 3 {
            _ if !knight => _ = self.space.spawn(id),
            0 => _ = self.space.spawn((id, Knight)),
            1 => _ = self.space.spawn_batch([(Knight, id)]),
            _ => self
                .space
                .run(move |mut commands: Commands| _ = commands.spawn((id.clone(), Knight)))
                .unwrap(),
        }
        let thing = Thing { knight, sword: knight, edge: knight.then_some(0), ..Thing::default() };
        self.model.things.insert(self.next_id, thing);
    }

    fn edit(&mut self, action: u8, [a, b]: [u32; 2], value: u8) {
        let (one, other, before) = (self.entity(a), self.entity(b), self.model.clone());
        let (space, thing) = (&mut self.space, self.model.things.get_mut(&a).unwrap());
        match action {
            0..8 => {
                let mut likes = space.get::<Likes>(one).cloned().unwrap_or_default();
                likes.0.extend([other, Entity::DANGLING]);
                match value % 3 {
                    0 if !thing.likes.is_empty() => {
                        space
                            .patch(one, ComponentType::of::<Likes>(), &Value::of(&likes).unwrap())
                            .unwrap();
                    }
                    1 => space.insert_any(one, AnyComponent::new(likes)).unwrap(),
                    _ => space.insert(one, likes).unwrap(),
                }
                thing.likes.push(b);
            }
            8 | 9 => {
                space.insert(one, HeldBy(other)).unwrap();
                thing.holder = Some(b);
            }
            10 => {
                space.remove_present::<(Likes, HeldBy)>(one).unwrap();
                (thing.likes, thing.holder) = (Vec::new(), None);
            }
            11 => {
                thing.disabled ^= true;
                _ = space.remove::<Disabled>(one).map_err(|_| space.insert(one, Disabled));
            }
            12 => {
                space.insert_if_absent(one, (Knight, Edge(value))).unwrap();
                thing.sword |= !std::mem::replace(&mut thing.knight, true);
                thing.edge.get_or_insert(value);
            }
            13 => {
                space.insert(one, Edge(value)).unwrap();
                thing.edge = Some(value);
            }
            14 if value.is_multiple_of(2) => {
                space.remove_present::<Sword>(one).unwrap();
                thing.sword = false;
            }
            14 => {
                space.remove_present::<(Knight, Sword)>(one).unwrap();
                (thing.knight, thing.sword) = (false, false);
            }
            15 | 16 if before.bound_to([a], false).contains(&b) => {
                space.remove_parent(one).unwrap();
                thing.parent = None;
            }
            15 | 16 => {
                space.set_parent_at(one, other, usize::from(value % 3)).unwrap();
                thing.parent = Some(b);
            }
            // Names pass from one entity to another, and are never used twice at once.
            17 => {
                let name = format!("name {}", value % 6);
                if before.things.values().all(|thing| thing.name.as_ref() != Some(&name)) {
                    space.set_name(one, &name).unwrap();
                    thing.name = Some(name);
                }
            }
            18 => {
                space.despawn(one).unwrap();
                let doomed = before.bound_to([a], true);
                self.model = before.only(|id| !doomed.contains(id));
            }
            19 if value < 40 => {
                let knights =
                    before.things.iter().filter(|(_, thing)| thing.knight && !thing.disabled);
                let doomed = before.bound_to(knights.map(|(&id, _)| id), true);
                assert_eq!(space.despawn_all::<With<Knight>>(), doomed.len());
                self.model = before.only(|id| !doomed.contains(id));
            }
            19 => {
                self.model.weather = (value > 90).then_some(value);
                space.remove_resource::<Weather>();
                self.model.weather.map(|weather| space.insert_resource(Weather(weather)));
            }
            // There and back again, which cuts the links between those that go and those that stay.
            _ => {
                let gone = before.bound_to([a], true);
                let mut parcel = space.detach(&[one]).unwrap();
                if value < 128 {
                    parcel = reloaded(&parcel).into_parcel().unwrap();
                }
                let away = Model { weather: None, ..before.only(|id| gone.contains(id)) };
                assert_eq!(Model::read(parcel.contents()), away);
                space.attach(parcel, None).unwrap();
                self.model = before.only(|id| !gone.contains(id));
                self.model.things.extend(away.things);
            }
        }
    }

    fn copy(&mut self, action: u8, value: u8) {
        match (action, &self.snapshot) {
            (21, _) => self.snapshot = Some((self.space.snapshot().unwrap(), self.model.clone())),
            (22, Some((snapshot, model))) if value < 128 => {
                self.space.restore(snapshot).unwrap();
                self.model = model.clone();
            }
            (23, _) if value < 64 => {
                self.space.load_from(reloaded(&self.space).into_space().unwrap());
                self.snapshot = None;
            }
            _ => _ = Schedule::new().run([&mut self.space], 0.1).unwrap(),
        }
    }
}

fn reloaded<'a>(contents: impl save::Contents<'a>) -> save::Loaded {
    let mut bytes = Vec::new();
    save::write(&mut bytes, contents).unwrap();
    Loader::new(&types()).load(&bytes).unwrap()
}
