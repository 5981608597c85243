//! The rows of a table that a join may match, found from the side of its targets.
//!
//! A join starts by following the link of every row. Now and then it tries the other way round: it lists the targets
//! that match, and their sources. Each try has a budget, which is a multiple of the work that the loop has done so far.
//! So a join costs about as much as the cheaper of the two ways, without knowing in advance which that is.

use crate::util::bits::WORD;

/// A try may cost this many times the rows that have been followed.
const TRY_FACTOR: usize = 16;
/// Between two tries, the number of rows that have been followed grows by this factor.
const TRY_INTERVAL: usize = 8;
/// A word number beyond the end of any table. A *word* is a group of 64 rows, with one bit for each.
const NO_WORD: usize = u32::MAX as usize / WORD + 1;

#[derive(Default)]
pub(super) struct Shortlist {
    /// Once a try has succeeded: the words that have listed rows, with a bit for each row. They are in descending
    /// order, so the next word can be popped off the end.
    words: Option<Vec<(usize, u64)>>,
    /// The first word that has not been counted in `followed`.
    next_word: usize,
    followed: usize,
    followed_at_last_try: usize,
}

impl Shortlist {
    /// Clears the bits of a word's rows that are not on the list, and returns the next word that may have listed rows.
    /// Words must come in ascending order. `list` is given a budget, in rows, and gives up if it would cost more.
    #[inline]
    pub(super) fn narrow(
        &mut self,
        word: usize,
        rows: &mut u64,
        rows_left: usize,
        list: impl FnOnce(usize) -> Option<Vec<u32>>,
    ) -> usize {
        if self.words.is_none() && word >= self.next_word {
            self.next_word = word + 1;
            self.followed += rows.count_ones() as usize;
            if self.followed >= WORD.max(TRY_INTERVAL * self.followed_at_last_try) {
                self.followed_at_last_try = self.followed;
                let budget = (TRY_FACTOR * self.followed).min(rows_left / 2);
                if budget >= WORD {
                    self.words = list(budget).map(into_words);
                }
            }
        }
        let Some(words) = &mut self.words else { return word + 1 };
        while words.pop_if(|(listed, _)| *listed < word).is_some() {}
        match words.last() {
            Some(&(listed, bits)) if listed == word => {
                *rows &= bits;
                word + 1
            }
            later => {
                *rows = 0;
                later.map_or(NO_WORD, |&(listed, _)| listed)
            }
        }
    }
}

/// The words that some rows are in, in descending order, each with the bits of its rows.
fn into_words(mut rows: Vec<u32>) -> Vec<(usize, u64)> {
    let place = |row: u32| (row as usize / WORD, 1 << (row as usize % WORD));
    let word_count = rows.iter().max().map_or(0, |&last| last as usize / WORD + 1);
    // Where the rows are dense, filling in a bitmap is cheaper than sorting them.
    if word_count < 8 * rows.len() {
        let mut words = Vec::from_iter((0..word_count).rev().map(|word| (word, 0)));
        for (word, bit) in rows.into_iter().map(place) {
            words[word_count - 1 - word].1 |= bit;
        }
        words.retain(|&(_, bits)| bits != 0);
        return words;
    }
    rows.sort_unstable();
    let mut words: Vec<(usize, u64)> = Vec::new();
    for (word, bit) in rows.into_iter().rev().map(place) {
        match words.last_mut() {
            Some((last, bits)) if *last == word => *bits |= bit,
            _ => words.push((word, bit)),
        }
    }
    words
}
