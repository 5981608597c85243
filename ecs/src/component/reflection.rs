//! Reading and assigning one field of a struct as a [`Value`].
//!
//! serde alone can only rebuild a whole value. That is slow for a script that changes one number,
//! and it resets whatever serde skips. So the derive also lists a struct's fields.

use std::any::Any;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::outline::{Outline, Place};
use crate::value::{Decoder, Value, ValueError};

type Write = Box<dyn Fn(&mut dyn Any, Decoder<'_>) -> Result<(), ValueError> + Send + Sync>;
type Inspect<R> = Box<dyn Fn(&dyn Any) -> R + Send + Sync>;

/// One field of a struct.
///
/// Its closures take the field's *owner*, and panic if given another type. The owner is normally the struct itself.
/// A struct that is defined at run time has no Rust type, so there the owner is the field itself.
pub(crate) struct Member {
    pub role: Role,
    pub read: Option<Inspect<Result<Value, ValueError>>>,
    /// Assigns to the field, unless it fails.
    pub write: Option<Write>,
    pub(super) place: Inspect<Option<Place>>,
    pub(super) outline: Option<Inspect<Outline>>,
    /// The field's name in Rust, and the names that serde's attributes give it. The list is empty for the only
    /// field of a newtype or of a `#[serde(transparent)]` struct.
    pub(super) names: &'static [&'static str],
    /// Whether serde deserialises the field but never serialises it.
    pub is_unwritten: bool,
    /// Where the owner begins within the component.
    offset: usize,
    cast: fn(*mut u8) -> *mut dyn Any,
}

/// How serde treats a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The field has this name and is serialised as its own type, so it can be read and assigned
    /// separately.
    Plain(&'static str),
    /// The field is not deserialised.
    Skipped,
    /// The field has a custom serialisation, or is private and may have invariants.
    Other,
}

impl Member {
    /// A field of a run-time type. The last argument only supplies the field's type.
    pub(crate) fn at<F: Serialize + DeserializeOwned + 'static>(
        offset: usize,
        role: Role,
        _: &F,
    ) -> Self {
        let field = MemberOf::<F, F>::new(role, |field| field, |field| field);
        Self { offset, ..field.detect_serialize().member }
    }

    /// Whether serde may know the field by this name. Case and separators are ignored, since `rename_all` may have
    /// changed them.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase())
        }
        self.names.iter().any(|own| letters(own).eq(letters(name)))
    }

    /// The field's owner within the component at this address.
    #[inline]
    pub(crate) fn owner(&self, component: *mut u8) -> *mut dyn Any {
        (self.cast)(component.wrapping_add(self.offset))
    }
}

/// Describes a field of type `F` in a `T`.
pub struct MemberOf<T, F> {
    member: Member,
    get: fn(&T) -> &F,
    get_mut: fn(&mut T) -> &mut F,
}

/// The description of a field, with a marker that proves that it is a field of `T`.
pub struct Described<T>(pub(crate) Member, PhantomData<fn(T) -> T>);

/// Whether two values of an enum are the same variant. It is always true for a type that is not an
/// enum.
#[inline]
pub fn same_variant<T>(a: &T, b: &T) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

const OWNER: &str = "a member is given its own owner";

#[allow(missing_docs, reason = "only derived code calls these")]
impl<T: 'static, F: 'static> MemberOf<T, F> {
    pub fn new(role: Role, get: fn(&T) -> &F, get_mut: fn(&mut T) -> &mut F) -> Self {
        let member = Member {
            role,
            read: None,
            write: None,
            place: Box::new(move |owner| Place::of(get(owner.downcast_ref().expect(OWNER)))),
            outline: None,
            names: &[],
            is_unwritten: false,
            offset: 0,
            cast: |owner| owner.cast::<T>() as *mut dyn Any,
        };
        Self { member, get, get_mut }
    }

    pub fn named(mut self, names: &'static [&'static str], is_unwritten: bool) -> Self {
        (self.member.names, self.member.is_unwritten) = (names, is_unwritten);
        self
    }

    pub fn detected(self) -> Described<T> {
        Described(self.member, PhantomData)
    }
}

// Not `DeserializeOwned`: method lookup ignores lifetimes, so it would choose this for a
// `&'static str` and then fail to compile.
#[allow(missing_docs, reason = "only derived code calls this")]
impl<T: 'static, F: Serialize + Deserialize<'static> + 'static> MemberOf<T, F> {
    pub fn detect_serialize(mut self) -> Self {
        let Self { get, get_mut, .. } = self;
        self.member.read =
            Some(Box::new(move |owner| Value::of(get(owner.downcast_ref().expect(OWNER)))));
        self.member.outline =
            Some(Box::new(move |owner| Outline::of(get(owner.downcast_ref().expect(OWNER)))));
        self.member.write = Some(Box::new(move |owner, input| {
            input.read().map(|field| *get_mut(owner.downcast_mut().expect(OWNER)) = field)
        }));
        self
    }
}
