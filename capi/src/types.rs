//! Defining component types, and finding them by their numbers.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{Arc, LazyLock, OnceLock};

use ahash::HashMap;
use parking_lot::Mutex;
use spaces_ecs::dynamic::{self, StructType};
use spaces_ecs::{AnyComponent, ComponentType, TargetDeath, Types, Value};

use crate::fields::{Coverage, sp_field};
use crate::handles::salt;
use crate::layers;
use crate::owners::Code;
use crate::pointers::{Text, User, given, growable, list, null};
use crate::status::{Result, SP_INVALID, SP_NOT_FOUND, call, fail, returned, sp_status};

/// A type of component, resource or event. It is valid in every space, for as long as the process lives.
pub type sp_type = u32;

/// An sp_transform. It is tracked.
pub const SP_TYPE_TRANSFORM: sp_type = 1;
/// An sp_box around the entity, in its own coordinates. With a transform, it puts the entity into the index.
pub const SP_TYPE_BOUNDS: sp_type = 2;
/// A marker that hides an entity from every query that does not name it, and from culling.
pub const SP_TYPE_DISABLED: sp_type = 3;
/// The component that sp_set_model inserts. It has no C struct, but can be removed and used in filters.
pub const SP_TYPE_MODEL: sp_type = 4;

/// A flag: changes and removals are recorded, at a cost of 16 bytes for each entity.
pub const SP_TRACKED: u32 = 1;
/// A flag: the type is stored outside the archetype, so adding or removing it is fast. Queries hand it out in chunks of
/// at most 64 rows.
pub const SP_SPARSE: u32 = 2;
/// A flag for a cache that is rebuilt from other state: checksums leave it out, and forks and loads get its default.
pub const SP_DERIVED: u32 = 4;
/// A flag for a relation: the entities in its fields are its targets, and sp_get_sources finds the entities that point
/// to a target. It is sparse and tracked, and can be changed only by sp_insert. When a target dies, its handle becomes
/// zero. The component is removed when its last target dies.
pub const SP_RELATION: u32 = 8;
/// A flag for a relation whose source dies with its target, and is transferred to other spaces with it.
pub const SP_BOUND_RELATION: u32 = 16;
/// A flag: a space stores only a pointer to the struct, so the struct never moves and may point into itself. In
/// sp_type_desc, `size`, `alignment` and `fields` describe the struct. Everywhere else, including the copy and drop
/// functions, a value is the pointer.
pub const SP_BOXED: u32 = 32;
/// A flag for a type that a binding defines automatically on first use. If a type with the same `key` exists, that type
/// is returned. Otherwise a number is added to the name if that is needed to make it unique.
pub const SP_IMPLICIT: u32 = 64;

/// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
pub type sp_copy_fn =
    Option<unsafe extern "C" fn(to: *mut c_void, from: *const c_void, count: usize, user: User)>;
/// Frees what `count` values own. It is also called on default values.
pub type sp_drop_fn = Option<unsafe extern "C" fn(values: *mut c_void, count: usize, user: User)>;
/// Makes `count` values at `to`: copies of those at `from`, or defaults if that is null. If it fails, it leaves none,
/// and the call that needed them returns SP_PANIC.
pub type sp_make_fn = Option<
    unsafe extern "C" fn(
        to: *mut c_void,
        from: *const c_void,
        count: usize,
        user: User,
    ) -> sp_status,
>;

