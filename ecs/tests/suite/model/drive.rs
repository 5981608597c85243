//! The operations, each done to a space and to its model.

use spaces_ecs::prelude::*;
use spaces_ecs::{Error, Tick, Value};

use super::check::agree;
use super::naive::{Naive, Thing};
use super::parts::{
    Aim, Byte, Census, FLAGS, Link, Marker, Owned, Rare, Token, Watched, Wide, live_tokens,
};

/// Any five bytes: what to do, in which space, to which two entities, and with what value.
pub type Operation = [u8; 5];

/// Keeps the naive model's quadratic parts quick.
const MOST_ENTITIES: usize = 400;

struct World {
    space: Space,
    naive: Naive,
    mark: Tick,
    snapshot: Option<(Space, Naive, Tick)>,
}

pub fn run(operations: &[Operation]) {
    let tokens_before = live_tokens();
    let mut worlds = [true, false, false].map(World::new);
    let mut handles = vec![Entity::DANGLING];
    for &[action, space, first, second, value] in operations {
        let (here, there) =
            (usize::from(space % 3), usize::from((space % 3 + 1 + space / 3 % 2) % 3));
        let [world, other] = worlds.get_disjoint_mut([here, there]).unwrap();
        // Mostly living entities; otherwise any that was ever picked, in any space.
        let [a, b] = [first, second].map(|pick| {
            let things = &world.naive.things;
            let living = if pick < 224 {
                things.keys().nth(usize::from(pick) % things.len().max(1))
            } else {
                None
            };
            living.copied().unwrap_or(handles[usize::from(pick) * 7 % handles.len()])
        });
        handles.push(a);
        match action % 44 {
            action @ 0..6 if world.space.len() < MOST_ENTITIES => world.spawn(action, a, value),
            action @ 0..14 => world.edit(action, a, b, value),
            action @ 14..20 => world.arrange(action, a, b, value),
            action @ 20..24 => world.in_bulk(action, value),
            action @ 24..28 => world.send(action, other, a, b),
            action @ 28..32 => world.copy(action, a, value),
            action @ 32..40 => world.sparsely(action, a, b, value),
            action => world.churn_tables(action, a, value),
        }
        worlds.iter().for_each(|world| agree(&world.space, &world.naive, world.mark));
        let snapshots = worlds.iter().filter_map(|world| Some(&world.snapshot.as_ref()?.1));
        let expected: isize =
            worlds.iter().map(|world| &world.naive).chain(snapshots).map(Naive::tokens).sum();
        assert_eq!(live_tokens() - tokens_before, expected, "a value was leaked or dropped twice");
    }
    drop(worlds);
    assert_eq!(live_tokens(), tokens_before);
}

impl World {
    /// Hooks take operations down other paths, so only one space has them.
    fn new(hooked: bool) -> Self {
        let mut space = Space::new("model");
        if hooked {
            space.insert_resource(Census(0));
            space.on_add::<Owned>(|hook| hook.resource_mut::<Census>().unwrap().0 += 1);
            space.on_remove::<Owned>(|hook| hook.resource_mut::<Census>().unwrap().0 -= 1);
            space.on_add::<Rare>(|hook| hook.resource_mut::<Census>().unwrap().0 += 1);
            space.on_remove::<Rare>(|hook| hook.resource_mut::<Census>().unwrap().0 -= 1);
        }
        Self { space, naive: Naive::default(), mark: Tick::default(), snapshot: None }
    }

    fn spawn(&mut self, action: u8, target: Entity, value: u8) {
        let (space, some, none) = (&mut self.space, Some(value), Thing::default());
        let (entities, thing) = match action {
            0 => (vec![space.spawn(())], none),
            1 => (
                vec![space.spawn((Byte(value), Owned::new(value)))],
                Thing { byte: some, owned: some, ..none },
            ),
            2 => (
                vec![space.spawn((Wide(value), (Watched(value), Token::from(())), Byte(value)))],
                Thing { wide: some, watched: some, token: true, byte: some, ..none },
            ),
            3 => (vec![space.spawn(Link(target))], Thing { link: Some(target), ..none }),
            4 => {
                let batch = (0..value % 8).map(|_| (Owned::new(value), Watched(value)));
                (space.spawn_batch(batch).collect(), Thing { owned: some, watched: some, ..none })
            }
            // `filter` hides the iterator's length, and the rare long batch makes a table large enough to be specially
            // aligned.
            _ => {
                let count = if value == 255 { 300 } else { usize::from(value % 6) };
                let batch = (0..count).filter(|_| true).map(|_| Byte(value));
                (space.spawn_batch(batch).collect(), Thing { byte: some, ..none })
            }
        };
        entities.into_iter().for_each(|entity| self.naive.add(entity, thing.clone()));
    }

