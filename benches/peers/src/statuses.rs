//! The status effects benchmark (`spaces_workloads::statuses`), done with other libraries. Each library keeps one
//! prepared query for each marker component, which all the systems over that marker share.

/// Defines `trial`, given a library's ways to spawn an entity, to add or remove the marker `M`, to make the system for
/// `M`, and to list the values.
macro_rules! contender {
    (
        $(#[$derive:meta])? $World:ty, $Handle:ty;
        spawn: $spawn:expr;
        flip<$FlipMarker:ident: $Bound:path>: $flip:expr;
        system<$SystemMarker:ident>: $system:expr;
        values: $values:expr;
    ) => {
        use spaces_workloads::entities::{hash, total};
        use spaces_workloads::statuses::{self, Flip, MARKERS, SYSTEMS};

        $(#[$derive])?
        #[derive(Clone, Copy)]
        struct Value(f32);

        type System = Box<dyn FnMut(&mut $World)>;

        fn flip<$FlipMarker: $Bound + Default>(world: &mut $World, entity: $Handle, on: bool) {
            let flip: fn(&mut $World, $Handle, bool) = $flip;
            flip(world, entity, on);
        }

        fn system<$SystemMarker: $Bound>(world: &mut $World) -> System {
            let system: fn(&mut $World) -> System = $system;
            system(world)
        }

        pub(crate) fn trial(entities: usize) -> spaces_workloads::Trial {
            let (spawn, values): (fn(&mut $World, Value) -> $Handle, fn(&mut $World) -> Vec<f32>) =
                ($spawn, $values);
            let mut world = <$World>::new();
            let all: Vec<_> = (0..entities).map(|i| spawn(&mut world, Value(i as f32))).collect();
            let mut systems = MAKERS.map(|make| make(&mut world));
            statuses::trial(
                entities,
                world,
                move |world, Flip { entity, marker, on }| FLIPS[marker](world, all[entity], on),
                move |world| (0..SYSTEMS).for_each(|system| systems[system % MARKERS](world)),
                move |world| total(values(world).iter().map(|value| hash([value]))),
            )
        }

        type World = $World;
        type Handle = $Handle;
    };
}

macro_rules! tables {
    ($($M:ident)*) => {
        const FLIPS: [fn(&mut World, Handle, bool); MARKERS] = [$(flip::<$M>),*];
        const MAKERS: [fn(&mut World) -> System; MARKERS] = [$(system::<$M>),*];
    };
}

macro_rules! plain_markers {
    ($($M:ident)*) => {
        $(#[derive(Default)] struct $M;)*
        tables!($($M)*);
    };
}

macro_rules! derived_markers {
    ($($M:ident)*) => {
        $(#[derive(Component, Default)] struct $M;)*
        tables!($($M)*);
    };
}

pub(crate) mod hecs {
    use hecs::{Component, PreparedQuery, With};

    spaces_workloads::with_markers!(plain_markers);
    contender! {
        hecs::World, hecs::Entity;
        spawn: |world, value| world.spawn((value,));
        flip<M: Component>: |world, entity, on| match on {
            true => world.insert_one(entity, M::default()).unwrap(),
            false => _ = world.remove_one::<M>(entity).unwrap(),
        };
        system<M>: |_| {
            let mut query = PreparedQuery::<With<&mut Value, &M>>::new();
            Box::new(move |world| query.query_mut(world).for_each(|value| value.0 += 1.0))
        };
        values: |world| world.query_mut::<&Value>().into_iter().map(|value| value.0).collect();
    }
}

pub(crate) mod bevy {
    use bevy_ecs::prelude::{Component, With};

    spaces_workloads::with_markers!(derived_markers);
    contender! {
        #[derive(Component)] bevy_ecs::world::World, bevy_ecs::entity::Entity;
        spawn: |world, value| world.spawn(value).id();
        flip<M: Component>: |world, entity, on| match on {
            true => _ = world.entity_mut(entity).insert(M::default()),
            false => _ = world.entity_mut(entity).remove::<M>(),
        };
        system<M>: |world| {
            let mut query = world.query_filtered::<&mut Value, With<M>>();
            Box::new(move |world| {
                for mut values in query.contiguous_iter_mut(world).unwrap() {
                    values.bypass_change_detection().iter_mut().for_each(|value| value.0 += 1.0);
                }
            })
        };
        values: |world| world.query::<&Value>().iter(world).map(|value| value.0).collect();
    }
}

pub(crate) mod shipyard {
    use shipyard::{Component, IntoIter, View, ViewMut};

    trait Marker: Component + Send + Sync {}
    impl<M: Component + Send + Sync> Marker for M {}

    spaces_workloads::with_markers!(derived_markers);
    contender! {
        #[derive(Component)] shipyard::World, shipyard::EntityId;
        spawn: |world, value| world.add_entity((value,));
        flip<M: Marker>: |world, entity, on| match on {
            true => world.add_component(entity, (M::default(),)),
            false => world.delete_component::<(M,)>(entity),
        };
        system<M>: |_| Box::new(|world| {
            world.run(|mut values: ViewMut<Value>, markers: View<M>| {
                (&mut values, &markers).iter().for_each(|(value, _)| value.0 += 1.0);
            });
        });
        values: |world| world.run(|values: View<Value>| values.iter().map(|value| value.0).collect());
    }
}

pub(crate) mod sky {
    use std::any::Any;

    use sky_ecs::{PreparedQuery, With};

    spaces_workloads::with_markers!(plain_markers);
    contender! {
        sky_ecs::World, sky_ecs::EntityId;
        spawn: |world, value| world.spawn((value,));
        flip<M: Any>: |world, entity, on| match on {
            true => _ = world.insert(entity, M::default()),
            false => _ = world.remove::<M>(entity),
        };
        system<M>: |_| {
            let mut query = PreparedQuery::<&mut Value, With<M>>::new();
            Box::new(move |world| query.for_each(world, |value| value.0 += 1.0))
        };
        values: |world| {
            let mut all = Vec::new();
            world.query::<&Value>().for_each(|value| all.push(value.0));
            all
        };
    }
}

pub(crate) mod flecs {
    use flecs_ecs::prelude::*;

    spaces_workloads::with_markers!(derived_markers);
    contender! {
        #[derive(Component)] flecs_ecs::core::World, Entity;
        spawn: |world, value| world.entity().set(value).id();
        flip<M: ComponentId>: |world, entity, on| match on {
            true => _ = world.entity_from_id(entity).add(world.component_id::<M>()),
            false => _ = world.entity_from_id(entity).remove(world.component_id::<M>()),
        };
        system<M>: |world| {
            let query = world.query::<&mut Value>().with(world.component_id::<M>()).set_cached().build();
            // The query must not be dropped after its world, but the trial drops the world first. So the query, and a
            // reference to the world, are leaked.
            let query = std::mem::ManuallyDrop::new(query);
            let _ = std::mem::ManuallyDrop::new(world.clone());
            Box::new(move |_| query.each(|value| value.0 += 1.0))
        };
        values: |world| {
            let mut all = Vec::new();
            world.each::<&Value>(|value| all.push(value.0));
            all
        };
    }
}