/// Describes a C struct to sp_type_define.
///
/// Checksums and saves see only its fields, and match them by name, also with those of a Rust struct. Bytes that
/// are in no field, beyond padding, are an error: list them as SP_SKIPPED. A type that has a size and no fields cannot be
/// saved or compared, unless it is SP_DERIVED. Values are moved by memcpy, so none may point into itself unless it is
/// SP_BOXED.
#[repr(C)]
pub struct sp_type_desc {
    /// sizeof(sp_type_desc).
    pub struct_size: usize,
    /// The name under which it is saved.
    pub name: Text,
    /// Its sizeof, or 0 for a marker.
    pub size: usize,
    /// Its alignof. With 0, that is the largest power of two up to 64 that divides the size.
    pub alignment: usize,
    /// The struct's members, up to 256.
    pub fields: *const sp_field,
    /// The length of `fields`.
    pub field_count: usize,
    /// The default value, which must own nothing, or null for all zeros.
    pub default_value: *const c_void,
    /// Makes deep copies for forks and restores, if the type owns memory. With `drop` but no `copy`, a space that has
    /// the type cannot fork.
    pub copy: sp_copy_fn,
    /// The destructor, if the type owns memory. A value that is passed to a call that succeeds then belongs to the
    /// library.
    pub drop: sp_drop_fn,
    /// Passed to the type's functions. It must stay valid as long as any value of the type exists.
    pub user: User,
    /// Flags such as SP_TRACKED, combined with `|`, or 0.
    pub flags: u32,
    /// Must be zero.
    pub reserved: u32,
    /// In place of `default_value`, for a type whose default owns something.
    pub make_default: sp_make_fn,
    /// In place of `copy`, for a copy that can fail.
    pub make_copy: sp_make_fn,
    /// Identifies the shared library that has these functions, or is null: see sp_unload.
    pub owner: User,
    /// Null, or the type's name in its own programming language. A definition with SP_IMPLICIT finds the type by this
    /// key.
    pub key: Text,
}

/// One value of a type or, for sp_spawn_batch, an array of them. SP_VALUE fills it in.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_value {
    /// The type of the value.
    pub r#type: sp_type,
    /// The sizeof of one value, to be checked against the type's.
    pub size: usize,
    /// The value, or null for the type's default. With null, `size` is ignored.
    pub data: *const c_void,
}

pub(crate) struct Known {
    pub ty: ComponentType,
    pub layout: Option<Defined>,
}

/// The description of a type that the program has defined, as opposed to one that is built into the library.
pub(crate) struct Defined {
    pub struct_type: StructType,
    /// The alignment that it has within another struct.
    pub alignment: usize,
    size: usize,
    flags: u32,
    has_key: bool,
    code: Arc<Code<Functions>>,
}

#[derive(Clone, Copy)]
struct Functions {
    copy: sp_copy_fn,
    drop: sp_drop_fn,
    make_default: sp_make_fn,
    make_copy: sp_make_fn,
    user: User,
}

struct Entry {
    /// The low 16 bits are the entry's position. For a type that the program has defined, the higher bits come from the
    /// salt (a random number for each copy of this library), so that another copy of the library rejects the number.
    number: sp_type,
    known: Known,
}

const PAGE: usize = 256;

/// Every type, by its position, in pages that are allocated on demand. Reading takes no lock.
static KNOWN: [OnceLock<Box<[OnceLock<Entry>]>>; PAGE] = [const { OnceLock::new() }; PAGE];

/// A flat table of the first 4,096 types that have a C struct, with each one's number and size. It makes
/// `sp_get_pointer` faster than a lookup in [`KNOWN`] would.
static DIRECT: [OnceLock<(sp_type, usize, ComponentType)>; 4096] =
    [const { OnceLock::new() }; 4096];

struct Registry {
    numbers: HashMap<&'static str, sp_type>,
    keys: HashMap<String, sp_type>,
    types: Types,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| {
    // A load can create spaces after using only the registry, and the salt must be chosen before the first space is
    // created, because choosing it also randomises the ids of spaces.
    salt();
    let mut registry = Registry {
        numbers: HashMap::default(),
        keys: HashMap::default(),
        types: layers::saved_types(),
    };
    for (number, ty) in layers::numbered_types() {
        registry.add_at(number as usize, Known { ty, layout: None });
    }
    Mutex::new(registry)
});

impl Registry {
    fn add(&mut self, known: Known) -> sp_type {
        self.add_at(self.numbers.len() + layers::RESERVED_NUMBERS, known)
    }

    fn add_at(&mut self, position: usize, known: Known) -> sp_type {
        let mark =
            if known.layout.is_some() { (salt() as sp_type) << 16 >> 2 & !0xffff } else { 0 };
        let number = mark | position as sp_type;
        self.numbers.insert(known.ty.name(), number);
        if let Some(direct) = DIRECT.get(position)
            && layers::lacks_struct(number).is_none()
        {
            direct.get_or_init(|| (number, dynamic::layout(known.ty).size(), known.ty));
        }
        let page =
            KNOWN[position / PAGE].get_or_init(|| (0..PAGE).map(|_| OnceLock::new()).collect());
        page[position % PAGE].get_or_init(|| Entry { number, known });
        number
    }

