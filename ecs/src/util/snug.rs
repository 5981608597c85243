//! Short lists that each of very many spaces has.

/// Appends without the room for four items that a vector would start with.
#[inline]
pub(crate) fn push_snugly<T>(list: &mut Vec<T>, item: T) {
    if list.len() < 4 {
        list.reserve_exact(1);
    }
    list.push(item);
}

/// The same, for an item that belongs at a position.
pub(crate) fn insert_snugly<T>(list: &mut Vec<T>, position: usize, item: T) {
    push_snugly(list, item);
    list[position..].rotate_right(1);
}
