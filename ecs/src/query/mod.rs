//! Queries: what they fetch, how they filter, and the loops that run them.

mod access;
mod changes;
mod data;
mod filter;
mod iter;
mod lookup;
mod parallel;
#[expect(clippy::module_inception, reason = "the file of the type that the layer is named for")]
mod query;
mod simd;
mod view;

pub(crate) use access::{Access, assert_no_aliasing};
pub use changes::{Mut, MutSlice, Tick};
pub use data::{Entities, QueryData, ReadOnlyData};
pub use filter::{Added, Changed, Or, QueryFilter, With, Without};
pub use iter::QueryIter;
pub(crate) use lookup::prefetch_columns;
pub use query::Query;
pub(crate) use query::Scope;
pub use simd::simd;
pub use view::TableView;
