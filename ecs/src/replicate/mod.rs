//! Keeping a client's space in step with a server's.
//!
//! The server has a [`Feed`] for each client, and the client has a [`Replica`]. A *delta* holds all that has
//! changed since the last one that the client is known to have, so it does not matter if some are lost, late
//! or repeated. Carrying the bytes, and the client's number back, is up to you.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use spaces_ecs::prelude::*;
//! use spaces_ecs::replicate::{Feed, Replica};
//!
//! #[derive(Component, Clone, Serialize, Deserialize)]
//! #[component(tracked)]
//! struct Health(u32);
//!
//! let types = Types::new().with::<Health>();
//! let (mut server, mut feed) = (Space::new("arena"), Feed::new("first player", &types)?);
//! let (mut client, mut replica) = (Space::new("arena"), Replica::new(&types));
//!
//! let troll = server.spawn(Health(30));
//! replica.apply(&mut client, &feed.delta(&mut server, replica.latest())?)?;
//! server.get_mut::<Health>(troll)?.0 = 25;
//! replica.apply(&mut client, &feed.delta(&mut server, replica.latest())?)?;
//! assert_eq!(client.get::<Health>(replica.counterpart(troll).unwrap())?.0, 25);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// `feed` finds what has changed, `delta` turns that into bytes and back, and `replica` applies it. No byte
// of a delta is trusted, and it is decoded whole before the client's space is touched.
mod delta;
mod feed;
mod replica;

pub use feed::Feed;
pub use replica::Replica;
