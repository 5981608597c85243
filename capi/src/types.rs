//! Defining component types, and finding them by their numbers.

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

/// A type of component, resource or event. It is good in every space, for as long as the process lives.
pub type sp_type = u32;

/// An sp_transform. It is tracked.
pub const SP_TYPE_TRANSFORM: sp_type = 1;
/// An sp_box around the entity, in its own coordinates. With a transform, it puts the entity into the index.
pub const SP_TYPE_BOUNDS: sp_type = 2;
/// A marker that hides an entity from every query that does not name it, and from culling.
pub const SP_TYPE_DISABLED: sp_type = 3;
/// What sp_set_model gives. It can be removed and filtered by, but has no C struct.
pub const SP_TYPE_MODEL: sp_type = 4;

/// Changes and removals are recorded, for 16 bytes an entity.
pub const SP_TRACKED: u32 = 1;
/// Adding or removing it moves no row. Queries hand it out in chunks of at most 64 rows.
pub const SP_SPARSE: u32 = 2;
/// It is rebuilt from other state: checksums leave it out, and forks and loads get its default.
pub const SP_DERIVED: u32 = 4;
/// Its entities are targets that know their sources. It is sparse and tracked, and changes only by sp_insert. A
/// target that is gone becomes zero, and the component goes with the last one.
pub const SP_RELATION: u32 = 8;
/// A relation whose source dies with its target, and moves to other spaces with it.
pub const SP_BOUND_RELATION: u32 = 16;
/// Each value is a pointer to the struct, which never moves and so may point into itself. The size, the alignment and
/// the fields of its description are the struct's. All other sizes, and all functions, deal with the pointers.
pub const SP_BOXED: u32 = 32;
/// The description only stands in for one that nobody has given. If its key has a type, that is the result. Otherwise
/// the name is made unique by a number.
pub const SP_IMPLICIT: u32 = 64;

/// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
pub type sp_copy_fn =
    Option<unsafe extern "C" fn(to: *mut c_void, from: *const c_void, count: usize, user: User)>;
/// Frees what `count` values own. It is also given default values.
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

/// A C struct as a type.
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
    /// Its members, up to 256.
    pub fields: *const sp_field,
    /// How many there are.
    pub field_count: usize,
    /// A value that owns nothing, or null for all zeros.
    pub default_value: *const c_void,
    /// For forks and restores, if it owns something. With `drop` alone, a space that has the type cannot fork.
    pub copy: sp_copy_fn,
    /// If it owns something. A value that is passed to a call that succeeds then belongs to the library.
    pub drop: sp_drop_fn,
    /// For `copy` and `drop`. It must last as long as any value does.
    pub user: User,
    /// SP_TRACKED and its kin, or 0.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
    /// In place of `default_value`, for a type whose default owns something.
    pub make_default: sp_make_fn,
    /// In place of `copy`, for a copy that can fail.
    pub make_copy: sp_make_fn,
    /// Whose code the functions are, or null: see sp_unload.
    pub owner: User,
    /// Null, or what the type is called in its own language. Libraries that use it with SP_IMPLICIT find it by that.
    pub key: Text,
}

/// One value of a type or, for sp_spawn_batch, an array of them. SP_VALUE fills it in.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_value {
    /// Its type.
    pub r#type: sp_type,
    /// The sizeof of one value, to be checked against the type's.
    pub size: usize,
    /// Null for the type's default, with which the size does not matter.
    pub data: *const c_void,
}

pub(crate) struct Known {
    pub ty: ComponentType,
    pub layout: Option<Defined>,
}

/// What is known of a program's own type.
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
    /// Above its position, that of a program's type has bits that differ between copies of the library.
    number: sp_type,
    known: Known,
}

const PAGE: usize = 256;

/// By number. Reading takes no lock.
static KNOWN: [OnceLock<Box<[OnceLock<Entry>]>>; PAGE] = [const { OnceLock::new() }; PAGE];

/// The number and the size of each of the first types that have a C struct, for the calls that a loop makes.
static DIRECT: [OnceLock<(sp_type, usize, ComponentType)>; 4096] =
    [const { OnceLock::new() }; 4096];

struct Registry {
    numbers: HashMap<&'static str, sp_type>,
    keys: HashMap<String, sp_type>,
    types: Types,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| {
    // A load makes spaces, and the first use of the salt must come before the first of those.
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

    /// A program's own type, by its number.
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

/// As [`sized`], but it makes no error, and knows only the types that are in [`DIRECT`].
#[inline(always)]
pub(crate) fn plain_sized(number: sp_type, size: usize) -> Option<ComponentType> {
    let &(own_number, own_size, ty) = DIRECT[number as usize % DIRECT.len()].get()?;
    (own_number == number && own_size == size).then_some(ty)
}

/// A type whose values C is about to read or write as structs of this size.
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
        if self.data.is_null() { known(self.r#type) } else { sized(self.r#type, self.size) }
            .map(|it| it.ty)
    }

    /// Takes the value over, so nothing may fail after this.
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
    /// Makes copies, or with null makes defaults. The core cannot be told that this has failed, so it unwinds.
    ///
    /// # Safety
    /// As the core promises for the functions of a type.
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
    /// The size of the struct in the first release, which let any bytes be in no field.
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, reserved) + 4;

    fn functions(&self) -> Functions {
        let Self { copy, drop, make_default, make_copy, user, .. } = *self;
        Functions { copy, drop, make_default, make_copy, user }
    }

    /// Makes a struct use whichever functions are in `code` at the time.
    fn with_code(&self, mut ty: StructType, name: &str, code: &Arc<Code<Functions>>) -> StructType {
        let share = || (code.clone(), name.to_owned());
        if self.copy.is_some() || self.make_copy.is_some() {
            let (code, name) = share();
            // SAFETY: the core passes values of this type.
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

/// Defines a type. The same name, layout, fields and flags give the same type again, with the first `default_value`
/// and the latest functions, so a library that has been reloaded defines its types again. Any other use of a name that is taken is an error. There can be 65,000 types.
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
        // A description without functions, such as that of a plug-in that only reads, takes none away.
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
        let number = registry.numbers.get(name).or(registry.keys.get(name)).copied();
        out.write(
            number.map_or_else(
                || fail(SP_NOT_FOUND, format_args!("no type is called {name:?}")),
                Ok,
            )?,
        );
        Ok(())
    })
}
