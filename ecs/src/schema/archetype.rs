//! A set of component types, and the layout that all its tables share.
//!
//! A table is one allocation that holds several arrays, called *lanes*: one for each component, one of entity
//! indices, and two of *ticks* (the logical times of addition and of change) for each tracked component. Each lane
//! starts at `offset × capacity`. Lanes are laid out by decreasing alignment, so each is aligned at any capacity,
//! and then by decreasing size, so that adding or removing a small component changes the offsets of few other
//! lanes. Two lanes are in the same order in every archetype that has both.
//!
//! Offsets are looked up by component id. One lookup both matches a query's term and finds its
//! column, so a query needs no plan or cache.

use std::cmp::Reverse;
use std::sync::{LazyLock, PoisonError};

use ahash::HashMap;

use super::edges::Edges;
use super::sync::Mutex;
use super::types::ComponentType;
use crate::util::id_map::IdMap;

/// `size` bytes a row, starting at `offset × capacity`.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub offset: usize,
    pub size: usize,
}

/// One component of an archetype.
pub(crate) struct Column {
    pub ty: ComponentType,
    pub id: usize,
    pub lane: Lane,
    pub track: Option<usize>,
}

/// A set of component types. There is one for each set, so its address is its identity.
pub struct Archetype {
    /// The [bits](Self::bit) of all its components.
    pub(crate) signature: u64,
    /// By component id, the offset of each one's lane.
    offsets: IdMap,
    /// By component id, each tracked component's position among the tracked ones. `None` if none is tracked.
    tracks: Option<Box<IdMap>>,
    /// Sorted by [rank](ComponentType::rank), which is by name. Components are dropped, and hooks called, in this
    /// order.
    pub(crate) columns: Box<[Column]>,
    /// Every lane whose elements are not zero-sized, except that of the entity indices.
    pub(crate) lanes: Box<[Lane]>,
    pub(crate) index_offset: usize,
    /// The offset of the first lane of ticks. Each tracked component has two in a row: its added and its changed
    /// ticks.
    pub(crate) ticks_offset: usize,
    pub(crate) tracked: usize,
    pub(crate) row_size: usize,
    pub(crate) align: usize,
    pub(crate) id: u32,
    pub(crate) needs_drop: bool,
    pub(crate) holds_entities: bool,
    /// Whether some type has an `on_insert` function.
    pub(crate) has_on_insert: bool,
    /// Whether `tracked` is 0 and `managed` is false, so that rows can be added and removed with no bookkeeping.
    pub(crate) plain: bool,
    /// Whether its entities have a parent, children or a name.
    pub(crate) managed: bool,
    /// Whether any of its types is indexed by value.
    pub(crate) indexed: bool,
    /// Whether it has `Disabled`.
    pub(crate) disabled: bool,
    /// By component id: this set with that component added or, if it has it, removed.
    edges: Edges<Archetype>,
    catalogue: &'static Catalogue,
}

/// Every archetype, by its component ids in rank order.
type Catalogue = Mutex<HashMap<Box<[u32]>, &'static Archetype>>;