    /// Looks up a type that the program has defined.
    fn defined(number: Option<&sp_type>) -> Option<(sp_type, &'static Defined)> {
        let entry = entry(*number?)?;
        Some((entry.number, entry.known.layout.as_ref()?))
    }

    /// The type that a description with SP_IMPLICIT stands for, if there is one already.
    fn find_implicit(&self, desc: &sp_type_desc, name: &str, key: &str) -> Result<Option<sp_type>> {
        let fits = |defined: &Defined| {
            defined.size == desc.size && (defined.flags ^ desc.flags) & SP_BOXED == 0
        };
        if let Some((number, defined)) = Self::defined(self.keys.get(key)) {
            if !fits(defined) {
                return fail(
                    SP_INVALID,
                    format_args!("{name} has another layout here than where it was first used"),
                );
            }
            return Ok(Some(number));
        }
        // A plain struct that C has defined under its own name is the same struct in C++.
        let from_c = Self::defined(self.numbers.get(name));
        Ok(from_c
            .filter(|(_, defined)| !defined.has_key && fits(defined))
            .map(|(number, _)| number))
    }

    fn define(&mut self, name: &str, new: Defined, key: Option<&str>) -> Result<sp_type> {
        let same = Self::defined(self.numbers.get(name))
            .filter(|(_, old)| old.struct_type == new.struct_type);
        if let Some((number, _)) = same {
            return Ok(number);
        }
        let earlier = Self::defined(key.and_then(|key| self.keys.get(key)));
        if earlier.is_some_and(|(_, earlier)| earlier.flags & SP_IMPLICIT != 0) {
            return fail(
                SP_INVALID,
                format_args!("the type {name:?} was used before it was defined: define it first"),
            );
        }
        if self.types.get(name).is_some() {
            return fail(SP_INVALID, format_args!("another type is called {name:?}"));
        }
        if self.numbers.len() + layers::RESERVED_NUMBERS == PAGE * PAGE {
            return fail(SP_INVALID, "there are too many types");
        }
        let ty = new.struct_type.clone().define();
        let ty =
            ty.or_else(|error| fail(SP_INVALID, format_args!("the type {name:?}: {error}")))?;
        self.types.insert(ty)?;
        Ok(self.add(Known { ty, layout: Some(new) }))
    }
}

/// All types that have been defined, for a load.
pub(crate) fn all_types() -> Types {
    REGISTRY.lock().types.clone()
}

#[inline]
fn entry(number: sp_type) -> Option<&'static Entry> {
    let position = number as usize % (PAGE * PAGE);
    let entry = KNOWN[position / PAGE].get()?.get(position % PAGE)?.get()?;
    (entry.number == number).then_some(entry)
}

#[inline]
pub(crate) fn known(number: sp_type) -> Result<&'static Known> {
    #[cold]
    fn first_use(number: sp_type) -> Result<&'static Known> {
        LazyLock::force(&REGISTRY);
        match entry(number) {
            Some(entry) => Ok(&entry.known),
            None => layers::no_such_type(number),
        }
    }
    entry(number).map_or_else(|| first_use(number), |entry| Ok(&entry.known))
}

/// As [`sized`], but it returns `None` in place of an error, and knows only the types in [`DIRECT`].
#[inline(always)]
pub(crate) fn plain_sized(number: sp_type, size: usize) -> Option<ComponentType> {
    let &(own_number, own_size, ty) = DIRECT[number as usize % DIRECT.len()].get()?;
    (own_number == number && own_size == size).then_some(ty)
}

/// Looks up a type whose values C is about to read or write, and checks that C has the right size for them.
#[inline]
pub(crate) fn sized(number: sp_type, size: usize) -> Result<&'static Known> {
    let known = known(number)?;
    match dynamic::layout(known.ty).size() {
        _ if let Some(reason) = layers::lacks_struct(number) => fail(SP_INVALID, reason),
        own if own == size => Ok(known),
        own => wrong_size(known.ty, own, size),
    }
}

#[cold]
fn wrong_size<T>(ty: ComponentType, own: usize, given: usize) -> Result<T> {
    fail(SP_INVALID, format_args!("{ty:?} has {own} bytes, and not {given}"))
}

