//! A set of small numbers, for reporting each thing once however often it is reached.

/// A set of small numbers. Clearing it takes time in proportion to the number inserted, and keeps the allocation.
#[derive(Default)]
pub(crate) struct Once {
    present: Vec<bool>,
    order: Vec<u32>,
}

impl Once {
    /// Adds a number, and returns whether it is new.
    #[inline]
    pub(crate) fn insert(&mut self, number: u32) -> bool {
        let index = number as usize;
        if index >= self.present.len() {
            self.present.resize(index + 1, false);
        }
        let new = !std::mem::replace(&mut self.present[index], true);
        if new {
            self.order.push(number);
        }
        new
    }

    #[inline]
    pub(crate) fn contains(&self, number: u32) -> bool {
        self.present.get(number as usize) == Some(&true)
    }

    /// The numbers, in the order in which they came.
    pub(crate) fn as_slice(&self) -> &[u32] {
        &self.order
    }

    pub(crate) fn clear(&mut self) {
        for number in self.order.drain(..) {
            self.present[number as usize] = false;
        }
    }
}