    fn edit(&mut self, action: u8, entity: Entity, other: Entity, value: u8) {
        let (space, mut absent) = (&mut self.space, Thing::default());
        let alive = self.naive.things.contains_key(&entity);
        let thing = self.naive.things.get_mut(&entity).unwrap_or(&mut absent);
        match action {
            6 => {
                assert_eq!(
                    space.insert(entity, (Watched(value), Owned::new(value))).is_ok(),
                    alive
                );
                thing.set_watched(value);
                thing.owned = Some(value);
            }
            7 => {
                assert_eq!(space.insert(entity, (Link(other), Wide(value))).is_ok(), alive);
                (thing.link, thing.wide) = (Some(other), Some(value));
            }
            8 => assert_eq!(
                space.remove::<Owned>(entity).ok().map(|owned| *owned.0),
                thing.owned.take()
            ),
            9 => {
                let removed = space.remove::<(Byte, Watched)>(entity).ok();
                assert_eq!(
                    removed.map(|(byte, watched)| (byte.0, watched.0)),
                    thing.byte.zip(thing.watched)
                );
                if removed.is_some() {
                    thing.byte = None;
                    thing.clear_watched();
                }
            }
            10 => {
                let written = space.get_mut::<Watched>(entity).map(|watched| watched.0 = value);
                assert_eq!(written.is_ok(), thing.watched.is_some());
                written.into_iter().for_each(|()| thing.set_watched(value));
            }
            11 => {
                let mut commands = CommandBuffer::new();
                commands.insert(entity, (Byte(value), Token::from(())));
                if value.is_multiple_of(4) {
                    return;
                }
                space.apply(commands);
                assert_eq!(space.take_problems().len(), usize::from(!alive));
                (thing.byte, thing.token) = (Some(value), true);
            }
            _ => {
                let result = space.despawn(entity);
                assert!(
                    matches!(result, Err(Error::Dead { .. } | Error::WrongSpace { .. })) != alive
                );
                self.naive.cut(entity);
            }
        }
    }

