//! The C library of Spaces. `include/spaces.h` is generated from this crate, and opens with the rules that callers must
//! follow, such as passing pointers to enough memory. Safety comments in this crate call those rules *the contract*.

#![allow(unsafe_code, reason = "every function is called from C")]
#![allow(non_camel_case_types, reason = "the types have the names that C sees")]
#![allow(clippy::missing_safety_doc, reason = "the header's contract holds for all of them")]

// The modules up to `threads` are shared infrastructure: errors, handles, pointer checks and locking. The others
// declare the functions of the API.
mod advice;
mod status;

mod handles;
mod owners;
mod pointers;

mod lease;
mod threads;

mod layers;
mod types;

mod containers;
mod fields;

mod spaces;

mod plans;

mod entities;
mod links;
mod references;

mod events;
mod queries;
mod saves;
mod views;

mod copies;
mod lookups;
mod many;
mod marks;
mod migrations;
mod random;
mod timing;

#[cfg(feature = "replication")]
mod replication;
#[cfg(feature = "scenes")]
mod scenes;

#[cfg(feature = "spatial")]
mod spatial;

#[cfg(feature = "spatial")]
mod cameras;
#[cfg(feature = "spatial")]
mod collisions;
#[cfg(feature = "spatial")]
mod rooms;
#[cfg(feature = "spatial")]
mod transforms;

#[cfg(feature = "spatial")]
mod casts;

#[cfg(feature = "drawing")]
mod drawing;

#[cfg(feature = "drawing")]
mod animation;
#[cfg(feature = "drawing")]
mod lights;
