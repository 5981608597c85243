//! Spaces with something fragile in every place that can hold it, and what must hold after a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use spaces_ecs::Value;
use spaces_ecs::prelude::*;

use super::fuse::{self, Allies, Ally, BLOWN, Brittle, Fragile, Rebuilt, Scarce, burn};
use crate::allocator::may_leak;
use crate::common::{A, on_threads};
use crate::model::FLAGS;

pub struct Scene {
    pub here: Space,
    pub there: Space,
    /// A fork of `here`, from before its last few changes.
    pub earlier: Space,
    /// Has a parent, children, a grandchild and a name.
    pub mother: Entity,
    /// The first of three rows of a table that has nothing to do with the tree.
    pub loner: Entity,
    /// Has only an `A`.
    pub bare: Entity,
    pub hooked: bool,
}

pub fn pair() -> (Fragile, Brittle) {
    Default::default()
}

fn wire(space: &mut Space) {
    space.on_add::<Fragile>(|hook| {
        burn();
        let gift = Fragile::default();
        hook.defer(move |_| {
            drop(gift);
            Ok(())
        });
    });
    space.on_remove::<Fragile>(|_| burn());
    space.on_remove::<Brittle>(|_| burn());
    space.on_add::<Scarce>(|_| burn());
    space.on_remove::<Scarce>(|_| burn());
    space.observe::<Fragile, Fragile>(|space, event| {
        burn();
        space.emit(event.entity(), Brittle::default()).unwrap();
        Ok(())
    });
    space.observe::<Fragile, Brittle>(|space, event| {
        space.insert(event.entity(), Rebuilt::default()).unwrap();
        Ok(())
    });
}

/// Leaves a space with retired tables, so that the next ones that it makes take their numbers.
fn retire_tables(space: &mut Space, entity: Entity) {
    for flag in &FLAGS[..7] {
        space.insert_value(entity, *flag, &Value::None).unwrap();
    }
    FLAGS[..7].iter().for_each(|&flag| space.remove_type(entity, flag).unwrap());
    assert!(space.tables().len() >= 16);
    (0..4).for_each(|_| _ = Schedule::new().run([&mut *space], 1.0).unwrap());
}

impl Scene {
    fn new(hooked: bool) -> Self {
        let (mut here, mut there) = (Space::new("here"), Space::new("there"));
        if hooked {
            [&mut here, &mut there].into_iter().for_each(wire);
        }
        here.read_removed::<Brittle>("test").for_each(drop);
        let loner = here.spawn_batch((0..3).map(|_| pair())).next().unwrap();
        let family = [(); 5].map(|()| here.spawn((pair(), Rebuilt::default(), A(0))));
        let allies = Allies(family.into_iter().map(Ally).collect());
        for (child, parent) in [(1, 0), (2, 1), (3, 1), (4, 2)] {
            here.set_parent(family[child], family[parent]).unwrap();
            here.set_name(family[child], &child.to_string()).unwrap();
            here.insert(family[child], allies.clone()).unwrap();
        }
        for entity in [loner, family[1], family[4]] {
            here.insert(entity, Scarce::default()).unwrap();
        }
        let bare = here.spawn(A(1));
        retire_tables(&mut here, bare);
        here.insert_resource(Fragile::default());
        (0..2).for_each(|_| here.send(Fragile::default()));
        let letter = here.spawn(pair());
        here.post(letter, "there").unwrap();

        let earlier = here.fork().unwrap();
        here.spawn(Fragile::default());
        here.insert_resource(Brittle::default());
        here.send(Brittle::default());
        there.spawn(pair());
        Self { here, there, earlier, mother: family[1], loner, bare, hooked }
    }

    /// Every value can be read, and the spaces can do all that they could before.
    fn check_usable(mut self) {
        for space in [&mut self.here, &mut self.there, &mut self.earlier] {
            space.validate();
            assert!(space.view::<&Rebuilt>().iter().all(|rebuilt| rebuilt.0.is_alive()));
            // This reads all other values, resources, events and parcels.
            let checksum = space.checksum().unwrap();
            assert_eq!(space.fork().unwrap().checksum().unwrap(), checksum);

            let entity = space.spawn(pair());
            space.observe::<Brittle, u8>(|space, event| {
                space.despawn(event.entity()).unwrap();
                Ok(())
            });
            space.emit(entity, 0_u8).unwrap();
            assert!(!space.contains(entity), "events are no longer delivered");
            Schedule::new().run([&mut *space], 1.0).unwrap();
            space.despawn_all::<()>();
            space.validate();
        }
    }
}

/// Does `operation` with a panic at its first call of user code, then at its second, and so on,
/// with hooks and without.
pub fn survives(operation: fn(&mut Scene)) {
    // The fuse belongs to a thread.
    let positions = on_threads(1, || {
        [false, true].map(|hooked| {
            (0..).take_while(|&calls| may_leak(|| attempt(operation, hooked, calls))).count()
        })
    });
    assert!(positions[1] > 0, "the operation calls no user code");
}

/// Returns whether the operation made enough calls to blow the fuse.
fn attempt(operation: fn(&mut Scene), hooked: bool, calls: usize) -> bool {
    let mut scene = Scene::new(hooked);
    fuse::light(calls);
    let outcome = catch_unwind(AssertUnwindSafe(|| operation(&mut scene)));
    let blown = fuse::put_out();
    println!("hooks: {hooked}, panic at call {calls}");
    let ours = outcome.err().map(|payload| payload.downcast_ref() == Some(&BLOWN));
    assert_eq!(ours, blown.then_some(true), "the panic was lost, or there was another");
    scene.check_usable();
    let (leaked, dropped_twice) = fuse::take_census();
    assert_eq!(dropped_twice, 0);
    assert!(blown || leaked == 0, "{leaked} values leaked without a panic");
    blown
}
