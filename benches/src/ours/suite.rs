//! Spaces' side of the public ecs_benchmark suite (`spaces_workloads::suite`), with a real `Schedule` for its seven
//! systems.

use spaces_ecs::prelude::*;
use spaces_workloads::entities::{SECONDS, hash, mix, total};
use spaces_workloads::populate;
use spaces_workloads::suite::{Entrant, Screen};

spaces_workloads::suite_components!(Component);

#[derive(Component, Default)]
struct Picture(Screen);

pub(super) struct Game {
    space: Space,
    schedule: Schedule,
}

impl Default for Game {
    fn default() -> Self {
        let schedule = Schedule::new()
            .with(|mut all: Query<(&mut Place, &Pace)>| {
                all.for_each(|(place, pace)| walk(place, pace))
            })
            .with(|mut all: Query<&mut Ledger>| all.for_each(keep_books))
            .with(|mut all: Query<(&Place, &mut Pace, &mut Ledger)>| {
                all.for_each(|(place, pace, ledger)| steer(place, pace, ledger));
            })
            .with(|mut all: Query<&mut Health>| all.for_each(live_or_die))
            .with(|mut all: Query<(&mut Health, &Weapon)>| {
                all.for_each(|(health, weapon)| take_damage(health, weapon));
            })
            .with(|mut all: Query<(&mut Glyph, &Role, &Health)>| {
                all.for_each(|(glyph, role, health)| choose_glyph(glyph, role, health));
            })
            .with(|mut all: Query<(&Place, &Glyph)>, mut picture: ResMut<Picture>| {
                let screen = &mut picture.0;
                all.for_each(|(place, glyph)| draw(screen, place, glyph));
            });
        let mut space = Space::default();
        space.insert_resource(Picture::default());
        Self { space, schedule }
    }
}

impl Entrant for Game {
    type Handle = Entity;

    fn populate(&mut self, entities: usize) {
        populate!(entities, |row| self.space.spawn(row));
    }

    fn update(&mut self) {
        self.schedule.run([&mut self.space], SECONDS).unwrap();
    }

    fn create(&mut self, entities: usize, handles: &mut Vec<Entity>) {
        handles.extend((0..entities).map(|number| self.space.spawn(plain(number))));
    }

    fn destroy(&mut self, handles: &[Entity]) {
        handles.iter().for_each(|&entity| self.space.despawn(entity).unwrap());
    }

    fn get(&mut self, handles: &[Entity]) -> u64 {
        let view = self.space.view::<(&Place, &Pace)>();
        let rows = handles.iter().map(|&entity| view.get(entity).unwrap());
        rows.map(|(place, pace)| reading(place, pace)).sum()
    }

    fn remove_and_add(&mut self, handles: &[Entity]) {
        for &entity in handles {
            let place = self.space.remove::<Place>(entity).unwrap();
            self.space.insert(entity, place).unwrap();
        }
    }

    fn digest(&mut self) -> u64 {
        let places = total(self.space.view::<&Place>().iter().map(|place| hash(&place.0)));
        mix(self.space.resource::<Picture>().unwrap().0.digest(), places)
    }
}
