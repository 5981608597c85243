//! The type-erased operations on one type's values, and the builder that the derive fills in.
//!
//! Every function here has the same safety contract, which the comments below call *the module's contract*. The
//! function is given the descriptor that it came from, and pointers that are aligned and valid for `count` values
//! of that type: initialised where they are read, and not otherwise borrowed where they are written.
//!
//! To *remap* or *walk* a value is to visit the entity handles inside it, usually to replace them.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::Any;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::{ptr, slice};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::canonical::{Canonical, Unwritable};
use super::graft::OutlineFn;
use super::likeness::Likeness;
use super::reflection::{Described, Member, MemberOf};
use super::remap::MapEntities;
use super::struct_type::StructType;
use super::walk::{Job, Walk};
use super::{Registered, TargetDeath, unseen};
#[cfg(feature = "save")]
use crate::codec::{self, Check, Input, Packer, Shape};
use crate::util::trail::Trail;
use crate::value::{Decoder, Spelling, Value, ValueError};

type DropFn = unsafe fn(&Descriptor, values: *mut u8, count: usize);
/// Fills uninitialised memory. On a panic, the values made so far leak.
type DefaultFn = unsafe fn(&Descriptor, to: *mut u8, count: usize);
/// Fills uninitialised memory. On a panic, the values made so far leak.
type CloneFn = unsafe fn(&Descriptor, from: *const u8, to: *mut u8, count: usize);
type RemapFn = unsafe fn(&Descriptor, values: *mut u8, count: usize, &mut Walk<'_>);
/// Returns one hash of consecutive values.
type HashFn = unsafe fn(
    &Descriptor,
    values: *const u8,
    count: usize,
    seed: u64,
    &mut Canonical,
) -> Result<u64, Unwritable>;
type EncodeFn = unsafe fn(&Descriptor, value: *const u8) -> Result<Value, ValueError>;
/// Fills uninitialised memory, unless it fails.
type DecodeFn = unsafe fn(&Descriptor, to: *mut u8, Decoder<'_>) -> Result<(), ValueError>;

type TrailFn = unsafe fn(value: *const u8, &mut Trail);

type CastFn = fn(*mut u8) -> *mut dyn Any;

/// The functions that put values into a save and take them out, a column at a time.
#[cfg(feature = "save")]
pub(crate) struct Stored {
    /// Encodes as many of the values as fit in one block of a save, and returns how many, as [`Packer::pack`] does.
    pub pack:
        unsafe fn(&Descriptor, *const u8, usize, &mut Packer, &mut Vec<u8>) -> codec::Result<usize>,
    /// Decodes values into uninitialised memory. Returns how many it initialised, even if it then failed. On a
    /// panic they leak.
    pub unpack:
        unsafe fn(&Descriptor, *mut u8, usize, &Shape, &mut Input) -> (usize, codec::Result),
}

pub(crate) struct Descriptor {
    /// The name that identifies the type in saves, scene files and scripts.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// For an instance of a generic type, its name and aliases without the arguments. A lookup by one of these
    /// finds the instance, unless the set of types has another instance of the same generic type.
    pub bare_names: Vec<&'static str>,
    #[cfg_attr(not(feature = "save"), expect(dead_code, reason = "only saves have versions"))]
    pub version: u32,
    /// For messages, and to order types of the same name. Never stored.
    pub type_name: &'static str,
    pub layout: Layout,
    pub tracked: bool,
    pub sparse: bool,
    /// Whether only the library may write the type, as for `Parent`, `Children` and `Name`.
    pub managed: bool,
    /// Whether values are rebuilt from other state, and so are not copied, saved or hashed. If set, so is
    /// `default`.
    pub derived: bool,
    /// Whether `Space::restore` leaves a resource of the type as it is. If set, so is `derived`.
    pub mirror: bool,
    /// For a relation, what happens when a target is gone. If set, so are `remap`, `tracked` and `sparse`.
    pub relation: Option<TargetDeath>,
    /// For an indexed type, the function that builds its index. It is type-erased because its signature uses types
    /// of the `storage` module, which this module does not import.
    pub build_index: Option<Box<dyn Any + Send + Sync>>,
    /// The function to call when an entity is given the component. It is type-erased, like `build_index`.
    pub on_insert: Option<Box<dyn Any + Send + Sync>>,
    /// The types that this one names in `#[component(requires(…))]`.
    pub requires: Vec<fn() -> &'static Registered>,
    /// The types in `requires`, and those that they require in turn. It is filled on first use.
    pub required: OnceLock<Vec<&'static Registered>>,
    /// Whether the type is `Disabled`.
    pub disables: bool,
    /// Whether the type is `Copy`.
    pub bytewise: bool,
    /// Whether it is known that a value cannot change through a shared reference, as one with a `Mutex` or an
    /// atomic can. It is false where the derive cannot see that.
    pub plain_data: bool,
    pub drop: Option<DropFn>,
    pub default: Option<DefaultFn>,
    pub clone: Option<CloneFn>,
    /// Set if the type may hold handles.
    pub remap: Option<RemapFn>,
    /// Whether replacing its handles may mean deserialising part of a value anew. That could reset fields that
    /// serde skips, which [`Job::Check`] detects and refuses.
    pub may_refuse_remap: bool,
    /// What the `graft` module needs to change some fields of a value in place: a function that casts the value to
    /// `dyn Any`, and one that lists the address and hash of each of its fields. Set for a Rust type with serde.
    pub graft: Option<(CastFn, OutlineFn)>,
    /// The type's comparisons by `PartialEq` and by `Debug`, which detect data that serde would lose.
    pub likeness: Likeness,
    pub hash: Option<HashFn>,
    pub encode: Option<EncodeFn>,
    pub decode: Option<DecodeFn>,
    /// Stores a value in a `FlatValue`, and returns false if the value is not *flat*: small, and made only of
    /// numbers and entities. It is `None` for a type that owns memory.
    #[cfg(feature = "replicate")]
    pub flatten: Option<unsafe fn(value: *const u8, &mut codec::FlatValue) -> bool>,
    pub spelling: Option<Spelling>,
    /// For a resource: adds the heap memory that a value points to, to the list of cache lines that are prefetched
    /// before the space's next step.
    pub trail: Option<TrailFn>,
    pub members: Vec<Member>,
    /// The names that `decode` takes, if the type is a struct; found out on first use.
    pub field_names: OnceLock<Option<&'static [&'static str]>>,
    /// For a type marked `#[component(opaque)]`, the names of its fields or variants.
    #[cfg(feature = "save")]
    pub field_order: &'static [&'static str],
    /// The fields of a type that was defined at run time.
    pub run_time: Option<&'static StructType>,
    /// Set if the type can be both written and read.
    #[cfg(feature = "save")]
    pub stored: Option<Stored>,
    /// With `stored`, a `fn(&T, &T) -> bool` that says whether two values, or the enums in their fields, are the
    /// same enum variants.
    #[cfg(feature = "save")]
    pub same_variants: Option<Box<dyn Any + Send + Sync>>,
}

