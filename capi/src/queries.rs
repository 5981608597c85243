//! Queries, and the schedules that run them as systems.
//!
//! A callback runs in a *frame*, which lends it the space: see `crate::lease`. The frame of a query refuses changes of
//! structure. A *partial* transform is one whose rotation a C initialiser has left at zero, and to *complete* it is to
//! fill in its missing members. A *problem* is an error that a space has recorded without stopping the call.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};

use spaces_ecs::dynamic::{Chunk, DynamicQuery, Usage};
use spaces_ecs::{CommandBuffer, Entity, IntoSystem, Schedule, Space};

use crate::entities::{call_freely, sp_entity, sp_space_fn};
use crate::handles::Handles;
use crate::layers;
use crate::lease::{Caller, Frame, Lease, sp_space};
use crate::pointers::{Text, User, given, growable, list};
use crate::status::{
    Result, SP_INVALID, call, fail, no_errors, no_problems_or_panics, returned, sp_status,
};
use crate::threads::in_parallel;
use crate::types::{SP_TYPE_TRANSFORM, known, sized, sp_type};

/// What a query does with one type.
pub type sp_usage = u32;

/// Entities must have the component, and its column may be read.
pub const SP_READ: sp_usage = 1;
/// Entities must have the component, and its column may be written. Every visited row is marked as changed.
pub const SP_WRITE: sp_usage = 2;
/// As SP_READ, but the column is null for entities that lack it.
pub const SP_READ_IF_PRESENT: sp_usage = 3;
/// As SP_WRITE, but the column is null for entities that lack it.
pub const SP_WRITE_IF_PRESENT: sp_usage = 4;
/// A filter: entities must have the component.
pub const SP_WITH: sp_usage = 5;
/// A filter: entities must lack the component.
pub const SP_WITHOUT: sp_usage = 6;
/// A change filter: entities must have gained the component since a query of this name last ran in the space. The type
/// must be tracked.
pub const SP_ADDED: sp_usage = 7;
/// As SP_ADDED, but a write counts too, unless it was the query's own.
pub const SP_CHANGED: sp_usage = 8;
/// As SP_WRITE, but a row of a tracked type counts as changed only if you pass it to sp_chunk_mark.
pub const SP_WRITE_UNMARKED: sp_usage = 16;

/// One of a query's terms, of which it has up to 32.
#[repr(C)]
pub struct sp_term {
    /// The type.
    pub r#type: sp_type,
    /// How the query uses the type.
    pub usage: sp_usage,
    /// For a term with a column, the sizeof of your struct, which is checked against the type's size.
    pub size: usize,
}

/// A run of entities that match a query and are stored side by side. The library owns the chunk and its columns, which
/// are valid until the callback returns. Later versions may add fields at its end.
#[repr(C)]
pub struct sp_chunk {
    /// The space that the entities are in.
    pub space: sp_space,
    /// The number of entities, which is at least one.
    pub count: usize,
    /// For each term, an array of `count` values, or null for a filter. A column that may be written overlaps no other.
    pub columns: *const *mut c_void,
    /// The length of the space's latest step, in seconds.
    pub delta: f32,
    /// Opaque: where the entities are.
    pub place: [usize; 2],
    /// Each row's entity index. This and the next three fields let a loop build handles without calling
    /// sp_chunk_entity: an entity's `id` is `(uint64_t)index << 16 | generation`.
    pub indices: *const u32,
    /// The generation of an index is `generations[index * generation_stride]`.
    pub generations: *const u16,
    /// See `generations`.
    pub generation_stride: usize,
    /// The `space` of every entity.
    pub entity_space: u64,
}

impl sp_chunk {
    #[inline(always)]
    pub(crate) fn new(handle: sp_space, space: &Space, chunk: &Chunk<'_>) -> Self {
        let (rows, handles) = (chunk.rows(), chunk.raw_handles(space));
        Self {
            space: handle,
            count: rows.len(),
            columns: chunk.columns().as_ptr().cast(),
            delta: space.time().delta(),
            place: [chunk.table(), rows.start],
            indices: handles.indices,
            generations: handles.generations,
            generation_stride: handles.stride / size_of::<u16>(),
            entity_space: handles.space,
        }
    }