impl sp_value {
    #[inline]
    pub(crate) fn check(self) -> Result<ComponentType> {
        if self.data.is_null() {
            return Ok(known(self.r#type)?.ty);
        }
        Ok(sized(self.r#type, self.size)?.ty)
    }

    /// Takes ownership of the value. The call must not fail afterwards, or C would think that it still owns the value.
    ///
    /// # Safety
    /// The contract.
    pub(crate) unsafe fn take(self) -> Result<AnyComponent> {
        match self.check()? {
            ty if self.data.is_null() => Ok(AnyComponent::from_value(ty, &Value::None)?),
            // SAFETY: the caller's contract, and the size is right.
            ty => Ok(layers::completed(unsafe { dynamic::take(ty, self.data.cast()) }?)),
        }
    }
}

/// Copies a value of `size` bytes out to C.
///
/// # Safety
/// `from` has that many bytes, and so has `out` unless it is null.
pub(crate) unsafe fn copy_out(from: *const u8, out: *mut c_void, size: usize) -> Result {
    match size {
        0 => {}
        _ if out.is_null() => return null("out"),
        // SAFETY: the caller's contract.
        _ => unsafe { from.copy_to(out.cast(), size) },
    }
    Ok(())
}

impl Functions {
    /// Makes copies, or defaults if `from` is null. The ECS cannot handle a failure here, so a failure unwinds.
    ///
    /// # Safety
    /// `to` has room for `count` values of the type, and `from` is null or points to that many.
    unsafe fn make(code: &Code<Self>, name: &str, to: *mut u8, from: *const u8, count: usize) {
        let (to, from) = (to.cast(), from.cast::<c_void>());
        // SAFETY: the caller's contract.
        let outcome = unsafe {
            match code.current() {
                Some(Self { make_default: Some(make), user, .. }) if from.is_null() => {
                    returned(make(to, from, count, user))
                }
                Some(Self { make_copy: Some(make), user, .. }) if !from.is_null() => {
                    returned(make(to, from, count, user))
                }
                Some(Self { copy: Some(copy), user, .. }) if !from.is_null() => {
                    return copy(to, from, count, user);
                }
                _ => fail(
                    SP_INVALID,
                    format_args!("the library that defined {name} was unloaded: define it again"),
                ),
            }
        };
        outcome.unwrap_or_else(|failure| failure.unwind());
    }
}

impl sp_type_desc {
    /// The size of this struct in the first release. Programs of that release are not checked for bytes that are in no
    /// field.
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, reserved) + 4;

    fn functions(&self) -> Functions {
        let Self { copy, drop, make_default, make_copy, user, .. } = *self;
        Functions { copy, drop, make_default, make_copy, user }
    }

    /// Sets a type's copy, default and drop functions. They forward to whichever library's code is loaded at the time.
    fn with_code(&self, mut ty: StructType, name: &str, code: &Arc<Code<Functions>>) -> StructType {
        let share = || (code.clone(), name.to_owned());
        if self.copy.is_some() || self.make_copy.is_some() {
            let (code, name) = share();
            // SAFETY: the ECS passes values of this type.
            ty = ty.on_copy(move |from, to, count| unsafe {
                Functions::make(&code, &name, to, from, count)
            });
        }
        if self.make_default.is_some() {
            let (code, name) = share();
            // SAFETY: as above.
            ty = ty.on_default(move |to, count| unsafe {
                Functions::make(&code, &name, to, std::ptr::null(), count)
            });
        }
        if self.drop.is_some() {
            let code = code.clone();
            ty = ty.on_drop(move |values, count| {
                if let Some(Functions { drop: Some(drop), user, .. }) = code.current() {
                    // SAFETY: as above.
                    unsafe { drop(values.cast(), count, user) };
                }
            });
        }
        ty
    }

    /// # Safety
    /// The contract.
    unsafe fn resolve(&self, name: &str) -> Result<Defined> {
        let Self { size, flags, .. } = *self;
        let natural = if size == 0 { 1 } else { 1 << size.trailing_zeros().min(6) };
        let layout = Layout::from_size_align(
            size,
            if self.alignment == 0 { natural } else { self.alignment },
        );
        let layout =
            layout.or_else(|_| fail(SP_INVALID, "the size or the alignment is not possible"))?;
        let (mut coverage, code) = (Coverage::default(), Code::new());
        // SAFETY: the caller's contract.
        let fields = unsafe { list(self.fields, self.field_count, "fields") }?;
        let mut ty =
            self.with_code(coverage.add(StructType::new(name, layout), fields)?, name, &code);
        let alignment = if self.alignment == 0 { coverage.alignment() } else { self.alignment };
        if self.struct_size > Self::FIRST_SIZE
            && let Some(gap) = coverage.first_gap(size, alignment)
        {
            let (first, last) = (gap.start, gap.end - 1);
            let advice = "list the member that is there, or declare it as SP_SKIPPED";
            return fail(
                SP_INVALID,
                format_args!(
                    "the type {name:?}: bytes {first} to {last} are in no field: {advice}"
                ),
            );
        }
        if !self.default_value.is_null() {
            // SAFETY: the caller's contract.
            ty = ty
                .default_bytes(unsafe { list(self.default_value.cast(), size, "default_value") }?);
        }
        for flag in (0..u32::BITS).map(|bit| self.flags & 1 << bit) {
            ty = match flag {
                0 | SP_IMPLICIT => ty,
                // SAFETY: the contract.
                SP_BOXED => unsafe { ty.boxed() },
                SP_TRACKED => ty.tracked(),
                crate::lookups::SP_INDEXED => ty.indexed(),
                SP_SPARSE => ty.sparse(),
                SP_DERIVED => ty.derived(),
                SP_RELATION => ty.relation(TargetDeath::Remove),
                SP_BOUND_RELATION => ty.relation(TargetDeath::Despawn),
                _ => return fail(SP_INVALID, format_args!("there is no flag {flag}")),
            };
        }
        let has_key = self.key.optional("key")?.is_some();
        let ty = crate::migrations::with_history(name, ty);
        Ok(Defined { struct_type: ty, alignment, size, flags, has_key, code })
    }
}

/// Defines a type. Defining it again with the same name, layout, fields and flags returns the same type, which keeps
/// its first `default_value` and uses the latest functions. A library that has been reloaded must do that. Any other
/// use of a name that is taken is an error. There can be 65,000 types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_type_define(
    desc: *const sp_type_desc,
    out: Option<&mut MaybeUninit<sp_type>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let desc = unsafe { growable(desc, sp_type_desc::FIRST_SIZE) }?;
        let (name, key, out) =
            (desc.name.get("name")?, desc.key.optional("key")?, given(out, "out")?);
        let mut registry = REGISTRY.lock();
        let (mut unique, mut found) = (name.to_owned(), None);
        if desc.flags & SP_IMPLICIT != 0 {
            found = registry.find_implicit(&desc, name, given(key, "key")?)?;
            let mut numbered = (2_u32..).map(|number| format!("{name} ({number})"));
            while registry.types.get(&unique).is_some() {
                unique = numbered.next().expect("there are fewer types than numbers");
            }
        }
        let number = match found {
            Some(number) => number,
            // SAFETY: the contract.
            None => registry.define(&unique, unsafe { desc.resolve(&unique) }?, key)?,
        };
        // A definition without functions, such as that of a plug-in that only reads, leaves the existing functions in
        // place.
        if let Some((_, defined)) = Registry::defined(Some(&number))
            && (desc.drop.is_some()
                || desc.copy.is_some()
                || desc.make_default.is_some()
                || desc.make_copy.is_some())
        {
            defined.code.provide(desc.owner, desc.functions());
        }
        registry.keys.extend(key.map(|key| (key.to_owned(), number)));
        out.write(number);
        Ok(())
    })
}

/// Finds a type by its name, or else by its key.
#[unsafe(no_mangle)]
pub extern "C" fn sp_type_find(name: Text, out: Option<&mut MaybeUninit<sp_type>>) -> sp_status {
    call(|| {
        let (name, out, registry) = (name.get("name")?, given(out, "out")?, REGISTRY.lock());
        let Some(&number) = registry.numbers.get(name).or(registry.keys.get(name)) else {
            return fail(SP_NOT_FOUND, format_args!("no type is called {name:?}"));
        };
        out.write(number);
        Ok(())
    })
}
