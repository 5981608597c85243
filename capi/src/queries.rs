//! Queries, and the schedules that run them as systems.

use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};

use spaces_ecs::dynamic::{Chunk, DynamicQuery, Usage};
use spaces_ecs::{CommandBuffer, Entity, IntoSystem, Schedule, Space};

use crate::entities::{call_freely, sp_entity, sp_space_fn};
use crate::handles::Handles;
use crate::lease::{Caller, Frame, Lease, sp_space};
use crate::pointers::{Text, User, given, growable, list};
use crate::status::{
    Result, SP_INVALID, call, fail, no_errors, no_problems_or_panics, returned, sp_status,
};
use crate::threads::in_parallel;
use crate::types::{known, sized, sp_type};

/// What a query does with one type.
pub type sp_usage = u32;

/// Entities must have it, and its column may be read.
pub const SP_READ: sp_usage = 1;
/// Entities must have it, and its column may be written. It counts as changed.
pub const SP_WRITE: sp_usage = 2;
/// As SP_READ, but the column is null for entities that lack it.
pub const SP_READ_IF_PRESENT: sp_usage = 3;
/// As SP_WRITE, but the column is null for entities that lack it.
pub const SP_WRITE_IF_PRESENT: sp_usage = 4;
/// Entities must have it.
pub const SP_WITH: sp_usage = 5;
/// Entities must lack it.
pub const SP_WITHOUT: sp_usage = 6;
/// Entities must have gained a tracked type since a query of this name last ran in the space.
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
    /// What is done with it.
    pub usage: sp_usage,
    /// For a term with a column, the sizeof that you take its values to have.
    pub size: usize,
}

/// Consecutive entities that match a query. It and its columns are the library's, and last until the callback
/// returns. Later versions may add fields at its end.
#[repr(C)]
pub struct sp_chunk {
    /// The space that they are in.
    pub space: sp_space,
    /// How many there are: at least one.
    pub count: usize,
    /// For each term, an array of `count` values, or null for a filter. Two that may be written never overlap.
    pub columns: *const *mut c_void,
    /// The length of the space's latest step, in seconds.
    pub delta: f32,
    /// Opaque: where the entities are.
    pub place: [usize; 2],
    /// With the next three, what lets a loop make handles with no call. A row's entity has the `id` of
    /// `(uint64_t)index << 16 | generation`, where its index is `indices[row]`.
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
}

/// Called for each chunk. It may read and write values and run other queries, and must defer changes of
/// structure. Anything but SP_OK ends the query, whose next run then sees the same changes.
pub type sp_chunk_fn =
    Option<unsafe extern "C" fn(chunk: *const sp_chunk, user: User) -> sp_status>;

/// A query, which can run in any space.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_query {
    /// Opaque.
    pub id: u64,
}

/// Systems in order, for any number of spaces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_schedule {
    /// Opaque.
    pub id: u64,
}

/// A system. It has either `each`, or `run` and no terms. Its state belongs in the space, where it forks and saves.
#[repr(C)]
pub struct sp_system_desc {
    /// sizeof(sp_system_desc).
    pub struct_size: usize,
    /// Its name in messages, and that of its query. It differs from the others in the schedule.
    pub name: Text,
    /// The terms of its query.
    pub terms: *const sp_term,
    /// How many there are.
    pub term_count: usize,
    /// Called for each chunk. What it defers is done before the next system starts.
    pub each: sp_chunk_fn,
    /// Called once for each space, to which it may do anything.
    pub run: sp_space_fn,
    /// For either. It must last as long as the schedule does.
    pub user: User,
}

pub(crate) static QUERIES: Handles<DynamicQuery> = Handles::new("query", 2);
pub(crate) static SCHEDULES: Handles<Schedule> = Handles::new("schedule", 3);

