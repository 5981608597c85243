//! A first-in, first-out list of closures, packed into one buffer.
//!
//! Each record is a header followed by the closure's bytes. Neither is aligned, since both are only
//! ever moved in and out. The read position advances past a record before its closure is called or
//! dropped, so that happens at most once.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

pub(crate) struct Deferred<W> {
    bytes: Vec<MaybeUninit<u8>>,
    /// The offset of the first record that has not been consumed.
    next: usize,
    len: usize,
    takes: std::marker::PhantomData<fn(&mut W)>,
}

struct Header<W> {
    /// Moves the closure out, then calls it, or drops it if the argument is `None`.
    consume: unsafe fn(*const MaybeUninit<u8>, Option<&mut W>),
    size: usize,
}

// The automatic `Send` and `Sync` are sound: the closures are `Send`, and `&self` gives no access
// to them.
impl<W> Deferred<W> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn has_memory(&self) -> bool {
        self.bytes.capacity() > 0
    }

    #[inline]
    pub(crate) fn push<F: FnOnce(&mut W) + Send + 'static>(&mut self, closure: F) {
        let header = Header::<W> {
            consume: |bytes, world| {
                // SAFETY: `consume_next` passes the bytes written below, once.
                let closure = unsafe { bytes.cast::<F>().read_unaligned() };
                world.map(closure);
            },
            size: size_of::<F>(),
        };
        let size = size_of::<Header<W>>() + header.size;
        self.bytes.reserve(size);
        // SAFETY: both writes are within the capacity just reserved, and any bytes are valid as
        // `MaybeUninit`.
        unsafe {
            let record = self.bytes.as_mut_ptr().add(self.bytes.len());
            record.cast::<Header<W>>().write_unaligned(header);
            record.add(size_of::<Header<W>>()).cast::<F>().write_unaligned(closure);
            self.bytes.set_len(self.bytes.len() + size);
        }
        self.len += 1;
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.bytes.extend_from_slice(&other.bytes[other.next..]);
        self.len += std::mem::take(&mut other.len);
    }

    /// Calls the oldest closure, or drops it if `world` is `None`. Panics if the list is empty.
    #[inline]
    pub(crate) fn consume_next(&mut self, world: Option<&mut W>) {
        self.len = self.len.checked_sub(1).expect("there is a closure");
        // SAFETY: a fully written record begins at `next`, and `next` moves past it before it is consumed. Emptying the
        // vector leaves its bytes in place, and nothing can push while `self` is borrowed.
        unsafe {
            let record = self.bytes.as_ptr().add(self.next);
            let header = record.cast::<Header<W>>().read_unaligned();
            self.next += size_of::<Header<W>>() + header.size;
            if self.len == 0 {
                self.next = 0;
                self.bytes.set_len(0);
            }
            (header.consume)(record.add(size_of::<Header<W>>()), world);
        }
    }
}

impl<W> Default for Deferred<W> {
    fn default() -> Self {
        Self { bytes: Vec::new(), next: 0, len: 0, takes: std::marker::PhantomData }
    }
}

impl<W> Drop for Deferred<W> {
    #[inline]
    fn drop(&mut self) {
        while self.len > 0 {
            self.consume_next(None);
        }
    }
}
