//! `world_transform` is right at any moment, whatever the index has seen.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::save::{self, Loader};
use spaces_ecs::{Entity, Space};
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{Bounds, Nested, Transform, update_index, world_transform};

use crate::support::{point, rotation, sorted};

fn transform(rng: &mut Pcg32) -> Transform {
    let scale = Vec3::ONE + point(rng, 0.2);
    Transform { translation: point(rng, 4.0), rotation: rotation(rng), scale }
}

fn by_hand(space: &Space, entity: Entity) -> Affine3A {
    let local = space.get::<Transform>(entity).map_or(Affine3A::IDENTITY, Transform::to_affine);
    space.parent(entity).unwrap().map_or(local, |parent| by_hand(space, parent) * local)
}

fn placements(space: &Space) -> Vec<Affine3A> {
    let place = |entity| {
        let world = world_transform(space, entity).unwrap();
        assert!(world.abs_diff_eq(by_hand(space, entity), 1e-3), "{entity}");
        world
    };
    sorted(space.view::<Entity>()).into_iter().map(place).collect()
}

#[test]
fn it_follows_every_change_at_once_and_an_update_changes_no_bit() {
    let loader = Loader::new(spaces_spatial::plugin().types());
    for seed in 0..4 {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let mut space = Space::new("yard");
        let mut snapshot = space.fork().unwrap();
        for _ in 0..250 {
            let all = sorted(space.view::<Entity>());
            let [Some(&a), Some(&b)] = [all.choose(rng), all.choose(rng)] else {
                space.spawn(transform(rng));
                continue;
            };
            match rng.random_range(0..16) {
                0..5 => {
                    let child = space.spawn((transform(rng), Bounds::default()));
                    space.set_parent(child, a).unwrap();
                }
                5 => _ = space.set_parent(a, b),
                6 => _ = space.remove_parent(a),
                7 => space.insert(a, transform(rng)).unwrap(),
                8 => _ = space.remove::<Transform>(a),
                // Half of the spaces have no `Nested` entities, and so keep the spatial index in its form for small
                // spaces.
                9 if seed % 2 == 0 => space.insert(a, Nested).unwrap(),
                10 => snapshot = space.fork().unwrap(),
                11 if rng.random_ratio(1, 3) => space.restore(&snapshot).unwrap(),
                12 => space = space.fork().unwrap(),
                13 if rng.random_ratio(1, 3) => {
                    let mut bytes = Vec::new();
                    save::write(&mut bytes, &space).unwrap();
                    space = loader.load(&bytes).unwrap().into_space().unwrap();
                    snapshot = space.fork().unwrap();
                }
                14 => {
                    let mut away = Space::new("away");
                    update_index(&mut away);
                    let moved = space.transfer(a, &mut away).unwrap();
                    assert!(world_transform(&space, a).is_err());
                    placements(&away);
                    away.transfer(moved, &mut space).unwrap();
                }
                _ => _ = space.get_mut::<Transform>(a).map(|own| own.translation.x += 1.0),
            }
            let before = placements(&space);
            update_index(&mut space);
            assert_eq!(placements(&space), before, "seed {seed}");
        }
    }
}
