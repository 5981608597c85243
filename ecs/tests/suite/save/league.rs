//! The game in the sample saves: several spaces that are stopped with every kind of state half used.
//!
//! The samples name some systems by their paths, so neither this module nor those functions may be renamed.

use std::collections::BTreeMap;

use spaces_ecs::{Disabled, deliver_mail};

use super::*;

const STEP: f32 = 0.25;

components! {
    /// What the systems of a space have seen since it was last emptied.
    #[derive(Default)]
    struct Log(Vec<String>);
    enum Phase { Lobby, Battle }
    enum Weather { Dry, Rain }
    #[component(tracked)]
    struct Purse(u32);
    #[component(sparse, tracked)]
    struct Poisoned(u32);
    #[component(relation)]
    struct Likes(Vec<Entity>);
    #[component(relation = "despawn")]
    struct Carried { by: Entity, slot: u8 }
    #[component(opaque)]
    struct Joints { pairs: Vec<(Entity, Entity)>, slack: BTreeMap<Entity, f32> }
    struct Moss;
    struct Rust;
    struct Dust;
    struct Web;
    struct Soot;
}

pub(super) fn league_types() -> Types {
    let states = types().with::<Log>().with::<Phase>().with::<Weather>().with::<Purse>();
    let parts = states.with::<Poisoned>().with::<Likes>().with::<Carried>().with::<Joints>();
    parts.with::<Moss>().with::<Rust>().with::<Dust>().with::<Web>().with::<Soot>()
}

fn note(space: &mut Space, line: &str) {
    space.resource_mut::<Log>().unwrap().0.push(line.into());
}

fn battle_begins(space: &mut Space) {
    space.spawn((Boss, Health(50)));
    note(space, "the battle begins");
}

fn battle_ends(mut log: ResMut<Log>) {
    log.0.push("the battle ends".into());
}

fn battle_goes_on(mut log: ResMut<Log>) {
    log.0.push("the battle goes on".into());
}

fn floor_gets_wet(mut log: ResMut<Log>) {
    log.0.push("the floor gets wet".into());
}

/// Hurts one fighter in each step, and kills it in every fourth.
fn brawl(space: &mut Space) {
    let step = space.time().step();
    let fighters = Vec::from_iter(&space.view_filtered::<Entity, (With<Health>, Without<Boss>)>());
    if fighters.is_empty() {
        return;
    }
    let chosen = space.resource_mut::<Random>().unwrap().random_range(0..fighters.len() as u32);
    let victim = fighters[chosen as usize];
    space.get_mut::<Health>(victim).unwrap().0 += 1;
    space.send(Shout(victim, format!("ouch {step}")));
    if step.is_multiple_of(4) {
        space.despawn(victim).unwrap();
        space.resource_mut::<Purse>().unwrap().0 += 10;
    }
}

fn overhear(mut shouts: EventReader<Shout>, mut log: ResMut<Log>) {
    log.0.extend(shouts.read().iter().map(|shout| format!("overheard {shout:?}")));
}

fn mourn(mut dead: Removed<Health>, mut log: ResMut<Log>) {
    log.0.extend(dead.read().map(|entity| format!("mourned {entity}")));
}

fn bandage(hurt: Query<Entity, Changed<Health>>, mut log: ResMut<Log>) {
    log.0.extend(hurt.iter().map(|entity| format!("bandaged {entity}")));
}

fn cure(sick: Query<Entity, Added<Poisoned>>, mut log: ResMut<Log>) {
    log.0.extend(sick.iter().map(|entity| format!("cured {entity}")));
}

fn audit(purse: Res<Purse>, mut log: ResMut<Log>) {
    log.0.push(format!("{} coins, changed: {}", purse.0, Res::is_changed(&purse)));
}

fn echo(mut shouts: EventReader<Shout>, mut log: ResMut<Log>) {
    log.0.extend(shouts.read().iter().map(|shout| format!("echoed {shout:?}")));
}

fn listen(mut shouts: EventReader<Shout>, mut log: ResMut<Log>) {
    log.0.extend(shouts.read().iter().map(|shout| format!("heard {shout:?}")));
}

