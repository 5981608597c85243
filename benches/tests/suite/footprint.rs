//! The memory that entities, spaces and combinations of components take, and give back.

use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Value};
use spaces_workloads::entities::STANDARD_BYTES;
use spaces_workloads::{Job, heap};

use crate::ours;

#[test]
fn an_entity_costs_twelve_bytes_beyond_its_components() {
    let entities = 200_000;
    let bytes = ours(Job::Hold, 1, entities).weigh() as f64 / entities as f64;
    let overhead = bytes - STANDARD_BYTES as f64;
    assert!((12.0..12.1).contains(&overhead), "{overhead} bytes");
}

#[test]
fn an_empty_space_is_small_and_owns_no_memory() {
    assert!(size_of::<Space>() <= 232, "{} bytes", size_of::<Space>());
    assert_eq!(ours(Job::Hold, 10, 0).weigh() as usize, 10 * size_of::<Space>());
}

/// The bytes that `work` takes from the heap and keeps.
fn kept(work: impl FnOnce()) -> isize {
    let before = heap::usage().bytes;
    work();
    heap::usage().bytes - before
}

#[derive(Component)]
struct Body([u8; 200]);

#[test]
fn a_combination_takes_memory_for_its_own_types_and_not_for_all_that_there_are() {
    let define =
        |number| ComponentType::define(&format!("Kind{number}"), &[("a", 0.into())]).unwrap();
    let (types, mut random) = (Vec::from_iter((0..1000).map(define)), Random::new(1));
    let (walks, length) = (2000, 10);
    let bytes = kept(|| {
        for _ in 0..walks {
            let mut space = Space::default();
            let entity = space.spawn(());
            for _ in 0..length {
                space
                    .insert_value(entity, types[random.random_range(0..1000)], &Value::None)
                    .unwrap();
            }
        }
    });
    // All but the first step of a walk come to a new combination.
    let each = bytes / (walks * (length - 1));
    assert!(each < 1200, "{each} bytes");
}

#[test]
fn shrinking_leaves_eight_bytes_for_each_entity_that_is_gone() {
    let mut space = Space::default();
    let bytes = kept(|| {
        let all: Vec<_> = space.spawn_batch((0..20_000).map(|_| Body([0; 200]))).collect();
        all[100..].iter().for_each(|&entity| space.despawn(entity).unwrap());
        space.shrink_to_fit();
    });
    assert!(bytes < 20_000 * 8 + 100 * 204 + 4096, "{bytes} bytes");
    assert_eq!(space.view::<&Body>().count(), 100);
}

#[test]
fn a_table_that_stays_empty_gives_its_memory_back() {
    let (mut space, schedule) = (Space::default(), Schedule::new());
    space.spawn_batch((0..1000).map(|_| Body([0; 200])));
    space.clear();
    let mut run =
        |steps| kept(|| (0..steps).for_each(|_| _ = schedule.run([&mut space], 0.1).unwrap()));
    assert!(run(64) >= 0);
    assert!(run(64) <= -200_000);
}

#[test]
fn one_sparse_value_takes_one_page_however_large_its_table_is() {
    #[derive(Component)]
    #[component(sparse)]
    struct Rare(Body);

    let mut space = Space::default();
    let last = space.spawn_batch(std::iter::repeat_n((), 64_000)).last().unwrap();
    let bytes = kept(|| space.insert(last, Rare(Body([0; 200]))).unwrap());
    assert!(bytes < 64 * 200 + 1000 * 16 + 2048, "{bytes} bytes");
}

#[test]
fn readers_without_events_take_no_memory_each() {
    #[derive(Component)]
    struct Ping;
    let add =
        |schedule: Schedule, _| schedule.with(|mut pings: EventReader<Ping>| _ = pings.read());
    let [one, many] = [1, 100].map(|readers| {
        let (schedule, mut space) = ((0..readers).fold(Schedule::new(), add), Space::default());
        schedule.run([&mut Space::default()], 0.1).unwrap();
        kept(|| _ = schedule.run([&mut space], 0.1).unwrap())
    });
    assert!(one == many && many <= 552, "{one} and {many} bytes");
}

#[test]
fn a_character_in_a_blend_of_two_clips_takes_no_memory_for_its_joints() {
    let mut animator = spaces_render::Animator::new("person");
    ["walk", "run"].into_iter().for_each(|clip| animator.blend(clip, 0.0));
    let (mut space, count) = (Space::new("square"), 20_000);
    let bytes =
        kept(|| _ = space.spawn_batch((0..count).map(|_| animator.clone()))) / count as isize;
    assert_eq!(bytes, 220);
}