    fn sparsely(&mut self, action: u8, entity: Entity, other: Entity, value: u8) {
        let (space, mut absent) = (&mut self.space, Thing::default());
        let alive = self.naive.things.contains_key(&entity);
        let thing = self.naive.things.get_mut(&entity).unwrap_or(&mut absent);
        let rare = || Rare(Owned::new(value));
        match (action, value % 4) {
            (32, _) => {
                assert_eq!(space.insert(entity, rare()).is_ok(), alive);
                thing.set_rare(value);
            }
            (33, _) => {
                assert_eq!(space.insert(entity, (Marker, Byte(value), Aim(other))).is_ok(), alive);
                (thing.marker, thing.byte, thing.aim) = (true, Some(value), Some(other));
            }
            (34, _) => {
                assert_eq!(
                    space.remove::<Rare>(entity).ok().map(|rare| *rare.0.0),
                    thing.take_rare()
                )
            }
            (35, _) => {
                let had = thing.aim.is_some() && thing.byte.is_some();
                assert_eq!(space.remove::<(Aim, Byte)>(entity).is_ok(), had);
                if had {
                    (thing.aim, thing.byte) = (None, None);
                }
            }
            (36, _) if space.len() < MOST_ENTITIES => {
                // A long batch crosses from one page of a sparse column to the next.
                let count = if value > 240 { 70 } else { value % 4 };
                let batch = (0..count).map(|_| (rare(), Byte(value), Marker));
                let thing = Thing {
                    rare: Some(value),
                    byte: Some(value),
                    marker: true,
                    ..Thing::default()
                };
                space.spawn_batch(batch).for_each(|entity| self.naive.add(entity, thing.clone()));
            }
            (37, 0) => {
                let count =
                    space.insert_all::<(With<Byte>, Without<Marker>)>((rare(), Wide(value)));
                let things =
                    self.naive.things.values_mut().filter(|t| t.byte.is_some() && !t.marker);
                let changed = things.map(|thing| {
                    thing.set_rare(value);
                    thing.wide = Some(value);
                });
                assert_eq!(count, changed.count());
            }
            (37, 1) => {
                let count = space.remove_all::<With<Byte>, (Marker, Wide)>();
                let things = self.naive.things.values_mut().filter(|t| t.byte.is_some());
                let lost = things.map(|t| std::mem::take(&mut t.marker) | t.wide.take().is_some());
                assert_eq!(count, lost.filter(|&lost| lost).count());
            }
            (37, 2) => {
                let doomed = self.naive.things.iter().filter(|(_, t)| t.aim.is_some());
                let doomed: Vec<_> = doomed.map(|(&entity, _)| entity).collect();
                let died: usize = doomed.into_iter().map(|root| self.naive.cut(root).len()).sum();
                assert_eq!(space.despawn_all::<With<Aim>>(), died);
            }
            (38, 0 | 1) => {
                let mut query = space.query_filtered::<Option<&mut Rare>, With<Marker>>();
                query.par_for_each(|rare| rare.into_iter().for_each(|rare| *rare.0.0 = value));
                let things =
                    self.naive.things.values_mut().filter(|t| t.marker && t.rare.is_some());
                things.for_each(|thing| thing.set_rare(value));
            }
            (38, _) => {
                let lower = space.query::<Mut<Rare>>().into_iter().filter(|rare| *rare.0.0 < value);
                lower.for_each(|mut rare| *rare.0.0 = value);
                let things = self.naive.things.values_mut();
                things
                    .filter(|t| t.rare.is_some_and(|old| old < value))
                    .for_each(|t| t.set_rare(value));
            }
            _ => {
                let written = space.get_mut::<Rare>(entity).map(|rare| *rare.0.0 = value);
                assert_eq!(written.is_ok(), thing.rare.is_some());
                written.into_iter().for_each(|()| thing.set_rare(value));
            }
        }
    }

    /// Takes an entity through many tables, and takes the steps after which they retire.
    fn churn_tables(&mut self, action: u8, entity: Entity, value: u8) {
        let space = &mut self.space;
        match (action, self.naive.things.get_mut(&entity)) {
            (40 | 41, Some(thing)) => {
                for flags in [value.reverse_bits(), value.wrapping_mul(37), !value, value] {
                    for (bit, &flag) in FLAGS.iter().enumerate() {
                        match (thing.flags >> bit & 1, flags >> bit & 1) {
                            (0, 1) => space.insert_value(entity, flag, &Value::None).unwrap(),
                            (1, 0) => space.remove_type(entity, flag).unwrap(),
                            _ => {}
                        }
                    }
                    thing.flags = flags;
                }
            }
            _ if value < 40 => space.shrink_to_fit(),
            _ => {
                let steps = if value > 240 { 130 } else { value % 5 };
                (0..steps).for_each(|_| _ = Schedule::new().run([&mut *space], 0.1).unwrap());
            }
        }
    }

    fn arrange(&mut self, action: u8, entity: Entity, other: Entity, value: u8) {
        let (space, naive) = (&mut self.space, &mut self.naive);
        let thing = naive.things.get(&entity);
        if action >= 18 {
            let name = ["a", "b", "c"].get(usize::from(value % 4)).copied();
            let allowed = thing.is_some_and(|thing| naive.allows(entity, thing.parent, name));
            let result = match name {
                Some(name) => space.set_name(entity, name),
                None => space.remove_name(entity),
            };
            assert_eq!(result.is_ok(), allowed);
            if allowed {
                naive.things.get_mut(&entity).unwrap().name = name.map(str::to_owned);
            }
            return;
        }
        let parent = if action == 17 { None } else { Some(other) };
        let allowed = thing.is_some_and(|thing| {
            parent.is_none_or(|parent| {
                naive.things.contains_key(&parent) && !naive.subtree(entity).contains(&parent)
            }) && naive.allows(entity, parent, thing.name.as_deref())
        });
        let result = match parent {
            Some(parent) => space.set_parent(entity, parent),
            None => space.remove_parent(entity),
        };
        assert_eq!(result.is_ok(), allowed);
        if allowed {
            naive.reparent(entity, parent);
        }
    }