fn rules() -> Schedule {
    let every = |steps: u64| move |space: &Space| space.time().step().is_multiple_of(steps);
    let says = |line: &'static str| move |space: &mut Space| note(space, line);
    let slow = Schedule::new().with(floor_gets_wet.on_enter(Weather::Rain)).with(echo);
    let run_slow = move |space: &mut Space| {
        for _ in 0..space.time().fixed_steps(2.0 * STEP) {
            slow.run_inside(space, 2.0 * STEP);
        }
    };
    Schedule::new()
        .keep_mail()
        .with(says("the lobby closes").label("close").on_exit(Phase::Lobby))
        .with(battle_ends.on_exit(Phase::Battle))
        .with(says("the lobby opens").label("open").on_enter(Phase::Lobby))
        .with(battle_begins.on_enter(Phase::Battle))
        .with(battle_goes_on.in_state(Phase::Battle))
        .with(brawl)
        // The ruins show that tables go on retiring by frames, which they do only in a space without fixed rates.
        .with(run_slow.label("slow").run_if(|space| space.name() != "ruins"))
        .with(listen.label("listen").run_if(every(3)))
        .with(overhear.run_if(every(5)))
        .with(mourn.run_if(every(3)))
        .with(bandage.run_if(every(3)))
        .with(cure.label("cure").run_if(every(3)))
        .with(audit.run_if(every(3)))
}

fn venue(name: &str, phase: Phase, weather: Weather, fighters: u32) -> Space {
    let mut space = Space::new(name);
    space.insert_resource(Log::default());
    space.insert_resource(Random::new(u64::from(fighters)));
    space.insert_resource(Purse(5));
    space.insert_resource(phase);
    space.insert_resource(weather);
    space.spawn_batch((0..fighters).map(Health));
    space
}

/// Spawns an entity with one of 32 sets of types.
fn rubble(space: &mut Space, kinds: u32) -> Entity {
    let entity = space.spawn(());
    let inserts: [fn(&mut Space, Entity); 5] = [
        |space, entity| space.insert(entity, Moss).unwrap(),
        |space, entity| space.insert(entity, Rust).unwrap(),
        |space, entity| space.insert(entity, Dust).unwrap(),
        |space, entity| space.insert(entity, Web).unwrap(),
        |space, entity| space.insert(entity, Soot).unwrap(),
    ];
    for (bit, insert) in inserts.into_iter().enumerate() {
        if kinds >> bit & 1 == 1 {
            insert(space, entity);
        }
    }
    entity
}

fn named(space: &mut Space, name: &str, x: f32) -> Entity {
    let entity = space.spawn(Position { x, y: 0.0 });
    space.set_name(entity, name).unwrap();
    entity
}

/// The spaces as they are when they are saved.
pub(super) fn league() -> Spaces {
    let mut arena = venue("arena", Phase::Lobby, Weather::Rain, 9);
    let mut gate = venue("gate", Phase::Lobby, Weather::Dry, 7);
    let mut ruins = venue("ruins", Phase::Battle, Weather::Dry, 0);
    let piles = Vec::from_iter((1..24).map(|kinds| rubble(&mut ruins, kinds)));
    let rules = rules();
    for step in 1..=7 {
        assert!(
            rules.run([&mut arena, &mut gate, &mut ruins], STEP).unwrap().problems().is_empty()
        );
        match step {
            1 => piles[..8].iter().for_each(|&pile| ruins.despawn(pile).unwrap()),
            2 => _ = arena.insert_resource(Phase::Battle),
            4 => _ = arena.read_events::<Shout>("crowd"),
            5 => piles[12..16].iter().for_each(|&pile| ruins.despawn(pile).unwrap()),
            _ => {}
        }
    }

    // No system has seen any of what follows.
    gate.insert_resource(Phase::Battle);
    gate.insert_resource(Weather::Rain);
    gate.resource_mut::<Purse>().unwrap().0 += 1;
    let fallen = gate.view_filtered::<Entity, With<Health>>().iter().next().unwrap();
    gate.despawn(fallen).unwrap();

    let [bard, cook, guest, lute, ghost] = ["bard", "cook", "guest", "lute", "ghost"]
        .map(|name| named(&mut arena, name, name.len() as f32));
    arena.insert(guest, Likes(vec![cook, bard])).unwrap();
    arena.insert(lute, Carried { by: bard, slot: 2 }).unwrap();
    arena.insert(cook, Poisoned(3)).unwrap();
    arena.insert(ghost, Disabled).unwrap();
    let joints = Joints { pairs: vec![(cook, guest)], slack: [(cook, 0.5), (guest, 1.5)].into() };
    arena.insert(cook, joints.clone()).unwrap();
    arena.insert_resource(joints);

    let (rider, horse) = (named(&mut arena, "rider", 1.0), named(&mut arena, "horse", 2.0));
    arena.set_parent(horse, rider).unwrap();
    arena.insert(horse, Follows(rider)).unwrap();
    arena.post(rider, "town").unwrap();

    let town = venue("town", Phase::Battle, Weather::Rain, 2);
    let mut all = Spaces::new();
    for mut space in [arena, gate, ruins, town] {
        space.insert_resource(Log::default());
        all.insert(space);
    }
    all.role_mut("ruins").unwrap().layer = 3;
    all
}

