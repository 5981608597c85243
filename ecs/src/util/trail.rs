//! A *trail* is a list of cache lines to prefetch later.

/// The most memory pages that a trail can cover.
const PAGES: usize = 11;

/// The most pairs of adjacent cache lines that a packed trail holds.
const PAIRS: usize = 144;

const LINE: usize = 64;
const PAGE: usize = 64 * LINE;

/// A list of the cache lines that one step (one run of a schedule) reads in a small space. They are prefetched just
/// before that space's next step.
///
/// The library adds a space's own memory itself. A resource that reads its heap allocations at
/// every step can add those too, which pays off when a run has tens of thousands of spaces. The
/// memory is only ever prefetched, so it does no harm if it has been freed.
///
/// ```
/// # use spaces_ecs::{Trail, prelude::*};
/// #[derive(Component)]
/// #[component(trail = Grid::lay_trail)]
/// struct Grid {
///     cells: Vec<u8>,
/// }
///
/// impl Grid {
///     fn lay_trail(&self, trail: &mut Trail) {
///         trail.add(&*self.cells);
///     }
/// }
/// ```
#[derive(Debug, Default)]
pub struct Trail {
    len: usize,
    /// Each memory page's address, and a bit for each of its 64 cache lines.
    pages: [(usize, u64); PAGES],
}

impl Trail {
    /// Adds the cache lines of a value, or of its first kilobyte, as far as the trail has room.
    #[inline]
    pub fn add<T: ?Sized>(&mut self, value: &T) {
        self.add_bytes(std::ptr::from_ref(value).cast(), size_of_val(value).min(1024));
    }

    pub(crate) fn add_bytes(&mut self, start: *const u8, len: usize) {
        let (mut next, end) = (start.addr(), start.addr() + len);
        while next < end {
            let page = next - next % PAGE;
            let (first, last) = ((next - page) / LINE, (end - 1 - page).min(PAGE - 1) / LINE);
            let at =
                self.pages().iter().position(|&(address, _)| address == page).unwrap_or(self.len);
            let Some((address, lines)) = self.pages.get_mut(at) else { return };
            (*address, self.len) = (page, self.len.max(at + 1));
            *lines |= u64::MAX << first & u64::MAX >> (63 - last);
            next = page + PAGE;
        }
    }

    #[inline]
    fn pages(&self) -> &[(usize, u64)] {
        self.pages.get(..self.len).unwrap_or_default()
    }

    pub(crate) fn pack(&self, entities: u32) -> Packed {
        let mut packed = Packed { entities, ..Packed::default() };
        for (number, &(page, mut lines)) in self.pages().iter().enumerate() {
            let first = lines.trailing_zeros() as usize;
            packed.pages[number] = (page + first * LINE).wrapping_sub(number * PAGE);
            packed.page_count += 1;
            while lines != 0 && usize::from(packed.pair_count) < PAIRS {
                let line = lines.trailing_zeros() as usize;
                packed.pairs[usize::from(packed.pair_count)] =
                    (number * PAGE + (line - first) * LINE) as u16;
                packed.pair_count += 1;
                lines &= !(0b11 << line);
            }
        }
        packed
    }
}

/// A trail in the form that is quickest to prefetch: a flat list of pairs of adjacent cache lines,
/// with no branch that depends on their addresses.
#[derive(Debug)]
#[repr(C)] // Keeps `pairs` last, since it is read later than the other fields.
pub(crate) struct Packed {
    page_count: u8,
    pair_count: u8,
    /// How many entities the space had when the trail was built.
    pub entities: u32,
    /// For page number `n`, the address of its first cache line in the trail, minus `n * PAGE`. The
    /// subtraction cancels the `n * PAGE` in each entry of `pairs`.
    pages: [usize; PAGES],
    /// For each pair of cache lines, `n * PAGE` plus its offset from the first cache line of its
    /// page `n`. So an entry `pair` has the address `pages[pair / PAGE] + pair`, with no masking.
    pairs: [u16; PAIRS],
}

impl Default for Packed {
    fn default() -> Self {
        Self { page_count: 0, pair_count: 0, entities: 0, pages: [0; PAGES], pairs: [0; PAIRS] }
    }
}

impl Packed {
    /// How many bytes at the start of this struct [`first_lines`](Self::first_lines) reads.
    pub(crate) const HEAD: usize = std::mem::offset_of!(Self, pairs);

    /// The address of the trail's first cache line in each page.
    #[inline]
    pub(crate) fn first_lines(&self) -> impl Iterator<Item = *const u8> {
        let pages = self.pages.iter().take(self.page_count.into()).enumerate();
        pages.map(|(number, page)| std::ptr::without_provenance(page.wrapping_add(number * PAGE)))
    }

    /// The memory that [`lines`](Self::lines) reads beyond the first `HEAD` bytes.
    #[inline]
    pub(crate) fn pairs(&self) -> &[u16] {
        &self.pairs[..PAIRS.min(self.pair_count.into())]
    }

    #[inline]
    pub(crate) fn lines(&self) -> Lines<'_> {
        Lines { pages: &self.pages, pairs: self.pairs() }
    }
}

/// The cache lines of a trail that have yet to be visited.
pub(crate) struct Lines<'a> {
    pages: &'a [usize; PAGES],
    pairs: &'a [u16],
}

impl Default for Lines<'_> {
    fn default() -> Self {
        Self { pages: &[0; PAGES], pairs: &[] }
    }
}

impl Lines<'_> {
    /// Visits the lines of the next `N` pairs, or of all that are left.
    #[inline(always)]
    pub(crate) fn visit_some<const N: usize>(&mut self, mut visit: impl FnMut(*const u8)) {
        if let Some((pairs, rest)) = self.pairs.split_first_chunk::<N>() {
            self.pairs = rest;
            Self { pairs, ..*self }.visit(&mut visit);
        } else {
            std::mem::take(self).visit(visit);
        }
    }

    #[inline(always)]
    pub(crate) fn visit(self, mut visit: impl FnMut(*const u8)) {
        for &pair in self.pairs {
            let page = self.pages[(usize::from(pair) / PAGE).min(PAGES - 1)];
            let line = std::ptr::without_provenance::<u8>(page.wrapping_add(pair.into()));
            visit(line);
            visit(line.wrapping_add(LINE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{PAGE, PAGES, PAIRS, Trail};

    #[test]
    fn it_gives_each_line_once_until_it_is_full() {
        let mut trail = Trail::default();
        for (start, len) in [(PAGE + 70, 1), (2 * PAGE - 65, 66), (PAGE + 64, 128), (9 * PAGE, 0)] {
            trail.add_bytes(std::ptr::without_provenance(start), len);
        }
        let (packed, mut lines) = (trail.pack(0), Vec::new());
        let mut rest = packed.lines();
        rest.visit_some::<2>(|line| lines.push(line.addr() / 64));
        assert_eq!(lines.len(), 4);
        rest.visit_some::<2>(|line| lines.push(line.addr() / 64));
        rest.visit(|line| panic!("{line:?} came twice"));
        assert_eq!(lines, [65, 66, 126, 127, 128, 129]);
        assert!(packed.first_lines().map(<*const u8>::addr).eq([PAGE + 64, 2 * PAGE]));

        trail.add_bytes(std::ptr::without_provenance(PAGE), 100 * PAGE);
        let (packed, mut count) = (trail.pack(0), 0);
        packed.lines().visit(|_| count += 1);
        assert_eq!((packed.first_lines().count(), count), (PAGES, 2 * PAIRS));
    }
}
