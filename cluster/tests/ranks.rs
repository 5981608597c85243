//! Compares a cluster with one ordinary process. It runs alone under `cargo test`, and as several ranks under
//! `.ci/cluster`, which also sets `SCENARIO` to have it fail in various ways.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spaces_cluster::{Cluster, Error, Job, Setup};
use spaces_ecs::prelude::*;
use spaces_ecs::save;

const TOWNS: usize = 14;

#[derive(Component, Clone, Serialize, Deserialize)]
struct Traveller {
    miles: f32,
    luggage: Entity,
}

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Weary(u32);

/// Depends on the order in which travellers have come.
#[derive(Component, Clone, Serialize, Deserialize)]
struct Ledger(u64);

fn types() -> Types {
    Types::new().with::<Traveller>().with::<Weary>().with::<Ledger>().with::<Random>()
}

/// The last two towns have one name, and in every town one traveller has a name that is taken in all the others.
fn town(number: usize) -> Result<Space, spaces_ecs::Error> {
    let mut town = Space::new(format!("town {}", number.min(TOWNS - 2)));
    town.insert_resource(Random::new(number as u64));
    town.insert_resource(Ledger(0));
    for count in 0..20 {
        let luggage = town.spawn(());
        let traveller = town.spawn(Traveller { miles: (number * 20 + count) as f32, luggage });
        town.set_parent(luggage, traveller)?;
        if count == 0 {
            town.set_name(traveller, "mayor")?;
        }
    }
    Ok(town)
}

fn travel(
    mut all: Query<(Entity, &mut Traveller)>,
    mut random: ResMut<Random>,
    mut commands: Commands,
) {
    all.for_each(|(entity, traveller)| match random.random_range(0..40) {
        0..4 => commands.post(entity, &format!("town {}", random.random_range(0..TOWNS as u32))),
        4..8 => commands.insert(entity, Weary(1)),
        8 => commands.remove::<Weary>(traveller.luggage),
        _ => traveller.miles += random.random::<f32>(),
    });
}

fn rest(mut weary: Query<&mut Traveller, Changed<Weary>>) {
    weary.for_each(|traveller| traveller.miles *= 0.5);
}

fn schedule() -> Schedule {
    let customs = Plugin::new("customs").setup(|space| {
        space.on_add::<Traveller>(|hook| {
            if hook.cause() == Cause::Transfer {
                let miles = hook.get::<Traveller>(hook.entity()).unwrap().miles.to_bits();
                let ledger = hook.resource_mut::<Ledger>().unwrap();
                ledger.0 = ledger.0.wrapping_mul(31).wrapping_add(miles.into());
            }
        });
    });
    Schedule::new().with(rest.label("rest")).with(travel).with_plugins([&customs]).unwrap()
}

fn setup(job: &Job) -> Setup {
    Cluster::setup(job, schedule(), &types())
}

/// The same towns in one ordinary process.
struct Reference(Vec<Space>);

impl Reference {
    fn new() -> Self {
        Self((0..TOWNS).map(|number| town(number).unwrap()).collect())
    }

    /// Steps both, and returns the problems that they agree on.
    fn follow(&mut self, cluster: &mut Cluster, steps: usize) -> String {
        let mut all = String::new();
        for _ in 0..steps {
            let (expected, report) =
                (schedule().run(&mut self.0, 0.1).unwrap(), cluster.step(0.1).unwrap());
            let problems = Vec::from_iter(expected.problems().iter().map(ToString::to_string));
            let heard = Vec::from_iter(report.problems.iter().map(ToString::to_string));
            assert_eq!(heard, if cluster.job().rank() == 0 { &problems[..] } else { &[] });
            assert_eq!(
                cluster.job().gather(&report.delivered).unwrap().iter().sum::<usize>(),
                expected.delivered()
            );
            all.extend(problems);
        }
        let checksum = |space: &Space| space.checksum().unwrap();
        assert_eq!(cluster.gather(checksum).unwrap(), Vec::from_iter(self.0.iter().map(checksum)));
        all
    }
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn any_placement_and_any_move_give_the_result_of_one_process(job: &Job) {
    let ranks = job.ranks();
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut cluster = setup(job)
                .placement(move |number| number * number % ranks)
                .build(TOWNS, town)
                .unwrap();
            let mut reference = Reference::new();
            let problems = reference.follow(&mut cluster, 12);
            for kind in ["nothing is named", "is taken", "\"town 12\"", "has no component"] {
                assert!(problems.contains(kind), "{kind}");
            }
            cluster.relocate(|_| ranks - 1).unwrap();
            assert_eq!(cluster.spaces().len(), if job.rank() == ranks - 1 { TOWNS } else { 0 });
            reference.follow(&mut cluster, 9);
            assert_eq!(cluster.rebalance().unwrap() > 0, ranks > 1);
            assert!(cluster.spaces().len() < TOWNS || ranks == 1);
            reference.follow(&mut cluster, 5);
        });
    }
}

