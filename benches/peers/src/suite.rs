//! The workloads of the public ecs_benchmark suite (`spaces_workloads::suite`), done with other libraries.

pub(crate) mod hecs {
    use hecs::{Entity, World};
    use spaces_workloads::entities::{hash, mix, total};
    use spaces_workloads::populate;
    use spaces_workloads::suite::{Entrant, Screen};

    spaces_workloads::suite_components!();

    #[derive(Default)]
    pub(crate) struct Game {
        world: World,
        screen: Screen,
    }

    impl Entrant for Game {
        type Handle = Entity;

        fn populate(&mut self, entities: usize) {
            populate!(entities, |row| self.world.spawn(row));
        }

        fn update(&mut self) {
            let Self { world, screen } = self;
            macro_rules! each {
                ($Query:ty, $body:expr) => {
                    world.query_mut::<$Query>().into_iter().for_each($body)
                };
            }
            each!((&mut Place, &Pace), |(place, pace)| walk(place, pace));
            each!(&mut Ledger, keep_books);
            each!((&Place, &mut Pace, &mut Ledger), |(place, pace, ledger)| steer(
                place, pace, ledger
            ));
            each!(&mut Health, live_or_die);
            each!((&mut Health, &Weapon), |(health, weapon)| take_damage(health, weapon));
            each!((&mut Glyph, &Role, &Health), |(glyph, role, health)| choose_glyph(
                glyph, role, health
            ));
            each!((&Place, &Glyph), |(place, glyph)| draw(screen, place, glyph));
        }

        fn create(&mut self, entities: usize, handles: &mut Vec<Entity>) {
            handles.extend((0..entities).map(|number| self.world.spawn(plain(number))));
        }

        fn destroy(&mut self, handles: &[Entity]) {
            handles.iter().for_each(|&entity| self.world.despawn(entity).unwrap());
        }

        fn get(&mut self, handles: &[Entity]) -> u64 {
            let view = self.world.view_mut::<(&Place, &Pace)>();
            let rows = handles.iter().map(|&entity| view.get(entity).unwrap());
            rows.map(|(place, pace)| reading(place, pace)).sum()
        }

        fn remove_and_add(&mut self, handles: &[Entity]) {
            for &entity in handles {
                let place = self.world.remove_one::<Place>(entity).unwrap();
                self.world.insert_one(entity, place).unwrap();
            }
        }

        fn digest(&mut self) -> u64 {
            let places = total(self.world.query::<&Place>().iter().map(|place| hash(&place.0)));
            mix(self.screen.digest(), places)
        }
    }
}

pub(crate) mod bevy {
    use bevy_ecs::prelude::{Component, Entity, QueryState, World};
    use spaces_workloads::entities::{hash, mix, total};
    use spaces_workloads::populate;
    use spaces_workloads::suite::{Entrant, Screen};

    spaces_workloads::suite_components!(Component);

