//! Queries: what they fetch, how they filter, and the loops that run them.

mod access;
mod changes;
mod data;
mod filter;
mod iter;
mod lookup;
mod parallel;
mod simd;
mod sweep;
mod view;

pub(crate) use access::{Access, assert_no_aliasing};
pub use changes::{Mut, MutSlice, Tick};
pub use data::{Entities, QueryData, ReadOnlyData};
pub use filter::{Added, Changed, Or, QueryFilter, With, Without};
pub use iter::QueryIter;
pub(crate) use lookup::prefetch_columns;
pub use simd::simd;
pub use sweep::Query;
pub(crate) use sweep::Scope;
pub use view::TableView;
