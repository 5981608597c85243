//! The benchmarks done with EnTT, through the functions of `with_entt.cpp`. Each call does a whole loop, so the cost of
//! calling into C++ does not matter.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::hint::black_box;

use rayon::prelude::*;
use spaces_workloads::entities::{SECONDS, TURN, gathering, hash, mix};
use spaces_workloads::suite::{self, Entrant, Screen};
use spaces_workloads::{Job, Trial, Work};

/// An `entt::registry`.
#[repr(C)]
struct Registry([u8; 0]);

type Visitor = unsafe extern "C" fn(&mut u64, *const f32, usize);

unsafe extern "C" {
    safe fn entt_new() -> &'static mut Registry;
    fn entt_free(world: &mut Registry);
    fn entt_fill(world: &mut Registry, count: usize, matrix: &[f32; 16], handles: *mut u32);
    safe fn entt_visit(world: &mut Registry, sum: &mut u64, visit: Visitor);
    safe fn entt_step(world: &mut Registry, seconds: f32);
    safe fn entt_iterate(world: &mut Registry);
    fn entt_sum_positions(world: &mut Registry, handles: *const u32, count: usize) -> u64;
    fn entt_count_missing(world: &mut Registry, handles: *const u32, count: usize) -> u64;
    fn entt_add_values(world: &mut Registry, handles: *const u32, count: usize);
    fn entt_remove_values(world: &mut Registry, handles: *const u32, count: usize);
    fn entt_copy_positions(world: &mut Registry, array: *mut c_void, is_out: bool) -> usize;
    safe fn entt_populate(world: &mut Registry, count: usize);
    fn entt_update(world: &mut Registry, screen: *mut u8);
    fn entt_create(world: &mut Registry, count: usize, handles: *mut u32);
    fn entt_destroy(world: &mut Registry, handles: *const u32, count: usize);
    fn entt_get(world: &mut Registry, handles: *const u32, count: usize) -> u64;
    fn entt_remove_and_add(world: &mut Registry, handles: *const u32, count: usize);
}

