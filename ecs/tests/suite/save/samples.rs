//! The committed saves open, whatever else changes. Never write those of a released format again.

use spaces_ecs::save::Unknown;

use super::*;

const CRYPT: &[u8] = include_bytes!("../../saves/v1/crypt.save");
const SET: &[u8] = include_bytes!("../../saves/v1/set.save");
const VAULT: &[u8] = include_bytes!("../../saves/v1/vault.save");

components! {
    /// A value with every kind of shape in it.
    struct Everything {
        unsigned: (u8, u16, u32, u64, u128),
        signed: (i8, i16, i32, i64, i128),
        others: (bool, f32, f64, char, (), std::ffi::CString),
        never: Option<u8>,
        map: std::collections::BTreeMap<String, Mood>,
        mixed: Vec<Mixed>,
    }
    #[serde(untagged)]
    enum Mixed { Text(String), Left { left: u8 }, Right { right: u8 } }
}

fn everything() -> Everything {
    Everything {
        unsigned: (u8::MAX, u16::MAX, u32::MAX, u64::MAX, u128::MAX),
        signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN),
        others: (true, 0.1, -0.2, 'é', (), c"bytes".into()),
        never: None,
        map: [("a".into(), Mood::Calm), ("b".into(), Mood::Says("b".into()))].into(),
        mixed: vec![Mixed::Left { left: 1 }, Mixed::Text("t".into()), Mixed::Right { right: 2 }],
    }
}

#[test]
fn a_space_opens() {
    let mut space = load_space(CRYPT, &types());
    assert_eq!((space.name(), space.time().step(), space.time().elapsed()), ("crypt", 5, 1.25));
    let [vault, door, lever] =
        ["/vault", "/vault/door", "/lever"].map(|path| space.find(path).unwrap());
    assert_eq!(space.get::<Position>(door).unwrap(), &Position { x: 1.0, y: 2.0 });
    assert_eq!(space.get::<Mood>(lever).unwrap(), &Mood::Angry { at: Some(vault), since: 9 });
    assert_eq!(space.resolve(&space.get::<Opens>(lever).unwrap().0), Some(door));
    assert!(space.has::<Cache>(vault));
    assert_eq!(space.take_outbox()[0].1.contents().len(), 2);
    let next =
        (space.spawn(()).to_string(), space.resource_mut::<Random>().unwrap().random::<u32>());
    let shouts = space.read_events::<Shout>("listen").len();
    assert_eq!((space.len(), shouts, next.0.as_str(), next.1), (16, 6, "#16v3", 1202264931));
}

#[test]
fn a_set_opens() {
    let spaces = load(SET, &Types::new().with::<Everything>()).into_collection().unwrap();
    assert_eq!(spaces.get("kinds").unwrap().resource(), Some(&everything()));
    let role = spaces.role("empty").unwrap();
    assert_eq!((role.updating, role.visible, role.layer), (false, true, -1));

    let spaces = load(SET, &Types::new()).into_collection().unwrap();
    let (_, value) =
        spaces.get("kinds").unwrap().resource::<Unknown>().unwrap().iter().next().unwrap();
    assert_eq!(value, spaces_ecs::Value::of(&everything()).unwrap());
}

#[test]
fn a_parcel_opens() {
    let mut space = Space::new("crypt");
    space.attach(load(VAULT, &types()).into_parcel().unwrap(), None).unwrap();
    assert_eq!(
        space.get::<Mood>(space.find("/vault/door").unwrap()).unwrap(),
        &Mood::Says("creak".into())
    );
}

#[test]
fn games_of_format_1_go_on_as_they_did_in_the_release_that_saved_them() {
    let save = include_bytes!("../../saves/v1-games/league.save");
    let all = Loader::new(&league::league_types()).load(save).unwrap().into_collection().unwrap();
    assert_eq!(all.role("ruins").unwrap().layer, 3);
    assert_same_story(&league::play_on(all), include_str!("../../saves/v1-games/league.txt"));
}

#[test]
fn the_sample_game_plays_the_same_without_a_save() {
    let story = league::play_on(league::league());
    assert_same_story(&story, include_str!("../../saves/v1-games/league.txt"));
    #[cfg(feature = "script")]
    assert_eq!(league::belfry::play_on(league::belfry::space()), RINGER);
}

#[cfg(feature = "script")]
#[test]
fn scripts_of_format_1_go_on_as_they_did_in_the_release_that_saved_them() {
    let save = include_bytes!("../../saves/v1-games/belfry.save");
    let space = Loader::new(&league::belfry::rules().1).load(save).unwrap().into_space().unwrap();
    assert_eq!(league::belfry::play_on(space), RINGER);
}

#[cfg(feature = "script")]
const RINGER: [(f32, f32); 5] =
    [(2.0, 1004.0), (2.0, 1004.0), (103.0, 1004.0), (103.0, 1004.0), (104.0, 1004.0)];

/// Reads a sample of format 2. If `WRITE_SAMPLES` is set, it is first written with what `make` gives.
fn sample_of_format_2(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saves/v2");
    if std::env::var_os("WRITE_SAMPLES").is_some() {
        assert_eq!(saved(&Space::new(""))[8], 2, "a new format needs a folder of its own");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(name), make()).unwrap();
    }
    std::fs::read(folder.join(name)).unwrap()
}

#[test]
fn games_of_format_2_go_on_as_they_did_when_they_were_saved() {
    let save = sample_of_format_2("league.save", || saved(&league::league()));
    let all = Loader::new(&league::league_types()).load(&save).unwrap().into_collection().unwrap();
    assert_same_story(&league::play_on(all), include_str!("../../saves/v1-games/league.txt"));

    let save = sample_of_format_2("mill.save", || saved(&mill::spaces()));
    let story = sample_of_format_2("mill.txt", || mill::play_on(mill::spaces()).into_bytes());
    let spaces = Loader::new(&mill::mill_types()).load(&save).unwrap().into_spaces();
    assert_same_story(&mill::play_on(spaces), str::from_utf8(&story).unwrap());
}

#[cfg(feature = "script")]
#[test]
fn scripts_of_format_2_go_on_as_they_did_when_they_were_saved() {
    let save = sample_of_format_2("belfry.save", || saved(&league::belfry::space()));
    let space = Loader::new(&league::belfry::rules().1).load(&save).unwrap().into_space().unwrap();
    assert_eq!(league::belfry::play_on(space), RINGER);
}

#[test]
fn a_parcel_of_format_2_opens_with_every_kind_of_value() {
    let save = sample_of_format_2("parcel.save", || {
        let mut space = Space::new("shelf");
        let holder = space.spawn(everything());
        saved(&space.detach(&[holder]).unwrap())
    });
    let loader = Loader::new(&Types::new().with::<Everything>());
    let parcel = loader.load(&save).unwrap().into_parcel().unwrap();
    assert_eq!(parcel.contents().get::<Everything>(parcel.roots()[0]).unwrap(), &everything());
}

#[track_caller]
fn assert_same_story(told: &str, expected: &str) {
    for (number, (told, expected)) in told.lines().zip(expected.lines()).enumerate() {
        assert_eq!(told, expected, "in line {}", number + 1);
    }
    assert_eq!(told.lines().count(), expected.lines().count());
}
