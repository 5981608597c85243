//! Comparing two values of a type, including the fields that serde skips.
//!
//! serde does not report that it skips a field, but a derived `PartialEq` or `Debug` covers every
//! field. So those traits can show that a value has lost something in a round trip through serde.

use std::any::Any;
use std::fmt::Debug;
use std::marker::PhantomData;

/// Says whether two values are alike. It panics unless they have the type that it was made for.
pub type Comparison = fn(&dyn Any, &dyn Any) -> bool;

/// The comparisons that a type has: by [`ByEquality`] and by [`ByDebug`].
pub type Likeness = [Option<Comparison>; 2];

/// A probe type: `COMPARE` is `Some` if `T` has `PartialEq`, and otherwise resolves to [`Incomparable::COMPARE`].
pub struct ByEquality<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same item as in `Incomparable`")]
impl<T: PartialEq + 'static> ByEquality<T> {
    pub const COMPARE: Option<Comparison> = Some(|a, b| typed::<T>(a) == typed::<T>(b));
}

/// Like [`ByEquality`], for a comparison of the `Debug` output.
pub struct ByDebug<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same item as in `Incomparable`")]
impl<T: Debug + 'static> ByDebug<T> {
    pub const COMPARE: Option<Comparison> = Some(|a, b| print_alike(typed::<T>(a), typed::<T>(b)));
}

/// The fallback that `COMPARE` resolves to for a type that lacks the trait.
pub trait Incomparable {
    /// The comparison, if the type has the trait for it.
    const COMPARE: Option<Comparison> = None;
}

impl<T: ?Sized> Incomparable for ByEquality<T> {}
impl<T: ?Sized> Incomparable for ByDebug<T> {}

/// Whether a comparison distinguishes a value from its `twin`, which is a copy made through serde.
///
/// A NaN, or a default that reads the clock, makes any two values differ. So a comparison counts only if `is_fair`
/// returns true for it. The caller's `is_fair` checks that the comparison finds two separately decoded copies
/// equal.
pub(crate) fn tells_apart(
    likeness: Likeness,
    (value, twin): (&dyn Any, &dyn Any),
    is_fair: impl Fn(Comparison) -> bool,
) -> bool {
    likeness.into_iter().flatten().any(|are_alike| !are_alike(value, twin) && is_fair(are_alike))
}

pub(super) fn typed<T: Any>(value: &dyn Any) -> &T {
    value.downcast_ref().expect("a type's functions are given its own values")
}

/// Whether two values have the same `Debug` output. The order of lines is ignored, since two equal
/// hash maps print their entries in different orders.
fn print_alike(a: &dyn Debug, b: &dyn Debug) -> bool {
    let texts = [a, b].map(|value| format!("{value:#?}"));
    let [a_lines, b_lines] = texts.each_ref().map(|text| {
        let mut lines = Vec::from_iter(text.lines());
        lines.sort_unstable();
        lines
    });
    a_lines == b_lines
}