impl Descriptor {
    /// Whether a value can change only when it is borrowed mutably, so that a restore or a checksum may skip rows
    /// that were not written. That is false if the type may hold a lock or an atomic, which can change through a
    /// shared reference. It is also false for a derived type, which a copy resets to its default.
    pub(crate) fn changes_only_by_writes(&self) -> bool {
        !self.derived && (self.bytewise || self.managed || self.plain_data)
    }

    pub(crate) fn can_copy(&self) -> bool {
        self.derived || self.clone.is_some()
    }

    /// Applies `job` to each entity handle in some values. An error does not stop it: it still visits the other
    /// handles, and then returns the first error.
    ///
    /// # Safety
    /// The module's contract.
    #[inline]
    pub(crate) unsafe fn walk(
        &self,
        values: *mut u8,
        count: usize,
        job: Job<'_>,
    ) -> Result<(), ValueError> {
        let Some(remap) = self.remap else { return Ok(()) };
        let mut walk = Walk::new(job);
        walk.severs = self.relation.is_some();
        // SAFETY: the caller's contract.
        unsafe { remap(self, values, count, &mut walk) };
        walk.finish()
    }

    #[cfg(feature = "save")]
    fn opaque_shape(&self) -> Shape {
        Shape::opaque(self.field_order.iter().copied())
    }

    /// Initialises `to` with a fork's copies of the values at `from`: clones, or defaults for a derived type.
    /// Panics unless [`Self::can_copy`].
    ///
    /// # Safety
    /// The module's contract.
    pub(crate) unsafe fn copy(&self, from: *const u8, to: *mut u8, count: usize) {
        match (self.default, self.clone) {
            // SAFETY: the caller's contract.
            (Some(default), _) if self.derived => unsafe { default(self, to, count) },
            // SAFETY: the caller's contract.
            (_, Some(clone)) => unsafe { clone(self, from, to, count) },
            _ => panic!("{} cannot be copied", self.type_name),
        }
    }
}

