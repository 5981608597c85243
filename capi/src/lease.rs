//! Borrowing a space for the length of a call, also from inside a callback.
//!
//! An ordinary call borrows the space from the table of handles. While a callback (a system, query function or hook)
//! runs, the space is borrowed already. So a *frame* on that thread's stack lends the space to the calls that the
//! callback makes. The frame also records which calls are forbidden, and collects the commands that the callback
//! defers. A *view* is a query that the caller loops over without a callback. An open view has a frame too, on the
//! heap. A *lease* is one call's access to a space, from either the table or a frame.
//!
//! A read-only query shares its space with other readers. Its borrow is upgraded to an exclusive one when a call inside
//! it first writes.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::ptr;

use spaces_ecs::dynamic::DynamicQuery;
use spaces_ecs::{CommandBuffer, Error, Space};

use crate::handles::{Borrow, Handles};
use crate::layers;
use crate::status::{
    Result, SP_BUSY, SP_CONFLICT, fail, hook_failures, in_hook, return_hook_failures,
};

/// A space: one world of entities. It is made by sp_space_create, sp_fork or sp_load.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct sp_space {
    /// Opaque. Equal handles have equal ids.
    pub id: u64,
}

pub(crate) static SPACES: Handles<Space> = Handles::new("space", 1);

/// What kind of callback a frame is for.
#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    /// A system without a query, or deferred work. It may do anything.
    Free,
    Hook,
    Query(&'a DynamicQuery),
}

pub(crate) struct Frame<'a> {
    pub space: sp_space,
    caller: Caller<'a>,
    /// The space. It is null between callbacks, and while a call from the callback has leased the space.
    lent: Cell<*mut Space>,
    deferred: RefCell<Option<CommandBuffer>>,
    outer: *const Frame<'static>,
    /// For the frame of a view: the view's id, and the borrows and buffers that must live until it is closed.
    view: Option<(u64, Box<dyn Any>)>,
}

thread_local! {
    static INNERMOST: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
}

impl<'a> Frame<'a> {
    /// Runs `work` with a new frame for a space. Returns its result, and the commands that were deferred.
    #[inline]
    pub(crate) fn around<R>(
        space: &mut Space,
        caller: Caller<'a>,
        work: impl FnOnce(&Self, &mut Space) -> R,
    ) -> (R, Option<CommandBuffer>) {
        Self::around_handle(sp_space::of(space), caller, |frame| work(frame, space))
    }

    /// As [`Self::around`], but it needs only the handle, so the space may be shared with other readers.
    #[inline]
    pub(crate) fn around_handle<R>(
        space: sp_space,
        caller: Caller<'a>,
        work: impl FnOnce(&Self) -> R,
    ) -> (R, Option<CommandBuffer>) {
        struct Pop(*const Frame<'static>);
        impl Drop for Pop {
            #[inline]
            fn drop(&mut self) {
                INNERMOST.set(self.0);
            }
        }
        let (lent, deferred) = Default::default();
        let frame = Self { space, caller, lent, deferred, outer: INNERMOST.get(), view: None };
        let _pop = Pop(INNERMOST.replace(ptr::from_ref(&frame).cast()));
        (work(&frame), frame.deferred.take())
    }

    /// Runs a callback, whose calls may use the space.
    #[inline]
    pub(crate) fn lend<R>(&self, space: *mut Space, callback: impl FnOnce() -> R) -> R {
        self.lent.set(space);
        let result = callback();
        if !ptr::addr_eq(INNERMOST.get(), self) {
            close_abandoned_views();
        }
        self.lent.set(ptr::null_mut());
        result
    }

    /// Gives a view a frame, which lends out the space until it is closed.
    ///
    /// # Safety
    /// `held` keeps the space and the query borrowed.
    pub(crate) unsafe fn open(
        id: u64,
        space: sp_space,
        lent: *mut Space,
        query: &'a DynamicQuery,
        held: Box<dyn Any>,
    ) {
        let frame = Self {
            space,
            caller: Caller::Query(query),
            lent: Cell::new(lent),
            deferred: RefCell::default(),
            outer: INNERMOST.get(),
            view: Some((id, held)),
        };
        INNERMOST.set(Box::into_raw(Box::new(frame)).cast());
    }

    /// Pops the innermost frame, if it belongs to this view. Returns what the frame kept alive, and the deferred
    /// commands.
    pub(crate) fn close(id: u64) -> Option<(Box<dyn Any>, Option<CommandBuffer>)> {
        if innermost_view() != Some(id) {
            return None;
        }
        // SAFETY: `open` made this pointer from a box, and no other frame or lease refers to it.
        let frame = unsafe { Box::from_raw(INNERMOST.get().cast_mut()) };
        INNERMOST.set(frame.outer);
        Some((frame.view?.1, frame.deferred.into_inner()))
    }
}

/// The id of the view that the innermost frame belongs to. `None` while a call has leased that frame's space.
fn innermost_view() -> Option<u64> {
    // SAFETY: a frame is in the list only while it lives.
    let frame = unsafe { INNERMOST.get().as_ref() }?;
    let (id, _) = frame.view.as_ref()?;
    (!frame.lent.get().is_null()).then_some(*id)
}

/// Ends the views that a callback has left open, since they must not outlast the frame that lent them their space.
#[cold]
fn close_abandoned_views() {
    while let Some(id) = innermost_view() {
        Frame::close(id);
    }
}

/// This thread's frames for a space, innermost first. They all outlive the current call.
#[inline]
fn frames<'a>(space: sp_space) -> impl Iterator<Item = &'a Frame<'a>> {
    // SAFETY: a frame is in the list only while it lives, which is for longer than the present call.
    let follow = |frame: *const Frame<'static>| unsafe { frame.cast::<Frame<'a>>().as_ref() };
    std::iter::successors(follow(INNERMOST.get()), move |frame| follow(frame.outer))
        .filter(move |frame| frame.space == space)
}

