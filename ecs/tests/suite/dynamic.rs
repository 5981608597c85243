//! Types with a C struct's layout, and queries that are built while the program runs.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use spaces_ecs::dynamic::{self, DynamicQuery, FieldType, StructType, Usage};
use spaces_ecs::{ComponentType, Value, prelude::*};

#[derive(Component, Clone, Copy)]
#[component(tracked)]
struct Mass(u32);
#[derive(Component, Clone, Copy)]
#[component(sparse, tracked)]
struct Wet(u32);
#[derive(Component, Clone, Copy)]
#[component(sparse)]
struct Asleep;

/// Each entity that a query gives, with the numbers in its first two columns.
fn rows(query: &DynamicQuery, space: &mut Space) -> Vec<(Entity, [Option<u32>; 2])> {
    let mut rows = Vec::new();
    query.for_each(space, |space, chunk| {
        let entities = space.table(chunk.table()).unwrap().rows(chunk.rows()).entities();
        for (row, entity) in entities.iter().enumerate() {
            let column = |term: usize| {
                Some(chunk.columns()[term].cast::<u32>()).filter(|values| !values.is_null())
            };
            // SAFETY: both types are a `u32`, and the chunk has this row.
            rows.push((
                entity,
                [0, 1].map(|term| column(term).map(|values| unsafe { *values.add(row) })),
            ));
        }
    });
    rows
}

#[test]
fn a_dynamic_query_gives_what_the_typed_one_does_among_few_tables_and_many() {
    let [mass, wet, asleep] =
        [ComponentType::of::<Mass>(), ComponentType::of::<Wet>(), ComponentType::of::<Asleep>()];
    let markers =
        Vec::from_iter((0..9).map(|n| ComponentType::define(&format!("Mark{n}"), &[]).unwrap()));
    for kinds in [2, 512] {
        let (mut space, mut random) = (Space::new("bog"), Random::new(kinds));
        let all = Vec::from_iter(space.spawn_batch((0..2000).map(Mass)));
        for &entity in &all {
            let kind = random.random_range(0..kinds);
            for (_, &marker) in markers.iter().enumerate().filter(|(bit, _)| kind >> bit & 1 == 1) {
                space.insert_value(entity, marker, &Value::None).unwrap();
            }
        }
        let awake = DynamicQuery::new(
            "",
            &[(mass, Usage::Read), (wet, Usage::ReadIfPresent), (asleep, Usage::Without)],
        )
        .unwrap();
        let soaked = DynamicQuery::new(
            "soaked",
            &[(mass, Usage::Read), (wet, Usage::Read), (wet, Usage::Changed)],
        )
        .unwrap();
        let soak = DynamicQuery::new(
            "",
            &[(wet, Usage::Write), (mass, Usage::Write), (asleep, Usage::With)],
        )
        .unwrap();
        for round in 0..4 {
            let before = space.mark();
            for &entity in &all {
                match random.random_range(0..40) {
                    0..15 => space.insert(entity, Wet(random.random())).unwrap(),
                    15..18 => space.insert(entity, Asleep).unwrap(),
                    18..24 => _ = space.remove_present::<Wet>(entity),
                    24 => space.insert(entity, Disabled).unwrap(),
                    _ => {}
                }
            }
            if round % 2 == 1 {
                let written = rows(&soak, &mut space).len();
                assert_eq!(
                    space.view_filtered::<Entity, Changed<Mass>>().since(before).count(),
                    written
                );
            }
            let typed = space.view_filtered::<(Entity, &Mass, Option<&Wet>), Without<Asleep>>();
            let expected = Vec::from_iter(
                typed
                    .iter()
                    .map(|(entity, mass, wet)| (entity, [Some(mass.0), wet.map(|wet| wet.0)])),
            );
            assert_eq!(rows(&awake, &mut space), expected);
            let typed = space.view_filtered::<(Entity, &Mass, &Wet), Changed<Wet>>().since(before);
            let expected = Vec::from_iter(
                typed.iter().map(|(entity, mass, wet)| (entity, [Some(mass.0), Some(wet.0)])),
            );
            assert_eq!(rows(&soaked, &mut space.fork().unwrap()), expected);
            assert_eq!(rows(&soaked, &mut space), expected);
        }
    }
}

