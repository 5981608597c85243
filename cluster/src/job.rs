//! The processes, or *ranks*, that run one program together, and the all-to-all exchange through which they
//! communicate.
//!
//! A *collective* call is one that all ranks must make. Each is an exchange, which starts with each rank telling all
//! others which call it is in. Ranks that are in different calls therefore get an error and do not deadlock. Leaving
//! the job is a collective call too.

use std::fmt::{self, Display};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::launcher::Launch;
#[cfg(feature = "mpi")]
use crate::transport::Transport;

/// Which collective call a rank is in.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    #[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "a lone process tells nobody"))]
    Leave,
    Exchange,
    Gather,
    Agree,
    Start,
    /// Carries the step's length in seconds, on which all ranks must agree.
    Mail(f32),
    Receipts,
    Move,
    Index,
}

impl Call {
    #[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "a lone process tells nobody"))]
    fn word(self) -> u64 {
        match self {
            Self::Leave => 0,
            Self::Exchange => 1,
            Self::Gather => 2,
            Self::Agree => 3,
            Self::Start => 4,
            Self::Receipts => 5,
            Self::Move => 6,
            Self::Index => 7,
            Self::Mail(seconds) => 1 << 32 | u64::from(seconds.to_bits()),
        }
    }
}

/// This process's place among the ranks. Clones share it, and the process leaves the job when the last one is
/// dropped, on whichever thread.
///
/// A panic that unwinds past a `Job` ends the whole job at once.
///
/// The cluster talks on a communicator of its own, so your program may use MPI too, from [`Job::join`] until the
/// last clone of the job is dropped. MPI is started with `MPI_THREAD_SERIALIZED`, so your calls must not overlap the
/// cluster's.
#[derive(Clone)]
pub struct Job {
    rank: usize,
    ranks: usize,
    link: Arc<Mutex<Link>>,
}

#[derive(Default)]
struct Link {
    #[cfg(feature = "mpi")]
    transport: Option<Transport>,
    #[cfg(feature = "mpi")]
    ranks: usize,
    /// The error that broke the job. Once it is set, no rank makes another collective call.
    broken: Option<Error>,
}

impl Job {
    /// Joins the job that a launcher such as `mpirun` or `srun` has started, once in the life of a process. Without
    /// a launcher it is [`alone`](Self::alone), and MPI is not started. Collective.
    ///
    /// It fails if the launcher's environment variables say that there are several processes, but MPI reports only this
    /// one, as happens with the launcher of another MPI implementation. Each process would otherwise do the whole job
    /// by itself.
    ///
    /// The error names the variable, such as `PMI_SIZE` or `SLURM_PROCID`.
    pub fn join() -> Result<Self, Error> {
        match Launch::of_this_process() {
            Launch::Direct => Ok(Self::alone()),
            Launch::FirstTask => Self::connect(),
            Launch::OneOfSeveral(variable) => {
                let job = Self::connect()?;
                if job.ranks > 1 {
                    return Ok(job);
                }
                let cause = if cfg!(feature = "mpi") {
                    "MPI knows of no other: start the program with the launcher of the MPI that it was built with"
                } else {
                    "this program was built without the feature `mpi`, and cannot run as several ranks"
                };
                Err(Error::Launch { cause, variable: Some(variable) })
            }
        }
    }

    #[cfg(feature = "mpi")]
    fn connect() -> Result<Self, Error> {
        let transport = Transport::start()?;
        let (rank, ranks) = (transport.rank(), transport.ranks());
        let link = Link { transport: Some(transport), ranks, broken: None };
        Ok(Self { rank, ranks, link: Arc::new(Mutex::new(link)) })
    }

    #[cfg(not(feature = "mpi"))]
    fn connect() -> Result<Self, Error> {
        Ok(Self::alone())
    }

    /// A job of only this process.
    pub fn alone() -> Self {
        Self { rank: 0, ranks: 1, link: Arc::default() }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Sends `messages[n]`, which may have any size, to rank `n`, and returns the message that each rank has sent
    /// here. Ranks beyond the end of the list get an empty message. Collective.
    ///
    /// # Panics
    /// If there are more messages than ranks.
    pub fn exchange(&self, messages: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
        self.exchange_as(Call::Exchange, messages)
    }

    /// One value from each rank, in their order, on all ranks. Collective.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>, Error> {
        self.gather_as(Call::Gather, value)
    }

    /// Returns an error on all ranks if `result` is an error on any rank. Collective.
    pub fn agree<T>(&self, result: Result<T, impl Display>) -> Result<T, Error> {
        let failures =
            self.gather_as(Call::Agree, &result.as_ref().err().map(|error| format!("{error:#}")))?;
        self.first_failure(failures)?;
        Ok(result.ok().expect("this rank's failure is among them"))
    }

