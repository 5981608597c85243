//! Which colliders touch, and which contacts began or ended at the last *detection* (call of `detect_collisions`). This
//! is part of the simulation's state, so it is forked and saved with the space.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use glam::Vec3;
use serde::{Deserialize, Serialize, Serializer};
use spaces_ecs::{Component, Entity, MapEntities};

use super::swept::{Impact, Meeting};

/// Two entities, the lower handle first.
pub(super) type Pair = (Entity, Entity);

/// A pair that has begun to touch, and its impact from the first entity's point of view.
pub(super) type Beginning = (Entity, Entity, Option<Impact>);

/// The resource in which [`detect_collisions`](crate::detect_collisions) keeps the pairs that touch. Each pair has
/// its lower entity first, and each list is sorted, except that the impacts are in order of time.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Collider, Contacts, Transform, detect_collisions};
///
/// let mut space = Space::new("yard");
/// let first = space.spawn((Transform::IDENTITY, Collider::default()));
/// let second = space.spawn((Transform::IDENTITY, Collider::default()));
/// detect_collisions(&mut space);
///
/// let contacts = space.resource::<Contacts>().unwrap();
/// assert_eq!(contacts.touching(), [(first, second)]);
/// assert_eq!(contacts.began(), [(first, second)]);
/// ```
#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contacts {
    touching: Touching,
    began: Vec<(Entity, Entity)>,
    ended: Vec<(Entity, Entity)>,
    #[serde(default)]
    impacts: Vec<(Entity, Entity, Impact)>,
    /// Where the last detection found each swept collider. This is kept here, and not in the component, so that an
    /// entity which is cloned or comes from another space does not inherit a previous position.
    #[serde(default)]
    pub(super) swept: Vec<(Entity, Vec3)>,
    /// The entities that were given `Swept` since the last detection, each with the local translation at which its
    /// first path starts, if it has one.
    /// The key is the entity's index, so the map stays bounded in a space that never detects collisions.
    #[serde(default)]
    pub(super) newly_swept: BTreeMap<u32, (Entity, Option<Vec3>)>,
}

impl Contacts {
    /// The most pairs that may touch at once. With more, [`detect_collisions`](crate::detect_collisions)
    /// reports a problem and leaves the contacts as they were.
    pub const MAX: usize = 1 << 22;

    /// The pairs that touch, or that a [`Swept`](crate::Swept) collider made touch on its last path.
    ///
    /// The first call after a change joins all pairs into one list, which takes time in proportion to their number.
    pub fn touching(&self) -> &[(Entity, Entity)] {
        self.touching.as_slice()
    }

    /// The pairs that started to touch at the last detection. A system that may run more or less often than that
    /// needs [`ContactEvent`](crate::ContactEvent)s instead.
    pub fn began(&self) -> &[(Entity, Entity)] {
        &self.began
    }

    /// The pairs that stopped touching at the last detection. As with [`began`](Self::began), a system that runs at
    /// another rate needs the events instead.
    pub fn ended(&self) -> &[(Entity, Entity)] {
        &self.ended
    }

    /// The pairs that met on the paths of [`Swept`](crate::Swept) colliders at the last detection, the earliest first.
    /// Each normal points towards the first entity of its pair.
    pub fn impacts(&self) -> &[(Entity, Entity, Impact)] {
        &self.impacts
    }

    /// Whether a pair touches.
    pub(super) fn has(&self, pair: Pair) -> bool {
        self.touching.page(page_of(pair.0.index())).binary_search(&pair).is_ok()
    }

    /// The pairs that began to touch, in the order of their events: first the pairs with an impact, sorted by its
    /// time, and then the rest.
    pub(super) fn beginnings(&self) -> impl Iterator<Item = Beginning> {
        let is_new = |&&(a, b, _): &&Meeting| self.began.binary_search(&(a, b)).is_ok();
        let timed = self.impacts.iter().filter(is_new);
        let mut timed_pairs = Vec::from_iter(timed.clone().map(|&(a, b, _)| (a, b)));
        timed_pairs.sort_unstable();
        let rest = self.began.iter().filter(move |pair| timed_pairs.binary_search(pair).is_err());
        timed.map(|&(a, b, impact)| (a, b, Some(impact))).chain(rest.map(|&(a, b)| (a, b, None)))
    }

    pub(super) fn has_changed(&self) -> bool {
        !(self.began.is_empty() && self.ended.is_empty())
    }

    /// Records that no contact began or ended, and leaves the touching pairs as they were. A detection that has found
    /// too many pairs does only this.
    pub(super) fn stand_still(&mut self) {
        self.began.clear();
        self.ended.clear();
        self.impacts.clear();
    }