fn a_checkpoint_counts_only_when_it_is_whole(job: &Job) {
    let (path, ranks) = (scratch("towns.checkpoint"), job.ranks());
    let (mut cluster, mut reference) = (setup(job).build(TOWNS, town).unwrap(), Reference::new());
    reference.follow(&mut cluster, 6);
    cluster.checkpoint(&path).unwrap();

    cluster.spaces_mut().iter_mut().for_each(|space| space.on_add::<Weary>(|_| ()));
    assert_fails(cluster.checkpoint(&path), "plug-ins");
    let wirings: [fn(&mut Space); 3] = [
        |space| space.provide(1),
        |space| assert!(space.uninstall("customs")),
        |space| space.install(&Plugin::new("other").setup(|space| space.on_add::<Weary>(|_| ()))),
    ];
    for wire in wirings {
        let mut cluster = setup(job).resume(&path).unwrap();
        cluster.spaces_mut().iter_mut().for_each(wire);
        assert_fails(cluster.checkpoint(&path), "plug-ins");
    }
    assert_fails(Cluster::setup(job, schedule(), &Types::new()).resume(&path), "Traveller");
    let mut resumed =
        setup(job).placement(move |number| (number + 1) % ranks).resume(&path).unwrap();
    reference.follow(&mut resumed, 6);

    let whole = std::fs::read(&path).unwrap();
    let (other, last) = (scratch(&format!("other {}", job.rank())), whole.len() - 20);
    for (at, words) in [(8, "format"), (16, "damaged"), (30, "damaged"), (last, "space 13")] {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        std::fs::write(&other, bytes).unwrap();
        assert_fails(setup(job).resume(&other), words);
    }
    std::fs::write(&other, &whole[..last]).unwrap();
    assert_fails(setup(job).resume(&other), "cut short");
    save::write_file(&other, &reference.0).unwrap();
    reference.follow(&mut setup(job).resume(&other).unwrap(), 2);
}

/// Three ranks wrote it, after six steps.
fn the_sample_of_format_1_opens(job: &Job) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints/v1/towns.checkpoint");
    let mut reference = Reference::new();
    (0..6).for_each(|_| _ = schedule().run(&mut reference.0, 0.1).unwrap());
    reference.follow(&mut setup(job).resume(path).unwrap(), 2);
}