    /// Completes the partial transforms in one column, if there is such a column.
    ///
    /// # Safety
    /// The chunk is valid, and that column holds transforms that nothing else is using.
    #[inline(always)]
    pub(crate) unsafe fn complete_transforms(&self, column: Option<usize>) {
        if let Some(column) = column {
            // SAFETY: the caller's contract.
            unsafe { layers::complete_transforms(self.columns.add(column).read(), self.count) };
        }
    }
}

/// The callback of a query, called for each chunk. It may read and write values and run other queries, and must defer
/// changes of structure. Any status but SP_OK stops the query, and its next run then sees the same changes again.
pub type sp_chunk_fn =
    Option<unsafe extern "C" fn(chunk: *const sp_chunk, user: User) -> sp_status>;

/// A query, which can run in any space.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_query {
    /// Opaque.
    pub id: u64,
}

/// An ordered list of systems, which can run on any number of spaces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_schedule {
    /// Opaque.
    pub id: u64,
}

/// Describes a system. Set either `each`, or `run` with no terms. Keep a system's state in the space, so that it is
/// forked and saved.
#[repr(C)]
pub struct sp_system_desc {
    /// sizeof(sp_system_desc).
    pub struct_size: usize,
    /// The system's name, which is used in messages and as the name of its query. It must be unique in the schedule.
    pub name: Text,
    /// The terms of its query.
    pub terms: *const sp_term,
    /// The length of `terms`.
    pub term_count: usize,
    /// Called for each chunk. What it defers is done before the next system starts.
    pub each: sp_chunk_fn,
    /// Called once for each space. It may make any call on that space, including changes of structure.
    pub run: sp_space_fn,
    /// Passed to `each` or `run`. It must stay valid as long as the schedule exists.
    pub user: User,
}

pub(crate) static QUERIES: Handles<Query> = Handles::new("query", 2);
pub(crate) static SCHEDULES: Handles<Schedule> = Handles::new("schedule", 3);

/// A query, and what is needed to complete the [partial transforms](crate::transforms) that it reads or writes.
pub(crate) struct Query {
    pub dynamic: DynamicQuery,
    /// The position of the term that writes transforms.
    pub transform_column: Option<usize>,
    names_transforms: bool,
}

impl Query {
    /// Borrows a space in order to run this query in it.
    #[inline]
    pub(crate) fn lease<'a>(&self, space: sp_space) -> Result<Lease<'a, false>> {
        if self.names_transforms {
            layers::complete_lent_for_reader(space)?;
        }
        space.lease_for(&self.dynamic)
    }
}

