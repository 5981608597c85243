//! Describing the fields of structs and containers, and checking that no member of a struct is left out.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};
use std::sync::{Arc, LazyLock};

use ahash::HashMap;
use parking_lot::Mutex;
use spaces_ecs::dynamic::{Container, Contents, FieldType, StructType};

use crate::containers::{Access, sp_container_functions};
use crate::handles::salt;
use crate::owners::Code;
use crate::pointers::{Text, User, given, growable, list};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};
use crate::types::{known, sp_type};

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
/// A type from sp_container_define.
pub const SP_CONTAINER: sp_kind = 8;
/// Bytes that are left out on purpose. Forks copy them, but checksums and saves ignore them, and a load gives them
/// their default.
pub const SP_SKIPPED: sp_kind = 9;

/// One member of a struct. SP_FIELD and SP_ARRAY fill it in.
#[repr(C)]
pub struct sp_field {
    /// The field's name. To match a Rust tuple struct, make it null in all fields.
    pub name: Text,
    /// Its offsetof.
    pub offset: usize,
    /// Its sizeof: that of the whole array, if it is one.
    pub size: usize,
    /// The kind of the field, or of its elements if it is an array.
    pub kind: sp_kind,
    /// For SP_STRUCT and SP_CONTAINER, the type of the struct or container.
    pub inner: sp_type,
    /// How many elements it has, or 0 if it is no array.
    pub count: usize,
}

/// What kind of container a type is.
pub type sp_shape = u32;

/// UTF-8 text, with no parts. In Rust it is a `String`.
pub const SP_SHAPE_STRING: sp_shape = 1;
/// One item or none. In Rust it is an `Option`.
pub const SP_SHAPE_OPTIONAL: sp_shape = 2;
/// Items in order. In Rust it is a `Vec`.
pub const SP_SHAPE_LIST: sp_shape = 3;
/// Sorted items, which hold no entity. In Rust it is a `BTreeSet`.
pub const SP_SHAPE_ORDERED_SET: sp_shape = 4;
/// Unordered items, which hold no entity. In Rust it is a `HashSet`.
pub const SP_SHAPE_UNORDERED_SET: sp_shape = 5;
/// Two parts: keys, which hold no entity, and values. In Rust it is a `BTreeMap` or a `HashMap`.
pub const SP_SHAPE_MAP: sp_shape = 6;
/// Its parts are stored inline, at their offsets, and it needs no functions. In Rust it is a tuple.
pub const SP_SHAPE_TUPLE: sp_shape = 7;
/// The same as its one part, and it needs no functions. It lets an array be the element of another.
pub const SP_SHAPE_ALIAS: sp_shape = 8;

/// Describes a container type, such as a list or a map, for use as a field. The functions of the struct that has the
/// field construct, copy and drop the container.
#[repr(C)]
pub struct sp_container_desc {
    /// sizeof(sp_container_desc).
    pub struct_size: usize,
    /// A name that distinguishes it from other containers of the same shape, size and parts. It is never saved.
    pub name: Text,
    /// What kind it is.
    pub shape: sp_shape,
    /// Must be zero.
    pub reserved: u32,
    /// Its sizeof.
    pub size: usize,
    /// Its alignof.
    pub alignment: usize,
    /// The types of its items: for a map, the key and the value. The names of these fields are ignored.
    pub parts: *const sp_field,
    /// The length of `parts`.
    pub part_count: usize,
    /// Identifies the shared library that has the functions, or is null: see sp_unload.
    pub owner: User,
    /// The functions that access its contents. The library copies this struct.
    pub functions: *const sp_container_functions,
}

struct DefinedContainer {
    ty: FieldType,
    alignment: usize,
    code: Arc<Code<sp_container_functions>>,
}

#[derive(Default)]
struct Containers {
    all: Vec<DefinedContainer>,
    by_name: HashMap<String, Vec<usize>>,
}

static CONTAINERS: LazyLock<Mutex<Containers>> = LazyLock::new(Mutex::default);

/// The `sp_type` number of the first container. It differs between copies of the library, and no component type has it.
fn first_container() -> sp_type {
    (salt() >> 32) as sp_type >> 1 | 1 << 30
}

impl sp_field {
    /// The field's type, and the alignment that a C compiler gives that type.
    fn resolve(&self, name: &str) -> Result<(FieldType, usize)> {
        let size = self.size / self.count.max(1);
        let scalar = |ty: FieldType| (ty, size);
        let by_size =
            |all: [FieldType; 4]| all.into_iter().find(|ty| ty.size() == size).map(scalar);
        let element = match self.kind {
            SP_BOOL => Some(scalar(FieldType::Bool)),
            SP_INT => by_size([FieldType::I8, FieldType::I16, FieldType::I32, FieldType::I64]),
            SP_UINT => by_size([FieldType::U8, FieldType::U16, FieldType::U32, FieldType::U64]),
            SP_FLOAT => Some(scalar(if size == 8 { FieldType::F64 } else { FieldType::F32 })),
            SP_ENTITY => Some((FieldType::Entity, align_of::<u64>())),
            SP_TEXT => Some((FieldType::Text(size), 1)),
            SP_STRUCT => {
                known(self.inner).ok().and_then(|known| known.layout.as_ref()).map(|inner| {
                    (FieldType::Struct(inner.struct_type.clone().into()), inner.alignment)
                })
            }
            SP_CONTAINER => {
                let position = self.inner.wrapping_sub(first_container()) as usize;
                CONTAINERS.lock().all.get(position).map(|inner| (inner.ty.clone(), inner.alignment))
            }
            _ => None,
        };
        if let Some((element, alignment)) = element {
            let whole =
                if self.count > 0 { FieldType::Array(element.into(), self.count) } else { element };
            if whole.size() == self.size {
                return Ok((whole, alignment));
            }
        }
        let size = self.size;
        fail(
            SP_INVALID,
            format_args!(
                "the field {name:?} has {size} bytes, which does not fit its kind and count"
            ),
        )
    }
}