fn mistakes_fail_on_every_rank(job: &Job) {
    let (rank, ranks) = (job.rank(), job.ranks());
    assert_fails(
        setup(job)
            .build(TOWNS, |number| if number == 9 { Err("no water") } else { Ok(Space::new("")) }),
        "no water",
    );
    assert_fails(setup(job).placement(move |_| ranks).build(TOWNS, town), "the last is");
    let mut cluster = setup(job).build(TOWNS, town).unwrap();
    cluster.spaces_mut()[0].rename("elsewhere");
    assert_fails(cluster.step(0.1), "renamed");
    if ranks == 1 {
        let mut doomed = Cluster::setup(job, Schedule::new().with(burn_down), &types())
            .build(TOWNS, town)
            .unwrap();
        return assert_fails(doomed.step(0.1), "space \"town 9\"");
    }
    let odd =
        |schedule: Schedule| if rank == 1 { schedule.with(rest.label("more")) } else { schedule };
    assert_fails(
        Cluster::setup(job, odd(schedule()), &types()).build(TOWNS, town),
        "rank 1 has the system more",
    );
    let fewer = if rank == 1 { Types::new().with::<Ledger>() } else { types() };
    assert_fails(Cluster::setup(job, schedule(), &fewer).build(TOWNS, town), "disagree");
    assert_fails(setup(job).placement(move |_| rank).build(TOWNS, town), "placement");

    let mut untyped = Cluster::setup(job, schedule(), &Types::new()).build(TOWNS, town).unwrap();
    assert_fails(untyped.step(0.1), "cannot cross");
    let entities = |space: &mut Space| {
        space.len() + space.take_outbox().iter().map(|it| it.1.contents().len()).sum::<usize>()
    };
    let here: usize = untyped.spaces_mut().iter_mut().map(entities).sum();
    assert_eq!(job.gather(&here).unwrap().iter().sum::<usize>(), TOWNS * 40);
}

/// Town 9 panics, while the first town keeps its rank from any collective call.
fn burn_down(space: &mut Space) {
    assert!(space.name() != "town 9", "fire");
    if space.name() == "town 0" && std::env::var_os("SCENARIO").is_some() {
        std::thread::sleep(Duration::from_secs(60));
    }
}

/// Writes checkpoints until it is stopped. Rank 1 kills itself in the middle of one.
fn be_killed(job: &Job) -> Result<(), Error> {
    let (mut cluster, path) = (setup(job).build(TOWNS, town)?, scratch("killed.checkpoint"));
    cluster.checkpoint(&path)?;
    if job.rank() == 1 {
        let partial = path.with_added_extension("partial");
        std::thread::spawn(move || {
            while !partial.exists() {}
            std::process::abort();
        });
    }
    loop {
        cluster.step(0.1)?;
        cluster.checkpoint(&path)?;
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job = Job::join()?;
    match std::env::var("SCENARIO").as_deref() {
        Ok("panic") => drop(
            Cluster::setup(&job, Schedule::new().with(burn_down), &types())
                .build(TOWNS, town)?
                .step(0.1)?,
        ),
        Ok("panic outside") if job.rank() == 1 => panic!("fire"),
        Ok("panic outside") => std::thread::sleep(Duration::from_secs(60)),
        Ok("leave") if job.rank() == 1 => {}
        Ok("leave") => {
            setup(&job).build(TOWNS, town).map(drop).map_err(|error| error.to_string())?
        }
        Ok("kill") => be_killed(&job)?,
        Ok("after kill") => {
            let (mut cluster, mut reference) =
                (setup(&job).resume(scratch("killed.checkpoint"))?, Reference::new());
            (0..cluster.spaces()[0].time().step())
                .for_each(|_| _ = schedule().run(&mut reference.0, 0.1).unwrap());
            reference.follow(&mut cluster, 2);
        }
        Ok("huge") => {
            const SIZE: usize = (1 << 31) + 5;
            let marks = [0, (1 << 30) - 1, 1 << 30, 1 << 31, SIZE - 1];
            let mut message = vec![0; if job.rank() == 0 { SIZE } else { 0 }];
            marks
                .iter()
                .zip(1..)
                .filter(|_| job.rank() == 0)
                .for_each(|(&at, mark)| message[at] = mark);
            let heard = job.exchange(&[&[], &message[..]])?;
            assert!(
                job.rank() != 1
                    || (heard[0].len(), marks.map(|at| heard[0][at])) == (SIZE, [1, 2, 3, 4, 5])
            );
        }
        _ => {
            any_placement_and_any_move_give_the_result_of_one_process(&job);
            a_checkpoint_counts_only_when_it_is_whole(&job);
            the_sample_of_format_1_opens(&job);
            mistakes_fail_on_every_rank(&job);
        }
    }
    Ok(())
}