fn query_of(name: &str, terms: &[sp_term]) -> Result<Query> {
    let term = |term: &sp_term| {
        let usage = match term.usage {
            SP_READ => Usage::Read,
            SP_WRITE => Usage::Write,
            SP_READ_IF_PRESENT => Usage::ReadIfPresent,
            SP_WRITE_IF_PRESENT => Usage::WriteIfPresent,
            SP_WRITE_UNMARKED => Usage::WriteUnmarked,
            SP_WITH => Usage::With,
            SP_WITHOUT => Usage::Without,
            SP_ADDED => Usage::Added,
            SP_CHANGED => Usage::Changed,
            other => return fail(SP_INVALID, format_args!("there is no usage {other}")),
        };
        let has_column = term.usage <= SP_WRITE_IF_PRESENT || term.usage == SP_WRITE_UNMARKED;
        let known = if has_column { sized(term.r#type, term.size)? } else { known(term.r#type)? };
        Ok((known.ty, usage))
    };
    let writes_transforms = |term: &sp_term| {
        term.r#type == SP_TYPE_TRANSFORM
            && matches!(term.usage, SP_WRITE | SP_WRITE_IF_PRESENT | SP_WRITE_UNMARKED)
    };
    Ok(Query {
        dynamic: DynamicQuery::new(name, &terms.iter().map(term).collect::<Result<Vec<_>>>()?)?,
        transform_column: terms.iter().position(writes_transforms),
        names_transforms: terms.iter().any(|term| term.r#type == SP_TYPE_TRANSFORM),
    })
}

/// Runs a query in a space that is borrowed exclusively. Returns the callback's result, and the commands that it
/// deferred.
#[inline]
fn run_query(
    query: &DynamicQuery,
    transform_column: Option<usize>,
    handle: sp_space,
    space: &mut Space,
    each: unsafe extern "C" fn(*const sp_chunk, User) -> sp_status,
    user: User,
) -> (Result, Option<CommandBuffer>) {
    Frame::around_handle(handle, Caller::Query(query), |frame| {
        query.claim_name(space)?;
        query.try_for_each(
            space,
            #[inline(always)]
            |space, chunk| {
                let chunk = sp_chunk::new(frame.space, space, &chunk);
                // SAFETY: the contract. The frame refuses whatever would move the columns.
                let status = frame.lend(space, || unsafe { each(&chunk, user) });
                // SAFETY: the column is one that this query writes, and the callback is done with it.
                unsafe { chunk.complete_transforms(transform_column) };
                returned(status)
            },
        )
    })
}

/// As [`run_query`], for one that only reads, in a space that other threads may be reading.
#[inline]
fn run_shared_query(
    query: &DynamicQuery,
    handle: sp_space,
    lease: &Lease<'_, false>,
    each: unsafe extern "C" fn(*const sp_chunk, User) -> sp_status,
    user: User,
) -> (Result, Option<CommandBuffer>) {
    Frame::around_handle(handle, Caller::Query(query), |frame| {
        let (mut columns, mut next) = ([std::ptr::null_mut(); DynamicQuery::MAX_TERMS], (0, 0));
        while let Some(chunk) = query.chunk_from(lease, next.0, next.1, &mut columns) {
            next = (chunk.table(), chunk.rows().end);
            let chunk = sp_chunk::new(handle, lease, &chunk);
            // SAFETY: the contract. The frame refuses whatever would move the columns.
            returned(frame.lend(lease.pointer(), || unsafe { each(&chunk, user) }))?;
        }
        Ok(())
    })
}

/// Applies a query's deferred commands, or passes them to the enclosing query. Returns the query's failure and the
/// space's problems.
#[inline]
pub(crate) fn finish_query(
    lease: Lease<'_, false>,
    outcome: Result,
    deferred: Option<CommandBuffer>,
) -> Result {
    let Some(mut lease) = lease.into_exclusive(deferred.is_some()) else { return outcome };
    if let Some(commands) = deferred {
        lease.defer(|space| {
            space.apply(commands);
            Ok(())
        })?;
    }
    // The problems are taken even if the callback has failed, or a later call would be blamed for them.
    let problems = if lease.is_outermost() { lease.take_problems() } else { Vec::new() };
    if problems.is_empty() {
        return outcome;
    }
    let Err(mut failure) = outcome else { return no_errors(&problems) };
    if let Err(others) = no_errors(&problems) {
        failure.1 += &format!("\n{others}");
    }
    Err(failure)
}

/// The entity in one row of a chunk, or all zeros if there is no such row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_chunk_entity(chunk: *const sp_chunk, row: usize) -> sp_entity {
    if chunk.is_null() {
        return Entity::DANGLING.into();
    }
    // SAFETY: the contract. The chunk may be a copy made by a program with an older, shorter struct, so only the fields
    // that the first release had are read.
    let (space, count, [table, first]) =
        unsafe { ((*chunk).space, (*chunk).count, (*chunk).place) };
    if row >= count {
        return Entity::DANGLING.into();
    }
    let find = || space.read().ok()?.table(table)?.entities().get(first.checked_add(row)?);
    find().unwrap_or(Entity::DANGLING).into()
}

/// Makes a query. For change filters, each space stores the time of the query's last run under its name, also in forks
/// and saves. So two queries or systems with change filters need different names to run in one space, and otherwise
/// running the second fails. A name can be used again once its query is destroyed, if the new query watches the same
/// types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_query_create(
    name: Text,
    terms: *const sp_term,
    term_count: usize,
    out: Option<&mut MaybeUninit<sp_query>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let query = query_of(name.get("name")?, unsafe { list(terms, term_count, "terms") }?)?;
        given(out, "out")?.write(sp_query { id: QUERIES.insert(query) });
        Ok(())
    })
}

/// Destroys a query. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_destroy(query: sp_query) -> sp_status {
    call(|| QUERIES.remove(query.id).map(drop))
}

