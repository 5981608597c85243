//! Fuzzes the save loader. Each input is given a valid checksum, so that it reaches the parser.
//!
//! Any space that loads must pass validation, and it must be possible to save it again, to step it and to build its
//! spatial index.
#![no_main]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Contents, Loader};
use spaces_ecs::{ComponentType, Value};
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{Aabb, Bounds, Polygon, Portal, Room, Transform};

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(tracked)]
struct Health(u32);

#[derive(Component, Clone, Serialize, Deserialize)]
enum Mood {
    Calm,
    Angry { at: Option<Entity>, since: u64 },
    Says(String),
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Pack {
    items: BTreeMap<String, (i8, f64)>,
    home: Key,
    friends: Vec<Entity>,
    anything: Option<Value>,
}

fn defined() -> ComponentType {
    ComponentType::define("Sign", &[("text", "keep out".into()), ("size", 2.into())]).unwrap()
}

thread_local! {
    /// Two loaders: one that knows the types of the seeds, and one to which they are all unknown.
    static LOADERS: [Loader; 2] = {
        let mut types = spaces_spatial::plugin().types().clone();
        types.insert(defined()).unwrap();
        [types.with::<Health>().with::<Mood>().with::<Pack>(), Types::new()]
            .map(|types| Loader::new(&types).keep_unknown())
    };
}

fn step(space: &mut Space) {
    fn heal(mut hurt: Query<&mut Health, Changed<Health>>, mut moods: EventWriter<Mood>) {
        hurt.for_each(|health| health.0 /= 2);
        moods.send(Mood::Calm);
    }
    fn listen(mut moods: EventReader<Mood>, mut dead: Removed<Health>, mut commands: Commands) {
        commands.spawn(Health((moods.read().len() + dead.read().len()) as u32));
    }
    let odd = |space: &Space| space.time().step() % 2 == 1;
    let schedule =
        Schedule::new().with(heal.label("heal")).with(listen.label("listen").run_if(odd));
    schedule.run([space], 0.25).unwrap();
}

fn saved<'a>(contents: impl Contents<'a>) -> Vec<u8> {
    let mut bytes = Vec::new();
    save::write(&mut bytes, contents).unwrap();
    bytes
}

fn seeds() -> Vec<Vec<u8>> {
    let mut town = Space::new("town");
    town.insert_resource(Random::new(1));
    let folk: Vec<_> = town.spawn_batch((0..6).map(Health)).collect();
    let items = [("rope".to_owned(), (-1, 0.5))].into();
    let anything = Some(Value::from_fields([("who", Value::Entity(folk[0]))]));
    let pack = Pack { items, home: "/inn".into(), friends: folk.clone(), anything };
    town.insert(folk[0], (pack, Mood::Angry { at: Some(folk[1]), since: 3 })).unwrap();
    town.insert(folk[1], Mood::Says("hello".into())).unwrap();
    town.insert_value(folk[2], defined(), &Value::None).unwrap();
    for (child, name) in [(1, "a"), (2, "b")] {
        town.set_parent(folk[child], folk[0]).unwrap();
        town.set_name(folk[child], name).unwrap();
    }
    step(&mut town);
    town.despawn(folk[3]).unwrap();
    town.post(folk[4], "town").unwrap();
    let posted = saved(&town);

    let mut keep = Space::new("keep");
    let shape = Aabb::from_center(Vec3::ZERO, Vec3::splat(4.0));
    for (name, x) in [("hall", 0.0), ("vault", 8.0)] {
        let place = Transform::from_translation(Vec3::X * x);
        let room = keep.spawn((place, Room(shape.into()), Bounds(shape)));
        keep.set_name(room, name).unwrap();
    }
    let frame = Polygon::new([vec3(4.0, 0.0, 0.0), vec3(4.0, 1.0, 0.0), vec3(4.0, 0.0, 1.0)]);
    keep.spawn((Transform::default(), Portal::new(frame.unwrap(), "/hall", "/vault")));

    let parcel = saved(&town.detach(&folk[..1]).unwrap());
    let mut both = Spaces::new();
    [town, Space::new("empty")].into_iter().for_each(|space| _ = both.insert(space));
    let kinds = include_bytes!("../../ecs/tests/saves/v1/set.save").to_vec();
    let seeds = vec![posted, saved(&keep), parcel, saved(&both), kinds];
    assert!(LOADERS.with(|[loader, _]| seeds.iter().all(|seed| loader.load(seed).is_ok())));
    seeds
}

/// Replaces the input's last 24 bytes with a valid trailer: the offset of the catalogue (the save's table of names and
/// types), the checksum and the end marker. The offset is taken from the input, modulo the file's length.
fn sealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let (body, tail) = bytes.split_last_chunk::<24>()?;
    let offset = u64::from_le_bytes(*tail.first_chunk()?) % (body.len() as u64 + 1);
    let mut save = [body, &offset.to_le_bytes()].concat();
    save.extend(xxhash_rust::xxh3::xxh3_64(&save).to_le_bytes());
    save.extend(b"\0SPACES\0");
    Some(save)
}

fn exercise(mut space: Space, loader: &Loader) {
    space.validate();
    let checksum = space.checksum().unwrap();
    assert_eq!(space.fork().unwrap().checksum().unwrap(), checksum);
    let again = loader.load(&saved(&space)).unwrap().into_space().unwrap();
    again.validate();
    assert_eq!(again.len(), space.len());

    spaces_fuzz::look_around(&mut space);
    step(&mut space);
    let mut other = Space::new("other");
    other.merge(&mut space).unwrap();
    other.despawn_all::<Without<Children>>();
    [space, other].iter().for_each(Space::validate);
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("save", seeds()), |bytes: &[u8]| {
    let Some(save) = sealed(bytes) else { return };
    LOADERS.with(|loaders| {
        for loader in loaders {
            match loader.load(&save) {
                Ok(loaded) => loaded.into_spaces().into_iter().for_each(|s| exercise(s, loader)),
                Err(error) => assert!(!error.to_string().is_empty()),
            }
        }
    });
});
