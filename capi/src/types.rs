//! Defining component types, and finding them by their numbers.

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{LazyLock, OnceLock};

use ahash::HashMap;
use parking_lot::Mutex;
use spaces_ecs::dynamic::{self, FieldType, StructType};
use spaces_ecs::{AnyComponent, ComponentType, Disabled, TargetDeath, Types, Value};
use spaces_render::Model;
use spaces_spatial::{Bounds, Transform};

use crate::pointers::{Text, User, given, growable, list, null};
use crate::status::{Result, SP_DEAD, SP_INVALID, SP_NOT_FOUND, call, fail, sp_status};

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

/// What a field holds.
pub type sp_kind = u32;

/// A `bool`.
pub const SP_BOOL: sp_kind = 1;
/// A signed integer of 1, 2, 4 or 8 bytes, or an enum.
pub const SP_INT: sp_kind = 2;
/// An unsigned integer of 1, 2, 4 or 8 bytes.
pub const SP_UINT: sp_kind = 3;
/// A `float` or a `double`.
pub const SP_FLOAT: sp_kind = 4;
/// An sp_entity. It follows its entity through transfers and saves.
pub const SP_ENTITY: sp_kind = 5;
/// A `char[N]` of text that ends at its first zero, if it has one. In Rust it is a `String`.
pub const SP_TEXT: sp_kind = 6;
/// A struct that has been defined as a type.
pub const SP_STRUCT: sp_kind = 7;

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

/// One member of a struct. SP_FIELD and SP_ARRAY fill it in.
#[repr(C)]
pub struct sp_field {
    /// Null in all fields of a type that is to match a Rust tuple struct.
    pub name: Text,
    /// Its offsetof.
    pub offset: usize,
    /// Its sizeof: that of the whole array, if it is one.
    pub size: usize,
    /// What it holds, or what its elements do.
    pub kind: sp_kind,
    /// For SP_STRUCT, which.
    pub inner: sp_type,
    /// How many elements it has, or 0 if it is no array.
    pub count: usize,
}

/// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
pub type sp_copy_fn =
    Option<unsafe extern "C" fn(to: *mut c_void, from: *const c_void, count: usize, user: User)>;
/// Frees what `count` values own. It is also given default values.
pub type sp_drop_fn = Option<unsafe extern "C" fn(values: *mut c_void, count: usize, user: User)>;

/// A C struct as a type.
///
/// Checksums and saves see only its fields, and match them by name, also with those of a Rust struct. A load
/// gives all other bytes their default. A type that has a size and no fields cannot be saved or compared, unless
/// it is SP_DERIVED. Values are moved by memcpy, so none may point into itself.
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
    layout: Option<StructType>,
}

const PAGE: usize = 256;

/// By number. Reading takes no lock.
static KNOWN: [OnceLock<Box<[OnceLock<Known>]>>; PAGE] = [const { OnceLock::new() }; PAGE];

struct Registry {
    numbers: HashMap<&'static str, sp_type>,
    types: Types,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| {
    let mut registry =
        Registry { numbers: HashMap::default(), types: spaces_render::add_types(Types::new()) };
    for (number, ty) in [
        (SP_TYPE_TRANSFORM, ComponentType::of::<Transform>()),
        (SP_TYPE_BOUNDS, ComponentType::of::<Bounds>()),
        (SP_TYPE_DISABLED, ComponentType::of::<Disabled>()),
        (SP_TYPE_MODEL, ComponentType::of::<Model>()),
    ] {
        assert_eq!(registry.add(Known { ty, layout: None }), number);
    }
    Mutex::new(registry)
});

impl Registry {
    fn add(&mut self, known: Known) -> sp_type {
        let number = self.numbers.len() + 1;
        self.numbers.insert(known.ty.name(), number as sp_type);
        let page =
            KNOWN[number / PAGE].get_or_init(|| (0..PAGE).map(|_| OnceLock::new()).collect());
        page[number % PAGE].get_or_init(|| known);
        number as sp_type
    }
}

/// All types that have been defined, for a load.
pub(crate) fn all_types() -> Types {
    REGISTRY.lock().types.clone()
}

#[inline]
pub(crate) fn known(number: sp_type) -> Result<&'static Known> {
    LazyLock::force(&REGISTRY);
    let page = KNOWN.get(number as usize / PAGE).and_then(OnceLock::get);
    let known = page.and_then(|page| page[number as usize % PAGE].get());
    known.map_or_else(|| fail(SP_DEAD, format_args!("no type has the number {number}")), Ok)
}

/// A type whose values C is about to read or write as structs of this size.
#[inline]
pub(crate) fn sized(number: sp_type, size: usize) -> Result<&'static Known> {
    let known = known(number)?;
    match dynamic::layout(known.ty).size() {
        _ if number == SP_TYPE_MODEL => fail(SP_INVALID, "Model has no C struct: use sp_set_model"),
        own if own == size => Ok(known),
        own => fail(SP_INVALID, format_args!("{:?} has {own} bytes, and not {size}", known.ty)),
    }
}