/// Turns `<game::Fire, alloc::vec::Vec<u8>>` into `<Fire, Vec<u8>>`, so that moving a type renames nothing.
fn without_modules(types: &str) -> String {
    let mut parts = types.split("::").peekable();
    let in_path = |letter: char| letter.is_alphanumeric() || "_{}".contains(letter);
    let mut short = String::new();
    while let Some(part) = parts.next() {
        short += if parts.peek().is_some() { part.trim_end_matches(in_path) } else { part };
    }
    short
}

/// The builder of a descriptor for `T`. No sequence of calls can make a descriptor that is unsound for `T`.
pub struct Description<T>(pub(crate) Descriptor, PhantomData<fn(T) -> T>);

#[allow(missing_docs, reason = "only derived code calls these")]
mod builder {
    use super::*;

    impl<T> Description<T> {
        pub fn new(name: &'static str, aliases: &'static [&'static str], version: u32) -> Self {
            // SAFETY: the module's contract. A slice goes on dropping after one value panics.
            let drop: DropFn = |_, values, count| unsafe {
                ptr::slice_from_raw_parts_mut(values.cast::<T>(), count).drop_in_place();
            };
            let descriptor = Descriptor {
                name,
                aliases,
                bare_names: Vec::new(),
                version,
                type_name: std::any::type_name::<T>(),
                layout: Layout::new::<T>(),
                tracked: false,
                sparse: false,
                managed: false,
                derived: false,
                mirror: false,
                relation: None,
                build_index: None,
                on_insert: None,
                requires: Vec::new(),
                required: OnceLock::new(),
                disables: false,
                bytewise: false,
                plain_data: false,
                drop: std::mem::needs_drop::<T>().then_some(drop),
                default: None,
                clone: None,
                remap: None,
                may_refuse_remap: false,
                graft: None,
                likeness: [None; 2],
                hash: None,
                encode: None,
                decode: None,
                #[cfg(feature = "replicate")]
                flatten: None,
                spelling: None,
                trail: None,
                members: Vec::new(),
                field_names: OnceLock::new(),
                #[cfg(feature = "save")]
                field_order: &[],
                run_time: None,
                #[cfg(feature = "save")]
                stored: None,
                #[cfg(feature = "save")]
                same_variants: None,
            };
            Self(descriptor, PhantomData)
        }

        pub fn generic(mut self) -> Self {
            let Descriptor { name, aliases, bare_names, type_name, .. } = &mut self.0;
            let arguments =
                without_modules(type_name.find('<').map_or("", |start| &type_name[start..]));
            let extend = |bare: &&str| &*format!("{bare}{arguments}").leak();
            *bare_names = aliases.iter().copied().chain([*name]).collect();
            (*name, *aliases) = (extend(name), Vec::from_iter(aliases.iter().map(extend)).leak());
            self
        }

        pub fn trail(mut self, function: fn(&T, &mut Trail)) -> Self {
            // SAFETY: `&T` and `*const u8` have the same ABI as arguments, and by the module's contract the pointer
            // that is passed is a valid `&T`.
            self.0.trail =
                Some(unsafe { std::mem::transmute::<fn(&T, &mut Trail), TrailFn>(function) });
            self
        }

        pub fn spelling(mut self, spelling: Spelling) -> Self {
            self.0.spelling = Some(spelling);
            self
        }

        pub fn derived(mut self) -> Self
        where
            T: Default,
        {
            self.0.derived = true;
            self.detect_default()
        }

        pub fn mirror(mut self) -> Self
        where
            T: Default,
        {
            self.0.mirror = true;
            self.derived()
        }

        pub fn relation(mut self, death: TargetDeath) -> Self {
            assert!(self.0.remap.is_some(), "the relation {} holds no Entity", self.0.type_name);
            self.0.relation = Some(death);
            self
        }

        pub fn plain_data(mut self, is_plain: bool) -> Self {
            self.0.plain_data |= is_plain;
            self
        }

        pub fn likeness(mut self, likeness: Likeness) -> Self {
            self.0.likeness = likeness;
            self
        }

        /// `by_serde` says whether the walk may reach a part of the type through serde.
        pub fn holds_entities(mut self, holds: bool, by_serde: bool) -> Self
        where
            T: MapEntities,
        {
            let remap: RemapFn = |_, values, count, walk| {
                // SAFETY: the module's contract.
                let values = unsafe { slice::from_raw_parts_mut(values.cast::<T>(), count) };
                values.iter_mut().for_each(|value| value.__walk(walk));
            };
            self.0.remap = holds.then_some(remap);
            // Handles within a value's own bytes are replaced in place. Only heap data is deserialised anew, which
            // can reset skipped fields, and a type that needs no drop owns none.
            self.0.may_refuse_remap = holds && by_serde && std::mem::needs_drop::<T>();
            self
        }
    }

