//! Spaces' side of the status effects benchmark (`spaces_workloads::statuses`), once with ordinary marker components
//! and once with sparse ones.

use spaces_ecs::prelude::*;

#[derive(Component)]
pub(crate) struct Value(pub f32);

fn flip<M: Component + Default>(space: &mut Space, entity: Entity, on: bool) {
    match on {
        true => space.insert(entity, M::default()).unwrap(),
        false => _ = space.remove::<M>(entity).unwrap(),
    }
}

fn with_system<M: Component>(schedule: Schedule) -> Schedule {
    schedule.with(|mut marked: Query<&mut Value, With<M>>| marked.for_each(|value| value.0 += 1.0))
}

macro_rules! job {
    ($($M:ident)*) => {
        use spaces_workloads::entities::{SECONDS, hash, total};
        use spaces_workloads::statuses::{self, Flip, MARKERS, SYSTEMS};

        use super::*;

        /// For each marker, the function that adds or removes it.
        pub(crate) const FLIPS: [fn(&mut Space, Entity, bool); MARKERS] = [$(flip::<$M>),*];

        /// A schedule with this many systems, which cycle through the markers.
        pub(crate) fn schedule(systems: usize) -> Schedule {
            let adders = [$(with_system::<$M>),*].into_iter().cycle().take(systems);
            adders.fold(Schedule::new(), |schedule, add| add(schedule))
        }

        pub(crate) fn trial(entities: usize) -> spaces_workloads::Trial {
            let mut space = Space::default();
            let all: Vec<_> = space.spawn_batch((0..entities).map(|i| Value(i as f32))).collect();
            let schedule = schedule(SYSTEMS);
            statuses::trial(
                entities,
                space,
                move |space, Flip { entity, marker, on }| FLIPS[marker](space, all[entity], on),
                move |space| _ = schedule.run([space], SECONDS).unwrap(),
                |space| total(space.view::<&Value>().iter().map(|value| hash([&value.0]))),
            )
        }
    };
}

pub(crate) mod plain {
    macro_rules! markers {
        ($($M:ident)*) => {
            $(#[derive(Component, Default)] struct $M;)*
            job!($($M)*);
        };
    }
    spaces_workloads::with_markers!(markers);
}

pub(crate) mod sparse {
    macro_rules! markers {
        ($($M:ident)*) => {
            $(#[derive(Component, Default)] #[component(sparse)] struct $M;)*
            job!($($M)*);
        };
    }
    spaces_workloads::with_markers!(markers);
}
