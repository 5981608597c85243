//! The threads that parallel calls use: the library's own, the caller's alone, or those of the engine's job system.
//!
//! Parallel work needs a rayon pool. With the caller's thread or a job system, each call makes a pool that starts no
//! threads, and runs its workers on the calling thread and in submitted jobs. The workers return as soon as the work is
//! done.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::pointers::{User, given};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};

/// Runs one of the library's jobs. Call it exactly once, on any thread, with the `job` pointer that came with it.
pub type sp_job_fn = Option<unsafe extern "C" fn(job: *mut c_void)>;

/// Queues a job with your job system. It need not wait for the job, and neither does the library.
pub type sp_submit_fn = Option<unsafe extern "C" fn(run: sp_job_fn, job: *mut c_void, user: User)>;

const MAX_THREADS: usize = 4096;

#[derive(Clone)]
enum Threads {
    /// The library's own pool, with the id of the process that started it. A child made by `fork` has none of its
    /// threads.
    Own {
        pool: Arc<ThreadPool>,
        process: u32,
    },
    Caller,
    Jobs {
        count: usize,
        submit: unsafe extern "C" fn(sp_job_fn, *mut c_void, User),
        user: User,
    },
}

static THREADS: Mutex<Option<Threads>> = Mutex::new(None);

impl Threads {
    fn start(count: usize) -> Result<Self> {
        if count == 1 {
            return Ok(Self::Caller);
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(count)
            .stack_size(stack_size())
            .thread_name(|number| format!("spaces {number}"))
            .build()
            .or_else(|error| fail(SP_INVALID, error))?;
        // Wait until every thread has started. A starting thread takes locks, which a `fork` would leave locked in the
        // child.
        pool.broadcast(|_| rayon::yield_now());
        Ok(Self::Own { pool: Arc::new(pool), process: std::process::id() })
    }

    /// The pool's number of threads, if this process is a child of `fork` and so has lost them.
    fn lost_in_fork(&self) -> Option<usize> {
        match self {
            Self::Own { pool, process } if *process != std::process::id() => {
                Some(pool.current_num_threads())
            }
            _ => None,
        }
    }

    fn put_in(self, slot: &mut Option<Self>) {
        let old = slot.replace(self);
        // Dropping a pool wakes its threads, under locks that they may have held at the fork.
        if old.as_ref().is_some_and(|old| old.lost_in_fork().is_some()) {
            std::mem::forget(old);
        }
    }

    fn current() -> Result<Self> {
        let mut slot = THREADS.lock();
        if let Some(count) = slot.as_ref().map_or(Some(0), Self::lost_in_fork) {
            Self::start(count)?.put_in(&mut slot);
        }
        Ok(slot.clone().expect("the threads have been started"))
    }
}

/// The stack size for our threads, large enough for any system that fits on the main thread's stack. Only the pages
/// that are used take memory.
fn stack_size() -> usize {
    const LEAST: u64 = 16 << 20;
    const MOST: u64 = 1 << 30;
    main_stack_size().saturating_mul(2).clamp(LEAST, MOST) as usize
}

#[cfg(target_os = "linux")]
fn main_stack_size() -> u64 {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a limit. If the call fails, that stays zero.
    unsafe { libc::getrlimit64(libc::RLIMIT_STACK, &mut limit) };
    limit.rlim_cur
}

/// The main thread's stack size on macOS, which is larger than on Windows.
#[cfg(not(target_os = "linux"))]
fn main_stack_size() -> u64 {
    8 << 20
}

/// Runs work that may use rayon.
pub(crate) fn in_parallel<R: Send>(work: impl FnOnce() -> R + Send) -> Result<R> {
    // A call from a callback stays in the pool that runs the callback.
    if rayon::current_thread_index().is_some() {
        return Ok(work());
    }
    match Threads::current()? {
        Threads::Own { pool, .. } => Ok(pool.install(work)),
        Threads::Caller => on_lent_threads(1, work, drop),
        Threads::Jobs { count, submit, user } => on_lent_threads(count, work, |worker| {
            // SAFETY: the contract.
            unsafe { submit(Some(run_worker), Box::into_raw(Box::new(worker)).cast(), user) }
        }),
    }
}

/// Runs work in a temporary pool whose first worker is this thread. `lend` is given each other worker, and may run it
/// at once, later or never.
fn on_lent_threads<R: Send>(
    count: usize,
    work: impl FnOnce() -> R + Send,
    lend: impl FnMut(ThreadBuilder),
) -> Result<R> {
    let mut workers = Vec::with_capacity(count);
    let pool = ThreadPoolBuilder::new()
        .num_threads(count)
        .spawn_handler(|worker| {
            workers.push(worker);
            Ok(())
        })
        .build()
        .or_else(|error| fail(SP_INVALID, error))?;
    let own = workers.swap_remove(0);

    let mut outcome = None;
    let task: Box<dyn FnOnce() + Send + '_> =
        Box::new(|| outcome = Some(catch_unwind(AssertUnwindSafe(work))));
    // SAFETY: only the lifetime changes. `own.run()` returns when the pool has ended, which is after the task has,
    // and nothing before it unwinds.
    pool.spawn(unsafe {
        std::mem::transmute::<Box<dyn FnOnce() + Send + '_>, Box<dyn FnOnce() + Send>>(task)
    });
    // Drop the pool first. Then a job that `lend` runs at once does the work and returns, instead of waiting for more.
    drop(pool);
    workers.into_iter().for_each(lend);
    own.run();
    Ok(outcome.expect("the task has run").unwrap_or_else(|panic| resume_unwind(panic)))
}

/// # Safety
/// `job` is a box that [`in_parallel`] has submitted, and has not been run.
unsafe extern "C" fn run_worker(job: *mut c_void) {
    // SAFETY: the caller's contract.
    let worker = unsafe { Box::from_raw(job.cast::<ThreadBuilder>()) };
    // A job system may run this inside another of our jobs, while a callback waits. That thread is a worker already.
    if rayon::current_thread_index().is_none() {
        worker.run();
    }
}

fn check_count(count: usize) -> Result {
    if count > MAX_THREADS {
        return fail(SP_INVALID, format_args!("there can be at most {MAX_THREADS} threads"));
    }
    Ok(())
}

/// Sets how many threads run schedules, deliver mail, update indexes and cull. With 1, all of that is done on the
/// calling thread. Otherwise the calling thread waits for the library's threads. With 0, the default, there is one for
/// each core. Each has twice the main thread's stack, and at least 16 MiB. A child of the operating system's `fork`
/// starts new threads, provided that no call was running during the fork. Results are the same, bit for bit, at any
/// count.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_threads(count: usize) -> sp_status {
    call(|| {
        check_count(count)?;
        Threads::start(count)?.put_in(&mut THREADS.lock());
        Ok(())
    })
}

/// Uses your job system in place of the library's threads, until the next sp_set_threads. Each parallel call then
/// works on the calling thread and submits `threads - 1` jobs, which help it until it returns. It never waits for a
/// job to start, and one that starts too late ends at once. A job must stay on its thread, so a callback may not
/// switch fibers.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_job_system(threads: usize, submit: sp_submit_fn, user: User) -> sp_status {
    call(|| {
        check_count(threads)?;
        if threads == 0 {
            return fail(SP_INVALID, "`threads` counts the calling thread, so it is at least 1");
        }
        let submit = given(submit, "submit")?;
        Threads::Jobs { count: threads, submit, user }.put_in(&mut THREADS.lock());
        Ok(())
    })
}
