//! What the library knows about one type: its layout, and what can be done to its values.
//!
//! The derive fills in a `descriptor` of functions, which let the layers above drop, clone, remap, hash and save
//! values without knowing their type. To *remap* a value is to replace the entity handles inside it. Safe code must
//! never be able to make a descriptor that does not match its type, since storage calls its functions on raw
//! memory.
//!
//! A `walk` visits each handle in a value. `remap` and `containers` reach the handles in the fields whose types the
//! derive knows. `unseen` and `finder` reach the others through serde.
//!
//! serde can only make a whole new value, so `graft` moves just the changed fields from it into the old value. It
//! finds them through an `outline` of each value, which lists the fields' addresses and hashes. `likeness` detects
//! when that would reset a field that serde skips.

pub(crate) mod canonical;
mod containers;
pub(crate) mod descriptor;
mod finder;
pub(crate) mod graft;
pub(crate) mod likeness;
pub(crate) mod native;
mod numbers;
mod outline;
pub(crate) mod reflection;
pub(crate) mod remap;
pub(crate) mod struct_containers;
pub(crate) mod struct_type;
mod struct_values;
mod unseen;
pub(crate) mod walk;

use std::marker::PhantomData;

use once_cell::race::OnceRef;

use descriptor::{Description, Descriptor};

use crate::entity::Entity;

/// A type that a space can hold: as a component, a resource or an event. Always derive it.
///
/// The derive finds out what else the type can do. With `Clone`, a space that holds it can be forked. With
/// `Serialize`, it can be included in checksums. With `Deserialize` too, it can be used in saves, scene files and
/// scripts.
///
/// A transfer or a copy remaps the handles inside a value. It finds them through tuples, arrays, `Option`, `Box`,
/// the standard collections, other types that derive `Component`, types with [`MapEntities`], and in any field that
/// serde serialises.
///
/// | `#[component(…)]` | Meaning |
/// |---|---|
/// | `tracked` | Changes are recorded, for [`Added`], [`Changed`] and [`Removed`]. Costs 16 bytes an entity. |
/// | `sparse` | Adding or removing it does not move the entity to another table, but a query cannot get a whole table's values as one slice. |
/// | `derived` | Rebuilt from other state: checksums leave it out, and copies and loads get its `Default`. |
/// | `mirror` | Like `derived`, but a restore does not reset a resource of this type. The resource updates itself from what has changed since a [mark](crate::Space::mark). |
/// | `relation`, `relation = "despawn"` | The entities inside are its targets. The entities that point at a target, its [sources](crate::Space::sources), can be looked up. It is sparse and tracked, and changes by `insert`, not through `&mut`. |
/// | `indexed` | Entities can be [looked up](crate::Lookup) by its value. It needs `Hash` and `Eq`, is tracked, and changes by `insert`, not through `&mut`. |
/// | `requires(A, B)` | An entity that gains it also gains the `Default` of each of these that it lacks. |
/// | `spelling = function` | In a scene file, the function first gets what was [written](crate::Written), to rewrite or check. |
/// | `trail = function` | For a resource: the function adds its heap memory to the [`Trail`](crate::Trail), which is prefetched before the space's next step. |
/// | `opaque` | Saved as postcard's own bytes, which is several times faster for a large value. Any change to it then needs a new `version`. |
/// | `name = "…"` | The stable name used in files. By default the type's own, without its module. An instance of a generic type adds its arguments: `Resist<Fire>`. |
/// | `alias = "…"` | An earlier name. May be repeated. |
/// | `version = 2` | Raise it when a change to the type means that old saves need a migration. Starts at 0. |
/// | `clone`, `copy`, `default`, `serde` | Declare that a generic type has these traits, which the derive cannot detect there. |
/// | `entities`, on a field | The field holds entities. It is a compile error if they cannot be found. |
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component, Clone)]
/// #[component(tracked)]
/// struct Squad {
///     leader: Option<Entity>,
///     members: Vec<(Entity, f32)>,
/// }
/// ```
///
/// [`MapEntities`]: crate::MapEntities
/// [`Added`]: crate::Added
/// [`Changed`]: crate::Changed
/// [`Removed`]: crate::Removed
#[diagnostic::on_unimplemented(note = "add `#[derive(Component)]` to `{Self}`")]
pub trait Component: Sized + Send + Sync + 'static {
    /// The stable name.
    const NAME: &'static str;

    #[doc(hidden)]
    const TRACKED: bool;

    #[doc(hidden)]
    const SPARSE: bool = false;

    /// Whether only this library may write the type, because it has invariants to keep.
    #[doc(hidden)]
    const MANAGED: bool;

    #[doc(hidden)]
    const RELATION: bool = false;

    #[doc(hidden)]
    const INDEXED: bool = false;

    /// Whether it has `#[component(requires(…))]`, or an `on_insert` function.
    #[doc(hidden)]
    const REQUIRES: bool = false;

    /// Whether it is [`Disabled`](crate::Disabled).
    #[doc(hidden)]
    const DISABLES: bool = false;

    /// Where the type's id is remembered. It is a constant because storage asks for ids while a row
    /// is half moved, when a hand-written function must get no chance to panic.
    #[doc(hidden)]
    const CACHE: Option<&'static Cache<Self>> = None;

    /// For a relation that consists of one handle and nothing else, that handle.
    #[doc(hidden)]
    #[inline(always)]
    fn sole_target(&self) -> Option<Entity> {
        None
    }

    #[doc(hidden)]
    fn describe() -> Description<Self>;
}

/// What happens to the source of a relation when a target is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetDeath {
    /// The target is removed from the relation, and the component is removed with its last target. The same happens
    /// when the target moves to another space.
    Remove,
    /// The source is despawned with the target, and moves to other spaces with it, as a child does with its parent.
    Despawn,
}

/// A descriptor, with the process-wide id that the `schema` module gave its type.
pub(crate) struct Registered {
    pub id: usize,
    pub descriptor: Descriptor,
}

/// Remembers the registration of `T`. Being invariant in `T`, it cannot stand in for another type's, and only the
/// `schema` module can fill it: so safe code cannot supply a wrong id.
pub struct Cache<T>(pub(crate) OnceRef<'static, Registered>, PhantomData<fn(T) -> T>);

impl<T> Cache<T> {
    /// An empty cache.
    #[expect(clippy::new_without_default, reason = "only ever made in a static")]
    pub const fn new() -> Self {
        Self(OnceRef::new(), PhantomData)
    }
}
