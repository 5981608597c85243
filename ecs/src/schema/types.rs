//! Gives each component type its id.

use std::any::TypeId;
use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ahash::HashMap;

use crate::component::descriptor::{Description, Descriptor};
use crate::component::{Component, Registered};
use parking_lot::Mutex;

/// A component type as a value, for code that learns of types while it runs.
///
/// ```
/// # use spaces_ecs::{Component, ComponentType, Space};
/// #[derive(Component)]
/// struct Torch;
///
/// let mut cave = Space::new("cave");
/// let torch = cave.spawn(Torch);
/// let types: Vec<_> = cave.components(torch)?.collect();
/// assert_eq!(types, [ComponentType::of::<Torch>()]);
/// assert_eq!(types[0].name(), "Torch");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct ComponentType(&'static Registered);

impl ComponentType {
    /// The value that stands for `T`.
    #[inline(always)]
    pub fn of<T: Component>() -> Self {
        match T::CACHE {
            Some(cache) => Self(cache.0.get_or_init(|| Self::register::<T>().0)),
            None => Self::recall::<T>(),
        }
    }

    /// The name that identifies the type in saves, scene files and scripts.
    pub fn name(self) -> &'static str {
        self.0.descriptor.name
    }

    #[inline(always)]
    pub(crate) fn id(self) -> usize {
        self.0.id
    }

    #[inline(always)]
    pub(crate) fn descriptor(self) -> &'static Descriptor {
        &self.0.descriptor
    }

    #[inline(always)]
    pub(crate) fn is_sparse(self) -> bool {
        self.0.descriptor.sparse
    }

    #[inline(always)]
    pub(crate) fn is_relation(self) -> bool {
        self.0.descriptor.relation.is_some()
    }

    #[inline(always)]
    pub(crate) fn is_indexed(self) -> bool {
        self.0.descriptor.build_index.is_some()
    }

    /// Whether a space keeps an index that is built from this type's values. Such values cannot be borrowed
    /// mutably, since the index would go stale.
    #[inline(always)]
    pub(crate) fn has_index(self) -> bool {
        self.is_relation() || self.is_indexed()
    }

    /// The types that this one requires, directly or indirectly.
    #[inline]
    pub(crate) fn required(self) -> impl Iterator<Item = Self> {
        let all = self.descriptor().required.get_or_init(|| {
            let (mut all, mut next) = (vec![self.0], 0);
            while let Some(&ty) = all.get(next) {
                for required in ty.descriptor.requires.iter().map(|of| of()) {
                    if all.iter().all(|known| known.id != required.id) {
                        all.push(required);
                    }
                }
                next += 1;
            }
            all.split_off(1)
        });
        all.iter().map(|&ty| Self(ty))
    }

    /// Orders types the same way in every run.
    pub(crate) fn rank(self) -> impl Ord {
        (self.name(), self.descriptor().type_name, self.id())
    }

    /// Makes a new type, different from all others, for the rest of the process.
    pub(crate) fn new(descriptor: Descriptor) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        assert!(id < u32::MAX as usize, "memory runs out long before type ids");
        Self(Box::leak(Box::new(Registered { id, descriptor })))
    }

    /// Looks up a generic type, which can have no static to keep its id in. Each thread has a map of
    /// its own, so that the lookup takes no lock.
    fn recall<T: Component>() -> Self {
        thread_local! {
            static SEEN: RefCell<HashMap<TypeId, ComponentType>> = RefCell::default();
        }
        let key = TypeId::of::<T>();
        // The map may already be destroyed while the thread exits, which is when another thread-local may drop a space.
        let seen = SEEN.try_with(|seen| seen.borrow().get(&key).copied());
        seen.ok().flatten().unwrap_or_else(|| {
            let ty = Self::register::<T>();
            let _ = SEEN.try_with(|seen| seen.borrow_mut().insert(key, ty));
            ty
        })
    }

    /// Registers `T`, or finds its earlier registration. In the second case it runs no user code, because storage
    /// asks for ids while a row is half moved, when a panic would corrupt the table.
    #[cold]
    fn register<T: Component>() -> Self {
        static ALL: LazyLock<Mutex<HashMap<TypeId, ComponentType>>> = LazyLock::new(Mutex::default);
        if let Some(&known) = ALL.lock().get(&TypeId::of::<T>()) {
            return known;
        }
        let descriptor = Descriptor {
            tracked: T::TRACKED,
            sparse: T::SPARSE,
            managed: T::MANAGED,
            disables: T::DISABLES,
            ..T::describe().0
        };
        *ALL.lock().entry(TypeId::of::<T>()).or_insert_with(|| Self::new(descriptor))
    }
}

impl<T> Description<T> {
    /// Adds `R` to the components that this type requires. Only the code that the derive generates calls this.
    pub fn require<R: Component + Clone + Default>(mut self) -> Self {
        const {
            assert!(
                !R::MANAGED && !R::RELATION,
                "this type has no default that an entity could be given"
            )
        };
        self.0.requires.push(|| ComponentType::of::<R>().0);
        self
    }
}

impl PartialEq for ComponentType {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for ComponentType {}

impl Hash for ComponentType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for ComponentType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