    fn in_bulk(&mut self, action: u8, value: u8) {
        let (space, things) = (&mut self.space, self.naive.things.values_mut());
        match (action, value % 4) {
            (20, _) => {
                let count = space.insert_all::<With<Byte>>((Watched(value), Owned::new(value)));
                let changed = things.filter(|thing| thing.byte.is_some()).map(|thing| {
                    thing.set_watched(value);
                    thing.owned = Some(value);
                });
                assert_eq!(count, changed.count());
            }
            (21, _) => {
                space.remove_all::<Without<Wide>, (Owned, Watched)>();
                for thing in things.filter(|thing| thing.wide.is_none()) {
                    thing.owned = None;
                    thing.clear_watched();
                }
            }
            (22, 0) => {
                space
                    .query_filtered::<&mut Watched, With<Byte>>()
                    .for_each(|watched| watched.0 = value);
                things
                    .filter(|t| t.byte.and(t.watched).is_some())
                    .for_each(|thing| thing.set_watched(value));
            }
            (22, 1) => {
                let lower =
                    space.query::<Mut<Watched>>().into_iter().filter(|watched| watched.0 < value);
                lower.for_each(|mut watched| watched.0 = value);
                things
                    .filter(|t| t.watched.is_some_and(|old| old < value))
                    .for_each(|t| t.set_watched(value));
            }
            (22, _) => self.mark = look(space, &mut self.naive),
            _ if value < 16 => {
                space.clear();
                self.naive.things.clear();
            }
            _ => {
                let doomed = self
                    .naive
                    .things
                    .iter()
                    .filter(|(_, t)| t.byte.is_some() && t.watched.is_none());
                let doomed: Vec<_> = doomed.map(|(&entity, _)| entity).collect();
                let died: usize =
                    doomed.into_iter().map(|entity| self.naive.cut(entity).len()).sum();
                assert_eq!(space.despawn_all::<(With<Byte>, Without<Watched>)>(), died);
            }
        }
    }

    fn send(&mut self, action: u8, to: &mut Self, a: Entity, b: Entity) {
        let things = &self.naive.things;
        let listed = match action {
            24 | 25 => vec![a],
            26 => vec![a, b],
            _ if things.len() < 32 => things.keys().copied().collect(),
            _ => return,
        };
        let parent = if action == 25 { to.naive.things.keys().next().copied() } else { None };
        let valid =
            listed.iter().all(|entity| things.contains_key(entity)) && (action != 26 || a != b);
        let is_below = |entity| {
            listed.iter().any(|&top| top != entity && self.naive.subtree(top).contains(&entity))
        };
        let roots: Vec<_> =
            listed.iter().copied().filter(|&entity| valid && !is_below(entity)).collect();
        let names: Vec<_> = roots.iter().filter_map(|root| things[root].name.as_deref()).collect();
        let free = |(i, name): (usize, &&str)| {
            to.naive.holder(parent, name).is_none() && !names[..i].contains(name)
        };
        let allowed = valid && names.iter().enumerate().all(free);

        let moved = match action {
            25 if allowed => {
                let parcel = self.space.detach(&listed).unwrap();
                #[cfg(feature = "save")]
                let parcel = reloaded(&parcel).into_parcel().unwrap();
                Ok(to.space.attach(parcel, parent).unwrap())
            }
            25 => return,
            24 => self.space.transfer(a, &mut to.space).map(|moved| vec![moved]),
            27 => to.space.merge(&mut self.space).map(|mut pairs| {
                pairs.sort();
                pairs.into_iter().map(|(_, new)| new).collect()
            }),
            _ => self.space.transfer_batch(&listed, &mut to.space),
        };
        assert_eq!(moved.is_ok(), allowed);
        let Ok(moved) = moved else { return };
        let new_roots = listed.iter().zip(&moved).filter(|(old, _)| roots.contains(old));
        let handles: Vec<_> = new_roots.flat_map(|(_, &root)| subtree(&to.space, root)).collect();
        let cut = roots.iter().flat_map(|&root| self.naive.cut(root)).collect();
        to.naive.paste(cut, &handles, |_| Entity::DANGLING);
        if parent.is_some() {
            to.naive.reparent(moved[0], parent);
        }
    }

