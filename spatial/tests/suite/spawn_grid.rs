//! Picking places to spawn.

use rand::SeedableRng;
use rand_pcg::Pcg32;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Aabb, Outline, SpawnError, SpawnGrid};

/// Four chunks by three: 35 is no multiple of the chunk size.
fn floor() -> SpawnGrid {
    SpawnGrid::new(Aabb::new(Vec3::ZERO, Vec3::new(35.0, 0.0, 30.0)), 10.0).unwrap()
}

#[test]
fn points_are_uniform_over_the_chunks_far_from_every_player() {
    let (mut grid, players) = (floor(), [Vec3::ZERO, Vec3::new(35.0, 0.0, 30.0)]);
    players.iter().for_each(|&player| grid.block(player, 8.0));
    grid.block(Vec3::NAN, 8.0);
    let blocked = grid.outlines().filter(|edge| edge.outline == Outline::BlockedChunk);
    assert_eq!((blocked.count(), grid.outlines().count()), (2 * 12, 12 * 12));

    // Counted in half chunks, to see that points also spread within a chunk.
    let (rng, mut counts) = (&mut Pcg32::seed_from_u64(1), [0; 24]);
    for point in (0..20_000).map(|_| grid.pick(rng, |_| true).unwrap()) {
        assert!(point.y == 0.0 && players.iter().all(|player| player.distance(point) >= 8.0));
        counts[(point.z / 10.0) as usize * 8 + (point.x / 4.375) as usize] += 1;
    }
    assert_eq!([&counts[..2], &counts[22..]], [[0; 2]; 2]);
    assert!(counts[2..22].iter().all(|count| (880..1_120).contains(count)), "{counts:?}");
}

#[test]
fn there_is_no_room_at_once_when_every_chunk_is_near_a_player() {
    let (mut grid, rng) = (floor(), &mut Pcg32::seed_from_u64(1));
    let mut tries = 0;
    let refuse = |_| {
        tries += 1;
        false
    };
    assert_eq!(grid.pick(rng, refuse), Err(SpawnError::NoPlace));
    assert_eq!(tries, 256);
    grid.block(Vec3::ZERO, 100.0);
    let error = grid.pick(rng, |_| panic!("no point should be tried")).unwrap_err();
    assert_eq!(error.to_string(), "no room to spawn");
}

#[test]
fn bad_sizes_are_refused() {
    let error = |bounds, size| SpawnGrid::new(bounds, size).unwrap_err();
    let cube = Aabb::new(Vec3::ZERO, Vec3::splat(1e6));
    assert_eq!(error(Aabb::EMPTY, 1.0), SpawnError::InvalidBounds(Aabb::EMPTY));
    assert_eq!(error(cube, 0.0), SpawnError::InvalidChunkSize(0.0));
    assert!(matches!(error(cube, f32::NAN), SpawnError::InvalidChunkSize(_)));
    assert_eq!(error(cube, 1e-30), SpawnError::TooManyChunks(1e-30));
}