impl sp_value {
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
            ty => Ok(unsafe { dynamic::take(ty, self.data.cast()) }?),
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

impl sp_field {
    fn field_type(&self, name: &str) -> Result<FieldType> {
        let inner =
            || known(self.inner).ok()?.layout.clone().map(|it| FieldType::Struct(it.into()));
        let size = self.size / self.count.max(1);
        let by_size = |all: [FieldType; 4]| all.into_iter().find(|it| it.size() == size);
        let element = match self.kind {
            SP_BOOL => Some(FieldType::Bool),
            SP_INT => by_size([FieldType::I8, FieldType::I16, FieldType::I32, FieldType::I64]),
            SP_UINT => by_size([FieldType::U8, FieldType::U16, FieldType::U32, FieldType::U64]),
            SP_FLOAT => Some(if size == 8 { FieldType::F64 } else { FieldType::F32 }),
            SP_ENTITY => Some(FieldType::Entity),
            SP_TEXT => Some(FieldType::Text(size)),
            SP_STRUCT => inner(),
            _ => None,
        };
        let whole = element
            .map(|it| if self.count > 0 { FieldType::Array(it.into(), self.count) } else { it });
        whole.filter(|it| it.size() == self.size).map_or_else(
            || {
                fail(
                    SP_INVALID,
                    format_args!(
                        "the field {name:?} has {} bytes, which does not fit its kind and count",
                        self.size
                    ),
                )
            },
            Ok,
        )
    }
}

impl sp_type_desc {
    /// # Safety
    /// The contract.
    unsafe fn struct_type(&self, name: &str) -> Result<StructType> {
        let Self { size, user, .. } = *self;
        let natural = if size == 0 { 1 } else { 1 << size.trailing_zeros().min(6) };
        let layout = Layout::from_size_align(
            size,
            if self.alignment == 0 { natural } else { self.alignment },
        );
        let mut ty = StructType::new(
            name,
            layout.or_else(|_| fail(SP_INVALID, "the size or the alignment is not possible"))?,
        );
        // SAFETY: the caller's contract.
        for field in unsafe { list(self.fields, self.field_count, "fields") }? {
            let name = field.name.optional("name")?.unwrap_or_default();
            ty = ty.field(name, field.offset, field.field_type(name)?);
        }
        if !self.default_value.is_null() {
            // SAFETY: the caller's contract.
            ty = ty
                .default_bytes(unsafe { list(self.default_value.cast(), size, "default_value") }?);
        }
        if let Some(copy) = self.copy {
            // SAFETY: the core passes values of this type.
            ty = ty.on_copy(move |from, to, count| unsafe {
                copy(to.cast(), from.cast(), count, user)
            });
        }
        if let Some(drop) = self.drop {
            // SAFETY: as above.
            ty = ty.on_drop(move |values, count| unsafe { drop(values.cast(), count, user) });
        }
        for flag in (0..u32::BITS).map(|bit| self.flags & 1 << bit) {
            ty = match flag {
                0 => ty,
                SP_TRACKED => ty.tracked(),
                SP_SPARSE => ty.sparse(),
                SP_DERIVED => ty.derived(),
                SP_RELATION => ty.relation(TargetDeath::Remove),
                SP_BOUND_RELATION => ty.relation(TargetDeath::Despawn),
                _ => return fail(SP_INVALID, format_args!("there is no flag {flag}")),
            };
        }
        Ok(ty)
    }
}

/// Defines a type. The same name, layout, fields and flags give the same type again, with the first default and
/// functions. Any other use of a name that is taken is an error. There can be 65,000 types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_type_define(
    desc: *const sp_type_desc,
    out: Option<&mut MaybeUninit<sp_type>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let desc = unsafe { growable(desc, std::mem::offset_of!(sp_type_desc, reserved) + 4) }?;
        let (name, out) = (desc.name.get("name")?, given(out, "out")?);
        // SAFETY: the contract.
        let layout = unsafe { desc.struct_type(name) }?;
        let mut registry = REGISTRY.lock();
        let same =
            |&&number: &&sp_type| known(number).is_ok_and(|it| it.layout.as_ref() == Some(&layout));
        if let Some(&number) = registry.numbers.get(name).filter(same) {
            out.write(number);
            return Ok(());
        }
        if registry.types.get(name).is_some() {
            return fail(SP_INVALID, format_args!("another type is called {name:?}"));
        }
        if registry.numbers.len() + 1 == PAGE * PAGE {
            return fail(SP_INVALID, "there are too many types");
        }
        let ty = layout
            .clone()
            .define()
            .or_else(|error| fail(SP_INVALID, format_args!("the type {name:?}: {error}")))?;
        registry.types.insert(ty)?;
        out.write(registry.add(Known { ty, layout: Some(layout) }));
        Ok(())
    })
}

/// Finds a type by its name.
#[unsafe(no_mangle)]
pub extern "C" fn sp_type_find(name: Text, out: Option<&mut MaybeUninit<sp_type>>) -> sp_status {
    call(|| {
        let (name, out, registry) = (name.get("name")?, given(out, "out")?, REGISTRY.lock());
        let number = registry.numbers.get(name).copied();
        out.write(
            number.map_or_else(
                || fail(SP_NOT_FOUND, format_args!("no type is called {name:?}")),
                Ok,
            )?,
        );
        Ok(())
    })
}
