//! Growing short lists without spare capacity, to save memory where each of very many spaces has such a list.

/// Appends an item, without allocating the capacity of four that a `Vec` would start with.
#[inline]
pub(crate) fn push_snugly<T>(list: &mut Vec<T>, item: T) {
    if list.len() < 4 {
        list.reserve_exact(1);
    }
    list.push(item);
}

/// Like [`push_snugly`], but inserts the item at a position.
pub(crate) fn insert_snugly<T>(list: &mut Vec<T>, position: usize, item: T) {
    push_snugly(list, item);
    list[position..].rotate_right(1);
}
