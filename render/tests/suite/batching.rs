//! Culling and batching, against a plain loop. None of this needs an adapter.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use rayon::ThreadPoolBuilder;
use spaces_ecs::prelude::*;
use spaces_render::{
    glam::{Affine3A, Mat3, Vec3},
    *,
};
use spaces_spatial::{Bounds, Transform};

use crate::{
    camera::LENSES,
    crowd::{Crowd, point},
};

const AHEAD: Camera = Camera::new(Lens::perspective(1.0), 1.0);
const MANY_SMALL: [usize; 30] = [150; 30];

fn at_depth(depth: f32) -> Transform {
    Transform::from_translation(Vec3::NEG_Z * depth)
}

fn batch(space: &mut Space, assets: &Assets) -> DrawList {
    let mut list = DrawList::new();
    Batcher::new().cull(&AHEAD, [(space, Affine3A::IDENTITY)]).batch(assets, &mut list);
    list
}

/// Returns how many models were left out.
fn check(crowd: &mut Crowd, batcher: &mut Batcher, camera: &Camera) -> usize {
    let (list, all) = (crowd.culled(batcher, camera), crowd.one_by_one(camera));
    let mut expected: HashMap<_, _> =
        all.iter().filter(|one| one.2).map(|one| (one.0.color, one)).collect();
    let (mut end, mut opaque_draws, mut last_depth) = (0, HashSet::new(), f32::INFINITY);
    for draw in list.draws() {
        assert_eq!(std::mem::replace(&mut end, draw.instances.end), draw.instances.start);
        let blends = draw.material.name() == "glass";
        assert!(
            blends
                || last_depth.is_infinite()
                    && opaque_draws.insert((draw.mesh, draw.material, draw.mirrored))
        );
        for instance in &list.instances()[draw.instances.start as usize..end as usize] {
            let (model, world, _) =
                expected.remove(&instance.color).expect("a visible model, once");
            let [x, y, z] = instance.axes;
            assert!(
                Affine3A::from_mat3_translation(Mat3::from_cols(x, y, z), instance.translation)
                    .abs_diff_eq(*world, 1e-4)
            );
            assert_eq!(
                (draw.mesh, draw.material, draw.mirrored),
                (model.mesh, model.material, world.matrix3.determinant() < 0.0)
            );
            if blends {
                let depth = (instance.translation - camera.eye()).dot(camera.forward());
                assert!(depth <= std::mem::replace(&mut last_depth, depth) + 1e-4);
            }
        }
    }
    assert_eq!((expected.len(), end as usize), (0, list.instances().len()));
    all.len() - list.instances().len()
}

#[test]
fn a_list_holds_exactly_the_visible_models_each_in_its_draw() {
    let (random, batcher, mut left_out) = (&mut Random::new(1), &mut Batcher::new(), 0);
    for (seed, sizes) in (0..).zip([&MANY_SMALL[..], &[], &[0], &[1], &[5000, 0, 3, 700]]) {
        let mut crowd = Crowd::new(seed, sizes);
        for lens in LENSES {
            let camera =
                Camera::new(lens, 1.5).looking_from(point(random, 50.0), point(random, 10.0));
            left_out += check(&mut crowd, batcher, &camera);
        }
    }
    assert!(left_out > 5000, "{left_out}");
}

#[test]
fn a_list_is_the_same_at_any_thread_count_and_as_a_huge_space_settles_into_its_tree() {
    let mut crowd = Crowd::new(2, &[40, 30_000, 900, 900]);
    let center = crowd.spaces[1].1.translation.into();
    let camera = AHEAD.looking_from(center + Vec3::splat(4.0), center);
    assert!(check(&mut crowd, &mut Batcher::new(), &camera) > 5000);
    let first = crowd.culled(&mut Batcher::new(), &camera);
    for threads in [1, 2, 7, 3] {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert!(
            pool.install(|| crowd.culled(&mut Batcher::new(), &camera)) == first,
            "{threads} threads"
        );
        (0..12).for_each(|_| spaces_spatial::update_index(&mut crowd.spaces[1].0));
    }
}

#[test]
fn draws_follow_the_pairs_of_mesh_and_material_not_the_objects_or_spaces() {
    // More pairs of mesh and material than the batcher's lookup cache has entries.
    let mut assets = Assets::new();
    let materials: Vec<_> =
        (0..600).map(|i| assets.insert(format!("paint {i}"), Material::default())).collect();
    let models = materials
        .iter()
        .flat_map(|&material| ["cube", "cone"].map(|mesh| Model::new(mesh, material)));
    let mut space = Space::new("many");
    space.spawn_batch(models.clone().rev().map(|model| (model, at_depth(5.0))));
    let mut spaces: Vec<_> = (0..20).map(|_| space.duplicate().unwrap()).collect();

    let mut list = DrawList::new();
    Batcher::new()
        .cull(&AHEAD, spaces.iter_mut().map(|space| (space, Affine3A::IDENTITY)))
        .batch(&assets, &mut list);
    let draws = list
        .draws()
        .iter()
        .map(|draw| (Model::new(draw.mesh, draw.material), draw.instances.len()));
    assert!(
        draws.eq(models.map(|model| (model, 20))),
        "in the order in which the assets were added"
    );
}

