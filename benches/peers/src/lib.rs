//! The benchmark jobs, done with other libraries: a module for each, using its fastest API.
//!
//! Where it is not clear which way is fastest, a module offers several and the best one counts.
//! Systems are called directly, which is never slower than a library's own scheduler at these
//! sizes, and all parallel work goes through the same rayon pool.
#![cfg(feature = "peers")]

mod casting;
mod frame;
mod oracle;
mod planes;
mod questions;
mod statuses;
mod suite;
mod with_bevy;
mod with_bvh;
#[cfg(entt)]
mod with_entt;
mod with_flecs;
mod with_hecs;
mod with_legion;
mod with_parry;
mod with_shipyard;
mod with_sky;

use spaces_workloads::{Contender, SPARSE_SET_PEERS};

pub use crate::oracle::FlecsOracle;

/// The ECS whose speed is closest to that of Spaces in most jobs.
pub const HECS: Contender = Contender { name: "hecs", trials: with_hecs::trials };

/// Every library that Spaces is compared with. EnTT is among them if the build found its headers.
pub const PEERS: &[Contender] = &[
    HECS,
    #[cfg(entt)]
    Contender { name: SPARSE_SET_PEERS[1], trials: with_entt::trials },
    Contender { name: "bevy_ecs", trials: with_bevy::trials },
    Contender { name: "legion", trials: with_legion::trials },
    Contender { name: SPARSE_SET_PEERS[0], trials: with_shipyard::trials },
    Contender { name: "flecs_ecs", trials: with_flecs::trials },
    Contender { name: "sky_ecs", trials: with_sky::trials },
    Contender { name: "parry3d", trials: with_parry::trials },
    Contender { name: "bvh", trials: with_bvh::trials },
    Contender { name: "hecs + parry3d", trials: frame::with_trees },
];
