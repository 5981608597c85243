//! Queries: what they fetch, how they filter, and the loops that run them.
//!
//! A [`Query`] stands for a borrow of some columns, which the compiler cannot see. `access` decides
//! whether two such borrows may be live at once. `cursor` is the only way from a query to its rows,
//! and hands out each row at most once; the loops, iterators and lookups are safe code on top of it.
//!
//! A `join` fetches from another entity than the row's. Its `follower` finds that entity among the `targets`, with the
//! help of a `shortlist` where few rows match, and of `nearest` where the chain of links is long. `reroutes` tells a
//! change filter when the join leads to a different entity than before.

mod access;
mod changes;
mod cursor;
mod data;
mod filter;
mod follower;
mod iter;
mod join;
mod lookup;
mod loops;
mod nearest;
mod optional;
mod order;
mod parallel;
mod reroutes;
mod shortlist;
mod simd;
mod targets;
mod vectorise;
mod view;

pub(crate) use access::Access;
pub use access::{Term, Terms};
pub use changes::{Mut, MutSlice, Ref, Tick};
pub(crate) use cursor::prefetch_columns;
pub use cursor::{Query, QueryIds, Scope};
pub use data::{Entities, Extent, QueryData, ReadOnlyData, Reads, Source, Vouched};
pub use filter::{Added, Changed, Or, QueryFilter, With, Without};
pub use iter::QueryIter;
pub use join::{Join, Up, Via};
pub use optional::{AnyOf, Has};
pub use simd::{Simd, simd};
pub use view::TableView;
