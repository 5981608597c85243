//! Every operation, with a panic at each call that it makes of user code: `Drop`, `Clone`,
//! `Default`, serde, `Ord`, a hook, an observer, a command, a system or a batch's iterator.

mod fuse;
mod scene;

use std::sync::Arc;

use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Template, Value};

use self::fuse::{BLOWN, Brittle, Fragile, Rebuilt, Scarce, burn};
use self::scene::{Scene, pair, survives};
use crate::common::A;

macro_rules! operations {
    ($($name:ident: $operation:expr;)*) => {$(
        #[test]
        fn $name() {
            survives($operation);
        }
    )*};
}

operations! {
    spawn: |s| _ = s.here.spawn(pair());
    spawn_batch: |s| _ = s.here.spawn_batch((0..6).map(|_| pair()));
    // `filter` hides the iterator's length.
    spawn_batch_of_unknown_length: |s| _ = s.here.spawn_batch((0..9).filter(|_| true).map(|_| pair()));
    insert: |s| s.here.insert(s.bare, pair()).unwrap();
    insert_over: |s| s.here.insert(s.loner, (pair(), Rebuilt::default())).unwrap();
    remove: |s| _ = s.here.remove::<(Fragile, Brittle)>(s.loner).unwrap();
    despawn: |s| s.here.despawn(s.loner).unwrap();
    despawn_a_tree: |s| s.here.despawn(s.mother).unwrap();
    insert_all: |s| _ = s.there.insert_all::<()>(A(0)) + s.here.insert_all::<()>(pair());
    remove_all: |s| _ = s.here.remove_all::<(), (Fragile, Brittle)>();
    despawn_all: |s| _ = s.here.despawn_all::<With<Fragile>>();
    clear: |s| s.here.clear();
    drop_a_space: |s| s.here = Space::new("here");
    replace_a_resource: |s| _ = s.here.insert_resource(Fragile::default());
    remove_a_resource: |s| _ = s.here.remove_resource::<Fragile>();
    query: |s| s.here.query::<&mut Fragile>().for_each(|old| *old = Fragile::default());
    parallel_query: |s| s.here.query::<Mut<Brittle>>().par_for_each(|mut old| *old = Brittle::default());
    emit: |s| s.here.emit_bubbling(s.mother, Fragile::default()).unwrap();

    spawn_batch_sparse: |s| _ = s.here.spawn_batch((0..6).map(|_| (pair(), Scarce::default())));
    insert_sparse: |s| for entity in [s.bare, s.loner] {
        s.here.insert(entity, (Scarce::default(), Rebuilt::default())).unwrap();
    };
    remove_sparse: |s| _ = s.here.remove::<(Scarce, Brittle)>(s.loner).unwrap();
    insert_all_sparse: |s| _ = s.here.insert_all::<Without<Name>>(Scarce::default());
    remove_all_sparse: |s| _ = s.here.remove_all::<(), (Scarce, Brittle)>();
    despawn_all_sparse: |s| _ = s.here.despawn_all::<With<Scarce>>();
    query_sparse: |s| s.here.query::<&mut Scarce>().for_each(|old| *old = Scarce::default());
    sparse_by_name: |s| {
        s.here.insert_value(s.bare, ComponentType::of::<Scarce>(), &Value::None).unwrap();
        s.here.remove_type(s.loner, ComponentType::of::<Scarce>()).unwrap();
    };

    fork: |s| _ = s.here.fork().unwrap();
    duplicate: |s| _ = s.here.duplicate().unwrap();
    restore: |s| s.here.restore(&s.earlier).unwrap();
    restore_to_more: |s| s.earlier.restore(&s.here).unwrap();
    checksum: |s| _ = s.here.checksum().unwrap();
    clone_entity: |s| _ = s.here.clone_entity(s.mother).unwrap();
    transfer: |s| _ = s.here.transfer_batch(&[s.mother, s.loner], &mut s.there).unwrap();
    merge: |s| _ = s.there.merge(&mut s.here).unwrap();
    detach_and_attach: |s| {
        let parcel = s.here.detach(&[s.mother]).unwrap();
        s.here.attach(parcel, Some(s.loner)).unwrap();
    };
    drop_a_parcel: |s| _ = s.here.detach(&[s.mother, s.loner]).unwrap();

    apply_commands: |s| s.here.apply(commands(s));
    drop_commands: |s| _ = commands(s);
    run_a_schedule: run;

    insert_by_name: |s| for entity in [s.bare, s.loner] {
        s.here.insert_value(entity, ComponentType::of::<Brittle>(), &Value::None).unwrap();
    };
    write_by_name: |s| {
        let value = Value::from_fields([("level", 3.into())]);
        s.here.patch(s.loner, ComponentType::of::<Brittle>(), &value).unwrap();
    };
    remove_by_name: |s| s.here.remove_type(s.loner, ComponentType::of::<Fragile>()).unwrap();
    spawn_a_template: |s| stamp(s, 0);
    spawn_a_tree_from_a_template: |s| stamp(s, 2);
}