#[test]
fn models_that_lack_an_asset_are_left_out_and_the_asset_is_named_once() {
    let (mut space, mut assets) = (Space::new("shop"), Assets::new());
    assets.insert("poster", Material::default().with_texture("poster.png"));
    for (mesh, material) in [
        ("cube", "default"),
        ("cubb", "default"),
        ("cubb", "unlit"),
        ("quad", "poster"),
        ("quad", "gold"),
    ] {
        space.spawn((Model::new(mesh, material), at_depth(5.0)));
    }
    let list = batch(&mut space, &assets);
    let missing: Vec<_> = list.missing().iter().map(ToString::to_string).collect();
    let expected = [("material", "gold"), ("mesh", "cubb"), ("texture", "poster.png")];
    assert_eq!(missing, expected.map(|(kind, name)| format!("there is no {kind} named {name:?}")));
    assert_eq!(list.instances().len(), 1);
}

#[test]
fn a_space_is_drawn_as_it_is_now_even_after_a_restore_or_an_arrival() {
    let (mut home, mut away, assets) = (Space::new("home"), Space::new("away"), Assets::new());
    let depths = |space: &mut Space| {
        Vec::from_iter(batch(space, &assets).instances().iter().map(|i| -i.translation.z))
    };
    let cube = home.spawn((Model::default(), at_depth(5.0), Bounds::default()));
    let before = home.fork().unwrap();
    assert_eq!(depths(&mut home), [5.0]);
    *home.get_mut(cube).unwrap() = at_depth(-5.0);
    assert!(depths(&mut home).is_empty());
    home.restore(&before).unwrap();
    assert_eq!(depths(&mut home), [5.0]);

    let (cart, load) = (
        away.spawn(at_depth(20.0)),
        away.spawn((Model::default(), at_depth(1.0), Bounds::default())),
    );
    away.set_parent(load, cart).unwrap();
    away.transfer(cart, &mut home).unwrap();
    assert_eq!(depths(&mut home), [5.0, 21.0]);
}

#[test]
fn a_model_with_nan_bounds_is_left_out_and_harms_no_other() {
    let mut space = Space::new("odd");
    space.spawn_batch(
        [5.0, f32::NAN, 7.0].map(|depth| (Model::default(), at_depth(depth), Bounds::default())),
    );
    assert_eq!(batch(&mut space, &Assets::new()).instances().len(), 2);
}

thread_local!(static WATCHED: Cell<bool> = const { Cell::new(false) });
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// Counts the allocations of the threads that are `WATCHED`.
struct Watcher;

// SAFETY: `System` does all the work.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(WATCHED.get().into(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the memory came from `System`.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static WATCHER: Watcher = Watcher;

#[test]
fn a_warm_frame_allocates_nothing_on_any_thread() {
    let mut crowd = Crowd::new(3, &[MANY_SMALL.as_slice(), &[20_000]].concat());
    let center = crowd.spaces[30].1.translation.into();
    let (camera, assets) =
        (AHEAD.looking_from(center + Vec3::splat(5.0), center), crowd.assets.clone());
    let (mut batcher, mut list) = (Batcher::new(), DrawList::new());
    let pool = ThreadPoolBuilder::new()
        .num_threads(3)
        .start_handler(|_| WATCHED.set(true))
        .build()
        .unwrap();
    pool.broadcast(|_| ());
    let allocations = pool.install(|| {
        [(); 4].map(|()| {
            // Everything counts as moved, so that the indices have work to do too.
            crowd.placed().for_each(|(space, _)| space.query::<&mut Transform>().for_each(|_| ()));
            let before = ALLOCATIONS.load(Relaxed);
            batcher.cull(&camera, crowd.placed()).batch(&assets, &mut list);
            ALLOCATIONS.load(Relaxed) - before
        })
    });
    assert!(allocations[0] > 0 && allocations[2..] == [0, 0], "{allocations:?}");
}

#[test]
fn a_model_brings_its_transform_and_is_not_drawn_while_it_is_disabled() {
    let mut space = spaces_ecs::Space::new("shelf");
    let [hidden, _] =
        [(); 2].map(|()| space.spawn((Model::default(), spaces_spatial::Bounds::default())));
    assert!(space.has::<spaces_spatial::Transform>(hidden));
    space.insert(hidden, spaces_ecs::Disabled).unwrap();
    let camera = Camera::new(Lens::default(), 1.0).looking_from(Vec3::Z * 9.0, Vec3::ZERO);
    assert_eq!(Batcher::new().cull(&camera, [(&mut space, Affine3A::IDENTITY)]).count(), 1);
}
