//! Compares a cluster with one ordinary process. It runs alone under `cargo test`, and as several MPI processes, or
//! *ranks*, under `.ci/cluster`, which also sets `SCENARIO` to have it fail in various ways.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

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

/// A hash of the travellers that have arrived, which depends on their order. It shows whether the order of delivery
/// differs.
#[derive(Component, Clone, Serialize, Deserialize)]
struct Ledger(u64);

fn types() -> Types {
    Types::new().with::<Traveller>().with::<Weary>().with::<Ledger>().with::<Random>()
}

/// Set up so that some deliveries fail: the last two towns have the same name, and every town has a traveller named
/// "mayor", who therefore cannot enter another town.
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

    /// Steps the reference and the cluster, asserts that they agree, and returns the problems that they reported.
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

    let whole = fs::read(&path).unwrap();
    let (other, last) = (scratch(&format!("other {}", job.rank())), whole.len() - 20);
    for (at, words) in [(8, "format"), (16, "damaged"), (30, "damaged"), (last, "space 13")] {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        fs::write(&other, bytes).unwrap();
        assert_fails(setup(job).resume(&other), words);
    }
    fs::write(&other, &whole[..last]).unwrap();
    assert_fails(setup(job).resume(&other), "cut short");
    save::write_file(&other, &reference.0).unwrap();
    reference.follow(&mut setup(job).resume(&other).unwrap(), 2);
}

/// Checkpoints of the towns after six steps, written by three ranks and kept to show that old files still load.
/// `.ci/cluster sample` writes the second.
const SAMPLES: [&str; 2] = ["v1/towns.checkpoint", "v1/towns-with-saves-v2.checkpoint"];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints").join(name)
}

fn the_samples_open(job: &Job) {
    for name in SAMPLES {
        let mut reference = Reference::new();
        (0..6).for_each(|_| _ = schedule().run(&mut reference.0, 0.1).unwrap());
        reference.follow(&mut setup(job).resume(sample(name)).unwrap(), 2);
    }
}

/// An empty folder that only this rank uses.
fn own_folder(job: &Job, name: &str) -> PathBuf {
    let folder = scratch(&format!("{name} {}", job.rank()));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    folder
}

fn ranks_that_do_not_share_the_folder_neither_write_nor_resume(job: &Job) {
    let (shared, own) = (scratch("shared.checkpoint"), own_folder(job, "disk").join("towns"));
    let partial = own.with_added_extension("partial");
    let mut cluster = setup(job).build(TOWNS, town).unwrap();
    cluster.checkpoint(&shared).unwrap();
    let good = fs::read(&shared).unwrap();
    fs::write(&own, &good).unwrap();
    cluster.step(0.1).unwrap();
    for left_by_an_earlier_job in [None, Some(&[][..]), Some(&good[..])] {
        if let Some(bytes) = left_by_an_earlier_job {
            fs::write(&partial, bytes).unwrap();
        }
        assert_fails(cluster.checkpoint(&own), "share the folder");
        assert!(fs::read(&own).unwrap() == good);
        assert!(job.rank() > 0 || !partial.exists());
    }

    // Resuming works if each rank has an identical copy of the file, and fails if one has a copy from another step.
    setup(job).resume(&own).unwrap();
    cluster.checkpoint(&shared).unwrap();
    let is_last = job.rank() == job.ranks() - 1;
    assert_fails(setup(job).resume(if is_last { &own } else { &shared }), "another file");
    let towns = [Space::new("first"), Space::new(if is_last { "odd" } else { "second" })];
    save::write_file(&own, &towns).unwrap();
    assert_fails(setup(job).resume(&own), "another file");
}

fn two_jobs_that_write_one_file_leave_it_whole(job: &Job) {
    let path = own_folder(job, "contested").join("towns");
    let write_again_and_again = |towns: usize| {
        let cluster = setup(&Job::alone()).build(towns, town).unwrap();
        for _ in 0..20 {
            // A checkpoint may fail because the other job is writing one too, but any file at the path must load.
            if cluster.checkpoint(&path).is_ok() || path.exists() {
                assert!([2, 3].contains(&setup(&Job::alone()).resume(&path).unwrap().len()));
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| write_again_and_again(2));
        write_again_and_again(3);
    });
    write_again_and_again(2);
    assert_eq!(setup(&Job::alone()).resume(&path).unwrap().len(), 2);
}

#[cfg(unix)]
fn a_checkpoint_keeps_permissions_and_follows_links(job: &Job) {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = job.gather(&own_folder(job, "links")).unwrap().swap_remove(0);
    let (link, file) = (folder.join("latest"), folder.join("towns"));
    if job.rank() == 0 {
        symlink("towns", &link).unwrap();
    }
    let cluster = setup(job).build(3, town).unwrap();
    cluster.checkpoint(&link).unwrap();
    for mode in [0o600, 0o664, 0o440] {
        if job.rank() == 0 {
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        }
        cluster.checkpoint(&link).unwrap();
        assert_eq!(
            job.gather(&file.metadata().unwrap().permissions().mode()).unwrap()[0] & 0o777,
            mode
        );
    }
    assert!(link.is_symlink());
    assert_eq!(folder.read_dir().unwrap().count(), 2);
    assert_fails(cluster.checkpoint(&folder), "not an ordinary file");
}

