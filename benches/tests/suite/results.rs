//! Spaces and the hand-written code agree, and the digests that say so can tell results apart.

use spaces_benches::{ROWS, SHAPES};
use spaces_workloads::{Job, LIMIT, Work};

use crate::ours;

#[test]
fn each_row_gives_the_result_of_the_hand_written_code() {
    let mut compared = 0;
    for row in ROWS {
        let most = if row.work.job == Job::Invert { 100 } else { 2000 };
        let (spaces, entities) = (row.work.spaces.min(5), row.work.entities.min(most));
        let work = Work { spaces, entities, ..row.work };
        for mut limit in (LIMIT.trials)(work) {
            let expected = limit.result();
            for mut trial in (row.ours.trials)(work) {
                assert_eq!(trial.result(), expected, "{}", row.name);
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 42);
}

#[test]
fn one_more_run_changes_the_result() {
    let moving = Job::Cull { visible: 50, moving: 100 };
    for job in
        [Job::Step, Job::Iterate, Job::Fragmented, Job::Schedule, Job::Transfer, Job::Frame, moving]
    {
        let [mut first, mut second] = [(); 2].map(|()| ours(job, 3, 3000));
        second.time(1);
        assert_ne!(first.result(), second.result(), "{job:?}");
    }
}

#[test]
fn the_crowd_is_posed_as_the_plain_evaluation_has_it() {
    assert_ne!(ours(Job::Crowd, 1, 300).result(), 0);
}

#[test]
fn plain_and_sparse_markers_give_one_result() {
    let [plain, sparse] = ["statuses", "statuses_sparse"].map(|name| {
        let row = ROWS.iter().find(|row| row.name == name).unwrap();
        (row.ours.trials)(Work { entities: 40, ..row.work }).swap_remove(0).result()
    });
    assert_eq!(plain, sparse);
}

#[test]
fn the_two_sides_of_each_shape_do_the_same_work() {
    for shape in SHAPES {
        let [mut awkward, mut plain] = (shape.twins)(shape.size / 100);
        assert_eq!(awkward.result(), plain.result(), "{}", shape.name);
    }
}

#[test]
fn every_activity_of_the_matrix_can_be_done_twice_among_every_kind_of_bystander() {
    use spaces_benches::matrix::{ACTIVITIES, BYSTANDERS, CONSUMERS, Setting};

    // An activity panics if a bystander is not in the state in which the last activity left it.
    for (bystander, consumer) in BYSTANDERS.iter().zip(CONSUMERS.iter().cycle()) {
        let mut setting = Setting::new(bystander, consumer, 1200);
        for activity in ACTIVITIES.iter().chain(ACTIVITIES) {
            setting.time(activity, 3);
        }
    }
}
