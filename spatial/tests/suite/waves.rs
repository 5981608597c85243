//! Waves: their timing, their events and where they spawn.

use serde::Serialize;
use spaces_ecs::{Component, Entity, Error, Schedule, Space, With};
use spaces_spatial::WaveEventKind::{Cleared, NoPlace, Started, TimedOut};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Aabb, NextWave, Outline, SpawnArea, SpawnBlocker, Spawner, Transform, Wave, WaveEvent,
    WaveEventKind, WaveProgress, outline_spawners, run_waves,
};

#[derive(Component, Clone, Serialize)]
struct Rat;

fn waves(space: &mut Space) {
    run_waves(space, |space, what, point| match what {
        "rat" => Ok(space.spawn((Rat, Transform::from_translation(point)))),
        _ => Err(Error::other(format!("there is no {what}"))),
    });
}

fn rats(count: u32, interval: f32, next: NextWave) -> Wave {
    Wave::new("rat", count).with_interval(interval).with_next(next)
}

fn cellar(waves: Vec<Wave>) -> (Space, Entity) {
    let mut space = Space::new("cellar");
    let area = SpawnArea::Box(Aabb::from_center(Vec3::ZERO, Vec3::new(20.0, 0.0, 20.0)));
    let mut spawner = Spawner::new(area, waves);
    spawner.clearance = 10.0;
    let spawner = space.spawn(spawner);
    (space, spawner)
}

/// Lets time pass. Returns the number of rats, and the events.
fn step(space: &mut Space, seconds: f32) -> (usize, Vec<(usize, WaveEventKind)>) {
    Schedule::new().with(waves).run([&mut *space], seconds).unwrap();
    let events = space.read_events::<WaveEvent>("test").iter().map(|e| (e.wave, e.kind)).collect();
    (places(space).len(), events)
}

fn places(space: &Space) -> Vec<Vec3> {
    let mut places = Vec::new();
    space
        .view::<(&Transform, &Rat)>()
        .for_each(|(transform, _)| places.push(transform.translation));
    places
}

#[test]
fn waves_follow_on_a_timer_or_when_cleared() {
    let pause = rats(0, 0.0, NextWave::After(1.0));
    let script =
        vec![rats(3, 0.5, NextWave::After(2.0)), rats(2, 0.0, NextWave::WhenCleared), pause];
    let (mut space, spawner) = cellar(script);
    assert_eq!(step(&mut space, 9.0), (1, vec![(0, Started)]));
    assert_eq!(step(&mut space, 0.25), (1, vec![]));
    assert_eq!(step(&mut space, 1.0), (3, vec![]), "a long step catches up");
    assert_eq!(step(&mut space, 1.5), (3, vec![]));
    assert_eq!(step(&mut space, 0.25), (5, vec![(0, TimedOut), (1, Started)]));

    let last = space.view::<(Entity, &Rat)>().iter().map(|(rat, _)| rat).max().unwrap();
    space.despawn(last).unwrap();
    assert_eq!(step(&mut space, 99.0), (4, vec![]));
    space.despawn_all::<With<Rat>>();
    assert_eq!(
        step(&mut space, 0.5),
        (0, vec![(0, Cleared), (1, Cleared), (2, Started), (2, Cleared)])
    );
    assert_eq!(step(&mut space, 0.5), (0, vec![]));
    assert_eq!(step(&mut space, 0.5), (0, vec![(2, TimedOut)]));
    assert_eq!(step(&mut space, 0.5), (0, vec![]));
    assert_eq!(space.remove::<WaveProgress>(spawner).unwrap().wave(), 3);
    assert_eq!(step(&mut space, 0.5), (1, vec![(0, Started)]));
}

#[test]
fn a_huge_wave_comes_65536_at_a_step() {
    let (mut space, _) = cellar(vec![rats(70_000, 0.0, NextWave::WhenCleared)]);
    assert_eq!([step(&mut space, 0.25).0, step(&mut space, 0.25).0], [65_536, 70_000]);
}

