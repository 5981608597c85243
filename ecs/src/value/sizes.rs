//! Detects structs that have fields that serde skips.
//!
//! serde does not say that a struct has a field marked `#[serde(skip)]`. But a decoder sees the type of
//! the struct and of each field that it reads, so it can tell when the struct is too large for them.
//! A skipped field that is small enough to lie in the others' padding is not noticed.

use std::alloc::Layout;
use std::any::{TypeId, type_name};
use std::cell::RefCell;

use serde::de::Visitor;

/// What a [decoder](super::Decoder::measuring) has learned about the structs that it made.
#[derive(Default)]
pub(crate) struct Sizes {
    /// The layouts of the fields read so far in the structs that are still being decoded, outermost
    /// first.
    fields: RefCell<Vec<Layout>>,
    structs: RefCell<Vec<Measured>>,
}

struct Measured {
    ty: TypeId,
    /// What serde calls the struct.
    name: &'static str,
    hides_state: bool,
}

impl Sizes {
    /// Whether the decoder has built this type as a struct with a derived `Deserialize`. That is false for an
    /// untagged or internally tagged enum, although its variants serialise as structs do.
    pub(crate) fn is_struct(&self, ty: TypeId) -> bool {
        self.structs.borrow().iter().any(|measured| measured.ty == ty)
    }

    /// Whether some struct that serde calls `name` seems to have skipped fields, because it is too large for the
    /// fields that were read. The struct must have been too large in each of its decoded values, since a single
    /// value may just have omitted an optional field.
    pub(crate) fn hides_state(&self, name: &str) -> bool {
        self.structs.borrow().iter().any(|measured| measured.name == name && measured.hides_state)
    }

    pub(super) fn mark(&self) -> Mark<'_> {
        Mark { sizes: self, start: self.fields.borrow().len() }
    }
}

/// The point at which the decoder began to read a field or a struct.
pub(super) struct Mark<'a> {
    sizes: &'a Sizes,
    start: usize,
}

impl Mark<'_> {
    pub(super) fn end_field(self, layout: Layout) {
        let mut fields = self.sizes.fields.borrow_mut();
        fields.truncate(self.start);
        fields.push(layout);
    }

    /// Measures the struct that the visitor `V` has just made. `name` is empty for an enum variant, which is not
    /// measured.
    pub(super) fn end_struct<'de, V: Visitor<'de>>(self, name: &'static str) {
        // Only derived visitors, which serde calls `__Visitor`, count. A hand-written one may make a type that is
        // larger than its fields for other reasons, such as a padded matrix.
        if !name.is_empty() && type_name::<V>().contains("::__Visitor") {
            self.measure(typeid::of::<V::Value>(), name, Layout::new::<V::Value>());
        }
    }

    fn measure(self, ty: TypeId, name: &'static str, whole: Layout) {
        let fields = self.sizes.fields.borrow_mut().split_off(self.start);
        // The compiler leaves no gaps between fields, unless the struct is `repr(C)`.
        let reordered = fields.iter().map(Layout::size).sum();
        let in_order = fields
            .iter()
            .fold(0, |end: usize, field| end.next_multiple_of(field.align()) + field.size());
        let fills = |size: usize| size.next_multiple_of(whole.align()) == whole.size();
        let hides_state = !fills(reordered) && !fills(in_order);

        let mut structs = self.sizes.structs.borrow_mut();
        match structs.iter_mut().find(|measured| measured.ty == ty) {
            Some(measured) => measured.hides_state &= hides_state,
            None => structs.push(Measured { ty, name, hides_state }),
        }
    }
}
