//! Where a space keeps its entities: slots that find them, and tables that hold their components.
//!
//! Other layers read through `&Storage` and `&Table`, and change things only through the operations of [`Storage`].
//! Those operations keep the following invariants, even if user code panics:
//!
//! - The slot of each living entity points to a row that holds the entity's index, and each row has such a slot.
//! - Every row below a table's length is fully initialised, and no value is dropped twice.
//! - Every change to a row, a value or a slot is noted in the change record of the column, table or slot list
//!   concerned, if one has been created. A change record says which pages of 256 rows were written: see `record`.
//! - A table's number is reused for another archetype only as `retire` describes, and the same way in every run.
//!
//! This layer calls no hooks and sends no events. `tree` defines the components of the hierarchy, so that any error can
//! name an entity by its path, but keeping parents and children consistent is the job of the space.

mod absence;
mod any;
mod batched;
mod buckets;
mod bundle;
mod caches;
mod children;
mod copy;
mod directory;
mod disabled;
mod index;
mod index_set;
mod links;
mod list;
#[cfg(feature = "save")]
mod load;
mod losses;
mod marks;
mod memory;
mod pages;
mod recent;
mod record;
mod restore;
mod retire;
mod rows;
mod slots;
mod sparse;
mod spawn;
mod store;
#[cfg(feature = "save")]
mod stored;
mod struct_index;
mod table;
mod tables;
mod ticks;
mod tree;
mod value_index;
mod whole_tables;

pub use any::AnyComponent;
pub(crate) use any::{AnyMut, AnyRef, Skipped};
pub use bundle::{Bundle, Parts};
pub use children::Children;
pub(crate) use directory::{Finder, Listing};
pub use disabled::Disabled;
pub(crate) use index::Candidates;
pub use index::Requirement;
pub(crate) use index_set::IndexSet;
pub(crate) use links::{AllLinks, Graph, Links, NOBODY};
#[cfg(feature = "save")]
pub(crate) use losses::Loss;
pub(crate) use losses::TypeKey;
#[cfg(feature = "save")]
pub use marks::Owned;
pub use marks::Replicated;
pub(crate) use memory::{
    CopyOnWrite, SystemCell, prefetch, prefetch_all, prefetch_bytes, prefetch_column,
};
pub(crate) use pages::Branch;
pub(crate) use recent::CatchUp;
pub use recent::{Recent, Since};
pub use record::Record;
pub(crate) use record::{After, NewVersion, PAGE, clock};
pub(crate) use slots::{Location, Preview, Slots, SlotsByIndex};
pub use sparse::SparseColumn;
pub(crate) use store::Scan;
pub use store::Storage;
pub use table::Table;
pub use ticks::Ticks;
pub(crate) use ticks::raise;
pub(crate) use tree::{Address, NameIndex};
pub use tree::{Name, Parent};
pub(crate) use value_index::Holders;
#[cfg(feature = "save")]
pub(crate) use {load::Loading, stored::Filling};
