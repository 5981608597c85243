//! Components of every awkward kind, and a count of those that are alive.

use std::cell::Cell;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use spaces_ecs::ComponentType;
use spaces_ecs::prelude::*;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

/// How many [`Token`]s this thread has made and not dropped.
pub fn live_tokens() -> isize {
    LIVE.get()
}

/// Zero-sized, with a `Drop`.
#[derive(Component, Serialize, Deserialize)]
#[serde(from = "()")]
pub struct Token;

impl From<()> for Token {
    fn from((): ()) -> Self {
        LIVE.set(LIVE.get() + 1);
        Self
    }
}

impl Clone for Token {
    fn clone(&self) -> Self {
        ().into()
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        LIVE.set(LIVE.get() - 1);
    }
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Byte(pub u8);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
pub struct Watched(pub u8);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[repr(align(128))]
pub struct Wide(pub u8);

/// On the heap, so that a sanitizer sees a second drop.
#[derive(Component, Clone, Serialize, Deserialize)]
pub struct Owned(pub Box<u8>, pub Token);

impl Owned {
    pub fn new(value: u8) -> Self {
        Self(Box::new(value), ().into())
    }
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Link(pub Entity);

/// Sparse, tracked, and on the heap.
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(sparse, tracked)]
pub struct Rare(pub Owned);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse)]
pub struct Marker;

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse)]
#[repr(align(32))]
pub struct Aim(pub Entity);

/// Markers whose combinations make many tables, which then retire. The last is sparse.
pub static FLAGS: LazyLock<[ComponentType; 8]> = LazyLock::new(|| {
    std::array::from_fn(|bit| match bit {
        7 => ComponentType::define_sparse("Flag7", &[]).unwrap(),
        _ => ComponentType::define(&format!("Flag{bit}"), &[]).unwrap(),
    })
});

/// What hooks count: the `Owned`s and `Rare`s in the space.
#[derive(Component, Default)]
#[component(derived)]
pub struct Census(pub isize);
