//! The game in the sample that holds what format 2 added: links between spaces, fixed rates with states of
//! their own, and changes to a disabled entity.
//!
//! The sample names its systems by their labels, so those may not change.

use std::collections::BTreeMap;

use spaces_ecs::Disabled;

use super::*;

const FRAME: f32 = 0.1;

components! {
    #[derive(Default)]
    struct Diary(Vec<String>);
    enum Sails { Furled, Turning }
    struct Debts(BTreeMap<Entity, u32>);
    #[component(opaque)]
    struct Route(Vec<Entity>);
}

pub(super) fn mill_types() -> Types {
    types().with::<Diary>().with::<Sails>().with::<Debts>().with::<Route>()
}

fn grind(time: Res<Time>, mut shouts: EventReader<Shout>, mut diary: ResMut<Diary>) {
    let heard = Vec::from_iter(shouts.read().iter().map(|shout| shout.1.as_str()));
    diary.0.push(format!("fixed step {} hears {heard:?}", time.step()));
}

fn nurse(hurt: Query<&Health, Changed<Health>>, mut diary: ResMut<Diary>) {
    diary.0.extend(hurt.iter().map(|health| format!("nursed {health:?}")));
}

fn rules() -> Schedule {
    let says = |line: &'static str| move |mut diary: ResMut<Diary>| diary.0.push(line.into());
    let call = |time: Res<Time>, mut shouts: EventWriter<Shout>| {
        shouts.send(Shout(Entity::DANGLING, format!("frame {}", time.step())));
    };
    Schedule::new()
        .with(call.label("call"))
        .with(says("the sails stop").label("stop").on_exit(Sails::Turning))
        .with(says("the sails start").label("start").on_enter(Sails::Turning))
        .with(grind.label("grind").every(0.375))
        .with(nurse.label("nurse"))
}

/// The mill and the farm, as they are when they are saved.
pub(super) fn spaces() -> Vec<Space> {
    let [mut mill, mut farm, mut abroad] = ["mill", "farm", "abroad"].map(Space::new);
    mill.insert_resource(Diary::default());
    mill.insert_resource(Sails::Turning);
    let (miller, farmer) = (mill.spawn(Health(1)), farm.spawn(Health(2)));
    mill.set_name(miller, "miller").unwrap();
    let debtors = [miller, farmer, abroad.spawn(()), abroad.spawn(())];
    mill.insert_resource(Debts(debtors.into_iter().zip(1..).collect()));
    farm.insert_resource(Route(vec![miller, farmer]));

    let rules = rules();
    for frame in 1..=6 {
        assert!(rules.run([&mut mill], FRAME).unwrap().problems().is_empty());
        if frame == 2 {
            mill.insert(miller, Disabled).unwrap();
            mill.get_mut::<Health>(miller).unwrap().0 = 9;
        }
    }
    mill.insert_resource(Diary::default());
    mill.insert_resource(Sails::Furled);
    vec![mill, farm]
}

/// Plays on from the save, and tells what happens.
pub(super) fn play_on(mut spaces: Vec<Space>) -> String {
    let health = |entity| spaces.iter().find_map(|space| space.get::<Health>(entity).ok());
    let debts = spaces[0].resource::<Debts>().unwrap().0.iter();
    let mut story =
        Vec::from_iter(debts.map(|(&debtor, sum)| format!("{sum} owed by {:?}", health(debtor))));
    story.sort();
    let stops = spaces[1].resource::<Route>().unwrap().0.iter();
    story.extend(stops.map(|&stop| format!("the route passes {:?}", health(stop))));

    let (mill, rules) = (&mut spaces[0], rules());
    for frame in 7..=12 {
        if frame == 9 {
            mill.remove::<Disabled>(mill.find("/miller").unwrap()).unwrap();
        }
        assert!(rules.run([&mut *mill], FRAME).unwrap().problems().is_empty());
        let lines = mill.resource_mut::<Diary>().unwrap().0.drain(..);
        story.extend(lines.map(|line| format!("frame {frame}: {line}")));
    }
    story.join("\n") + "\n"
}