impl Archetype {
    /// The set with no components, from which all others are reached.
    #[inline]
    pub(crate) fn empty() -> &'static Self {
        static EMPTY: LazyLock<&Archetype> = LazyLock::new(Archetype::new_catalogue);
        *EMPTY
    }

    pub(super) fn new_catalogue() -> &'static Self {
        let catalogue: &Catalogue = Box::leak(Box::new(Mutex::new(HashMap::default())));
        let empty = &*Box::leak(Box::new(Self::new(0, &[], catalogue)));
        catalogue.lock().unwrap_or_else(PoisonError::into_inner).insert(Box::default(), empty);
        empty
    }

    /// A component's bit in a signature. Several components share each bit, so a clear bit proves absence but a set bit
    /// proves nothing.
    #[inline(always)]
    pub(crate) fn bit(id: usize) -> u64 {
        1 << (id % 64)
    }

    #[inline(always)]
    pub(crate) fn offset(&self, id: usize) -> Option<usize> {
        self.offsets.get(id).map(|offset| offset as usize)
    }

    /// What [`Self::offset`] will read, to prefetch it.
    pub(crate) fn offset_address(&self, id: usize) -> *const u8 {
        self.offsets.address(id)
    }

    /// The position among the tracked components of the one with this id, if there is one.
    #[inline(always)]
    pub(crate) fn track(&self, id: usize) -> Option<usize> {
        self.tracks.as_ref()?.get(id).map(|track| track as usize)
    }

    #[inline(always)]
    pub(crate) fn has(&self, ty: ComponentType) -> bool {
        self.offset(ty.id()).is_some()
    }

    pub(crate) fn types(&self) -> impl ExactSizeIterator<Item = ComponentType> + Clone {
        self.columns.iter().map(|column| column.ty)
    }

    /// Each lane that both archetypes have, as it is in this one and with its offset in `other`.
    pub(crate) fn shared_lanes(&self, other: &Self) -> impl Iterator<Item = (Lane, usize)> {
        let columns =
            self.columns.iter().filter_map(|column| Some((column, other.offset(column.id)?)));
        let lanes = columns.flat_map(|(column, offset)| {
            let ticks = column.track.zip(other.track(column.id)).map(|(track, theirs)| {
                let lane = Lane { offset: self.ticks_offset + 16 * track, size: 8 };
                let offset = other.ticks_offset + 16 * theirs;
                [(lane, offset), (Lane { offset: lane.offset + 8, ..lane }, offset + 8)]
            });
            ticks.into_iter().flatten().chain([(column.lane, offset)])
        });
        lanes.chain([(Lane { offset: self.index_offset, size: 4 }, other.index_offset)])
    }

    #[inline]
    pub(crate) fn with(&'static self, ty: ComponentType) -> &'static Self {
        if self.has(ty) { self } else { self.toggled(ty) }
    }

    /// The archetype of an entity that gains a component, which is this archetype if the component is sparse.
    #[inline]
    pub(crate) fn gaining(&'static self, ty: ComponentType) -> &'static Self {
        if ty.is_sparse() { self } else { self.with(ty) }
    }

    #[inline]
    pub(crate) fn without(&'static self, ty: ComponentType) -> &'static Self {
        if self.has(ty) { self.toggled(ty) } else { self }
    }

    #[inline]
    fn toggled(&self, ty: ComponentType) -> &'static Self {
        self.edges.get(ty.id()).unwrap_or_else(|| self.add_edge(ty))
    }

    #[cold]
    fn add_edge(&self, ty: ComponentType) -> &'static Self {
        let mut types: Vec<_> = self.types().filter(|&other| other != ty).collect();
        types.extend((!self.has(ty)).then_some(ty));
        types.sort_unstable_by_key(|ty| ty.rank());

        let mut all = self.catalogue.lock().unwrap_or_else(PoisonError::into_inner);
        let id = u32::try_from(all.len()).expect("memory runs out long before archetype ids");
        let target = *all
            .entry(types.iter().map(|ty| ty.id() as u32).collect())
            .or_insert_with(|| Box::leak(Box::new(Self::new(id, &types, self.catalogue))));
        self.edges.set(ty.id(), target);
        target
    }

    fn new(id: u32, types: &[ComponentType], catalogue: &'static Catalogue) -> Self {
        let descriptors = || types.iter().map(|ty| ty.descriptor());
        let tracked = descriptors().filter(|descriptor| descriptor.tracked).count();

        // The size and alignment of each component, then of all ticks together, then of an index.
        let mut parts: Vec<_> =
            descriptors().map(|d| (d.layout.size(), d.layout.align())).collect();
        parts.extend([(16 * tracked, 8), (4, 4)]);
        let mut order: Vec<usize> = (0..parts.len()).collect();
        // The total size of the ticks differs between archetypes. It is sorted as 0, so that the ticks have the
        // same order relative to other lanes in every archetype.
        let size = |part: usize| if part == types.len() { 0 } else { parts[part].0 };
        order.sort_by_key(|&part| Reverse((parts[part].1, size(part), part > types.len())));
        let (mut offsets, mut row_size) = (vec![0; parts.len()], 0_usize);
        for &part in &order {
            offsets[part] = row_size;
            row_size = row_size.saturating_add(parts[part].0);
        }
        assert!(row_size < u32::MAX as usize, "an entity must be smaller than 4 GiB");
        let (ticks_offset, index_offset) = (offsets[types.len()], offsets[types.len() + 1]);

        let mut tracks = 0..;
        let columns = types.iter().zip(offsets).map(|(&ty, offset)| {
            let track = if ty.descriptor().tracked { tracks.next() } else { None };
            let lane = Lane { offset, size: ty.descriptor().layout.size() };
            Column { ty, id: ty.id(), lane, track }
        });
        let columns: Box<[Column]> = columns.collect();
        let values = columns.iter().map(|column| column.lane).filter(|lane| lane.size > 0);
        let ticks = (0..2 * tracked).map(|i| Lane { offset: ticks_offset + 8 * i, size: 8 });

        let tracks = columns.iter().filter_map(|column| Some((column.id, column.track? as u32)));

        Self {
            signature: columns.iter().fold(0, |all, column| all | Self::bit(column.id)),
            offsets: IdMap::new(
                columns.iter().map(|column| (column.id, column.lane.offset as u32)),
            ),
            tracks: (tracked > 0).then(|| Box::new(IdMap::new(tracks))),
            lanes: values.chain(ticks).collect(),
            columns,
            index_offset,
            ticks_offset,
            tracked,
            row_size,
            align: parts[order[0]].1,
            id,
            needs_drop: descriptors().any(|descriptor| descriptor.drop.is_some()),
            has_on_insert: descriptors().any(|descriptor| descriptor.on_insert.is_some()),
            holds_entities: descriptors().any(|descriptor| descriptor.remap.is_some()),
            plain: tracked == 0 && !descriptors().any(|descriptor| descriptor.managed),
            managed: descriptors().any(|descriptor| descriptor.managed),
            indexed: descriptors().any(|descriptor| descriptor.build_index.is_some()),
            disabled: descriptors().any(|descriptor| descriptor.disables),
            edges: Edges::new(),
            catalogue,
        }
    }
}