/// Counts steps in a field that a save keeps, and in several places that a save leaves out.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Diary {
    /// The sum of all the other counts, over all steps.
    total: u64,
    #[serde(skip)]
    skipped: u64,
    pages: Vec<Page>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Page(bool, #[serde(skip)] u64);

#[derive(Component, Default)]
#[component(derived)]
struct Memory(u64);

impl Diary {
    fn write(&mut self, memory: &mut Memory) {
        self.pages.resize(1, Page::default());
        self.skipped += 1;
        self.pages[0].1 += 10;
        memory.0 += 100;
        self.total += self.skipped + self.pages[0].1 + memory.0;
    }
}

const DIARISTS: usize = 5;

fn diarists(job: &Job, wanderlust: f64) -> Setup {
    let write = move |mut all: Query<(Entity, &mut Diary, &mut Memory)>,
                      mut random: ResMut<Random>,
                      mut commands: Commands| {
        all.for_each(|(entity, diary, memory)| {
            diary.write(memory);
            if random.random_bool(wanderlust) {
                commands.post(entity, &random.random_range(0..DIARISTS as u32).to_string());
            }
        });
    };
    let write_chronicle = |mut diary: ResMut<Diary>| diary.write(&mut Memory(0));
    let schedule = Schedule::new().with(write.label("write")).with(write_chronicle.label("town"));
    Cluster::setup(job, schedule, &Types::new().with::<Diary>().with::<Memory>())
}

fn town_of_diarists(number: usize) -> Result<Space, spaces_ecs::Error> {
    let mut town = Space::new(number.to_string());
    town.insert_resource(Random::new(number as u64));
    town.insert_resource(Diary::default());
    town.spawn_batch((0..4).map(|_| (Diary::default(), Memory(0))));
    Ok(town)
}

fn what_a_save_leaves_out_starts_afresh_even_within_a_rank(job: &Job) {
    let totals = |cluster: &Cluster| -> u64 {
        let of_town = |town: &Space| town.view::<&Diary>().iter().map(|diary| diary.total).sum();
        cluster.gather::<u64>(of_town).unwrap().iter().sum()
    };
    let on_one_rank = |wanderlust| {
        diarists(job, wanderlust).placement(|_| 0).build(DIARISTS, town_of_diarists).unwrap()
    };
    let (mut staying, mut posting, mut relocated) =
        (on_one_rank(0.0), on_one_rank(1.0), on_one_rank(0.0));
    for _ in 0..3 {
        for cluster in [&mut staying, &mut posting, &mut relocated] {
            cluster.step(0.1).unwrap();
        }
        assert_eq!(relocated.relocate(|_| 0).unwrap(), 0);
    }
    assert_eq!(totals(&staying), 20 * (111 + 222 + 333));
    assert_eq!(totals(&posting), 20 * 3 * 111);
    assert_eq!(totals(&relocated), 20 * 3 * 111);
}

/// Runs random calls under random placements, beside the same calls in a job of one process.
fn what_a_save_leaves_out_does_not_depend_on_the_placement(job: &Job) {
    let alone_file = own_folder(job, "diaries").join("alone");
    let sides = [(job.clone(), scratch("diaries.checkpoint")), (Job::alone(), alone_file)];
    for seed in 0..4 {
        let [spread, alone] = sides.each_ref().map(|(job, file)| {
            let (mut calls, mut dice) = (Random::new(seed), Random::new(seed + 100));
            let mut placement = || {
                let owners = [(); DIARISTS].map(|()| dice.random_range(0..job.ranks() as u32));
                move |number: usize| owners[number] as usize
            };
            let setup = diarists(job, 0.3).placement(placement());
            let mut cluster = setup.build(DIARISTS, town_of_diarists).unwrap();
            Vec::from_iter((0..16).map(|_| {
                match calls.random_range(0..8) {
                    0 => _ = cluster.relocate(placement()).unwrap(),
                    1 => _ = cluster.rebalance().unwrap(),
                    2 => {
                        cluster.checkpoint(file).unwrap();
                        cluster = diarists(job, 0.3).placement(placement()).resume(file).unwrap();
                    }
                    _ => {}
                }
                assert_eq!(cluster.step(0.1).unwrap().problems, []);
                cluster.checksum().unwrap()
            }))
        });
        assert_eq!(spread, alone, "seed {seed}");
    }
}

/// Starts this program again with the environment variables of a launcher such as `mpirun`, but without the launcher,
/// so MPI finds no other ranks.
fn a_launcher_that_mpi_does_not_know_is_an_error() {
    let join = |variables: &str| {
        let output = Command::new(std::env::current_exe().unwrap())
            .envs(variables.split(' ').filter_map(|setting| setting.split_once('=')))
            .env("SCENARIO", "join")
            // Open MPI then starts no daemon and opens no port.
            .envs([("OMPI_MCA_ess_singleton_isolated", "1"), ("OMPI_MCA_oob_tcp_if_include", "lo")])
            .envs([("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self")])
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    for (variables, named) in [
        ("PMI_RANK=3 PMI_SIZE=4", "PMI_RANK=3"),
        ("PMI_RANK=0 PMI_SIZE=4", "PMI_SIZE=4"),
        ("PMIX_RANK=1", "PMIX_RANK=1"),
        ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_SIZE=2"),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_NUM_TASKS=2"),
    ] {
        let (joined, said) = join(variables);
        assert!(!joined && said.contains(named), "{variables}: {said}");
    }
    assert_eq!(join("SLURM_PROCID=0 SLURM_NTASKS=4"), (true, String::new()));
}

/// The program sends an MPI message with the same tag as the cluster's messages, and receives it only after the cluster
/// has made an exchange. Neither may receive the other's message.
#[cfg(feature = "mpi")]
fn the_programs_own_messages_are_left_alone(job: &Job) {
    use mpi::traits::{Communicator, Destination, Source};

    let world = mpi::topology::SimpleCommunicator::world();
    if job.rank() == 0 {
        world.process_at_rank(1).send(&[42_u8, 43][..]);
    }
    let ranks = job.ranks() as u8;
    assert_eq!(job.gather(&(job.rank() as u8)).unwrap(), Vec::from_iter(0..ranks));
    if job.rank() == 1 {
        assert_eq!(world.any_process().receive_vec::<u8>().0, [42, 43]);
    }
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

    let mut untyped = Cluster::setup(job, schedule(), &Types::new()).build(TOWNS, town).unwrap();
    assert_fails(untyped.relocate(|_| 0), "cannot move");
    assert_fails(untyped.step(0.1), "cannot cross");
    let entities = |space: &mut Space| {
        let outbox = space.take_outbox();
        space.len() + outbox.iter().map(|(_, parcel)| parcel.contents().len()).sum::<usize>()
    };
    let here: usize = untyped.spaces_mut().iter_mut().map(entities).sum();
    assert_eq!(job.gather(&here).unwrap().iter().sum::<usize>(), TOWNS * 40);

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
}

/// Town 9 panics. Meanwhile town 0 sleeps, so its rank makes no collective call and can be stopped only by an abort.
fn burn_down(space: &mut Space) {
    assert!(space.name() != "town 9", "fire");
    if space.name() == "town 0" && std::env::var_os("SCENARIO").is_some() {
        thread::sleep(Duration::from_secs(60));
    }
}

/// Writes checkpoints until it is stopped. Rank 1 kills itself in the middle of one.
fn be_killed(job: &Job) -> Result<(), Error> {
    let (mut cluster, path) = (setup(job).build(TOWNS, town)?, scratch("killed.checkpoint"));
    cluster.checkpoint(&path)?;
    if job.rank() == 1 {
        let partial = path.with_added_extension("partial");
        thread::spawn(move || {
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
        Ok("panic outside") => thread::sleep(Duration::from_secs(60)),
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
        Ok("join") => {}
        Ok("leave on another thread") => thread::spawn(move || drop(job)).join().unwrap(),
        Ok("sample") => {
            let mut cluster = setup(&job).build(TOWNS, town)?;
            (0..6).try_for_each(|_| cluster.step(0.1).map(drop))?;
            cluster.checkpoint(sample(SAMPLES[SAMPLES.len() - 1]))?;
        }
        Ok("huge") => {
            const SIZE: usize = (1 << 31) + 5;
            let marks = [0, (1 << 30) - 1, 1 << 30, 1 << 31, SIZE - 1];
            let mut message = vec![0; if job.rank() == 0 { SIZE } else { 0 }];
            if job.rank() == 0 {
                marks.iter().zip(1..).for_each(|(&at, mark)| message[at] = mark);
            }
            let heard = job.exchange(&[&[], &message[..]])?;
            assert!(
                job.rank() != 1
                    || (heard[0].len(), marks.map(|at| heard[0][at])) == (SIZE, [1, 2, 3, 4, 5])
            );
        }
        _ => {
            any_placement_and_any_move_give_the_result_of_one_process(&job);
            a_checkpoint_counts_only_when_it_is_whole(&job);
            two_jobs_that_write_one_file_leave_it_whole(&job);
            #[cfg(unix)]
            a_checkpoint_keeps_permissions_and_follows_links(&job);
            what_a_save_leaves_out_starts_afresh_even_within_a_rank(&job);
            what_a_save_leaves_out_does_not_depend_on_the_placement(&job);
            mistakes_fail_on_every_rank(&job);
            if job.ranks() == 1 {
                a_launcher_that_mpi_does_not_know_is_an_error();
            } else {
                ranks_that_do_not_share_the_folder_neither_write_nor_resume(&job);
                #[cfg(feature = "mpi")]
                the_programs_own_messages_are_left_alone(&job);
            }
            the_samples_open(&job);
        }
    }
    Ok(())
}
