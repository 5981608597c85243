//! The MPI transport. Every call to MPI is in this file.
#![allow(unsafe_code)]

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use mpi::Threading;
use mpi::request::{self, WaitGuard};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use crate::error::Error;

/// MPI's counts are `i32`s, so a message is sent in pieces of this many bytes. The pieces between two ranks arrive
/// in order.
const PIECE: usize = 1 << 30;

/// A started MPI, which is finalised when this is dropped.
pub(crate) struct Transport {
    /// A duplicate of `MPI_COMM_WORLD`, so that our messages and the program's own never match each other. It is
    /// declared first because it must be freed before MPI is finalised.
    communicator: SimpleCommunicator,
    _main_thread: MainThread,
}

// SAFETY: the communicator is not `Send` only because some MPI libraries make its handle a pointer. `MainThread`
// has checked for `MPI_THREAD_SERIALIZED`, under which any thread may use a handle as long as calls do not overlap.
// `Transport` is not `Sync`, and a process has only one, so this crate's calls cannot overlap.
unsafe impl Send for Transport {}

impl Transport {
    /// Initialises MPI. All ranks must call it.
    pub(crate) fn start() -> Result<Self, Error> {
        let main_thread =
            MainThread::start().map_err(|cause| Error::Launch { cause, variable: None })?;
        let communicator = SimpleCommunicator::world().duplicate();
        Ok(Self { communicator, _main_thread: main_thread })
    }

    pub(crate) fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    pub(crate) fn ranks(&self) -> usize {
        self.communicator.size() as usize
    }

    /// Sends two `u64`s to each rank, and returns the two that each rank has sent to this one.
    pub(crate) fn announce(&mut self, words: &[[u64; 2]]) -> Vec<[u64; 2]> {
        let mut heard = vec![[0; 2]; words.len()];
        self.communicator.all_to_all_into(words.as_flattened(), heard.as_flattened_mut());
        heard
    }

    /// Sends each rank its message, and receives each rank's message into the matching buffer of `incoming`. Empty
    /// messages cost nothing.
    pub(crate) fn swap(&mut self, outgoing: &[&[u8]], incoming: &mut [Vec<u8>]) {
        request::scope(|scope| {
            let mut pending = Vec::new();
            for (rank, message) in (0..).zip(incoming) {
                let from = self.communicator.process_at_rank(rank);
                for piece in message.chunks_mut(PIECE) {
                    pending.push(WaitGuard::from(from.immediate_receive_into(scope, piece)));
                }
            }
            for (rank, message) in (0..).zip(outgoing) {
                let to = self.communicator.process_at_rank(rank);
                for piece in message.chunks(PIECE) {
                    pending.push(WaitGuard::from(to.immediate_send(scope, piece)));
                }
            }
        });
    }

    /// Ends every rank at once.
    pub(crate) fn abort(&mut self) -> ! {
        SimpleCommunicator::world().abort(101)
    }
}

/// The thread that initialises MPI, sleeps, and finalises it when this is dropped.
///
/// MPI requires one thread to both initialise and finalise it. That cannot be the thread that calls `Job::join`,
/// since the last clone of a job may be dropped on any thread, even after the calling thread has ended.
struct MainThread {
    finalise: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl MainThread {
    fn start() -> Result<Self, &'static str> {
        let (report_start, started) = mpsc::channel();
        let (finalise, told_to_finalise) = mpsc::channel();
        let run = move || {
            let universe = mpi::initialize_with_threading(Threading::Serialized);
            _ = report_start.send(universe.as_ref().map(|(_, threading)| *threading));
            _ = told_to_finalise.recv();
            drop(universe);
        };
        let thread = thread::Builder::new().name("MPI".into()).spawn(run);
        let thread = thread.map_err(|_| "a thread for MPI could not be started")?;
        let this = Self { finalise, thread: Some(thread) };
        match started.recv().map_err(|_| "MPI could not be started")? {
            None => Err("MPI has been started before: a process joins its job once"),
            Some(threading) if threading < Threading::Serialized => {
                Err("this MPI cannot be called from different threads in turn")
            }
            Some(_) => Ok(this),
        }
    }
}

impl Drop for MainThread {
    fn drop(&mut self) {
        _ = self.finalise.send(());
        if let Some(thread) = self.thread.take() {
            // If the thread has panicked, it has printed why.
            _ = thread.join();
        }
    }
}
