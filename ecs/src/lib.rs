//! An entity component system for many separate worlds.
//!
//! A [`Space`] is one world: a level, a HUD, a server room. Spaces cannot reach each other, so one
//! [`Schedule`] of plain functions updates thousands of them in parallel, with the same result at
//! any thread count. Entities [move between spaces](Space::transfer) with their references intact,
//! and a space can be [forked and restored](Space::fork) every frame.
//!
//! ```
//! use spaces_ecs::prelude::*;
//!
//! #[derive(Component)]
//! struct Position(f32);
//! #[derive(Component)]
//! struct Velocity(f32);
//!
//! fn fly(mut movers: Query<(&mut Position, &Velocity)>, time: Res<Time>) {
//!     let dt = time.delta();
//!     movers.for_each(|(position, velocity)| position.0 += velocity.0 * dt);
//! }
//!
//! let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
//! let hero = town.spawn((Position(0.0), Velocity(2.0)));
//! Schedule::new().with(fly).run([&mut town, &mut cave], 0.5)?;
//!
//! let hero = town.transfer(hero, &mut cave)?;
//! assert_eq!(cave.get::<Position>(hero)?.0, 1.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `save` | saving and loading spaces and parcels |
//! | `replicate` | keeping clients' spaces in step with a server's |
//! | `prefab` | prefabs and scenes from XML files, with live reload |
//! | `script` | Luau behaviours; builds C++ code |
//! | `trace` | a `tracing` span for each space and system |

// The derive names this crate, also from within it.
extern crate self as spaces_ecs;

// The layers, from the bottom up. Each uses only those before it, which `.ci/layers` checks.
mod util;

mod entity;
mod error;
mod key;

mod value;

#[cfg(feature = "save")]
mod codec;

mod component;

mod schema;

mod storage;

mod query;

mod space;

mod crossing;

mod reflect;
mod schedule;

pub mod dynamic;
pub mod many;
#[cfg(feature = "prefab")]
pub mod prefab;
#[cfg(feature = "replicate")]
pub mod replicate;
#[cfg(feature = "save")]
pub mod save;
#[cfg(feature = "script")]
pub mod script;
pub mod search;

pub use rand;
pub use spaces_derive::{Bundle, Component, MapEntities, QueryData, SystemParam};

pub use crate::component::remap::MapEntities;
pub use crate::component::{Component, TargetDeath};
pub use crate::crossing::{Difference, Refused};
pub use crate::entity::Entity;
pub use crate::error::{Error, GetError, Subject};
pub use crate::key::Key;
pub use crate::query::{
    Added, AnyOf, Changed, Entities, Has, Join, Mut, MutSlice, Or, Query, QueryData, QueryFilter,
    QueryIter, ReadOnlyData, Ref, TableView, Tick, Up, Via, With, Without, simd,
};
pub use crate::reflect::{Field, Template};
pub use crate::schedule::{
    Arrival, Delivery, EventReader, EventWriter, InTurn, IntoSystem, Outlet, Panicked, Plugin,
    Problem, Removed, Report, Res, ResMut, Schedule, Shared, Sources, System, SystemParam,
    deliver_mail,
};
pub use crate::schema::{ComponentType, Types};
pub use crate::space::{
    Aimed, Cause, CommandBuffer, Commands, Hook, Lookup, Parcel, Random, Role, Space, Spaces,
    Spawned, Time,
};
pub use crate::storage::{AnyComponent, Bundle, Children, Disabled, Name, Parent, Replicated};
pub use crate::util::attempt::LoadAttempt;
pub use crate::util::spelling::did_you_mean;
pub use crate::util::trail::Trail;
pub use crate::value::{Plain, Value, ValueError, Written};

/// What most programs need. `Error` is left out, since programs tend to have one of their own.
pub mod prelude {
    pub use rand::RngExt as _;

    pub use crate::{
        Added, Cause, Changed, Children, CommandBuffer, Commands, Component, Disabled, Entity,
        EventReader, EventWriter, Has, IntoSystem, Key, Lookup, Mut, Name, Or, Parent, Plugin,
        Query, Random, Ref, Removed, Res, ResMut, Schedule, Shared, Sources, Space, Spaces, Time,
        Types, Up, Via, With, Without,
    };
}

/// What derived code and the other crates of Spaces call. It is no part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use serde::Serialize;
    pub use serde::de::DeserializeOwned;

    pub use crate::component::Cache;
    pub use crate::component::descriptor::{Description, Undetected};
    pub use crate::component::likeness::{ByDebug, ByEquality, Incomparable};
    pub use crate::component::reflection::{Described, MemberOf, Role, same_variant};
    pub use crate::component::remap::{
        BySerde, Closed, Copied, Inside, Leaf, MapEntities, Mapper, Whole, WithoutEntities,
    };
    pub use crate::component::walk::Walk;
    pub use crate::query::{Extent, Reads, Scope, Simd, Source, Term, Terms, Vouched};
    pub use crate::schedule::Composite;
    pub use crate::schema::Archetype;
    pub use crate::space::Arrival;
    pub use crate::storage::{Parts, Requirement, Table};
}