    /// Writes what `make` returns. A page-aligned value gets a stack frame of its own: on x86-64, Rust 1.95 has a
    /// bug that omits the prologue of a function that has such a local and can return early.
    ///
    /// # Safety
    /// As for [`ptr::write`].
    #[inline(always)]
    unsafe fn make_at<T>(to: *mut T, make: impl FnOnce() -> T) {
        #[inline(never)]
        fn apart(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the caller's contract.
        let write = || unsafe { to.write(make()) };
        if align_of::<T>() < 4096 { write() } else { apart(write) }
    }

    impl<T: Clone> Description<T> {
        pub fn detect_clone(mut self) -> Self {
            self.0.clone = Some(|_, from, to, count| {
                for i in 0..count {
                    // SAFETY: the module's contract.
                    unsafe {
                        make_at(to.cast::<T>().add(i), || (*from.cast::<T>().add(i)).clone())
                    };
                }
            });
            self
        }
    }

    impl<T: Copy> Description<T> {
        pub fn detect_copy(mut self) -> Self {
            (self.0.bytewise, self.0.plain_data) = (true, true);
            // SAFETY: the module's contract, and a `Copy` type is copied by its bytes.
            self.0.clone = Some(|_, from, to, count| unsafe {
                from.cast::<T>().copy_to_nonoverlapping(to.cast(), count);
            });
            self
        }
    }

    impl<T: Default> Description<T> {
        pub fn detect_default(mut self) -> Self {
            self.0.default = Some(|_, to, count| {
                // SAFETY: the module's contract.
                (0..count).for_each(|i| unsafe { make_at(to.cast::<T>().add(i), T::default) });
            });
            self
        }
    }

    impl<T: Serialize> Description<T> {
        pub fn detect_serialize(mut self) -> Self {
            // SAFETY: the module's contract.
            self.0.encode = Some(|_, value| Value::of(unsafe { &*value.cast::<T>() }));
            #[cfg(feature = "replicate")]
            if const { !std::mem::needs_drop::<T>() } {
                // SAFETY: the module's contract.
                self.0.flatten = Some(|value, flat| flat.set(unsafe { &*value.cast::<T>() }));
            }
            self.0.hash = Some(|_, values, count, seed, scratch| {
                // SAFETY: the module's contract.
                let values = unsafe { slice::from_raw_parts(values.cast::<T>(), count) };
                scratch.hash_all(values.iter(), seed)
            });
            self
        }
    }

    impl<T: MapEntities + Serialize> Description<T> {
        pub fn detect_unseen(mut self, possible: bool) -> Self {
            if possible {
                self.0.remap = Some(|_, values, count, walk| {
                    // SAFETY: the module's contract.
                    let values = unsafe { slice::from_raw_parts_mut(values.cast::<T>(), count) };
                    values.iter_mut().for_each(|value| unseen::walk_written(value, walk));
                });
            }
            self
        }
    }

    impl<T: MapEntities + Serialize + DeserializeOwned + 'static> Description<T> {
        pub fn detect_rebuilding(mut self, unseen: bool) -> Self {
            self.0.graft = Some((|value| value.cast::<T>(), unseen::outline::<T>));
            if unseen {
                self.0.may_refuse_remap = std::mem::needs_drop::<T>();
                self.0.remap = Some(|this, values, count, walk| {
                    // SAFETY: the module's contract.
                    let values = unsafe { slice::from_raw_parts_mut(values.cast::<T>(), count) };
                    for value in values {
                        unseen::walk_whole(value, &this.members, this.likeness, walk);
                    }
                });
            }
            self
        }
    }

    impl<T: DeserializeOwned> Description<T> {
        pub fn detect_deserialize(mut self) -> Self {
            self.0.decode = Some(|_, to, input| {
                // SAFETY: the module's contract.
                input.read().map(|value| unsafe { to.cast::<T>().write(value) })
            });
            self
        }

        // The list is passed as a closure, so that no code is generated for the fields of a type without serde.
        pub fn detect_members(mut self, members: impl FnOnce() -> Vec<Described<T>>) -> Self {
            self.0.members = members().into_iter().map(|member| member.0).collect();
            self
        }
    }