/// The byte ranges of a struct that its fields cover.
#[derive(Default)]
pub(crate) struct Coverage {
    /// The offset, size and alignment of each field.
    stretches: Vec<(usize, usize, usize)>,
}

impl Coverage {
    /// Adds fields to a struct, apart from those that are skipped.
    pub(crate) fn add(&mut self, mut ty: StructType, fields: &[sp_field]) -> Result<StructType> {
        for field in fields {
            if field.kind == SP_SKIPPED {
                // The type of a skipped field is not known, so assume the largest alignment that its size allows.
                self.stretches.push((
                    field.offset,
                    field.size,
                    1 << field.size.trailing_zeros().min(3),
                ));
                continue;
            }
            let name = field.name.optional("name")?.unwrap_or_default();
            let (field_type, alignment) = field.resolve(name)?;
            self.stretches.push((field.offset, field.size, alignment));
            ty = ty.field(name, field.offset, field_type);
        }
        Ok(ty)
    }

    pub(crate) fn alignment(&self) -> usize {
        self.stretches.iter().map(|&(.., alignment)| alignment).max().unwrap_or(1)
    }

    /// The first gap that is too wide to be padding, in a struct that has fields.
    pub(crate) fn first_gap(
        &mut self,
        size: usize,
        alignment: usize,
    ) -> Option<std::ops::Range<usize>> {
        self.stretches.sort_unstable();
        // A field that lies outside the struct is reported by another check, so report no gap.
        if self.stretches.iter().any(|&(offset, own, _)| offset.saturating_add(own) > size) {
            return None;
        }
        let mut end = self.stretches.first().map(|_| 0_usize)?;
        for &(offset, size, alignment) in self.stretches.iter().chain(&[(size, 0, alignment)]) {
            if offset.saturating_sub(end) >= alignment {
                return Some(end..offset);
            }
            end = end.max(offset.saturating_add(size));
        }
        None
    }
}

impl sp_container_desc {
    /// # Safety
    /// The contract.
    unsafe fn field_type(&self, code: &Arc<Code<sp_container_functions>>) -> Result<FieldType> {
        // SAFETY: the caller's contract.
        let parts = unsafe { list(self.parts, self.part_count, "parts") }?;
        let types = parts.iter().map(|part| Ok(part.resolve("")?.0)).collect::<Result<Vec<_>>>()?;
        let Ok(layout) = Layout::from_size_align(self.size, self.alignment) else {
            return fail(SP_INVALID, "the size or the alignment is not possible");
        };
        let contents = match (self.shape, &types[..]) {
            (SP_SHAPE_STRING, []) => Contents::Text,
            (SP_SHAPE_OPTIONAL, [item]) => Contents::Optional(item.clone()),
            (SP_SHAPE_LIST, [item]) => Contents::List(item.clone()),
            (SP_SHAPE_ORDERED_SET, [item]) => Contents::OrderedSet(item.clone()),
            (SP_SHAPE_UNORDERED_SET, [item]) => Contents::UnorderedSet(item.clone()),
            (SP_SHAPE_MAP, [key, value]) => Contents::Map(key.clone(), value.clone()),
            (SP_SHAPE_ALIAS, [same]) => return Ok(same.clone()),
            (SP_SHAPE_TUPLE, [_, ..]) => {
                let add = |tuple: StructType, (part, ty): (&sp_field, _)| {
                    tuple.field("", part.offset, ty)
                };
                let tuple = parts.iter().zip(types).fold(StructType::new("", layout), add);
                return Ok(FieldType::Struct(tuple.into()));
            }
            (shape, _) => {
                return fail(
                    SP_INVALID,
                    format_args!("there is no shape {shape} with {} parts", parts.len()),
                );
            }
        };
        // SAFETY: the caller's contract.
        given(unsafe { self.functions.as_ref() }, "functions")?
            .check(self.shape == SP_SHAPE_STRING)?;
        let access = Arc::new(Access { code: code.clone(), pointers_per_entry: parts.len() });
        // SAFETY: by the contract, the functions are right for the shape and the parts.
        Ok(FieldType::Container(unsafe { Container::new(self.size, contents, access) }.into()))
    }
}

/// Defines a container, for the `inner` of a field of kind SP_CONTAINER. The same name, shape, size and parts give
/// the same one again, which then uses the latest functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_container_define(
    desc: *const sp_container_desc,
    out: Option<&mut MaybeUninit<sp_type>>,
) -> sp_status {
    call(|| {
        let first_size = offset_of!(sp_container_desc, functions) + size_of::<*const c_void>();
        // SAFETY: the contract.
        let desc = unsafe { growable(desc, first_size) }?;
        let (name, out, code) = (desc.name.get("name")?, given(out, "out")?, Code::new());
        // SAFETY: the contract.
        let (ty, functions) = unsafe { (desc.field_type(&code)?, desc.functions.as_ref()) };
        let Containers { all, by_name } = &mut *CONTAINERS.lock();
        let namesakes = by_name.entry(name.into()).or_default();
        let position =
            namesakes.iter().copied().find(|&other| all[other].ty == ty).unwrap_or_else(|| {
                namesakes.push(all.len());
                all.push(DefinedContainer { ty, alignment: desc.alignment, code });
                all.len() - 1
            });
        if let Some(&functions) = functions {
            all[position].code.provide(desc.owner, functions);
        }
        out.write(first_container() + position as sp_type);
        Ok(())
    })
}