fn query_of(name: &str, terms: &[sp_term]) -> Result<DynamicQuery> {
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
        Ok((if has_column { sized(term.r#type, term.size) } else { known(term.r#type) }?.ty, usage))
    };
    Ok(DynamicQuery::new(name, &terms.iter().map(term).collect::<Result<Vec<_>>>()?)?)
}

/// Returns the callback's failure, and the commands that it deferred.
#[inline]
fn run_query(
    query: &DynamicQuery,
    space: &mut Space,
    each: unsafe extern "C" fn(*const sp_chunk, User) -> sp_status,
    user: User,
) -> (Result, Option<CommandBuffer>) {
    Frame::around(space, Caller::Query(query), |frame, space| {
        query.claim_name(space)?;
        query.try_for_each(
            space,
            #[inline(always)]
            |space, chunk| {
                let chunk = sp_chunk::new(frame.space, space, &chunk);
                // SAFETY: the contract. The frame refuses whatever would move the columns.
                returned(frame.lend(space, || unsafe { each(&chunk, user) }))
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

/// Does or passes on what a query has deferred, and returns its outcome or else the space's problems.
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
    // SAFETY: the contract. It may be a copy that an earlier header made, so only the fields of that are read.
    let (space, count, [table, first]) =
        unsafe { ((*chunk).space, (*chunk).count, (*chunk).place) };
    let entity = || space.read().ok()?.table(table)?.entities().get(first.checked_add(row)?);
    (row < count).then(entity).flatten().unwrap_or(Entity::DANGLING).into()
}

/// Makes a query. Each space remembers by its name what it has seen, also in a fork or a save. So two
/// queries or systems that have filters on changes and run in one space need different names, unless the first has been
/// destroyed and watched the same types. Otherwise running the second fails.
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

/// Destroys a query. A handle of zero is passed over.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_destroy(query: sp_query) -> sp_status {
    call(|| QUERIES.remove(query.id).map(drop))
}

/// Calls `each` on this thread for every chunk that matches, in an order that is the same in every run. Inside
/// another query on the space, neither may write what the other has a column of, unless no entity matches both.
/// Outside all callbacks, it also returns the space's problems since they were last returned, unless it has only read.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_each(
    query: sp_query,
    space: sp_space,
    each: sp_chunk_fn,
    user: User,
) -> sp_status {
    call(|| {
        let (query, each) = (QUERIES.borrow(query.id, false)?, given(each, "each")?);
        let (query, lease) = (query.get(), space.lease_for(query.get())?);
        let (outcome, deferred) = if query.only_reads() {
            run_shared_query(query, space, &lease, each, user)
        } else {
            // SAFETY: the lease for a query that does more than read is exclusive.
            run_query(query, unsafe { &mut *lease.pointer() }, each, user)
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

/// Destroys a schedule. A handle of zero is passed over.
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
        // SAFETY: the contract.
        let (name, terms) =
            (desc.name.get("name")?, unsafe { list(desc.terms, desc.term_count, "terms") }?);
        let (mut schedule, user) = (SCHEDULES.borrow(schedule.id, true)?, desc.user);
        if schedule.get().labels().any(|label| label == name) {
            return fail(SP_INVALID, format_args!("the schedule has a system called {name:?}"));
        }
        let report = |space: &mut Space, outcome: Result| {
            outcome.unwrap_or_else(|it| space.report(it.into()))
        };
        let system = match (desc.each, desc.run, terms) {
            (Some(each), None, _) => {
                query_of(name, terms)?.into_system(name, move |query, space| {
                    let (outcome, deferred) = run_query(query, space, each, user);
                    report(space, outcome);
                    deferred.into_iter().for_each(|commands| space.apply(commands));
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

/// Takes each space through one step of `seconds`, in parallel, and then delivers what they have posted. A system
/// that fails is a problem, and the others still run.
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
        handles.iter().try_for_each(|space| space.restructure().map(|lease| leases.push(lease)))?;
        let (borrow, spaces) = (
            SCHEDULES.borrow(schedule.id, false)?,
            Vec::from_iter(leases.iter_mut().map(|it| &mut **it)),
        );
        let schedule = borrow.get();
        match in_parallel(|| schedule.run(spaces, seconds))? {
            Ok(report) => no_problems_or_panics(report.problems()),
            Err(panicked) => no_problems_or_panics(panicked.report().problems()),
        }
    })
}