    /// Advances to the pairs that touch `now`, plus the sorted `meetings` of swept colliders, and records which
    /// contacts began and ended. Returns false, and does nothing, if together there are too many pairs.
    pub(super) fn advance(&mut self, now: &Touching, mut meetings: Vec<Meeting>) -> bool {
        let joined = (!meetings.is_empty()).then(|| now.joined_with(&meetings));
        let now = joined.as_ref().unwrap_or(now);
        if now.len() > Self::MAX {
            return false;
        }
        self.stand_still();
        meetings.sort_by(|a, b| a.2.time.total_cmp(&b.2.time));
        self.impacts = meetings;

        let Self { touching, began, ended, .. } = self;
        let (mut old, mut is_changed) = (touching.pages.iter().peekable(), false);
        for (number, page) in &now.pages {
            while let Some((_, gone)) = old.next_if(|(earlier, _)| earlier < number) {
                ended.extend(gone.iter());
            }
            match old.next_if(|(same, _)| same == number) {
                Some((_, before)) if Arc::ptr_eq(before, page) => continue,
                Some((_, before)) => compare(before, page, began, ended),
                None => began.extend(page.iter()),
            }
            is_changed = true;
        }
        ended.extend(old.flat_map(|(_, gone)| gone.iter()));
        if is_changed || !ended.is_empty() {
            touching.clone_from(now);
        }
        true
    }
}

fn compare(old: &[Pair], new: &[Pair], began: &mut Vec<Pair>, ended: &mut Vec<Pair>) {
    let mut old = old.iter().copied().peekable();
    for &pair in new {
        ended.extend(std::iter::from_fn(|| old.next_if(|&old| old < pair)));
        if old.next_if_eq(&pair).is_none() {
            began.push(pair);
        }
    }
    ended.extend(old);
}

/// The number of the page that has the pairs whose lower entity has this index.
#[inline]
pub(super) fn page_of(index: u32) -> u32 {
    index / 128
}

/// One sorted list of pairs, divided into reference-counted pages that its clones share. A step or a snapshot
/// therefore copies and compares only the pages that have changed.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Pair>")]
pub(super) struct Touching {
    /// The pages, each with its number, sorted by number. No page is empty.
    pages: Vec<(u32, Arc<[Pair]>)>,
    len: usize,
    /// All pages joined into one list, which is built on first request.
    merged: OnceLock<Vec<Pair>>,
}

impl Touching {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The numbers of the pages that have pairs.
    pub(super) fn pages(&self) -> impl ExactSizeIterator<Item = u32> {
        self.pages.iter().map(|&(number, _)| number)
    }

    fn find(&self, number: u32) -> Result<usize, usize> {
        self.pages.binary_search_by_key(&number, |&(number, _)| number)
    }

    pub(super) fn page(&self, number: u32) -> &[Pair] {
        self.find(number).map_or(&[], |position| &self.pages[position].1)
    }

    pub(super) fn set_page(&mut self, number: u32, pairs: &[Pair]) {
        let before = self.page(number);
        if before == pairs {
            return;
        }
        self.len = self.len - before.len() + pairs.len();
        self.merged.take();
        match self.find(number) {
            Ok(position) if pairs.is_empty() => drop(self.pages.remove(position)),
            Ok(position) => self.pages[position].1 = pairs.into(),
            Err(gap) => self.pages.insert(gap, (number, pairs.into())),
        }
    }

    /// The union of these pairs and the pairs of `meetings`, which must be sorted.
    fn joined_with(&self, meetings: &[Meeting]) -> Self {
        let (mut joined, mut page) = (self.clone(), Vec::new());
        let number = |(lower, ..): &Meeting| page_of(lower.index());
        for on_page in meetings.chunk_by(|a, b| number(a) == number(b)) {
            page.clear();
            page.extend_from_slice(self.page(number(&on_page[0])));
            page.extend(on_page.iter().map(|&(a, b, _)| (a, b)));
            page.sort();
            page.dedup();
            joined.set_page(number(&on_page[0]), &page);
        }
        joined
    }

    fn iter(&self) -> impl Iterator<Item = Pair> {
        self.pages.iter().flat_map(|(_, pairs)| pairs.iter().copied())
    }

    fn as_slice(&self) -> &[Pair] {
        match &self.pages[..] {
            [] => &[],
            [(_, all)] => all,
            _ => self.merged.get_or_init(|| self.iter().collect()),
        }
    }
}

impl Clone for Touching {
    fn clone(&self) -> Self {
        Self { pages: self.pages.clone(), len: self.len, merged: OnceLock::new() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.pages.truncate(source.pages.len());
        for (mine, theirs) in self.pages.iter_mut().zip(&source.pages) {
            if !Arc::ptr_eq(&mine.1, &theirs.1) {
                mine.clone_from(theirs);
            }
        }
        self.pages.extend_from_slice(&source.pages[self.pages.len()..]);
        self.len = source.len;
        self.merged.take();
    }
}

impl From<Vec<Pair>> for Touching {
    fn from(mut pairs: Vec<Pair>) -> Self {
        // The pairs are already sorted, unless copying the space has replaced some dead entities with dangling
        // handles.
        pairs.sort_unstable();
        let number = |(lower, _): &Pair| page_of(lower.index());
        let pages = pairs
            .chunk_by(|a, b| number(a) == number(b))
            .map(|page| (number(&page[0]), page.into()));
        Self { pages: pages.collect(), len: pairs.len(), merged: OnceLock::new() }
    }
}

impl PartialEq for Touching {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Touching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl Serialize for Touching {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_slice().serialize(out)
    }
}

impl MapEntities for Touching {
    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        *self = Vec::from_iter(self.iter().map(|(a, b)| (map(a), map(b)))).into();
    }
}
