//! Tracks which shared library each callback belongs to, so that no callback is called after its library is unloaded.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};

use ahash::HashMap;
use parking_lot::{Mutex, RwLock};

use crate::pointers::User;

/// Frees the data behind a `user` pointer.
pub type sp_release_fn = Option<unsafe extern "C" fn(user: User)>;

/// One load of a shared library. A later load gets a new `Owner`, even at the same address.
#[derive(Default)]
pub(crate) struct Owner {
    is_unloaded: AtomicBool,
    /// The `user` pointers that this library's code has yet to release, by the number of each [`Attachment`].
    attached: Mutex<HashMap<u64, (User, unsafe extern "C" fn(User))>>,
}

static LOADED: LazyLock<Mutex<HashMap<usize, Arc<Owner>>>> = LazyLock::new(Mutex::default);

impl Owner {
    fn at(address: User) -> Arc<Self> {
        LOADED.lock().entry(address.address()).or_default().clone()
    }

    fn is_loaded(&self) -> bool {
        !self.is_unloaded.load(Acquire)
    }
}

/// The function pointers of one type, from each library that has defined the type.
pub(crate) struct Code<Functions>(RwLock<Vec<(Arc<Owner>, Functions)>>);

impl<Functions: Copy> Code<Functions> {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(RwLock::default()))
    }

    pub(crate) fn provide(&self, owner: User, functions: Functions) {
        let (owner, mut all) = (Owner::at(owner), self.0.write());
        all.retain(|(other, _)| other.is_loaded() && !Arc::ptr_eq(other, &owner));
        all.push((owner, functions));
    }

    /// The functions from the library that defined the type most recently, among those that are still loaded.
    pub(crate) fn current(&self) -> Option<Functions> {
        self.0
            .read()
            .iter()
            .rev()
            .find(|(owner, _)| owner.is_loaded())
            .map(|&(_, functions)| functions)
    }
}

/// A `user` pointer that is released when this is dropped, or earlier if its code is unloaded.
pub(crate) struct Attachment {
    number: u64,
    user: User,
    owner: Arc<Owner>,
}

impl Attachment {
    pub(crate) fn new(user: User, release: sp_release_fn, owner: User) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (number, owner) = (MADE.fetch_add(1, Relaxed), Owner::at(owner));
        owner.attached.lock().extend(release.map(|release| (number, (user, release))));
        Self { number, user, owner }
    }

    /// The pointer, unless its code has been unloaded.
    pub(crate) fn get(&self) -> Option<User> {
        self.owner.is_loaded().then_some(self.user)
    }

    /// As [`get`](Self::get), but the caller takes ownership, so the pointer will not be released.
    pub(crate) fn take(self) -> Option<User> {
        self.owner.attached.lock().remove(&self.number);
        self.get()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // The lock must be free again when the function runs, since that may call the library.
        let attached = self.owner.attached.lock().remove(&self.number);
        if let Some((user, release)) = attached {
            // SAFETY: the contract, and the library that `release` belongs to has not been unloaded.
            unsafe { release(user) };
        }
    }
}

/// Call this before a shared library is unloaded. `owner` is the address that the library passed as `owner` elsewhere:
/// any address that is unique to it, such as that of one of its variables. Its hooks are released, and never called
/// again. Its types switch to the functions of another library that has defined them, or that does so later. Until then
/// their values cannot be copied or saved, and those that are dropped leak. No other call may be running the library's
/// code, and schedules that have its systems must be destroyed first.
#[unsafe(no_mangle)]
pub extern "C" fn sp_unload(owner: User) {
    if owner.address() == 0 {
        return;
    }
    let Some(owner) = LOADED.lock().remove(&owner.address()) else { return };
    owner.is_unloaded.store(true, Release);
    let attached = std::mem::take(&mut *owner.attached.lock());
    for (user, release) in attached.into_values() {
        // SAFETY: the contract, and the library that `release` belongs to stays loaded until this returns.
        unsafe { release(user) };
    }
}
