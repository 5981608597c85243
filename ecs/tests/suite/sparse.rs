//! Sparse components, where the model does not reach: systems, threads, files and their own promises.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Tick};

use crate::common::{A, B, have_same_values, on_threads};

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Poison {
    turns: u32,
}

/// The same type before it was made sparse.
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked, name = "Poison")]
struct OldPoison {
    turns: u32,
}

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(sparse)]
struct Stunned;

/// Every third entity is poisoned, and a long stretch of them too.
fn ward<T: Component>(count: u32, poison: impl Fn(u32) -> T) -> (Space, Vec<Entity>) {
    let mut space = Space::new("ward");
    let all: Vec<_> = space.spawn_batch((0..count).map(A)).collect();
    for (&entity, i) in all.iter().zip(0..).filter(|&(_, i)| is_poisoned(i)) {
        space.insert(entity, poison(i)).unwrap();
    }
    (space, all)
}

fn is_poisoned(i: u32) -> bool {
    i.is_multiple_of(3) || (100..300).contains(&i)
}

fn poison(turns: u32) -> Poison {
    Poison { turns }
}

#[test]
fn adding_and_removing_moves_no_row_and_makes_no_table() {
    let (mut space, all) = ward(10, poison);
    let tables = space.tables().len();
    let mark = space.mark();
    space.insert(all[4], (Stunned, poison(1))).unwrap();
    space.remove::<Poison>(all[0]).unwrap();
    assert_eq!(space.tables().len(), tables);
    assert!(space.tables().all(|table| !table.reshaped_since(mark)));
    assert!(all.iter().enumerate().all(|(row, &entity)| space.locate(entity).unwrap() == (0, row)));
    let changed = space.table(0).unwrap().changed_since::<Poison>(mark).unwrap();
    assert!(changed.eq((0..10).map(|row| row == 4)));
    assert!(
        space.components(all[4]).unwrap().map(ComponentType::name).eq(["A", "Poison", "Stunned"])
    );
}

#[test]
fn every_kind_of_loop_finds_the_same_rows_at_any_thread_count() {
    let (mut space, _) = ward(20_000, poison);
    let expected: Vec<_> = (0..20_000).filter(|&i| is_poisoned(i)).collect();
    let mut sliced = Vec::new();
    space
        .view_filtered::<&A, With<Poison>>()
        .for_each_slice(|run| sliced.extend(run.iter().map(|a| a.0)));
    assert_eq!(sliced, expected);
    for threads in [1, 3] {
        let gathered = on_threads(threads, || {
            space.query::<&mut Poison>().par_for_each(|poison| poison.turns += 1);
            space.query_filtered::<&mut A, Without<Poison>>().par_for_each(|a| a.0 = u32::MAX);
            let push = |all: &mut Vec<u32>, a: &A| all.extend((a.0 != u32::MAX).then_some(a.0));
            space.query::<&A>().par_fold(Vec::new, push, |a, b| [a, b].concat())
        });
        assert_eq!(gathered, expected);
    }
    assert!(space.view::<(&A, &Poison)>().iter().all(|(a, poison)| poison.turns == a.0 + 2));
}

#[test]
fn a_sparse_marker_keeps_two_queries_of_one_system_apart() {
    fn pair(mut sick: Query<&mut A, With<Poison>>, mut well: Query<&mut A, Without<Poison>>) {
        sick.iter_mut().zip(&mut well).for_each(|(sick, well)| std::mem::swap(sick, well));
    }
    let (mut space, _) = ward(4, poison);
    Schedule::new().with(pair).run([&mut space], 0.1).unwrap();
    assert!(space.view::<&A>().iter().map(|a| a.0).eq([1, 0, 3, 2]));
}

