//! What the library knows about one type: its layout, and what can be done to its values.
//!
//! The derive fills in a `descriptor` of functions, which let the layers above drop, clone, remap,
//! hash and save values without knowing their type. A descriptor must be right for its type
//! whatever safe code does, since storage calls its functions on raw memory.
//!
//! A `walk` goes to each handle in a value: through the fields and `containers` that the derive knows
//! (`remap`), and through serde for the rest (`unseen`, `finder`). serde can only make whole new values, so
//! `graft` moves just what changed into the old one, guided by an `outline` of each. Where that would
//! reset a field that serde skips, `likeness` finds it out.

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
use std::sync::OnceLock;

use descriptor::{Description, Descriptor};

/// A type that a space can hold: as a component, a resource or an event. Always derive it.
///
/// The derive finds out what else the type can do. `Clone` lets it fork, `Serialize` lets it into
/// checksums, and with `Deserialize` into saves, scene files and scripts.
///
/// A transfer or a copy remaps the handles inside a value. It finds them through tuples, arrays, `Option`,
/// `Box`, the standard collections, other types that derive `Component`, types with [`MapEntities`], and
/// wherever serde does.
///
/// | `#[component(…)]` | Meaning |
/// |---|---|
/// | `tracked` | Changes are recorded, for [`Added`], [`Changed`] and [`Removed`]. Costs 16 bytes an entity. |
/// | `sparse` | Adding or removing it moves no row and makes no table, but it has no whole-table slices. |
/// | `derived` | Rebuilt from other state: checksums leave it out, and copies and loads get its `Default`. |
/// | `mirror` | Derived, but as a resource it stays through a restore, and catches up from a [mark](crate::Space::mark). |
/// | `relation`, `relation = "despawn"` | The entities inside are its targets, which know their [sources](crate::Space::sources). It is sparse and tracked, and changes by `insert`, not through `&mut`. |
/// | `indexed` | Entities can be [looked up](crate::Lookup) by its value. It needs `Hash` and `Eq`, is tracked, and changes by `insert`, not through `&mut`. |
/// | `requires(A, B)` | An entity that gains it also gains the `Default` of each of these that it lacks. |
/// | `spelling = function` | In a scene file, the function first gets what was [written](crate::Written), to rewrite or check. |
/// | `trail = function` | As a resource, it adds its heap memory to its space's [`Trail`](crate::Trail). |
/// | `opaque` | Saved as postcard's own bytes, which is several times faster for a large value. Any change to it then needs a new `version`. |
/// | `name = "…"` | The stable name used in files. By default the type's own, without its module. An instance of a generic type adds its arguments: `Resist<Fire>`. |
/// | `alias = "…"` | An earlier name. May be repeated. |
/// | `version = 2` | Counts changes of meaning that a save must be migrated across. Starts at 0. |
/// | `clone`, `copy`, `default`, `serde` | Promise these for a generic type, where they cannot be detected. |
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

    /// Whether it brings other components with it.
    #[doc(hidden)]
    const REQUIRES: bool = false;

    /// Whether it is [`Disabled`](crate::Disabled).
    #[doc(hidden)]
    const DISABLES: bool = false;

    /// Where the type's id is remembered. It is a constant because storage asks for ids while a row
    /// is half moved, when a hand-written function must get no chance to panic.
    #[doc(hidden)]
    const CACHE: Option<&'static Cache<Self>> = None;

    #[doc(hidden)]
    fn describe() -> Description<Self>;
}

/// What happens to the source of a relation when a target is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetDeath {
    /// It loses that target, and the component with the last one. This is also so when the target leaves
    /// for another space.
    Remove,
    /// It dies with the target, and moves to other spaces with it, as a child does.
    Despawn,
}

/// A descriptor, with the number that the schema gave it.
pub(crate) struct Registered {
    pub id: usize,
    pub descriptor: Descriptor,
}

/// Remembers the registration of `T`. Being invariant in `T`, it cannot stand in for another
/// type's, and only the schema can fill it: so safe code cannot supply a wrong id.
pub struct Cache<T>(pub(crate) OnceLock<&'static Registered>, PhantomData<fn(T) -> T>);

impl<T> Cache<T> {
    /// An empty cache.
    #[expect(clippy::new_without_default, reason = "only ever made in a static")]
    pub const fn new() -> Self {
        Self(OnceLock::new(), PhantomData)
    }
}