#[cfg(feature = "save")]
#[test]
fn save_and_load() {
    use self::fuse::Allies;
    use spaces_ecs::save::{self, Loader};
    survives(|s| {
        let types = Types::new().with::<Fragile>().with::<Brittle>().with::<Rebuilt>();
        let (loader, mut bytes) =
            (Loader::new(&types.with::<Scarce>().with::<Allies>().with::<A>()), Vec::new());
        save::write(&mut bytes, &s.here).unwrap();
        s.there.load_from(loader.keep_unknown().load(&bytes).unwrap().into_space().unwrap());
    });
}

fn commands(scene: &Scene) -> CommandBuffer {
    let (mut first, mut second) = (CommandBuffer::new(), CommandBuffer::new());
    first.spawn(pair());
    first.insert(scene.loner, pair());
    first.push(|_| {
        burn();
        Ok(())
    });
    second.emit(scene.mother, Fragile::default());
    second.despawn(scene.mother);
    second.insert(scene.mother, pair());
    first.chain(second)
}

fn run(scene: &mut Scene) {
    let mother = scene.mother;
    let breed = move |mut events: EventWriter<Fragile>, mut commands: Commands| {
        events.send(Fragile::default());
        let child = commands.spawn(pair());
        commands.set_parent(child, mother);
        commands.post(mother, "there");
        burn();
    };
    let read = |mut events: EventReader<Fragile>| events.read().iter().for_each(|_| burn());
    let in_here = |space: &Space| {
        burn();
        space.name() == "here"
    };
    let schedule =
        Schedule::new().with(breed.run_if(in_here)).with(read).with(|_: &mut Space| burn());
    if let Err(panicked) = schedule.run([&mut scene.here, &mut scene.there], 1.0) {
        assert!(panicked.panics().all(|panic| panic.to_string().ends_with(BLOWN)), "{panicked}");
        std::panic::resume_unwind(Box::new(BLOWN));
    }
}

fn stamp(scene: &mut Scene, children: usize) {
    let mut template = Template::new();
    let parts = [
        AnyComponent::new(Fragile::default()),
        AnyComponent::new(Brittle::default()),
        AnyComponent::new(Scarce::default()),
    ];
    let parts = parts.map(Arc::new);
    let top = template.add(None, None, parts.clone()).unwrap();
    for child in 0..children {
        template.add(Some(top), Some(&child.to_string()), parts.clone()).unwrap();
    }
    scene
        .here
        .spawn_template(&template, None, (0..3).map(|_| (Rebuilt::default(), Scarce::default())))
        .unwrap();
    scene.here.spawn_template(&template, None, [(), ()]).unwrap();
}

#[test]
fn a_restore_that_panics_leaves_no_entities() {
    survives(|s| {
        let mut space = s.here.fork().unwrap();
        let restore = std::panic::AssertUnwindSafe(|| space.restore(&s.earlier));
        if let Err(payload) = std::panic::catch_unwind(restore) {
            // Only a hook can panic at a moment when all entities are there, old or new.
            assert!(space.is_empty() || s.hooked);
            std::panic::resume_unwind(payload);
        }
    });
}