#[test]
fn a_restore_undoes_a_write_to_a_column_of_a_run_time_type() {
    let ty =
        ComponentType::define("Hoard", &[("open", false.into()), ("coins", 5.into())]).unwrap();
    let (mut space, coins) = (Space::new("den"), dynamic::offset_of(ty, "coins").unwrap());
    // SAFETY: a null column gives defaults.
    let last = unsafe { dynamic::spawn(&mut space, &[(ty, std::ptr::null())], 100) }
        .unwrap()
        .last()
        .unwrap();
    let snapshot = space.fork().unwrap();
    let schedule =
        Schedule::new().with(DynamicQuery::new("", &[(ty, Usage::Write)]).unwrap().into_system(
            "loot",
            move |query, space| {
                query.for_each(space, |_, chunk| {
                    for row in 0..chunk.rows().len() {
                        // SAFETY: the field is an `i64`, and the chunk has this row.
                        unsafe {
                            *chunk.columns()[0]
                                .add(row * dynamic::layout(ty).size() + coins)
                                .cast::<i64>() -= 2
                        };
                    }
                });
            },
        ));
    schedule.run([&mut space], 0.1).unwrap();
    assert_eq!(space.read_field(last, &ty.field("coins").unwrap()).unwrap(), Value::Int(3));
    space.restore(&snapshot).unwrap();
    assert_eq!(space.checksum().unwrap(), snapshot.checksum().unwrap());
}

#[derive(Component, Clone, Serialize, Deserialize, Debug, PartialEq)]
struct Ship {
    name: String,
    escorts: [Entity; 2],
    speed: f32,
}

#[repr(C)]
struct ShipInC {
    name: [u8; 5],
    escorts: [[u64; 2]; 2],
    speed: f32,
}

fn ship_in_c() -> StructType {
    StructType::new("Ship", Layout::new::<ShipInC>())
        .field("name", offset_of!(ShipInC, name), FieldType::Text(5))
        .field(
            "escorts",
            offset_of!(ShipInC, escorts),
            FieldType::Array(FieldType::Entity.into(), 2),
        )
        .field("speed", offset_of!(ShipInC, speed), FieldType::F32)
}

#[test]
fn a_struct_is_to_checksums_patches_and_transfers_what_its_rust_twin_is() {
    let ty = ship_in_c().define().unwrap();
    let [(mut rust, in_rust), (mut c, in_c)] = [ComponentType::of::<Ship>(), ty].map(|ty| {
        let mut sea = Space::new("sea");
        let [ship, boat, buoy] = [(); 3].map(|()| sea.spawn(()));
        sea.set_parent(boat, ship).unwrap();
        let escorts = Value::List(vec![Value::Entity(boat), Value::Entity(buoy)]);
        let value = Value::from_fields([
            ("name", "Argo".into()),
            ("escorts", escorts),
            ("speed", 1.5.into()),
        ]);
        sea.insert_value(ship, ty, &value).unwrap();
        sea.patch(ship, ty, &Value::from_fields([("name", "Pinta".into())])).unwrap();
        let mut port = Space::new("port");
        let ship = sea.transfer(ship, &mut port).unwrap();
        (port, ship)
    });
    assert_eq!(rust.checksum().unwrap(), c.checksum().unwrap());
    assert_eq!(rust.get_mut::<Ship>(in_rust).unwrap().escorts[1], Entity::DANGLING);
    // SAFETY: the type has this layout.
    let ship = unsafe { &*dynamic::get(&c, in_c, ty).unwrap().cast::<ShipInC>() };
    assert_eq!(
        (&ship.name, ship.escorts),
        (b"Pinta", [dynamic::handle_to_raw(c.children(in_c).unwrap()[0]), [0; 2]])
    );
    let too_long = c.patch(in_c, ty, &Value::from_fields([("name", "Endeavour".into())]));
    assert!(too_long.unwrap_err().to_string().contains("char[5]"));
}

#[test]
fn each_value_of_a_struct_that_owns_something_is_dropped_once() {
    let alive = Arc::new(AtomicIsize::new(70));
    let (copies, drops) = (alive.clone(), alive.clone());
    let ty = ship_in_c()
        .sparse()
        .on_copy(move |_, _, count| _ = copies.fetch_add(count as isize, Relaxed))
        .on_drop(move |_, count| _ = drops.fetch_sub(count as isize, Relaxed));
    let (ty, mut space, values) =
        (ty.define().unwrap(), Space::new("sea"), [[0_u8; size_of::<ShipInC>()]; 70]);
    // SAFETY: there are that many values.
    let first = unsafe { dynamic::spawn(&mut space, &[(ty, values.as_ptr().cast())], 70) }
        .unwrap()
        .next()
        .unwrap();
    let fork = space.fork().unwrap();
    space.despawn(first).unwrap();
    assert_eq!(alive.load(Relaxed), 139);
    drop((space, fork));
    assert_eq!(alive.load(Relaxed), 0);
}