    #[cfg(feature = "save")]
    impl<T: Serialize + DeserializeOwned + 'static> Description<T> {
        pub fn detect_stored(mut self, same_variants: fn(&T, &T) -> bool) -> Self {
            self.0.same_variants = Some(Box::new(same_variants));
            self.0.stored = Some(Stored {
                pack: |this, values, count, packer, block| {
                    // SAFETY: the module's contract.
                    let values = unsafe { slice::from_raw_parts(values.cast::<T>(), count) };
                    let same = this.same_variants.as_ref().and_then(|same| same.downcast_ref());
                    let same: &fn(&T, &T) -> bool = same.expect("it was set with this function");
                    let check = Check {
                        decode: |input| T::deserialize(input),
                        same: &|row, copy| same(&values[row], copy),
                    };
                    packer.pack(block, count, |row| &values[row], Some(check))
                },
                unpack: |_, to, count, shape, input| {
                    let mut made = 0;
                    let result = codec::unpack(shape, input, count, |value| {
                        // SAFETY: the module's contract; no more than `count` values come.
                        unsafe { to.cast::<T>().add(made).write(value) };
                        made += 1;
                    });
                    (made, result)
                },
            });
            self
        }
    }

    impl<T: Serialize + DeserializeOwned> Description<T> {
        #[cfg(not(feature = "save"))]
        pub fn opaque(self, _: &'static [&'static str]) -> Self {
            self
        }

        #[cfg(feature = "save")]
        pub fn opaque(mut self, fields: &'static [&'static str]) -> Self {
            self.0.field_order = fields;
            self.0.stored = Some(Stored {
                pack: |this, values, count, packer, block| {
                    // SAFETY: the module's contract.
                    let values = unsafe { slice::from_raw_parts(values.cast::<T>(), count) };
                    codec::opaque::pack(values, this.opaque_shape(), packer, block)
                },
                unpack: |this, to, count, shape, input| {
                    let (own, mut made) = (this.opaque_shape(), 0);
                    let result = codec::opaque::unpack((&own, shape), input, count, |value| {
                        // SAFETY: the module's contract; no more than `count` values come.
                        unsafe { to.cast::<T>().add(made).write(value) };
                        made += 1;
                    });
                    (made, result)
                },
            });
            self
        }
    }

    /// What the `detect` calls resolve to where a type lacks the trait.
    pub trait Undetected: Sized {
        fn detect_clone(self) -> Self {
            self
        }
        fn detect_copy(self) -> Self {
            self
        }
        fn detect_default(self) -> Self {
            self
        }
        fn detect_serialize(self) -> Self {
            self
        }
        fn detect_deserialize(self) -> Self {
            self
        }
        fn detect_stored<T>(self, _: fn(&T, &T) -> bool) -> Self {
            self
        }
        fn detect_unseen(self, _: bool) -> Self {
            self
        }
        fn detect_rebuilding(self, _: bool) -> Self {
            self
        }
        fn detect_members<T>(self, _: impl FnOnce() -> Vec<Described<T>>) -> Self {
            self
        }
    }

    impl<T> Undetected for Description<T> {}
    impl<T, F> Undetected for MemberOf<T, F> {}
}

pub use builder::Undetected;

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Mutex;

    use crate::component::Component;
    use crate::entity::Entity;

    macro_rules! is_plain {
        ($(#[$options:meta])? $($field:ty),*) => {{
            #[derive(spaces_derive::Component)]
            $(#[$options])?
            #[allow(dead_code)]
            struct Probe($($field),*);
            Probe::describe().0.plain_data
        }};
    }

    #[test]
    fn only_what_cannot_change_behind_a_shared_reference_is_plain_data() {
        struct Unknown;
        assert!(
            is_plain!(String, Vec<Option<Box<[f32; 3]>>>, HashMap<Entity, (u8, std::time::Duration)>)
        );
        assert!(!is_plain!(u8, Vec<Mutex<u8>>));
        assert!(!is_plain!(Option<std::sync::atomic::AtomicU32>));
        assert!(!is_plain!(Unknown));
    }

    #[test]
    fn a_tracked_type_is_trusted_if_its_fields_can_be_compared() {
        #[derive(PartialEq)]
        struct Item(String);
        assert!(is_plain!(#[component(tracked)] Vec<Item>));
        assert!(!is_plain!(Vec<Item>));
        assert!(!is_plain!(#[component(tracked)] Vec<Item>, Mutex<u8>));
    }
}
