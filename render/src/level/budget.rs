//! Keeps the cost of a level in proportion to the size of its files.
//!
//! A small file can demand a great deal of memory or time: by claiming a large count, by using one
//! accessor or image many times over, or by compression. So any work that is not plainly linear in
//! the file's size is charged to this budget before it is done.

use std::cell::Cell;

use super::error::{Fault, refuse};

pub(super) struct Budget {
    bytes: Cell<usize>,
    pixels: Cell<usize>,
    /// How many more input bytes may earn the extra allowance for compressed geometry. This keeps
    /// the total within the size of the files.
    unrewarded: Cell<usize>,
    free_pictures: Cell<usize>,
}

impl Budget {
    const BYTES_PER_BYTE: usize = 256;
    const PIXELS_PER_BYTE: usize = 1024;
    /// Compressed geometry is about this many times smaller than the plain form.
    #[cfg(any(feature = "draco", feature = "meshopt"))]
    const COMPRESSION: usize = 16;
    const FREE_PICTURE: usize = 4096 * 4096;

    pub(super) fn for_input(size: usize) -> Self {
        let budget = Self {
            bytes: Cell::new(32 << 20),
            pixels: Cell::new(Self::FREE_PICTURE),
            unrewarded: Cell::new(0),
            free_pictures: Cell::new(8),
        };
        budget.add_input(size);
        budget
    }

    pub(super) fn add_input(&self, size: usize) {
        self.unrewarded.update(|left| left.saturating_add(size));
        for (left, rate) in
            [(&self.bytes, Self::BYTES_PER_BYTE), (&self.pixels, Self::PIXELS_PER_BYTE)]
        {
            left.set(left.get().saturating_add(size.saturating_mul(rate)));
        }
    }

    /// Raises the budget because `size` bytes of the input are compressed geometry.
    #[cfg(any(feature = "draco", feature = "meshopt"))]
    pub(super) fn add_compressed(&self, size: usize) {
        let size = size.min(self.unrewarded.get());
        self.unrewarded.update(|left| left - size);
        self.bytes.update(|left| {
            left.saturating_add(size.saturating_mul(Self::COMPRESSION * Self::BYTES_PER_BYTE))
        });
    }

    #[cfg(feature = "draco")]
    pub(super) fn bytes_left(&self) -> usize {
        self.bytes.get()
    }

    /// Charges the budget for `count` items of `size` bytes each.
    pub(super) fn spend(&self, count: usize, size: usize) -> Result<(), Fault> {
        let Some(left) = self.bytes.get().checked_sub(count.saturating_mul(size)) else {
            refuse!(
                "the level would take over {} times the size of its files",
                Self::BYTES_PER_BYTE
            );
        };
        self.bytes.set(left);
        Ok(())
    }

    /// Charges the budget for an image. An image of one colour compresses to almost nothing, so the
    /// first few images of an ordinary size are free.
    pub(super) fn spend_pixels(&self, width: u32, height: u32) -> Result<(), Fault> {
        let pixels = (width as usize).saturating_mul(height as usize);
        if pixels <= Self::FREE_PICTURE && self.free_pictures.get() > 0 {
            self.free_pictures.update(|left| left - 1);
            return Ok(());
        }
        let Some(left) = self.pixels.get().checked_sub(pixels) else {
            refuse!(
                "the textures have over {} pixels for each byte of the files",
                Self::PIXELS_PER_BYTE
            );
        };
        self.pixels.set(left);
        Ok(())
    }
}
