//! The part of a descriptor that turns values into [`Value`]s and back, whole or a field at a time.
//!
//! serde alone can only rebuild a whole value. That is slow for a script that changes one number,
//! and it resets whatever serde skips. So the derive also lists a struct's fields. The functions
//! here have the contract of those in `descriptor`.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::value::{Decoder, Value, ValueError};

type Read = Box<dyn Fn(*const u8) -> Result<Value, ValueError> + Send + Sync>;
type Write = Box<dyn Fn(*mut u8, Decoder<'_>) -> Result<(), ValueError> + Send + Sync>;
type Swap = Box<dyn Fn(*mut u8, *mut u8) + Send + Sync>;

/// Its closures take pointers on trust, so only the `erased` modules call them.
#[derive(Default)]
pub(crate) struct Reflection {
    pub encode: Option<Read>,
    /// Fills uninitialised memory, unless it fails.
    pub decode: Option<Write>,
    pub members: Vec<Member>,
    /// The names that `decode` takes, if the type is a struct; found out on first use.
    pub names: OnceLock<Option<&'static [&'static str]>>,
}

/// One field of a struct. Its closures take a pointer to the whole struct.
pub(crate) struct Member {
    pub role: Role,
    pub read: Option<Read>,
    /// Assigns to the field, unless it fails.
    pub write: Option<Write>,
    pub swap: Swap,
}

/// What serde makes of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It has this name and its own type's form, so it can be read and assigned by itself.
    Plain(&'static str),
    /// It is not read back.
    Skipped,
    /// It has a form of its own, or is private and may have invariants.
    Other,
}

impl Reflection {
    pub(crate) fn encode_as<T: Serialize>(&mut self) {
        // SAFETY: the module's contract.
        self.encode = Some(Box::new(|value| Value::of(unsafe { &*value.cast::<T>() })));
    }

    pub(crate) fn decode_as<T: DeserializeOwned>(&mut self) {
        self.decode = Some(Box::new(|to, input| {
            // SAFETY: the module's contract.
            T::deserialize(input).map(|value| unsafe { to.cast::<T>().write(value) })
        }));
    }
}

impl Member {
    /// A field of the type of `like`, at `offset` in a value that Rust has no type for.
    pub(crate) fn at<F: Serialize + DeserializeOwned + 'static>(
        offset: usize,
        role: Role,
        _like: &F,
    ) -> Self {
        let field =
            MemberOf::<F, F>::new(role, |field| field, |field| field).detect_serialize().member;
        let Self { read, write, swap, .. } = field;
        Self {
            role,
            read: read.map(|read| {
                Box::new(move |whole: *const u8| read(whole.wrapping_add(offset))) as Read
            }),
            write: write.map(|write| -> Write {
                Box::new(move |whole, input| write(whole.wrapping_add(offset), input))
            }),
            swap: Box::new(move |a, b| swap(a.wrapping_add(offset), b.wrapping_add(offset))),
        }
    }
}

/// Describes a field of type `F` in a `T`.
pub struct MemberOf<T, F> {
    member: Member,
    get: fn(&T) -> &F,
    get_mut: fn(&mut T) -> &mut F,
}

/// A field's description, which is right for `T`.
pub struct Described<T>(pub(crate) Member, std::marker::PhantomData<fn(T) -> T>);

#[allow(missing_docs, reason = "only derived code calls these")]
impl<T: 'static, F: 'static> MemberOf<T, F> {
    pub fn new(role: Role, get: fn(&T) -> &F, get_mut: fn(&mut T) -> &mut F) -> Self {
        let swap: Swap = Box::new(move |a, b| {
            // SAFETY: the module's contract, for two different values.
            let (a, b) = unsafe { (&mut *a.cast::<T>(), &mut *b.cast::<T>()) };
            std::mem::swap(get_mut(a), get_mut(b));
        });
        Self { member: Member { role, read: None, write: None, swap }, get, get_mut }
    }

    pub fn detected(self) -> Described<T> {
        Described(self.member, std::marker::PhantomData)
    }
}

// Not `DeserializeOwned`: method lookup ignores lifetimes, so it would choose this for a
// `&'static str` and then fail to compile.
#[allow(missing_docs, reason = "only derived code calls this")]
impl<T: 'static, F: Serialize + Deserialize<'static> + 'static> MemberOf<T, F> {
    pub fn detect_serialize(mut self) -> Self {
        let Self { get, get_mut, .. } = self;
        // SAFETY: the module's contract.
        self.member.read = Some(Box::new(move |whole| Value::of(get(unsafe { &*whole.cast() }))));
        self.member.write = Some(Box::new(move |whole, input| {
            // SAFETY: the module's contract.
            F::deserialize(input).map(|field| *get_mut(unsafe { &mut *whole.cast() }) = field)
        }));
        self
    }
}