struct World(&'static mut Registry);

impl Default for World {
    fn default() -> Self {
        Self(entt_new())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // SAFETY: `entt_new` made the registry, and it is not used again.
        unsafe { entt_free(self.0) };
    }
}

impl World {
    fn filled(entities: usize) -> (Self, Vec<u32>) {
        let (world, mut handles) = (Self::default(), vec![0; entities]);
        // SAFETY: `handles` has room for the `entities` handles that are written.
        unsafe { entt_fill(world.0, entities, &TURN, handles.as_mut_ptr()) };
        (world, handles)
    }

    /// Calls a C++ function that takes a list of handles.
    ///
    /// # Safety
    /// The handles are of this world's living entities, which have the components that the function expects.
    unsafe fn with<R>(
        &mut self,
        function: unsafe extern "C" fn(&mut Registry, *const u32, usize) -> R,
        handles: &[u32],
    ) -> R {
        // SAFETY: the pointer and length come from a slice, and the rest is the caller's contract.
        unsafe { function(self.0, handles.as_ptr(), handles.len()) }
    }

    fn digest(&mut self) -> u64 {
        unsafe extern "C" fn add(sum: &mut u64, floats: *const f32, count: usize) {
            // SAFETY: `entt_visit` passes a pointer to `count` floats.
            *sum = sum.wrapping_add(hash(unsafe { std::slice::from_raw_parts(floats, count) }));
        }
        let mut sum = 0;
        entt_visit(self.0, &mut sum, add);
        sum
    }
}

pub(crate) fn trials(Work { job, spaces, entities }: Work) -> Vec<Trial> {
    let worlds = || Vec::from_iter((0..spaces).map(|_| World::filled(entities).0));
    vec![match job {
        // An EnTT registry takes tens of kilobytes for each component type, so EnTT skips the jobs whose many worlds
        // would not fit in memory.
        Job::Step | Job::Gather if spaces > 10_000 => return Vec::new(),
        Job::Step => Trial::new(
            worlds(),
            |worlds| {
                let seconds = black_box(SECONDS);
                worlds.par_iter_mut().for_each(|world| entt_step(world.0, seconds));
            },
            |worlds| worlds.iter_mut().map(World::digest).fold(0, mix),
        ),
        Job::Iterate => {
            Trial::new(World::filled(entities).0, |world| entt_iterate(world.0), World::digest)
        }
        Job::RandomGet | Job::GetInOrder | Job::GetMissing => {
            let (mut world, all) = World::filled(entities);
            let mut read: unsafe extern "C" fn(&mut _, _, _) -> _ = entt_sum_positions;
            if job == Job::GetMissing {
                let some = Vec::from_iter(all.iter().copied().step_by(64));
                // SAFETY: these are new entities of the world, without the component that is added.
                unsafe { world.with(entt_add_values, &some) };
                read = entt_count_missing;
            }
            let all = job.order(all);
            // SAFETY: the handles are the world's, and each entity has a position.
            Trial::new(0, move |sum| *sum = unsafe { world.with(read, &all) }, |sum| *sum)
        }
        Job::AddRemove => Trial::round_trip(
            World::filled(entities),
            // SAFETY: the handles are the world's, and a round trip adds and removes in turn.
            |(world, all)| unsafe { world.with(entt_add_values, all) },
            // SAFETY: as above.
            |(world, all)| unsafe { world.with(entt_remove_values, all) },
            |(world, _)| world.digest(),
        ),
        Job::Gather => gathering(
            worlds(),
            move |world, array: &mut Vec<[f32; 3]>| {
                array.reserve(entities);
                // SAFETY: `reserve` made room for the positions of one world, and the length is raised only after they
                // are written.
                unsafe {
                    let count = entt_copy_positions(
                        world.0,
                        array.as_mut_ptr().add(array.len()).cast(),
                        true,
                    );
                    array.set_len(array.len() + count);
                }
            },
            |world, array| {
                // SAFETY: the array holds the positions of this world and of those after it, and is only read.
                let count = unsafe {
                    entt_copy_positions(world.0, array.as_slice().as_ptr().cast_mut().cast(), false)
                };
                array.nth(count - 1);
            },
            World::digest,
        ),
        Job::Suite(task) => suite::trial::<Game>(task, entities),
        _ => return Vec::new(),
    }]
}

#[derive(Default)]
struct Game {
    world: World,
    screen: Screen,
}

impl Entrant for Game {
    type Handle = u32;

    fn populate(&mut self, entities: usize) {
        entt_populate(self.world.0, entities);
    }

    fn update(&mut self) {
        // SAFETY: the screen has the size that the function draws within.
        unsafe { entt_update(self.world.0, self.screen.0.as_mut_ptr()) };
    }

    fn create(&mut self, entities: usize, handles: &mut Vec<u32>) {
        let start = handles.len();
        handles.resize(start + entities, 0);
        // SAFETY: `handles` has room for `entities` more handles from `start` on.
        unsafe { entt_create(self.world.0, entities, handles[start..].as_mut_ptr()) };
    }

    fn destroy(&mut self, handles: &[u32]) {
        // SAFETY: the suite passes only handles that `create` gave it, and that it has not destroyed.
        unsafe { self.world.with(entt_destroy, handles) };
    }

    fn get(&mut self, handles: &[u32]) -> u64 {
        // SAFETY: the suite passes only handles that `create` gave it, and that it has not destroyed.
        unsafe { self.world.with(entt_get, handles) }
    }

    fn remove_and_add(&mut self, handles: &[u32]) {
        // SAFETY: the suite passes only handles that `create` gave it, and that it has not destroyed.
        unsafe { self.world.with(entt_remove_and_add, handles) };
    }

    fn digest(&mut self) -> u64 {
        mix(self.screen.digest(), self.world.digest())
    }
}
