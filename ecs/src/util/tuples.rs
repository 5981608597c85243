//! Repeats an implementation for each size of tuple.

/// Calls `$implement!(A a, B b, …)` for 1 to 12 pairs of a type name and a variable name.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        for_each_tuple!($implement [] A a, B b, C c, D d, E e, G g, H h, I i, J j, K k, L l, M m,);
    };
    ($implement:ident [$($done:tt)*]) => {};
    ($implement:ident [$($done:tt)*] $T:ident $t:ident, $($rest:tt)*) => {
        $implement!($($done)* $T $t);
        for_each_tuple!($implement [$($done)* $T $t,] $($rest)*);
    };
}

pub(crate) use for_each_tuple;