    fn copy(&mut self, action: u8, entity: Entity, value: u8) {
        match (action, &mut self.snapshot) {
            (28, Some((fork, naive, mark))) if value < 128 => {
                fork.restore(&self.space).unwrap();
                *naive = self.naive.clone();
                *mark = look(fork, naive);
            }
            (28, snapshot) => {
                *snapshot = Some((self.space.fork().unwrap(), self.naive.clone(), self.mark))
            }
            (29, Some((fork, naive, mark))) => {
                agree(fork, naive, *mark);
                self.space.restore(fork).unwrap();
                assert_eq!(self.space.checksum().unwrap(), fork.checksum().unwrap());
                assert!(self.space.view::<Entity>().iter().eq(&fork.view::<Entity>()));
                self.naive = naive.clone();
                self.mark = look(&mut self.space, &mut self.naive);
            }
            #[cfg(feature = "save")]
            (30, _) if value < 160 => {
                let loaded = reloaded(&self.space).into_space().unwrap();
                self.go_on_in(loaded, |space, loaded| drop(space.load_from(loaded)));
            }
            (30, _) => self.go_on_in(self.space.duplicate().unwrap(), |space, copy| *space = copy),
            _ if self.space.len() < MOST_ENTITIES => {
                let copy = self.space.clone_entity(entity);
                assert_eq!(copy.is_ok(), self.naive.things.contains_key(&entity));
                let Ok(copy) = copy else { return };
                let originals = self.naive.subtree(entity).into_iter();
                let mut things: Vec<_> =
                    originals.map(|e| (e, self.naive.things[&e].clone())).collect();
                things[0].1.name = None;
                self.naive.paste(things, &subtree(&self.space, copy), |outside| outside);
                self.naive.reparent(copy, self.naive.things[&entity].parent);
            }
            _ => {}
        }
    }

    /// Replaces the space with a copy that has handles of its own.
    fn go_on_in(&mut self, copy: Space, replace: fn(&mut Space, Space)) {
        // A handle into another space dangles after a load, which a checksum shows.
        let leads_out = |link: Entity| {
            link != Entity::DANGLING
                && matches!(self.space.locate(link), Err(spaces_ecs::Error::WrongSpace { .. }))
        };
        let links = self.space.view::<&Link>().into_iter().map(|link| link.0);
        if !links.chain(self.space.view::<&Aim>().into_iter().map(|aim| aim.0)).any(leads_out) {
            let difference = copy.first_difference(&self.space).unwrap();
            assert_eq!(copy.checksum().unwrap(), self.space.checksum().unwrap(), "{difference:?}");
        }
        assert!(
            copy.view::<Entity>().iter().map(Entity::index).eq(self
                .space
                .view::<Entity>()
                .iter()
                .map(Entity::index))
        );
        let counterpart =
            |old: Entity| if self.space.contains(old) { copy.entity_at(old.index()) } else { None };
        self.naive = self.naive.renumbered(|old| counterpart(old).unwrap_or(Entity::DANGLING));
        self.snapshot = None;
        let changed = copy.view_filtered::<Entity, Changed<Watched>>().since(self.mark);
        assert!(
            self.naive
                .things
                .iter()
                .all(|(&entity, thing)| thing.changed == changed.get(entity).is_ok())
        );
        replace(&mut self.space, copy);
        self.mark = look(&mut self.space, &mut self.naive);
    }
}

/// Makes a mark, from which both the space and its model count changes. The model needs a new one after a restore
/// or a load, since across those a mark may report too much.
fn look(space: &mut Space, naive: &mut Naive) -> Tick {
    for thing in naive.things.values_mut() {
        (thing.added, thing.changed) = (false, false);
        (thing.rare_added, thing.rare_changed) = (false, false);
    }
    space.mark()
}

fn subtree(space: &Space, root: Entity) -> Vec<Entity> {
    std::iter::once(root).chain(space.descendants(root).unwrap()).collect()
}

#[cfg(feature = "save")]
fn reloaded<'a>(contents: impl spaces_ecs::save::Contents<'a>) -> spaces_ecs::save::Loaded {
    let types = Types::new().with::<Byte>().with::<Watched>().with::<Wide>().with::<Owned>();
    let types = types.with::<Token>().with::<Link>().with::<Census>();
    let mut types = types.with::<Rare>().with::<Marker>().with::<Aim>();
    FLAGS.iter().for_each(|&flag| types.insert(flag).unwrap());
    let mut bytes = Vec::new();
    spaces_ecs::save::write(&mut bytes, contents).unwrap();
    spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap()
}
