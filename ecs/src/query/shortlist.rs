//! Rules out the rows of a table that a join cannot match, by starting from the join's targets.
//!
//! A join starts by following the link of every row. Now and then it makes a *try* from the other end: it lists the
//! targets that match. Each try has a budget, which is a multiple of the work that the loop has done so far. So a join
//! costs about as much as the cheaper of the two ways, without knowing in advance which that is.
//!
//! If the targets have few sources, the join visits only those. Otherwise it is a semi-join: each row's link is tested
//! against a bit set of the targets, which takes no branch and evaluates the join's conditions once for each target.
//!
//! A *source* is an entity that has a link, such as a relation or a parent, and the link points to its *target*. To
//! *follow* a row is to look up its target and test whether that matches.

use crate::util::bits::{Bits, WORD};

/// A try may cost this many times as much as following the rows has cost so far.
const TRY_FACTOR: usize = 16;
/// Between two tries, the number of rows that have been followed grows by this factor.
const TRY_INTERVAL: usize = 8;
/// A word number beyond the end of any table. A *word* is a group of 64 rows, with one bit for each.
const NO_WORD: usize = u32::MAX as usize / WORD + 1;
/// How many rows a bit set of targets is tested on, before it is dropped if it rules out too few.
const TRIAL_ROWS: usize = 1024;

/// How rows are ruled out.
#[derive(Default)]
pub(super) enum Narrowing {
    /// No try has succeeded yet.
    #[default]
    Unknown,
    /// Most rows match, so ruling out the others does not pay.
    Useless,
    /// The words that have rows which may match, with a bit for each row. They are in descending order, so the next
    /// word can be popped off the end.
    Rows(Vec<(usize, u64)>),
    /// A bit for each entity index, set for the targets that match, and counts of the rows that were tested and kept.
    Targets { bits: Vec<u64>, tested: usize, kept: usize },
}

impl Narrowing {
    pub(super) fn to_rows(rows: Vec<u32>) -> Self {
        Self::Rows(into_words(rows))
    }

    /// Returns `None` if clearing the bit set would cost more than following `budget` rows.
    pub(super) fn to_targets(targets: &[u32], budget: usize) -> Option<Self> {
        /// Clearing this many words costs about as much as following a row.
        const WORDS_FOR_A_ROW: usize = 8;
        let words = targets.iter().max().map_or(0, |&last| last as usize / WORD + 1);
        if words > WORDS_FOR_A_ROW * budget {
            return None;
        }
        let mut bits = vec![0; words];
        for &target in targets {
            bits[target as usize / WORD] |= 1 << (target as usize % WORD);
        }
        Some(Self::Targets { bits, tested: 0, kept: 0 })
    }
}

#[derive(Default)]
pub(super) struct Shortlist {
    narrowing: Narrowing,
    /// The first word that has not been counted in `followed`, or tested against a bit set of targets.
    next_word: usize,
    /// The last word that was tested against a bit set of targets, if there is one, and the rows that were kept.
    last_rows: Option<(usize, u64)>,
    followed: usize,
    followed_at_last_try: usize,
}

impl Shortlist {
    /// Counts the rows of a word that the loop is about to follow. If a try is due, returns its budget in rows.
    #[inline]
    pub(super) fn budget_of_next_try(
        &mut self,
        word: usize,
        rows: u64,
        rows_left: usize,
    ) -> Option<usize> {
        if !matches!(self.narrowing, Narrowing::Unknown) || word < self.next_word {
            return None;
        }
        self.next_word = word + 1;
        self.followed += rows.count_ones() as usize;
        if self.followed < WORD.max(TRY_INTERVAL * self.followed_at_last_try) {
            return None;
        }
        self.followed_at_last_try = self.followed;
        let budget = (TRY_FACTOR * self.followed).min(rows_left / 2);
        (budget >= WORD).then_some(budget)
    }

    pub(super) fn set(&mut self, narrowing: Narrowing) {
        self.narrowing = narrowing;
    }

    /// Clears the bits of a word's rows that cannot match, and returns the next word that may have matching rows. Words
    /// must come in ascending order. `indices` has each row's entity index, and `target_of` gives the target for an
    /// entity index and its row.
    #[inline]
    pub(super) fn narrow(
        &mut self,
        word: usize,
        rows: &mut u64,
        indices: &[u32],
        target_of: impl Fn(u32, usize) -> u32,
    ) -> usize {
        match &mut self.narrowing {
            Narrowing::Unknown | Narrowing::Useless => {}
            Narrowing::Rows(words) => {
                while words.pop_if(|(listed, _)| *listed < word).is_some() {}
                let &(listed, bits) = words.last().unwrap_or(&(NO_WORD, 0));
                if listed != word {
                    *rows = 0;
                    return listed;
                }
                *rows &= bits;
            }
            // An iterator comes back to a word for each of its items. Its rows are tested the first time only.
            Narrowing::Targets { bits, tested, kept } if word >= self.next_word => {
                self.next_word = word + 1;
                *tested += rows.count_ones() as usize;
                *rows = rows_with_listed_targets(bits, word, *rows, indices, target_of);
                *kept += rows.count_ones() as usize;
                self.last_rows = Some((word, *rows));
                if *tested >= TRIAL_ROWS && 4 * *kept > 3 * *tested {
                    self.narrowing = Narrowing::Useless;
                }
            }
            Narrowing::Targets { .. } => {
                if let Some((last_word, kept)) = self.last_rows
                    && last_word == word
                {
                    *rows &= kept;
                }
            }
        }
        word + 1
    }
}

/// Those of a word's `rows` whose targets are in a bit set.
#[inline(never)]
fn rows_with_listed_targets(
    targets: &[u64],
    word: usize,
    rows: u64,
    indices: &[u32],
    target_of: impl Fn(u32, usize) -> u32,
) -> u64 {
    let bit_of = |source: u32, row: usize| {
        let target = target_of(source, row) as usize;
        targets.get(target / WORD).map_or(0, |bits| bits >> (target % WORD) & 1)
    };
    let first = word * WORD;
    if rows == u64::MAX {
        let sources = indices[first..first + WORD].iter().enumerate().rev();
        return sources.fold(0, |kept, (bit, &source)| kept << 1 | bit_of(source, first + bit));
    }
    Bits(rows).fold(0, |kept, bit| kept | bit_of(indices[first + bit], first + bit) << bit)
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
