//! All that is asked of MPI.

use mpi::Threading;
use mpi::environment::Universe;
use mpi::request::{self, WaitGuard};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use crate::error::Error;

/// MPI counts in `i32`, so a message goes in pieces. Those between two ranks arrive in order.
const PIECE: usize = 1 << 30;

/// MPI is finalised when this is dropped.
pub(crate) struct Transport(
    #[expect(dead_code, reason = "it is held until it is dropped")] Universe,
);

impl Transport {
    /// Also returns this process's rank, and how many there are.
    pub(crate) fn start() -> Result<(Self, usize, usize), Error> {
        let refuse = |cause| Err(Error::Launch { cause });
        match mpi::initialize_with_threading(Threading::Serialized) {
            None => refuse("MPI has been started before: a process joins its job once"),
            Some((_, threading)) if threading < Threading::Serialized => {
                refuse("this MPI cannot be called from different threads in turn")
            }
            Some((universe, _)) => {
                let world = universe.world();
                Ok((Self(universe), world.rank() as usize, world.size() as usize))
            }
        }
    }

    /// Gives each rank two words, and returns the two that each has given this one.
    pub(crate) fn announce(&mut self, words: &[[u64; 2]]) -> Vec<[u64; 2]> {
        let mut heard = vec![[0; 2]; words.len()];
        SimpleCommunicator::world().all_to_all_into(words.as_flattened(), heard.as_flattened_mut());
        heard
    }

    /// Sends each rank its message, and fills the buffer for each rank's own. Empty ones cost nothing.
    pub(crate) fn swap(&mut self, outgoing: &[&[u8]], incoming: &mut [Vec<u8>]) {
        let world = SimpleCommunicator::world();
        request::scope(|scope| {
            let mut pending = Vec::new();
            for (rank, message) in (0..).zip(incoming) {
                let from = world.process_at_rank(rank);
                pending.extend(
                    message
                        .chunks_mut(PIECE)
                        .map(|it| WaitGuard::from(from.immediate_receive_into(scope, it))),
                );
            }
            for (rank, message) in (0..).zip(outgoing) {
                let to = world.process_at_rank(rank);
                pending.extend(
                    message.chunks(PIECE).map(|it| WaitGuard::from(to.immediate_send(scope, it))),
                );
            }
        });
    }

    /// Ends every rank at once.
    pub(crate) fn abort(&mut self) -> ! {
        SimpleCommunicator::world().abort(101)
    }
}
