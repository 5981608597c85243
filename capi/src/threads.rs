//! The threads that parallel calls use.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::status::{Result, SP_INVALID, call, fail, sp_status};

const MAX_THREADS: usize = 4096;

static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);

fn start(count: usize) -> Result<Arc<ThreadPool>> {
    if count > MAX_THREADS {
        return fail(SP_INVALID, format_args!("there can be at most {MAX_THREADS} threads"));
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(count)
        .thread_name(|number| format!("spaces {number}"))
        .build();
    pool.map(Arc::new).or_else(|error| fail(SP_INVALID, error))
}

/// Runs work that may use rayon.
pub(crate) fn in_parallel<R: Send>(work: impl FnOnce() -> R + Send) -> Result<R> {
    let pool = match &mut *POOL.lock() {
        Some(pool) => pool.clone(),
        none => none.insert(start(0)?).clone(),
    };
    Ok(pool.install(work))
}

/// Sets how many threads run schedules, deliver mail, index and cull, while the calling thread waits. With 0,
/// the default, there is one for each core. Results are the same, bit for bit, at any count.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_threads(count: usize) -> sp_status {
    call(|| start(count).map(|pool| *POOL.lock() = Some(pool)))
}
