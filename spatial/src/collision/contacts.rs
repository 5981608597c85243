//! Which colliders touch, and how that has just changed. This is simulated state.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize, Serializer};
use spaces_ecs::{Component, Entity, MapEntities};

/// Two entities, the lower first.
pub(super) type Pair = (Entity, Entity);

/// The resource in which [`detect_collisions`](crate::detect_collisions) keeps the pairs that touch.
/// Each list is ascending, and so is each pair.
#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contacts {
    touching: Touching,
    began: Vec<(Entity, Entity)>,
    ended: Vec<(Entity, Entity)>,
}

impl Contacts {
    /// The most pairs that may touch at once. With more, [`detect_collisions`](crate::detect_collisions)
    /// reports a problem and leaves the contacts as they were.
    pub const MAX: usize = 1 << 22;

    /// The pairs that touch.
    pub fn touching(&self) -> &[(Entity, Entity)] {
        self.touching.as_slice()
    }

    /// The pairs that started to touch at the last detection. A system that may run more or less often than that
    /// needs [`ContactEvent`](crate::ContactEvent)s instead.
    pub fn began(&self) -> &[(Entity, Entity)] {
        &self.began
    }

    /// The pairs that stopped touching at the last detection, as for [`began`](Self::began).
    pub fn ended(&self) -> &[(Entity, Entity)] {
        &self.ended
    }

    pub(super) fn has_changed(&self) -> bool {
        !(self.began.is_empty() && self.ended.is_empty())
    }

    /// Takes the pairs that touch now, if they are known, and notes the differences.
    pub(super) fn advance(&mut self, now: Option<&Touching>) {
        let Self { touching, began, ended } = self;
        began.clear();
        ended.clear();
        let Some(now) = now else { return };
        // It is sorted already, unless copying the space has made some dead handles dangle.
        touching.moving.sort_unstable();
        match touching.resting.as_ref().map(Arc::as_ptr) == now.resting.as_ref().map(Arc::as_ptr) {
            true if touching.moving == now.moving => return,
            true => {
                compare(touching.moving.iter().copied(), now.moving.iter().copied(), began, ended)
            }
            false => compare(touching.iter(), now.iter(), began, ended),
        }
        touching.clone_from(now);
    }
}

fn compare(
    old: impl Iterator<Item = Pair>,
    new: impl Iterator<Item = Pair>,
    began: &mut Vec<Pair>,
    ended: &mut Vec<Pair>,
) {
    let mut old = old.peekable();
    for pair in new {
        ended.extend(std::iter::from_fn(|| old.next_if(|&old| old < pair)));
        if old.next_if_eq(&pair).is_none() {
            began.push(pair);
        }
    }
    ended.extend(old);
}

/// One ascending list of pairs, kept as two. Those of still scenery are shared, so that neither a step nor
/// a snapshot copies them. How the pairs are split shows nowhere.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Pair>")]
pub(super) struct Touching {
    pub(super) resting: Option<Arc<Vec<Pair>>>,
    pub(super) moving: Vec<Pair>,
    /// Both as one, if someone has asked for that.
    merged: OnceLock<Vec<Pair>>,
}

impl Touching {
    pub(super) fn len(&self) -> usize {
        self.resting().len() + self.moving.len()
    }

    pub(super) fn resting(&self) -> &[Pair] {
        self.resting.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Pair> {
        let (mut resting, mut moving) = (self.resting(), &self.moving[..]);
        std::iter::from_fn(move || {
            let order = resting.first().zip(moving.first()).map(|(a, b)| a.cmp(b));
            let from_resting = order.map_or(moving.is_empty(), Ordering::is_lt);
            if from_resting { resting.split_off_first() } else { moving.split_off_first() }.copied()
        })
    }

    fn as_slice(&self) -> &[Pair] {
        match (self.resting(), &self.moving[..]) {
            ([], all) | (all, []) => all,
            _ => self.merged.get_or_init(|| self.iter().collect()),
        }
    }
}

impl Clone for Touching {
    fn clone(&self) -> Self {
        Self { resting: self.resting.clone(), moving: self.moving.clone(), merged: OnceLock::new() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.resting.clone_from(&source.resting);
        self.moving.clone_from(&source.moving);
        self.merged.take();
    }
}

impl From<Vec<Pair>> for Touching {
    fn from(moving: Vec<Pair>) -> Self {
        Self { moving, ..Self::default() }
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
