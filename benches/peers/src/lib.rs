//! The benchmark jobs, done with other libraries: a module for each, using its fastest API.
//!
//! Where it is not clear which way is fastest, a module offers several and the best one counts.
//! Systems are called directly, which is never slower than a library's own scheduler at these
//! sizes, and all parallel work goes through the same rayon pool.
#![cfg(feature = "peers")]

mod frame;
mod planes;
mod statuses;
mod with_bevy;
mod with_bvh;
mod with_flecs;
mod with_hecs;
mod with_legion;
mod with_parry;
mod with_shipyard;
mod with_sky;

use spaces_workloads::{Contender, SPARSE_SET_PEER};

/// The ECS that is closest to Spaces in most jobs.
pub const HECS: Contender = Contender { name: "hecs", trials: with_hecs::trials };

/// Every peer.
pub const PEERS: [Contender; 9] = [
    HECS,
    Contender { name: "bevy_ecs", trials: with_bevy::trials },
    Contender { name: "legion", trials: with_legion::trials },
    Contender { name: SPARSE_SET_PEER, trials: with_shipyard::trials },
    Contender { name: "flecs_ecs", trials: with_flecs::trials },
    Contender { name: "sky_ecs", trials: with_sky::trials },
    Contender { name: "parry3d", trials: with_parry::trials },
    Contender { name: "bvh", trials: with_bvh::trials },
    Contender { name: "hecs + parry3d", trials: frame::with_trees },
];