/// The paths of the first pair in the cook's `Joints`.
pub(super) fn joints(arena: &Space) -> [String; 2] {
    let (one, other) = arena.get::<Joints>(arena.find("/cook").unwrap()).unwrap().pairs[0];
    [one, other].map(|entity| arena.path(entity).unwrap())
}

/// Plays on from the save, and tells what happens. The lines of one space and step are sorted.
pub(super) fn play_on(mut all: Spaces) -> String {
    let mut story = Vec::new();
    let delivery = deliver_mail(all.updating());
    for arrival in delivery.arrivals() {
        story.push(format!("{} to {}: {:?}", arrival.from(), arrival.to(), arrival.handles()));
    }
    let town = all.get("town").unwrap();
    story.push(format!("{:?}", town.get::<Follows>(town.find("/rider/horse").unwrap())));

    let arena = all.get_mut("arena").unwrap();
    story.push(format!("the crowd hears {:?}", arena.read_events::<Shout>("crowd")));
    let [bard, cook, guest, lute, ghost] =
        ["/bard", "/cook", "/guest", "/lute", "/ghost"].map(|path| arena.find(path).unwrap());
    story.push(format!("{:?}", arena.get::<Joints>(cook)));
    assert_eq!(arena.resource::<Joints>().unwrap().pairs, [(cook, guest)]);
    assert!(arena.sources::<Likes>(cook).eq([guest]));
    arena.despawn(bard).unwrap();
    assert_eq!(arena.get::<Likes>(guest).unwrap().0, [cook]);
    assert!(!arena.contains(lute) && arena.has::<Disabled>(ghost));

    let rules = rules();
    for step in 1..=8 {
        // Each new set of types takes the place of a retired table, if there is one yet.
        rubble(all.get_mut("ruins").unwrap(), 23 + step);
        if step == 4 {
            all.get_mut("arena").unwrap().insert_resource(Phase::Lobby);
        }
        let report = rules.run(all.updating(), STEP).unwrap();
        story.extend(report.problems().iter().map(|problem| format!("problem: {problem}")));
        for space in all.updating() {
            let mut lines = std::mem::take(&mut space.resource_mut::<Log>().unwrap().0);
            lines.sort();
            let (name, step) = (space.name(), space.time().step());
            story.extend(lines.iter().map(|line| format!("{name} {step}: {line}")));
        }
    }
    for space in all.updating() {
        space.validate();
        story.push(format!("{}: {}", space.name(), order(space).join(" ")));
    }
    story.join("\n") + "\n"
}

/// A space whose scripts have timers running and a broadcast waiting.
#[cfg(feature = "script")]
pub(super) mod belfry {
    use spaces_ecs::prefab::Content;
    use spaces_ecs::script::{Behaviour, Scripts};

    use super::*;

    const RINGER: &str = r#"
        function on_spawn(self)
            self.Position.y += 1000
            self:after(1.5, "ring", { by = self })
            self:every(0.5, "tick")
        end
        function on_ring(self, data) self.Position.x += if data.by == self then 100 else 0 end
        function on_tick(self) self.Position.x += 1 end
        function on_shout(self) self.Position.y += 1 end"#;

    /// The schedule, and the types of its saves.
    pub(in super::super) fn rules() -> (Schedule, Types) {
        let mut content = Content::embedded([("ringer.luau", RINGER)], &types());
        let scripts = Scripts::new(&mut content).broadcast::<Shout>("shout");
        content.load(["ringer.luau"]).unwrap();
        let schedule = Schedule::new().with_plugins([&scripts.plugin()]).unwrap();
        (schedule, content.factory().types().clone())
    }

    pub(in super::super) fn space() -> Space {
        let (mut space, (rules, _)) = (Space::new("belfry"), rules());
        let ringer = named(&mut space, "ringer", 0.0);
        space.insert(ringer, Behaviour::new("ringer.luau")).unwrap();
        for _ in 0..4 {
            assert!(rules.run([&mut space], STEP).unwrap().problems().is_empty());
            space.send(Shout(ringer, "dong".into()));
        }
        space
    }

    /// Where the ringer is after each of the next steps.
    pub(in super::super) fn play_on(mut space: Space) -> Vec<(f32, f32)> {
        let (ringer, (rules, _)) = (space.find("/ringer").unwrap(), rules());
        let step = |_| {
            let report = rules.run([&mut space], STEP).unwrap();
            assert!(report.problems().is_empty(), "{report:?}");
            let position = space.get::<Position>(ringer).unwrap();
            (position.x, position.y)
        };
        (0..5).map(step).collect()
    }
}