    type Queries = (
        QueryState<(&'static mut Place, &'static Pace)>,
        QueryState<&'static mut Ledger>,
        QueryState<(&'static Place, &'static mut Pace, &'static mut Ledger)>,
        QueryState<&'static mut Health>,
        QueryState<(&'static mut Health, &'static Weapon)>,
        QueryState<(&'static mut Glyph, &'static Role, &'static Health)>,
        QueryState<(&'static Place, &'static Glyph)>,
    );

    pub(crate) struct Game {
        systems: Queries,
        reader: QueryState<(&'static Place, &'static Pace)>,
        world: World,
        screen: Screen,
    }

    impl Default for Game {
        fn default() -> Self {
            let mut world = World::new();
            let systems = (
                world.query(),
                world.query(),
                world.query(),
                world.query(),
                world.query(),
                world.query(),
                world.query(),
            );
            Self { systems, reader: world.query(), world, screen: Screen::default() }
        }
    }

    impl Entrant for Game {
        type Handle = Entity;

        fn populate(&mut self, entities: usize) {
            populate!(entities, |row| self.world.spawn(row));
        }

        fn update(&mut self) {
            let Self { systems, world, screen, .. } = self;
            for (mut places, paces) in systems.0.contiguous_iter_mut(world).unwrap() {
                let rows = places.bypass_change_detection().iter_mut().zip(paces);
                rows.for_each(|(place, pace)| walk(place, pace));
            }
            for mut ledgers in systems.1.contiguous_iter_mut(world).unwrap() {
                ledgers.bypass_change_detection().iter_mut().for_each(keep_books);
            }
            for (places, mut paces, mut ledgers) in systems.2.contiguous_iter_mut(world).unwrap() {
                let rows = places
                    .iter()
                    .zip(paces.bypass_change_detection())
                    .zip(ledgers.bypass_change_detection());
                rows.for_each(|((place, pace), ledger)| steer(place, pace, ledger));
            }
            for mut healths in systems.3.contiguous_iter_mut(world).unwrap() {
                healths.bypass_change_detection().iter_mut().for_each(live_or_die);
            }
            for (mut healths, weapons) in systems.4.contiguous_iter_mut(world).unwrap() {
                let rows = healths.bypass_change_detection().iter_mut().zip(weapons);
                rows.for_each(|(health, weapon)| take_damage(health, weapon));
            }
            for (mut glyphs, roles, healths) in systems.5.contiguous_iter_mut(world).unwrap() {
                let rows = glyphs.bypass_change_detection().iter_mut().zip(roles).zip(healths);
                rows.for_each(|((glyph, role), health)| choose_glyph(glyph, role, health));
            }
            for (places, glyphs) in systems.6.contiguous_iter_mut(world).unwrap() {
                places.iter().zip(glyphs).for_each(|(place, glyph)| draw(screen, place, glyph));
            }
        }

        fn create(&mut self, entities: usize, handles: &mut Vec<Entity>) {
            handles.extend((0..entities).map(|number| self.world.spawn(plain(number)).id()));
        }

        fn destroy(&mut self, handles: &[Entity]) {
            handles.iter().for_each(|&entity| _ = self.world.despawn(entity));
        }

        fn get(&mut self, handles: &[Entity]) -> u64 {
            let view = self.reader.query(&self.world);
            let rows = handles.iter().map(|&entity| view.get(entity).unwrap());
            rows.map(|(place, pace)| reading(place, pace)).sum()
        }

        fn remove_and_add(&mut self, handles: &[Entity]) {
            for &entity in handles {
                let mut entity = self.world.entity_mut(entity);
                let place = entity.take::<Place>().unwrap();
                entity.insert(place);
            }
        }

        fn digest(&mut self) -> u64 {
            let places =
                total(self.world.query::<&Place>().iter(&self.world).map(|place| hash(&place.0)));
            mix(self.screen.digest(), places)
        }
    }
}

pub(crate) mod shipyard {
    use shipyard::{
        AddComponent, Component, EntitiesViewMut, EntityId, IntoIter, Remove, View, ViewMut, World,
    };
    use spaces_workloads::entities::{hash, mix, total};
    use spaces_workloads::populate;
    use spaces_workloads::suite::{Entrant, Screen};

    spaces_workloads::suite_components!(Component);

    #[derive(Default)]
    pub(crate) struct Game {
        world: World,
        screen: Screen,
    }

    impl Entrant for Game {
        type Handle = EntityId;

        fn populate(&mut self, entities: usize) {
            populate!(entities, |row| self.world.add_entity(row));
        }

        fn update(&mut self) {
            type Movers<'a> = (ViewMut<'a, Place>, ViewMut<'a, Pace>, ViewMut<'a, Ledger>);
            type Fighters<'a> =
                (ViewMut<'a, Health>, View<'a, Weapon>, View<'a, Role>, ViewMut<'a, Glyph>);
            let ((mut places, mut paces, mut ledgers), (mut healths, weapons, roles, mut glyphs)) =
                self.world.borrow::<(Movers, Fighters)>().unwrap();
            (&mut places, &paces).iter().for_each(|(place, pace)| walk(place, pace));
            (&mut ledgers).iter().for_each(keep_books);
            (&places, &mut paces, &mut ledgers)
                .iter()
                .for_each(|(place, pace, ledger)| steer(place, pace, ledger));
            (&mut healths).iter().for_each(live_or_die);
            (&mut healths, &weapons)
                .iter()
                .for_each(|(health, weapon)| take_damage(health, weapon));
            (&mut glyphs, &roles, &healths)
                .iter()
                .for_each(|(glyph, role, health)| choose_glyph(glyph, role, health));
            (&places, &glyphs)
                .iter()
                .for_each(|(place, glyph)| draw(&mut self.screen, place, glyph));
        }

        fn create(&mut self, entities: usize, handles: &mut Vec<EntityId>) {
            self.world.run(
                |mut ids: EntitiesViewMut, mut places: ViewMut<Place>, mut paces: ViewMut<Pace>| {
                    handles
                        .extend((0..entities).map(|number| {
                            ids.add_entity((&mut places, &mut paces), plain(number))
                        }));
                },
            );
        }

        fn destroy(&mut self, handles: &[EntityId]) {
            let mut storages = self.world.all_storages_mut().unwrap();
            handles.iter().for_each(|&entity| _ = storages.delete_entity(entity));
        }

        fn get(&mut self, handles: &[EntityId]) -> u64 {
            let (places, paces) = self.world.borrow::<(View<Place>, View<Pace>)>().unwrap();
            handles.iter().map(|&entity| reading(&places[entity], &paces[entity])).sum()
        }

        fn remove_and_add(&mut self, handles: &[EntityId]) {
            let mut places = self.world.borrow::<ViewMut<Place>>().unwrap();
            for &entity in handles {
                let place = places.remove(entity).unwrap();
                places.add_component_unchecked(entity, place);
            }
        }

        fn digest(&mut self) -> u64 {
            let places = self
                .world
                .run(|places: View<Place>| total(places.iter().map(|place| hash(&place.0))));
            mix(self.screen.digest(), places)
        }
    }
}
