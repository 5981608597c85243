//! The limits of a space, of run-time types and of actions, each met and then passed.

use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Error, Template, Value};

use crate::common::{A, B, panic_of};

#[test]
#[ignore = "its archetypes stay for the life of the process: .ci/deep runs it alone"]
fn a_space_that_runs_out_of_tables_stays_whole() {
    let flag = |bit| ComponentType::define(&format!("Bit{bit}"), &[]).unwrap();
    let (flags, mut space) = (Vec::from_iter((0..16).map(flag)), Space::new("crowded"));
    let spawn = |space: &mut Space, bits: usize| {
        let mut template = Template::new();
        let worn = flags.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
        let parts =
            worn.map(|(_, &flag)| AnyComponent::from_value(flag, &Value::None).unwrap().into());
        template.add(None, None, parts).unwrap();
        space.spawn_template(&template, None, [()]).unwrap().next().unwrap()
    };
    let all: Vec<_> = (0..65_535).map(|bits| spawn(&mut space, bits)).collect();
    assert_eq!(space.tables().len(), 65_535);

    let before = space.checksum().unwrap();
    let refusal = "a space has at most 65,535 tables in use";
    assert_eq!(panic_of(|| space.insert(all[1], A(0))), refusal);
    assert_eq!(panic_of(|| space.spawn(A(0))), refusal);
    space.validate();
    assert_eq!(space.checksum().unwrap(), before);

    space.despawn(all[7]).unwrap();
    let newcomer = space.spawn(A(0));
    assert_eq!(space.locate(newcomer).unwrap(), (7, 0));
    space.validate();
}

#[test]
#[ignore = "it takes all the memory that it can get: .ci/deep runs it under a cap"]
fn a_table_that_runs_out_of_memory_stays_whole() {
    #[derive(Component)]
    struct Page([u8; 1 << 16]);
    /// 8 GiB, which is past the cap.
    const PAGES: usize = 1 << 17;

    let mut space = Space::new("greedy");
    let fill = || (0..PAGES).for_each(|page| _ = space.spawn(Page([page as u8; 1 << 16])));
    assert!(panic_of(fill).starts_with("no memory for 1 more rows"));
    space.validate();
    let pages = space.view::<&Page>().into_iter().enumerate();
    assert_eq!(pages.filter(|(row, page)| page.0[9] == *row as u8).count(), space.len());
    space.spawn(B(0));
}

#[test]
fn problems_past_the_first_1024_are_counted() {
    let mut space = Space::new("troubled");
    (0..1030).for_each(|_| space.report(Error::other("trouble")));
    let problems = space.take_problems();
    assert_eq!(problems.len(), 1025);
    assert!(matches!(problems[1024], Error::TooManyProblems { count: 6, .. }));
    assert!(space.take_problems().is_empty());
}

#[test]
fn a_run_time_type_has_256_fields_and_names_of_255_bytes() {
    let define = |name: &str, fields: &[String]| {
        let fields: Vec<_> = fields.iter().map(|field| (field.as_str(), Value::Int(0))).collect();
        ComponentType::define(name, &fields).map(drop).map_err(|error| error.to_string())
    };
    let fields: Vec<_> = (0..257).map(|number| format!("f{number}")).collect();
    assert_eq!(define("Wide", &fields[..256]), Ok(()));
    assert!(define("Wider", &fields).unwrap_err().contains("at most 256 fields"));

    let (long, longer) = ("n".repeat(255), "n".repeat(256));
    assert_eq!(define(&long, std::slice::from_ref(&long)), Ok(()));
    assert!(define(&longer, &[]).unwrap_err().contains("1 to 255 bytes"));
    assert!(define("spaces::Origin", &[]).unwrap_err().contains("reserved"));
    assert!(define("Named", &[longer]).unwrap_err().contains("1 to 255 bytes"));
}

#[test]
fn actions_call_each_other_64_deep() {
    let mut space = Space::new("echo");
    space.add_action(ComponentType::of::<A>(), "again", |space, entity, _| {
        space.get_mut::<A>(entity)?.0 += 1;
        space.call(entity, "again", &[])
    });
    let entity = space.spawn(A(0));
    for calls in [64, 128] {
        assert!(matches!(space.call(entity, "again", &[]), Err(Error::CallDepth { .. })));
        assert_eq!(space.get::<A>(entity).unwrap().0, calls);
    }
}