/// Calls `each` on this thread for every chunk that matches, in a deterministic order. Queries on one space may be
/// nested, unless one writes a type that the other has a column of and an entity could match both. A call from outside
/// any callback also returns the space's unreported problems, unless it has only read.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_each(
    query: sp_query,
    space: sp_space,
    each: sp_chunk_fn,
    user: User,
) -> sp_status {
    call(|| {
        let (borrow, each) = (QUERIES.borrow(query.id, false)?, given(each, "each")?);
        let lease = borrow.get().lease(space)?;
        let &Query { dynamic: ref query, transform_column, .. } = borrow.get();
        let (outcome, deferred) = if query.only_reads() {
            run_shared_query(query, space, &lease, each, user)
        } else {
            // SAFETY: the lease for a query that does more than read is exclusive.
            run_query(query, transform_column, space, unsafe { &mut *lease.pointer() }, each, user)
        };
        finish_query(lease, outcome, deferred)
    })
}

/// Makes a schedule with no systems.
#[unsafe(no_mangle)]
pub extern "C" fn sp_schedule_create(out: Option<&mut MaybeUninit<sp_schedule>>) -> sp_status {
    call(|| {
        given(out, "out")?.write(sp_schedule { id: SCHEDULES.insert(Schedule::new()) });
        Ok(())
    })
}

/// Destroys a schedule. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_schedule_destroy(schedule: sp_schedule) -> sp_status {
    call(|| SCHEDULES.remove(schedule.id).map(drop))
}

/// Adds a system after the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_schedule_add(
    schedule: sp_schedule,
    desc: *const sp_system_desc,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let desc = unsafe { growable(desc, offset_of!(sp_system_desc, user) + size_of::<User>()) }?;
        let name = desc.name.get("name")?;
        // SAFETY: the contract.
        let terms = unsafe { list(desc.terms, desc.term_count, "terms") }?;
        let (mut schedule, user) = (SCHEDULES.borrow(schedule.id, true)?, desc.user);
        if schedule.get().labels().any(|label| label == name) {
            return fail(SP_INVALID, format_args!("the schedule has a system called {name:?}"));
        }
        let report = |space: &mut Space, outcome: Result| {
            if let Err(failure) = outcome {
                space.report(failure.into());
            }
        };
        let system = match (desc.each, desc.run, terms) {
            (Some(each), None, _) => {
                let Query { dynamic, transform_column, .. } = query_of(name, terms)?;
                dynamic.into_system(name, move |query, space| {
                    let handle = sp_space::of(space);
                    let (outcome, deferred) =
                        run_query(query, transform_column, handle, space, each, user);
                    report(space, outcome);
                    if let Some(commands) = deferred {
                        space.apply(commands);
                    }
                    layers::complete_lent(handle, space);
                })
            }
            (None, Some(run), []) => (move |space: &mut Space| {
                // SAFETY: the contract.
                let outcome = call_freely(space, |space| unsafe { run(space, user) });
                report(space, outcome);
            })
            .label(name),
            _ => return fail(SP_INVALID, "a system has either `each`, or `run` and no terms"),
        };
        *schedule.get_mut() = std::mem::take(schedule.get_mut()).with(system);
        Ok(())
    })
}

/// Runs the schedule for one step of `seconds` in each space, in parallel, and then delivers the entities that the
/// spaces have posted. A system that fails is reported as a problem, and the others still run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_schedule_run(
    schedule: sp_schedule,
    spaces: *const sp_space,
    count: usize,
    seconds: f32,
) -> sp_status {
    call(|| {
        if !(seconds.is_finite() && seconds >= 0.0) {
            return fail(SP_INVALID, format_args!("a step of {seconds} seconds is not possible"));
        }
        // SAFETY: the contract.
        let handles = unsafe { list(spaces, count, "spaces") }?;
        let mut leases = Vec::with_capacity(count);
        for space in handles {
            leases.push(space.restructure()?);
        }
        let spaces = Vec::from_iter(leases.iter_mut().map(|lease| &mut **lease));
        let borrow = SCHEDULES.borrow(schedule.id, false)?;
        let schedule = borrow.get();
        match in_parallel(|| schedule.run(spaces, seconds))? {
            Ok(report) => no_problems_or_panics(report.problems()),
            Err(panicked) => no_problems_or_panics(panicked.report().problems()),
        }
    })
}
