//! After any edits to random files, a reload ends where a fresh start would, apart from what play has changed.

use spaces_ecs::prefab::Factory;
use spaces_ecs::rand::RngExt;
use spaces_ecs::rand::seq::IndexedRandom;
use spaces_ecs::{Children, ComponentType, Disabled, Has, Name, Parent, Random, Without};
use tempfile::TempDir;

use super::random_files::{Files, PREFABS, all_types};
use super::*;

/// `SEEDS=1000 cargo test …` tries more.
fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(usually, |count| count.parse().unwrap())
}

/// Content on disk, which can be edited.
struct Folder {
    folder: TempDir,
    content: Content,
    files: Files,
}

impl Folder {
    fn new(random: &mut Random) -> Self {
        let (folder, (files, _)) =
            (tempfile::tempdir().unwrap(), Files::default().edited(40, random));
        for (name, text) in files.texts() {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let mut content = Content::open(folder.path(), &all_types()).unwrap();
        content.load(["a.xml"]).unwrap();
        Self { folder, content, files }
    }

    /// Makes a few edits and reloads. Returns the content of a fresh start, and the edit as text.
    fn edit(&mut self, random: &mut Random) -> (Content, String) {
        let (files, fresh) = self.files.edited(random.random_range(1..5), random);
        let show = |files: &Files| files.texts().map(|(_, text)| text).join("\n");
        let story = format!("before:\n{}\n\nafter:\n{}", show(&self.files), show(&files));
        for (name, text) in files.texts() {
            fs::write(self.folder.path().join(name), text).unwrap();
        }
        self.content.reload().unwrap();
        self.files = files;
        (fresh, story)
    }
}

/// The scene, an instance of each prefab, and `/raft`, which no file knows of.
fn start(factory: &Factory) -> Space {
    let mut space = Space::new("game");
    factory.spawn_scene(&mut space, "a.xml").unwrap();
    for prefab in PREFABS {
        let instance = factory.spawn(&mut space, prefab).unwrap();
        space.set_name(instance, prefab).unwrap();
    }
    let raft = space.spawn(());
    space.set_name(raft, "raft").unwrap();
    space
}

/// A space to which one instance has been transferred, and from which another has been posted.
fn start_abroad(factory: &Factory) -> Space {
    let (mut home, mut abroad) = (Space::new("home"), Space::new("abroad"));
    let [moved, posted] = ["P2", "P3"].map(|prefab| factory.spawn(&mut home, prefab).unwrap());
    let moved = home.transfer_batch(&[moved, posted], &mut abroad).unwrap();
    abroad.post(moved[1], "elsewhere").unwrap();
    abroad
}

/// Where an entity is: the names above it or, for one without a name, its position.
fn place(space: &Space, entity: Entity) -> String {
    let Ok(parent) = space.parent(entity) else { return "nowhere".into() };
    let above = parent.map(|parent| place(space, parent)).unwrap_or_default();
    let siblings = parent.map_or(&[][..], |parent| space.children(parent).unwrap());
    match space.get::<Name>(entity) {
        Ok(name) => format!("{above}/{}", name.as_str()),
        Err(_) => format!("{above}/{:?}", siblings.iter().position(|&other| other == entity)),
    }
}

/// A line for each entity and each component, with each handle shown as its entity's place in the hierarchy. The order
/// of siblings counts, except among top-level entities.
fn describe(space: &Space) -> Vec<String> {
    space.validate();
    let links = [ComponentType::of::<Parent>(), ComponentType::of::<Children>()];
    let tree = |root| {
        let mut lines = Vec::new();
        for entity in std::iter::once(root).chain(space.descendants(root).unwrap()) {
            let at = place(space, entity);
            for ty in space.components(entity).unwrap().filter(|ty| !links.contains(ty)) {
                let mut value = space.read(entity, ty).unwrap();
                value.visit_mut(|part| {
                    if let Value::Entity(target) = *part {
                        *part = place(space, target).into();
                    }
                });
                lines.push(format!("{at} {ty:?} {value:?}"));
            }
            lines.push(at);
        }
        lines
    };
    let roots = space.view_filtered::<(Entity, Has<Disabled>), Without<Parent>>();
    let mut trees = Vec::from_iter(roots.into_iter().map(|(root, _)| tree(root)));
    trees.sort();
    trees.concat()
}

#[track_caller]
fn assert_same(reloaded: &Space, fresh: &Space, story: &str) {
    let (reloaded, fresh) = (describe(reloaded), describe(fresh));
    let only = |one: &[String], other: &[String]| {
        Vec::from_iter(one.iter().filter(|line| !other.contains(line)).cloned())
    };
    assert!(
        reloaded == fresh,
        "{story}\n\nonly after the reload: {:#?}\nonly in a fresh start: {:#?}",
        only(&reloaded, &fresh),
        only(&fresh, &reloaded)
    );
}

#[cfg(feature = "save")]
fn save_and_load(space: &Space, factory: &Factory) -> Space {
    let mut bytes = Vec::new();
    spaces_ecs::save::write(&mut bytes, space).unwrap();
    spaces_ecs::save::Loader::new(factory.types()).load(&bytes).unwrap().into_space().unwrap()
}

#[test]
fn any_series_of_edits_ends_where_a_fresh_start_would() {
    for seed in seeds(12) {
        let random = &mut Random::new(seed);
        let mut folder = Folder::new(random);
        let (mut space, mut abroad) =
            (start(folder.content.factory()), start_abroad(folder.content.factory()));
        let mut snapshot = space.fork().unwrap();
        for round in 0..12 {
            match random.random_range(0..8) {
                0 => space = space.fork().unwrap(),
                1 => snapshot = space.fork().unwrap(),
                2 => space.restore(&snapshot).unwrap(),
                3 => {
                    let mut elsewhere = Space::new("elsewhere");
                    elsewhere.merge(&mut space).unwrap();
                    space.merge(&mut elsewhere).unwrap();
                }
                #[cfg(feature = "save")]
                4 => {
                    space = save_and_load(&space, folder.content.factory());
                    snapshot = space.fork().unwrap();
                }
                // The spaces are not reloaded after this edit, so they skip a version of the files.
                5 => drop(folder.edit(random)),
                _ => {}
            }
            let (fresh, story) = folder.edit(random);
            let story = format!("seed {seed}, round {round}\n{story}");
            let (factory, fresh) = (folder.content.factory(), fresh.factory());
            space.take_problems();
            factory.refresh(&mut space);
            assert_same(&space, &start(fresh), &story);
            for problem in space.take_problems() {
                assert!(problem.to_string().contains("has no target"), "{problem}\n{story}");
            }
            let checksum = space.checksum().unwrap();
            factory.refresh(&mut space);
            assert_eq!(space.checksum().unwrap(), checksum, "a second refresh\n{story}");

            factory.refresh(&mut abroad);
            let [reloaded, fresh] =
                [abroad.fork().unwrap(), start_abroad(fresh)].map(|mut space| {
                    let (_, parcel) = space.take_outbox().remove(0);
                    space.attach(parcel, None).unwrap();
                    space
                });
            assert_same(&reloaded, &fresh, &format!("abroad, {story}"));
        }
    }
}

/// Something that play does to the entity at a path.
#[derive(Clone, Copy, Debug)]
enum Play {
    /// Gives a component's field a value that no file has: a large number, or else `/raft`.
    Set(&'static str, &'static str),
    Remove(&'static str),
    AddBoss,
    Despawn,
}

const PLAYS: [Play; 9] = [
    Play::Set("Health", "hp"),
    Play::Set("Dock", "port"),
    Play::Set("Mark", "seen"),
    Play::Set("Guards", "ward"),
    Play::Set("Likes", "all"),
    Play::Remove("Speed"),
    Play::Remove("Health"),
    Play::AddBoss,
    Play::Despawn,
];

impl Play {
    /// Returns false if the entity lacks the component that it is about.
    fn apply(self, space: &mut Space, entity: Entity, types: &Types) -> bool {
        match self {
            Self::Set(ty, name) => {
                let value = match name {
                    "hp" => 1000.into(),
                    "all" => [at(space, "/raft")].into(),
                    _ => at(space, "/raft").into(),
                };
                space.patch(entity, types.get(ty).unwrap(), &fields([(name, value)])).is_ok()
            }
            Self::Remove(ty) => space.remove_type(entity, types.get(ty).unwrap()).is_ok(),
            Self::AddBoss => space.insert(entity, Boss).is_ok(),
            Self::Despawn => space.despawn(entity).is_ok(),
        }
    }
}

/// Whether any relation has a target in the tree at `path`. Despawning that would change its sources too.
fn is_target(space: &Space, path: &str, types: &Types) -> bool {
    space.glob(&format!("{path}/**")).into_iter().any(|top| {
        let mut tree = std::iter::once(top).chain(space.descendants(top).unwrap());
        tree.any(|target| types.iter().any(|ty| space.sources_of_type(target, ty).next().is_some()))
    })
}

#[test]
fn a_reload_after_play_ends_where_the_same_play_after_a_fresh_start_would() {
    let mut kept = 0;
    for seed in seeds(12) {
        let random = &mut Random::new(seed);
        let mut folder = Folder::new(random);
        for round in 0..8 {
            let old = folder.content.factory().clone();
            let mut space = start(&old);
            let (content, story) = folder.edit(random);
            let (types, mut fresh) = (content.factory().types(), start(content.factory()));

            let mut played = Vec::new();
            for entity in space.glob("/**") {
                let Some(path) = space.path(entity).filter(|path| path != "/raft") else {
                    continue;
                };
                let play = *PLAYS.choose(random).unwrap();
                let would_spread = matches!(play, Play::Despawn)
                    && (is_target(&space, &path, old.types()) || is_target(&fresh, &path, types));
                if !would_spread && play.apply(&mut space, entity, old.types()) {
                    played.push((path, entity, play));
                }
            }
            let bearer = *space.glob("/**").choose(random).unwrap();
            let (mut bearer_path, ring) = (space.path(bearer).unwrap(), space.spawn(Speed(99.0)));
            space.set_parent(ring, bearer).unwrap();
            let story = format!("seed {seed}, round {round}: {played:?}, {bearer_path}\n{story}");

            folder.content.factory().refresh(&mut space);
            for (path, entity, play) in played {
                let Ok(twin) = fresh.find(&path) else { continue };
                let applied = play.apply(&mut fresh, twin, types);
                if !matches!(play, Play::Despawn) {
                    assert_eq!(space.find(&path).ok(), Some(entity), "{story}");
                }
                // The file no longer gives it the component, which stays for the sake of play's value.
                if let (Play::Set(ty, _), false) = (play, applied) {
                    space.remove_type(entity, types.get(ty).unwrap()).expect(&story);
                }
                kept += 1;
            }
            // What code has attached moves up to the nearest entity that stays.
            while !bearer_path.is_empty() && fresh.find(&bearer_path).is_err() {
                bearer_path.truncate(bearer_path.rfind('/').unwrap());
            }
            let ring = fresh.spawn(Speed(99.0));
            if let Ok(bearer) = fresh.find(&bearer_path) {
                fresh.set_parent(ring, bearer).unwrap();
            }
            assert_same(&space, &fresh, &story);
        }
    }
    assert!(kept > 200, "only {kept} changes were put to the test");
}