enum Lender<'a> {
    Table(Borrow<Space>),
    Frame(&'a Frame<'a>),
}

/// Access to a space for the length of one call. It allows writes if `WRITE` is set.
pub(crate) struct Lease<'a, const WRITE: bool> {
    space: *mut Space,
    lender: Lender<'a>,
    /// The count of hook failures when the lease began. Any later failure in this space belongs to this call.
    hook_failures: u64,
}

impl sp_space {
    /// The handle that hooks get for a fork that is still being made, and so is not yet in the table.
    pub(crate) const UNBORN: Self = Self { id: u64::MAX };

    pub(crate) fn new(space: Space) -> Self {
        Self { id: SPACES.insert(space) }
    }

    /// The handle of a space that the ECS has passed to a system or a hook.
    #[inline]
    pub(crate) fn of(space: &Space) -> Self {
        SPACES.handle_at(space).map_or(Self::UNBORN, |id| Self { id })
    }

    #[inline]
    fn lease<'a, const WRITE: bool>(self) -> Result<Lease<'a, WRITE>> {
        self.lease_as(WRITE)
    }

    #[inline(always)]
    fn lease_as<'a, const WRITE: bool>(self, exclusive: bool) -> Result<Lease<'a, WRITE>> {
        let hook_failures = hook_failures();
        let Some(frame) = frames(self).next() else {
            let borrow = SPACES.borrow(self.id, exclusive)?;
            return Ok(Lease {
                space: borrow.pointer(),
                lender: Lender::Table(borrow),
                hook_failures,
            });
        };
        if frame.lent.get().is_null() {
            return fail(SP_BUSY, "the space is in use by another call");
        }
        if exclusive && matches!(frame.caller, Caller::Query(query) if query.only_reads()) {
            SPACES.make_exclusive(self.id)?;
        }
        Ok(Lease { space: frame.lent.take(), lender: Lender::Frame(frame), hook_failures })
    }

    #[inline]
    pub(crate) fn read<'a>(self) -> Result<Lease<'a, false>> {
        self.lease()
    }

    /// Borrows the space for a call that copies, hashes or saves all of it, and so first fills in any transform that C
    /// has left partly initialised (see `crate::transforms`).
    pub(crate) fn read_whole<'a>(self) -> Result<Lease<'a, false>> {
        layers::complete_lent_for_reader(self)?;
        self.read()
    }

    /// Borrows the space for a call that changes values, and moves no row.
    #[inline]
    pub(crate) fn write<'a>(self) -> Result<Lease<'a, true>> {
        self.lease()
    }

    /// Borrows the space for a call that may change its structure: which entities exist, and which components they
    /// have.
    #[inline]
    pub(crate) fn restructure<'a>(self) -> Result<Lease<'a, true>> {
        let mut lease = self.lease()?;
        if lease.restriction().is_some() {
            return fail(
                SP_CONFLICT,
                "the structure cannot change inside a query or a hook: use sp_defer or an sp_defer_ function",
            );
        }
        layers::complete_lent(self, &mut lease);
        Ok(lease)
    }

