//! A list of cache lines, to be loaded again later.

/// How many pages a trail can lead through. With these it takes three cache lines itself.
const PAGES: usize = 11;

const LINE: usize = 64;
const PAGE: usize = 64 * LINE;

/// Some cache lines, page by page. They are only ever prefetched, so it does no harm if their memory is gone.
#[derive(Debug, Default)]
pub struct Trail {
    len: usize,
    /// Each page's address, and a bit for each of its lines.
    pages: [(usize, u64); PAGES],
}

impl Trail {
    /// Adds the lines of a value, or of its first kilobyte, as far as there is room.
    #[inline]
    pub fn add<T: ?Sized>(&mut self, value: &T) {
        self.add_bytes(std::ptr::from_ref(value).cast(), size_of_val(value).min(1024));
    }

    pub(crate) fn add_bytes(&mut self, start: *const u8, len: usize) {
        let (mut next, end) = (start.addr(), start.addr() + len);
        while next < end {
            let page = next - next % PAGE;
            let (first, last) = ((next - page) / LINE, (end - 1 - page).min(PAGE - 1) / LINE);
            let at = self.pages().iter().position(|it| it.0 == page).unwrap_or(self.len);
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

    /// The first line of each page.
    #[inline]
    pub(crate) fn first_lines(&self) -> impl Iterator<Item = *const u8> {
        self.pages().iter().map(|&(page, lines)| line(page, lines))
    }

    #[inline]
    pub(crate) fn lines(&self) -> Lines<'_> {
        Lines { page: 0, lines: 0, later: self.pages().iter() }
    }
}

#[inline(always)]
fn line(page: usize, lines: u64) -> *const u8 {
    std::ptr::without_provenance(page + lines.trailing_zeros() as usize * LINE)
}

/// The addresses of a trail's lines.
#[derive(Default)]
pub(crate) struct Lines<'a> {
    page: usize,
    lines: u64,
    later: std::slice::Iter<'a, (usize, u64)>,
}

impl Lines<'_> {
    /// Visits the next lines, up to this many.
    #[inline(always)]
    pub(crate) fn visit(&mut self, most: usize, mut visit: impl FnMut(*const u8)) {
        // Copies stay in registers.
        let (mut page, mut lines) = (self.page, self.lines);
        for _ in 0..most {
            if lines == 0 {
                let Some(&next) = self.later.next() else { break };
                (page, lines) = next;
            }
            visit(line(page, lines));
            lines &= lines - 1;
        }
        (self.page, self.lines) = (page, lines);
    }
}

#[cfg(test)]
mod tests {
    use super::{PAGE, PAGES, Trail};

    #[test]
    fn it_gives_each_line_once_until_it_is_full() {
        let mut trail = Trail::default();
        for (start, len) in [(PAGE + 70, 1), (2 * PAGE - 1, 66), (PAGE + 64, 128), (9 * PAGE, 0)] {
            trail.add_bytes(std::ptr::without_provenance(start), len);
        }
        let (mut rest, mut lines) = (trail.lines(), Vec::new());
        for most in [1, 2, 9] {
            rest.visit(most, |line| lines.push(line.addr()));
        }
        assert_eq!(lines, [PAGE + 64, PAGE + 128, 2 * PAGE - 64, 2 * PAGE, 2 * PAGE + 64]);

        trail.add_bytes(std::ptr::without_provenance(PAGE), 100 * PAGE);
        let mut count = 0;
        trail.lines().visit(usize::MAX, |_| count += 1);
        assert_eq!((trail.first_lines().count(), count), (PAGES, 64 * PAGES));
    }
}
