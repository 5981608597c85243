//! Keeps the cost of a level in proportion to the size of its files.
//!
//! A small file can ask for a great deal: by claiming a count, by using one accessor or image many
//! times over, or by compression. So whatever is not plainly linear pays here before it is done.

use std::cell::Cell;

use super::error::{Fault, refuse};

pub(super) struct Budget {
    bytes: Cell<usize>,
    pixels: Cell<usize>,
}

impl Budget {
    const BYTES_PER_BYTE: usize = 256;
    const PIXELS_PER_BYTE: usize = 1024;

    pub(super) fn for_input(size: usize) -> Self {
        let budget = Self { bytes: Cell::new(32 << 20), pixels: Cell::new(4096 * 4096) };
        budget.add_input(size);
        budget
    }

    pub(super) fn add_input(&self, size: usize) {
        for (left, rate) in
            [(&self.bytes, Self::BYTES_PER_BYTE), (&self.pixels, Self::PIXELS_PER_BYTE)]
        {
            left.set(left.get().saturating_add(size.saturating_mul(rate)));
        }
    }

    /// Pays for `count` things of `size` bytes.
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

    pub(super) fn spend_pixels(&self, width: u32, height: u32) -> Result<(), Fault> {
        let Some(left) =
            self.pixels.get().checked_sub((width as usize).saturating_mul(height as usize))
        else {
            refuse!(
                "the textures have over {} pixels for each byte of the files",
                Self::PIXELS_PER_BYTE
            );
        };
        self.pixels.set(left);
        Ok(())
    }
}
