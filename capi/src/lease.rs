//! Who may use a space, and for what.
//!
//! A call from outside borrows the space from the table of handles. While a callback runs, the space is
//! borrowed already, so a *frame* on that thread's stack lends it to the calls that the callback makes. The frame
//! also knows what they must not do, and keeps the commands that they defer.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::ptr;

use spaces_ecs::dynamic::DynamicQuery;
use spaces_ecs::{CommandBuffer, Error, Space};

use crate::handles::{Borrow, Handles};
use crate::status::{Result, SP_BUSY, SP_CONFLICT, fail};

/// A space: one world of entities. It is made by sp_space_create, sp_fork or sp_load.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct sp_space {
    /// Opaque. Equal handles have equal ids.
    pub id: u64,
}

pub(crate) static SPACES: Handles<Space> = Handles::new("space", 1);

/// The handle that hooks get for a fork that is still being made.
const UNBORN: u64 = u64::MAX;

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
    /// Null between callbacks, and while a call has the space.
    lent: Cell<*mut Space>,
    deferred: RefCell<Option<CommandBuffer>>,
    outer: *const Frame<'static>,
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
        struct Pop(*const Frame<'static>);
        impl Drop for Pop {
            #[inline]
            fn drop(&mut self) {
                INNERMOST.set(self.0);
            }
        }
        let handle = sp_space { id: SPACES.handle_at(space).unwrap_or(UNBORN) };
        let (lent, deferred) = Default::default();
        let frame = Self { space: handle, caller, lent, deferred, outer: INNERMOST.get() };
        let _pop = Pop(INNERMOST.replace(ptr::from_ref(&frame).cast()));
        (work(&frame, space), frame.deferred.take())
    }

    /// Runs a callback, whose calls may use the space.
    #[inline]
    pub(crate) fn lend<R>(&self, space: &mut Space, callback: impl FnOnce() -> R) -> R {
        self.lent.set(space);
        let result = callback();
        self.lent.set(ptr::null_mut());
        result
    }
}

/// This thread's frames for a space, from the innermost. They outlast the call that asks.
#[inline]
fn frames<'a>(space: sp_space) -> impl Iterator<Item = &'a Frame<'a>> {
    // SAFETY: a frame is in the list only while it is on this thread's stack, below the present call.
    let follow = |frame: *const Frame<'static>| unsafe { frame.cast::<Frame<'a>>().as_ref() };
    std::iter::successors(follow(INNERMOST.get()), move |frame| follow(frame.outer))
        .filter(move |it| it.space == space)
}

enum Lender<'a> {
    Table(#[expect(dead_code, reason = "it is held until it is dropped")] Borrow<Space>),
    Frame(&'a Frame<'a>),
}

/// A space for the length of one call. It can be written if `WRITE` is set.
pub(crate) struct Lease<'a, const WRITE: bool> {
    space: *mut Space,
    lender: Lender<'a>,
}

impl sp_space {
    pub(crate) fn new(space: Space) -> Self {
        Self { id: SPACES.insert(space) }
    }

    #[inline]
    fn lease<'a, const WRITE: bool>(self) -> Result<Lease<'a, WRITE>> {
        let Some(frame) = frames(self).next() else {
            let borrow = SPACES.borrow(self.id, WRITE)?;
            return Ok(Lease { space: borrow.pointer(), lender: Lender::Table(borrow) });
        };
        match frame.lent.take() {
            space if space.is_null() => fail(SP_BUSY, "the space is in use by another call"),
            space => Ok(Lease { space, lender: Lender::Frame(frame) }),
        }
    }

    #[inline]
    pub(crate) fn read<'a>(self) -> Result<Lease<'a, false>> {
        self.lease()
    }

    /// For a call that changes values, and moves no row.
    #[inline]
    pub(crate) fn write<'a>(self) -> Result<Lease<'a, true>> {
        self.lease()
    }

    /// For a call that may change the structure.
    #[inline]
    pub(crate) fn restructure<'a>(self) -> Result<Lease<'a, true>> {
        let lease = self.lease()?;
        match lease.restriction() {
            None => Ok(lease),
            Some(_) => fail(
                SP_CONFLICT,
                "the structure cannot change inside a query or a hook: use sp_defer and its kin",
            ),
        }
    }

    /// Fails if a query cannot run inside those that are running on this space.
    pub(crate) fn admit(self, query: &DynamicQuery) -> Result {
        let conflict = frames(self).find_map(|frame| match frame.caller {
            Caller::Query(running) => running.conflict_with(query),
            _ => None,
        });
        conflict.map_or(Ok(()), |ty| {
            fail(
                SP_CONFLICT,
                format_args!(
                    "a query that is running also uses {ty:?}, and one of the two writes it"
                ),
            )
        })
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

    /// Whether the call comes from outside any callback of this space.
    pub(crate) fn is_outermost(&self) -> bool {
        matches!(self.lender, Lender::Table(_))
    }
}

impl Lease<'_, true> {
    /// Runs a command as soon as the structure may change. If that is later, its error is reported then.
    pub(crate) fn defer(
        &mut self,
        command: impl FnOnce(&mut Space) -> std::result::Result<(), Error> + Send + 'static,
    ) -> Result {
        match self.restriction() {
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
        // SAFETY: as above. The table's borrow is exclusive, and a frame lends only what it had as `&mut`.
        unsafe { &mut *self.space }
    }
}

impl<const WRITE: bool> Drop for Lease<'_, WRITE> {
    #[inline]
    fn drop(&mut self) {
        if let Lender::Frame(frame) = self.lender {
            frame.lent.set(self.space);
        }
    }
}