#[test]
fn a_wave_with_no_room_says_so_at_once_and_waits() {
    let (mut space, spawner) = cellar(vec![rats(9, 1.0, NextWave::WhenCleared)]);
    space.get_mut::<Spawner>(spawner).unwrap().clearance = 50.0;
    let player = space.spawn((Transform::IDENTITY, SpawnBlocker::default()));
    assert_eq!(step(&mut space, 1.0), (0, vec![(0, Started), (0, NoPlace)]));
    assert_eq!(step(&mut space, 60.0), (0, vec![]));
    let mut segments = Vec::new();
    outline_spawners(&space, &mut segments);
    assert!(
        segments.len() == 100 * 12 && segments.iter().all(|s| s.outline == Outline::BlockedChunk)
    );

    space.despawn(player).unwrap();
    assert_eq!(step(&mut space, 0.25), (1, vec![]), "the wait does not become a burst");
}

#[test]
fn points_lie_between_the_locators_away_from_players_and_out_of_sight() {
    let (mut space, spawner) = cellar(vec![rats(300, 0.0, NextWave::WhenCleared)]);
    space.insert(spawner, Transform::from_translation(Vec3::Y * 2.0)).unwrap();
    for (name, corner) in [("a", Vec3::new(30.0, 0.0, -30.0)), ("b", Vec3::new(-30.0, 0.0, 30.0))] {
        let locator = space.spawn(Transform::from_translation(corner));
        space.set_parent(locator, spawner).unwrap();
        space.set_name(locator, name).unwrap();
    }
    let settings = space.get_mut::<Spawner>(spawner).unwrap();
    settings.area = SpawnArea::Locators { from: "a".into(), to: "b".into() };
    settings.out_of_sight = true;
    let player = Transform::from_translation(Vec3::Y * 2.0);
    space.spawn((player, SpawnBlocker::new(std::f32::consts::FRAC_PI_2)));

    assert_eq!(step(&mut space, 1.0).0, 300);
    let places = places(&space);
    assert!(places.iter().all(|p| p.distance(player.translation) >= 10.0 && -p.z < p.x.abs()));
    let spread = Aabb::from_points(places);
    assert!(
        spread.min.abs_diff_eq(Vec3::new(-28.0, 2.0, -28.0), 2.0) && spread.min.y == 2.0,
        "{spread:?}"
    );
    assert!(spread.max.abs_diff_eq(Vec3::new(28.0, 2.0, 28.0), 2.0), "{spread:?}");
}

#[test]
fn the_seed_decides_the_points_and_a_fork_goes_on_alike() {
    let seeded = |seed| {
        let (mut space, spawner) = cellar(vec![rats(10, 1.0, NextWave::WhenCleared)]);
        space.get_mut::<Spawner>(spawner).unwrap().seed = seed;
        (0..3).for_each(|_| _ = step(&mut space, 1.0));
        space
    };
    let mut space = seeded(1);
    assert_eq!(places(&space), places(&seeded(1)));
    assert_ne!(places(&space), places(&seeded(2)));
    let mut fork = space.fork().unwrap();
    assert_eq!(step(&mut space, 4.0), (7, vec![]));
    assert_eq!(step(&mut fork, 4.0), (7, vec![]));
    assert_eq!(space.checksum().unwrap(), fork.checksum().unwrap());
}

#[test]
fn mistakes_are_reported_with_their_cause() {
    let problems = |edit: &dyn Fn(&mut Spawner)| {
        let (mut space, spawner) = cellar(vec![rats(1, f32::NAN, NextWave::WhenCleared)]);
        space.set_name(spawner, "nest").unwrap();
        edit(space.get_mut(spawner).unwrap());
        (0..3).for_each(|_| waves(&mut space));
        let [problem] = &space.take_problems()[..] else { panic!("it is reported once") };
        problem.to_string()
    };
    assert!(
        problems(&|s| s.waves[0].what = "bat".into()).ends_with("cannot spawn: there is no bat")
    );
    assert!(problems(&|s| s.chunk_size = 0.0).contains("the chunk size is 0"));
    let typo =
        problems(&|s| s.area = SpawnArea::Locators { from: "/nets".into(), to: "/nest".into() });
    assert!(typo.starts_with("wave 0 of /nest") && typo.contains("\"/nets\""), "{typo}");
}
