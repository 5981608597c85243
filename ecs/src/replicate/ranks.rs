//! Numbers siblings, so that a client can put them in the server's order. A sibling's number is its *rank*.

/// The gap between the ranks of siblings, which leaves room to put others in between.
const RANK_GAP: i64 = 32;

/// Ascending ranks for some siblings. They keep the ranks that they have where they can, so that when one child is
/// added or moved, only its rank has to be sent.
pub(super) fn ascending(ranks: &[Option<i64>]) -> Vec<i64> {
    // For each sibling, the rank of the next that has one.
    let mut following = vec![None; ranks.len()];
    for position in (1..ranks.len()).rev() {
        following[position - 1] = ranks[position].or(following[position]);
    }
    let mut last: Option<i64> = None;
    let choose = |(&own, next): (&Option<i64>, Option<i64>)| {
        let next = next.filter(|&next| Some(next) > last);
        let rank = match (own, last, next) {
            (Some(own), ..) if Some(own) > last && next.is_none_or(|next| own < next) => own,
            (_, Some(last), Some(next)) if next - last > 1 => last.midpoint(next),
            (_, Some(last), _) => last + RANK_GAP,
            (_, None, Some(next)) => next - RANK_GAP,
            (_, None, None) => 0,
        };
        *last.insert(rank)
    };
    ranks.iter().zip(following).map(choose).collect()
}
