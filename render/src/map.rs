//! The hash map for small keys of this process's own making. No result depends on its order.

use std::collections::HashMap;

pub(crate) type Map<K, V> = HashMap<K, V, foldhash::fast::FixedState>;
