//! A cache of spawn plans, so that each list of types is checked only once. A *plan* is a checked list of component
//! types, with the columns in which their values are stored.
//!
//! The cache is a hash table with linear probing that is shared by all threads. Entries are never removed, so reading
//! takes no lock. A list that finds no free entry is spawned by the general path, with the same result.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::sync::OnceLock;

use spaces_ecs::Space;
use spaces_ecs::dynamic::SpawnPlan;

use crate::entities::sp_entity;
use crate::layers;
use crate::types::{SP_TYPE_TRANSFORM, sized, sp_type, sp_value};

const ENTRIES: usize = 4096;
const PROBES: usize = 8;

/// A list of types that has been checked by sp_plan_spawn.
pub struct sp_spawn_plan {
    /// Each type, with the size that the caller gave for it. This is the cache's key.
    pub(crate) types: Box<[(sp_type, usize)]>,
    /// `None` if these types need the general path. Such an entry is cached too, but never handed out.
    columns: Option<SpawnPlan>,
    has_transform: bool,
}

static CACHE: [OnceLock<sp_spawn_plan>; ENTRIES] = [const { OnceLock::new() }; ENTRIES];

impl sp_spawn_plan {
    /// Returns `None` if a type or a size is wrong.
    #[cold]
    fn new(values: &[sp_value]) -> Option<Self> {
        let types = values.iter().map(|value| Some(sized(value.r#type, value.size).ok()?.ty));
        Some(Self {
            columns: SpawnPlan::new(&types.collect::<Option<Vec<_>>>()?),
            types: values.iter().map(|value| (value.r#type, value.size)).collect(),
            has_transform: values.iter().any(|value| value.r#type == SP_TYPE_TRANSFORM),
        })
    }

    #[inline]
    fn matches(&self, values: &[sp_value]) -> bool {
        self.types.iter().copied().eq(values.iter().map(|value| (value.r#type, value.size)))
    }

    /// Spawns an entity and writes its handle to `out`, unless that is null. Returns false, and does nothing, if the
    /// general path is needed.
    ///
    /// # Safety
    /// The contract, and `data` yields one pointer for each of the plan's types.
    #[inline(always)]
    pub(crate) unsafe fn spawn(
        &self,
        space: &mut Space,
        data: impl ExactSizeIterator<Item = *const c_void> + Clone,
        out: *mut sp_entity,
    ) -> bool {
        let Some(columns) = &self.columns else { return false };
        // Null data asks for the type's default, which a plan cannot make. A zero-sized type needs no data.
        if data.clone().enumerate().any(|(at, value)| value.is_null() && self.types[at].1 > 0) {
            return false;
        }
        // SAFETY: the caller's contract.
        let Some(entity) = (unsafe { columns.spawn(space, data.map(<*const c_void>::cast)) })
        else {
            return false;
        };
        if !out.is_null() {
            // SAFETY: the caller's contract.
            unsafe { out.write(entity.into()) };
        }
        if self.has_transform {
            layers::complete_entity(space, entity);
        }
        true
    }
}

/// The plan for the types of these values, which is made on first use.
#[inline]
pub(crate) fn find_plan(values: &[sp_value]) -> Option<&'static sp_spawn_plan> {
    let hash =
        values.iter().fold(0_u32, |hash, value| (hash ^ value.r#type).wrapping_mul(0x9e37_79b9));
    let first = (hash >> (u32::BITS - ENTRIES.ilog2())) as usize;
    for position in first..first + PROBES {
        let entry = &CACHE[position % ENTRIES];
        if entry.get().is_none() {
            // If another thread fills the entry first, the search goes on as if it had been taken all along.
            _ = entry.set(sp_spawn_plan::new(values)?);
        }
        if let Some(plan) = entry.get().filter(|plan| plan.matches(values)) {
            return plan.columns.is_some().then_some(plan);
        }
    }
    None
}