    pub(crate) fn first_failure(
        &self,
        by_rank: impl IntoIterator<Item = Option<String>>,
    ) -> Result<(), Error> {
        let first =
            by_rank.into_iter().enumerate().find_map(|(rank, message)| Some((rank, message?)));
        first.map_or(Ok(()), |(rank, message)| Err(self.failure(rank, message)))
    }

    fn failure(&self, rank: usize, message: impl Display) -> Error {
        Error::Failed { rank: (self.ranks > 1).then_some(rank), message: message.to_string() }
    }

    pub(crate) fn gather_as<T: Serialize + DeserializeOwned>(
        &self,
        call: Call,
        value: &T,
    ) -> Result<Vec<T>, Error> {
        // A value that cannot be encoded is sent as an empty message, so that every rank fails to decode it.
        let bytes = postcard::to_stdvec(&Some(value)).unwrap_or_default();
        let all = self.exchange_as(call, &vec![bytes.as_slice(); self.ranks])?;
        let decode = |(rank, bytes): (usize, &Vec<u8>)| match postcard::take_from_bytes(bytes) {
            Ok((Some(value), [])) => Ok(value),
            _ => Err(self.failure(
                rank,
                format_args!("postcard cannot carry its {}", std::any::type_name::<T>()),
            )),
        };
        all.iter().enumerate().map(decode).collect()
    }

    /// As [`exchange`](Self::exchange), for this crate's own messages. A message that equals its type's default is
    /// sent as zero bytes.
    pub(crate) fn deal<T: Serialize + DeserializeOwned + Default + PartialEq>(
        &self,
        call: Call,
        messages: Vec<T>,
    ) -> Result<Vec<T>, Error> {
        const PLAIN: &str = "the crate's messages are plain data";
        let encode = |message: T| {
            if message == T::default() {
                Vec::new()
            } else {
                postcard::to_stdvec(&message).expect(PLAIN)
            }
        };
        let decode = |bytes: Vec<u8>| {
            if bytes.is_empty() { T::default() } else { postcard::from_bytes(&bytes).expect(PLAIN) }
        };
        Ok(self
            .exchange_as(call, &Vec::from_iter(messages.into_iter().map(encode)))?
            .into_iter()
            .map(decode)
            .collect())
    }

    pub(crate) fn exchange_as(
        &self,
        call: Call,
        messages: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Vec<u8>>, Error> {
        assert!(messages.len() <= self.ranks, "there are more messages than ranks");
        let mut outgoing = Vec::from_iter(messages.iter().map(AsRef::as_ref));
        outgoing.resize(self.ranks, &[]);
        self.link.lock().exchange(call, &outgoing)
    }

    /// Aborts all ranks, if there are others. They could not be told of the failure promptly in any other way, since
    /// they may be far from their next collective call.
    pub(crate) fn abort_others(
        &self,
        #[allow(unused_variables, reason = "only MPI has others")] why: impl Display,
    ) {
        #[cfg(feature = "mpi")]
        if self.ranks > 1
            && let Some(transport) = &mut self.link.lock().transport
        {
            eprintln!("error: rank {} ends the job: {why}", self.rank);
            transport.abort();
        }
    }
}

impl Link {
    fn exchange(
        &mut self,
        #[allow(unused_variables, reason = "only MPI has others")] call: Call,
        outgoing: &[&[u8]],
    ) -> Result<Vec<Vec<u8>>, Error> {
        self.broken.clone().map_or(Ok(()), Err)?;
        #[cfg(feature = "mpi")]
        if let Some(transport) = &mut self.transport {
            let heard = transport.announce(&Vec::from_iter(
                outgoing.iter().map(|message| [call.word(), message.len() as u64]),
            ));
            // If any two ranks are in different calls, every rank hears of a call that is not its own.
            if let Some(rank) = heard.iter().position(|&[theirs, _]| theirs != call.word()) {
                let error =
                    Error::OutOfStep { rank, has_left: heard[rank][0] == Call::Leave.word() };
                return Err(self.broken.insert(error).clone());
            }
            let mut incoming = Vec::from_iter(heard.iter().map(|&[_, len]| vec![0; len as usize]));
            transport.swap(outgoing, &mut incoming);
            return Ok(incoming);
        }
        Ok(vec![outgoing[0].to_vec()])
    }
}

#[cfg(feature = "mpi")]
impl Drop for Link {
    fn drop(&mut self) {
        _ = self.exchange(Call::Leave, &vec![&[][..]; self.ranks.max(1)]);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort_others("it has panicked");
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.ranks)
    }
}