    /// Runs a change of structure that calls no hook or other callback, with less work than a lease takes. Returns
    /// `None` if that is not allowed now, or if the space belongs to a frame other than the innermost.
    #[inline(always)]
    pub(crate) fn restructure_directly<R>(self, change: impl FnOnce(&mut Space) -> R) -> Option<R> {
        let mut borrow;
        // SAFETY: a frame is in the list only while it lives.
        let space = match unsafe { INNERMOST.get().as_ref() } {
            None => {
                borrow = SPACES.try_exclusive(self.id)?;
                borrow.get_mut()
            }
            // SAFETY: a `Caller::Free` frame has its space exclusively, and `change` makes no call that could lease it.
            Some(frame) if frame.space == self && matches!(frame.caller, Caller::Free) => unsafe {
                frame.lent.get().as_mut()?
            },
            Some(_) => return None,
        };
        Some(change(space))
    }

    /// Borrows the space to run a query. The lease is exclusive unless the query only reads.
    #[inline]
    pub(crate) fn lease_for<'a>(self, query: &DynamicQuery) -> Result<Lease<'a, false>> {
        let lease = self.lease_as(!query.only_reads())?;
        self.admit(query)?;
        Ok(lease)
    }

    /// Fails if a query cannot run inside those that are running on this space.
    fn admit(self, query: &DynamicQuery) -> Result {
        let conflict = frames(self).find_map(|frame| match frame.caller {
            Caller::Query(running) => running.conflict_with(query),
            _ => None,
        });
        let Some(ty) = conflict else { return Ok(()) };
        fail(
            SP_CONFLICT,
            format_args!("a query that is running also uses {ty:?}, and one of the two writes it"),
        )
    }
}

impl<'a, const WRITE: bool> Lease<'a, WRITE> {
    /// The frame that rules out changes of structure, if one does.
    #[inline]
    fn restriction(&self) -> Option<&'a Frame<'a>> {
        match self.lender {
            Lender::Frame(frame) if !matches!(frame.caller, Caller::Free) => Some(frame),
            _ => None,
        }
    }

    /// The space, which may be written only while the lease is exclusive.
    pub(crate) fn pointer(&self) -> *mut Space {
        self.space
    }

    /// Whether the call comes from outside any callback of this space.
    pub(crate) fn is_outermost(&self) -> bool {
        matches!(self.lender, Lender::Table(_))
    }
}

impl<'a> Lease<'a, false> {
    /// Converts the lease to a writing one, if the borrow has become exclusive. A lease from a frame cannot tell that
    /// itself, so `written` says whether it has.
    pub(crate) fn into_exclusive(self, written: bool) -> Option<Lease<'a, true>> {
        let is_exclusive = match &self.lender {
            Lender::Table(borrow) => borrow.is_exclusive(),
            Lender::Frame(_) => written,
        };
        if !is_exclusive {
            return None;
        }
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: `this` is not used again, nor dropped.
        let lender = unsafe { ptr::read(&this.lender) };
        Some(Lease { space: this.space, lender, hook_failures: hook_failures() })
    }
}

impl Lease<'_, true> {
    /// Runs a command as soon as the structure may change. If that is later, its error is reported then.
    pub(crate) fn defer(
        &mut self,
        command: impl FnOnce(&mut Space) -> std::result::Result<(), Error> + Send + 'static,
    ) -> Result {
        match self.restriction() {
            Some(frame) if matches!(frame.caller, Caller::Hook) => {
                let command = |space: &mut Space| command(space).map_err(in_hook);
                frame.deferred.borrow_mut().get_or_insert_default().push(command);
            }
            Some(frame) => frame.deferred.borrow_mut().get_or_insert_default().push(command),
            None => command(self)?,
        }
        Ok(())
    }
}

impl<const WRITE: bool> Deref for Lease<'_, WRITE> {
    type Target = Space;

    #[inline]
    fn deref(&self) -> &Space {
        // SAFETY: the lender has given up the space until the lease is dropped.
        unsafe { &*self.space }
    }
}

impl DerefMut for Lease<'_, true> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Space {
        // SAFETY: as above. The table's borrow is exclusive, also where a frame has lent the space.
        unsafe { &mut *self.space }
    }
}

impl<const WRITE: bool> Drop for Lease<'_, WRITE> {
    #[inline]
    fn drop(&mut self) {
        if WRITE && self.hook_failures != hook_failures() {
            // SAFETY: as for `deref_mut`.
            return_hook_failures(unsafe { &mut *self.space }, self.hook_failures);
        }
        if let Lender::Frame(frame) = self.lender {
            frame.lent.set(self.space);
        }
    }
}