#[test]
fn systems_hear_of_changes_and_removals() {
    #[derive(Component, Default, Debug, PartialEq)]
    struct Heard(usize, usize);
    fn listen(
        changed: Query<Entity, Changed<Poison>>,
        mut gone: Removed<Poison>,
        mut heard: ResMut<Heard>,
    ) {
        *heard = Heard(changed.count(), gone.read().len());
    }
    let ((mut space, all), schedule) = (ward(10, poison), Schedule::new().with(listen));
    space.insert_resource(Heard::default());
    let mut after = |change: &dyn Fn(&mut Space), heard| {
        change(&mut space);
        schedule.run([&mut space], 0.1).unwrap();
        assert_eq!(space.resource(), Some(&heard));
    };
    after(&|_| (), Heard(4, 0));
    after(&|space| space.insert(all[3], B(0)).unwrap(), Heard(0, 0));
    after(&|space| space.get_mut::<Poison>(all[3]).unwrap().turns = 9, Heard(1, 0));
    after(&|space| _ = space.remove::<Poison>(all[0]).unwrap(), Heard(0, 1));
    after(&|space| [1, 6].into_iter().for_each(|i| space.despawn(all[i]).unwrap()), Heard(0, 1));
    after(&|space| _ = space.transfer(all[3], &mut Space::default()).unwrap(), Heard(0, 1));
    after(&Space::clear, Heard(0, 1));
}

#[test]
fn a_sparse_type_serves_as_a_resource_and_an_event() {
    let mut space = Space::new("lists");
    space.insert_resource(poison(1));
    space.send(poison(2));
    let mut fork = space.fork().unwrap();
    assert_eq!(fork.resource(), Some(&poison(1)));
    assert_eq!(fork.read_events::<Poison>("test"), [poison(2)]);
    assert_eq!(fork.view_filtered::<Entity, Changed<Poison>>().since(Tick::default()).count(), 0);
}

#[test]
fn values_compare_equal_however_their_type_is_stored() {
    let (sparse, plain) = (ward(400, poison).0, ward(400, |turns| OldPoison { turns }).0);
    assert!(have_same_values(&sparse, &plain));
    assert!(!have_same_values(&sparse, &ward(400, |i| poison(i + 1)).0));
}

#[cfg(feature = "save")]
#[test]
fn a_save_loads_after_a_type_was_made_sparse_or_plain_or_unknown() {
    use spaces_ecs::save::{self, Loader};
    let reload = |space: &Space, types: Types| {
        let mut bytes = Vec::new();
        save::write(&mut bytes, space).unwrap();
        let loaded = Loader::new(&types.with::<A>())
            .keep_unknown()
            .load(&bytes)
            .unwrap()
            .into_space()
            .unwrap();
        loaded.validate();
        loaded
    };
    let (mut old, all) = ward(400, |turns| OldPoison { turns });
    let mark = old.mark();
    old.get_mut::<OldPoison>(all[150]).unwrap().turns = 7;

    let sparse = reload(&old, Types::new().with::<Poison>());
    assert_eq!(sparse.tables().len(), 1);
    let changed = sparse.view_filtered::<(&A, &Poison), Changed<Poison>>().since(mark);
    assert!(changed.iter().map(|(a, poison)| (a.0, poison.turns)).eq([(150, 7)]));
    let plain = reload(&sparse, Types::new().with::<OldPoison>());
    let again = reload(&reload(&sparse, Types::new()), Types::new().with::<Poison>());
    for space in [sparse, plain, again] {
        assert!(have_same_values(&space, &old));
    }
}

#[cfg(feature = "script")]
#[test]
fn scene_files_and_scripts_use_sparse_types_like_any_other() {
    use spaces_ecs::prefab::Content;
    use spaces_ecs::script::{Scripts, run_scripts};
    let scene =
        r#"<scene><entity><Poison turns="2"/><Behaviour script="cure.luau"/></entity></scene>"#;
    let script = "function on_step(self)
        for _, sick in space:query('Poison') do
            sick.Poison.turns -= 1
            if sick.Poison.turns == 0 then sick.Poison = nil sick.Stunned = {} end
        end
    end";
    let types = Types::new().with::<Poison>().with::<Stunned>();
    let mut content = Content::embedded([("ward.xml", scene), ("cure.luau", script)], &types);
    let (scripts, mut space) = (Scripts::new(&mut content), Space::new("ward"));
    content.load(["ward.xml"]).unwrap();
    space.install(&scripts.plugin());
    let patient = content.factory().spawn_scene(&mut space, "ward.xml").unwrap()[0];
    let states = [(); 2].map(|()| {
        let report = Schedule::new().with(run_scripts).run([&mut space], 0.1).unwrap();
        assert!(report.problems().is_empty(), "{}", report.problems()[0]);
        (space.get::<Poison>(patient).ok().cloned(), space.has::<Stunned>(patient))
    });
    assert_eq!(states, [(Some(poison(1)), false), (None, true)]);
}
