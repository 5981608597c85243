//! Once warm, a step, a cull and a batch allocate nothing, on any thread.

use spaces_workloads::{Job, heap};

use crate::ours;

/// How many allocations a new thread pool makes during some runs, after a warm-up.
fn allocations(threads: usize, job: Job, spaces: usize, entities: usize) -> usize {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| {
        // Asking the other threads for their counts allocates on this thread, so its own count is read in between.
        let me = rayon::current_thread_index();
        let others = || -> usize {
            let calls =
                || if rayon::current_thread_index() == me { 0 } else { heap::usage().calls };
            rayon::broadcast(|_| calls()).into_iter().sum()
        };
        let mut trial = ours(job, spaces, entities);
        trial.time(20);
        let before = others() + heap::usage().calls;
        trial.time(5);
        heap::usage().calls + others() - before
    })
}

#[track_caller]
fn assert_none(job: Job, spaces: usize, entities: usize) {
    for threads in [1, 3] {
        assert_eq!(allocations(threads, job, spaces, entities), 0, "{job:?} on {threads} threads");
    }
}

#[test]
fn the_count_sees_allocations() {
    assert!(allocations(3, Job::Create, 1, 100) >= 5);
}

#[test]
fn a_step_of_many_spaces() {
    assert_none(Job::Step, 100, 20);
}

#[test]
fn a_step_of_a_space_whose_systems_run_side_by_side() {
    assert_none(Job::Schedule, 1, 20_000);
}

#[test]
fn spawning_despawning_inserting_and_removing() {
    assert_none(Job::Churn, 1, 200);
    assert_none(Job::AddRemove, 1, 200);
}

#[test]
fn culling() {
    assert_none(Job::Cull { visible: 10, moving: 0 }, 1, 5000);
    assert_none(Job::Cull { visible: 10, moving: 100 }, 1, 2000);
}

#[test]
fn posing_a_crowd() {
    assert_none(Job::Crowd, 1, 260);
}

#[test]
fn a_whole_frame() {
    assert_none(Job::Frame, 100, 100);
}

#[test]
fn gathering_and_scattering() {
    assert_none(Job::Gather, 5000, 3);
}

#[test]
fn resetting_and_forking_into_spaces_that_are_used_again() {
    use spaces_ecs::many;
    use spaces_ecs::prelude::*;

    #[derive(Component, Clone)]
    #[component(tracked)]
    struct Follows(Entity);

    let mut template = Space::new("template");
    let leader = template.spawn(());
    template.spawn_batch(vec![Follows(leader); 12]);
    template.insert_resource(Follows(leader));
    let mut spaces = Vec::from_iter((0..50).map(|_| Space::default()));
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let mut round = || {
            let before = heap::usage().calls;
            many::fork_into(&mut spaces, &template, |position| position as u64).unwrap();
            many::reset::<Random>(&mut spaces, &template, |_, _| true).unwrap();
            heap::usage().calls - before
        };
        assert!(round() > 0);
        assert_eq!(round(), 0);
    });
}
