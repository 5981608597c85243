//! Sets of up to 64 small numbers, one bit each.

/// How many numbers a word has room for.
pub(crate) const WORD: usize = u64::BITS as usize;

/// The numbers whose bits are set, from the lowest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bits(pub u64);

impl Bits {
    /// The numbers below `end`, or all 64.
    #[inline(always)]
    pub(crate) fn below(end: usize) -> Self {
        Self(if end < WORD { (1 << end) - 1 } else { u64::MAX })
    }
}

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = std::num::NonZeroU64::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}
