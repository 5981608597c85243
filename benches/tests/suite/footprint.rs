//! The memory that an entity and an empty space take.

use spaces_ecs::Space;
use spaces_workloads::Job;
use spaces_workloads::entities::STANDARD_BYTES;

use crate::ours;

#[test]
fn an_entity_costs_twelve_bytes_beyond_its_components() {
    let entities = 200_000;
    let bytes = ours(Job::Hold, 1, entities).weigh() as f64 / entities as f64;
    let overhead = bytes - STANDARD_BYTES as f64;
    assert!((12.0..12.1).contains(&overhead), "{overhead} bytes");
}

#[test]
fn an_empty_space_is_small_and_owns_no_memory() {
    assert!(size_of::<Space>() <= 224, "{} bytes", size_of::<Space>());
    assert_eq!(ours(Job::Hold, 10, 0).weigh() as usize, 10 * size_of::<Space>());
}
