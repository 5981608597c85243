//! Views: queries that return all their chunks at once, so that the caller can loop over them without a callback.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use spaces_ecs::Space;
use spaces_ecs::dynamic::{Chunk, DynamicQuery};

use crate::handles::Borrow;
use crate::lease::{Frame, Lease, sp_space};
use crate::pointers::given;
use crate::queries::{QUERIES, Query, finish_query, sp_chunk, sp_query};
use crate::status::{SP_CONFLICT, call, fail, sp_status};

/// The chunks of an open query. The library owns them, and they are valid until sp_query_close.
#[repr(C)]
pub struct sp_view {
    /// A pointer to each chunk.
    pub chunks: *const *const sp_chunk,
    /// The length of `chunks`.
    pub count: usize,
    /// Opaque.
    pub id: u64,
}

/// The borrows and buffers that must stay alive while a view is open.
struct Open {
    lease: Lease<'static, false>,
    query: Borrow<Query>,
    chunks: Vec<sp_chunk>,
    columns: Vec<*mut c_void>,
    _pointers: Vec<*const sp_chunk>,
}

/// Lists all the chunks that sp_query_each would visit. Until the view is closed, this thread must follow the same
/// rules as a query's callback. Change filters count every chunk as seen, and written columns are marked as changed in
/// every chunk.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_open(
    query: sp_query,
    space: sp_space,
    out: Option<&mut MaybeUninit<sp_view>>,
) -> sp_status {
    static OPENED: AtomicU64 = AtomicU64::new(1);
    call(|| {
        let (borrow, out) = (QUERIES.borrow(query.id, false)?, given(out, "out")?);
        let (query, lease) = (&borrow.get().dynamic, borrow.get().lease(space)?);
        let (mut chunks, mut columns, mut terms) = (Vec::new(), Vec::new(), 0);
        let mut note = |inside: &Space, chunk: Chunk<'_>| {
            terms = chunk.columns().len();
            columns.extend(chunk.columns().iter().map(|column| column.cast::<c_void>()));
            chunks.push(sp_chunk::new(space, inside, &chunk));
        };
        if query.only_reads() {
            let (mut room, mut next) = ([std::ptr::null_mut(); DynamicQuery::MAX_TERMS], (0, 0));
            while let Some(chunk) = query.chunk_from(&lease, next.0, next.1, &mut room) {
                next = (chunk.table(), chunk.rows().end);
                note(&lease, chunk);
            }
        } else {
            // SAFETY: the lease for a query that does more than read is exclusive.
            let inside = unsafe { &mut *lease.pointer() };
            query.claim_name(inside)?;
            query.for_each(inside, |inside, chunk| note(inside, chunk));
        }
        for (position, chunk) in chunks.iter_mut().enumerate() {
            chunk.columns = columns[position * terms..].as_ptr();
        }
        let pointers = Vec::from_iter(chunks.iter().map(std::ptr::from_ref));
        let id = OPENED.fetch_add(1, Relaxed);
        out.write(sp_view { chunks: pointers.as_ptr(), count: pointers.len(), id });
        let (query, lent) = (std::ptr::from_ref(query), lease.pointer());
        let open = Open { lease, query: borrow, chunks, columns, _pointers: pointers };
        // SAFETY: `open`, which the frame holds until the view is closed, keeps both the query and the space borrowed,
        // and neither moves.
        unsafe { Frame::open(id, space, lent, &*query, Box::new(open)) };
        Ok(())
    })
}

/// Closes a view, runs the deferred commands, and returns as sp_query_each does. Close views in the reverse order of
/// opening, on the same thread and within the same callback that opened them.
#[unsafe(no_mangle)]
pub extern "C" fn sp_query_close(view: sp_view) -> sp_status {
    call(|| {
        let Some((held, deferred)) = Frame::close(view.id) else {
            return fail(SP_CONFLICT, "this is not the view that this thread opened last");
        };
        let Open { lease, query, chunks, columns: _columns, .. } =
            *held.downcast().expect("only views open frames");
        for chunk in &chunks {
            // SAFETY: the space is still borrowed, exclusively if the query writes, and the caller's loop has ended.
            unsafe { chunk.complete_transforms(query.get().transform_column) };
            let [table, first] = chunk.place;
            query.get().dynamic.note_writes(&lease, table, first..first + chunk.count);
        }
        finish_query(lease, Ok(()), deferred)
    })
}
