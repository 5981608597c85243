//! One step: each *rank*, or process, runs the schedule on its spaces, and then the ranks exchange messages twice.
//!
//! A *parcel* is a set of entities that one space has posted to another. Posted parcels are *mail*, and wait in the
//! sending space's *outbox*.
//!
//! The first exchange carries the parcels, serialised as saves. Mail within one rank is saved and loaded too, because a
//! save resets the fields that serde skips, and that must not depend on which ranks the spaces are on. Each space
//! unpacks its own mail in the order of the senders' numbers, as in one process. The second exchange carries receipts:
//! which parcels were refused, and so go back into their outboxes, and the `Problem`s, which all go to rank 0.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use spaces_ecs::save::Loaded;
use spaces_ecs::{Panicked, Parcel, Space};

use crate::cluster::{Cluster, pack};
use crate::error::Error;
use crate::job::Call;

/// Once in this many steps, each space is run and timed separately, to give `rebalance` its figures. That has a small
/// overhead.
const MEASURE_EVERY: u64 = 8;
/// Saving or loading fewer parcels than this is not worth another thread.
const PARCELS_PER_TASK: usize = 8;

/// Something that went wrong in one space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The space's number.
    pub number: usize,
    /// Its name.
    pub space: String,
    /// The label of the system, if one was running.
    pub system: Option<String>,
    /// The error's message.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "space {:?}", self.space)?;
        self.system.iter().try_for_each(|system| write!(f, ", system {system}"))?;
        write!(f, ": {}", self.message)
    }
}

/// What happened in a step, besides the systems' own work.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// On rank 0, the problems of all spaces, in the order of their numbers. Other ranks get none.
    pub problems: Vec<Problem>,
    /// How many parcels have arrived on this rank.
    pub delivered: usize,
    /// How many parcels this rank has sent to others.
    pub parcels_sent: usize,
    /// The total size of those parcels, in bytes.
    pub bytes_sent: usize,
    /// How long the mail took on this rank, which includes waiting for the slowest rank.
    pub mail_time: Duration,
}

/// What travels with a parcel. Envelopes sort in the order of delivery.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Envelope {
    sender: usize,
    /// Its position in the sender's outbox.
    position: usize,
    from: String,
    to: String,
}

/// What one rank tells another at the end of a step.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Receipts {
    refused: Vec<Envelope>,
    /// The problems, which are sent to rank 0. A problem with a parcel has the parcel's position in its outbox, so
    /// that it sorts after the sender's other problems.
    problems: Vec<(Option<usize>, Problem)>,
    failure: Option<String>,
}

/// One rank's share of one step's mail.
#[derive(Default)]
struct Mail {
    /// The incoming parcels of this rank's spaces, by the receiver's number.
    inboxes: BTreeMap<usize, Vec<(Envelope, Parcel)>>,
    /// The originals of the parcels that this rank's spaces have posted, in case they have to go back.
    kept: BTreeMap<Envelope, Parcel>,
    refused: Vec<(Envelope, String)>,
    problems: Vec<Problem>,
    failure: Option<String>,
    report: Report,
}

impl Mail {
    /// Refuses a parcel that cannot be saved or loaded. That also fails the step: without a cluster the parcel would
    /// have been delivered, so the results would differ.
    fn fail(&mut self, envelope: Envelope, cause: String) {
        self.failure.get_or_insert(format!(
            "a parcel from {:?} cannot cross as a save: {cause}",
            envelope.from
        ));
        self.refused.push((envelope, cause));
    }
}

impl Cluster {
    /// Takes every space through one step of `seconds`, and then delivers what they have posted. Mail that cannot be
    /// delivered stays in its outbox, and is listed in the report's `problems`. Collective.
    ///
    /// Every parcel is saved and loaded, wherever its receiver is, so fields that serde skips are reset to their
    /// defaults. A parcel that cannot be saved, or has unknown types, also stays in its outbox, and the step returns an
    /// error. A system that panics ends the job at once or, in a job of one process, makes the step return an error. If
    /// a hook panics as mail arrives, the panic propagates to the caller.
    ///
    /// # Panics
    /// If `seconds` is negative or not finite.
    pub fn step(&mut self, seconds: f32) -> Result<Report, Error> {
        let (problems, senders) = self.run(seconds).map_err(|panicked| {
            self.job.abort_others(&panicked);
            Error::Failed { rank: None, message: panicked.to_string() }
        })?;
        let (start, failure) = (Instant::now(), self.find_renamed());
        let mut mail = Mail { problems, failure, ..Mail::default() };
        let outgoing = self.collect_mail(senders, &mut mail);
        let incoming = self.job.deal(Call::Mail(seconds), outgoing)?;
        self.fill_inboxes(incoming.into_iter().flatten().collect(), &mut mail);
        self.deliver(&mut mail);
        let report = self.settle(mail)?;
        Ok(Report { mail_time: start.elapsed(), ..report })
    }

    /// Runs the schedule, and returns the problems and the positions of the spaces that have mail. Where there are
    /// other ranks to move spaces to, it now and then times each space, for `rebalance`.
    fn run(&mut self, seconds: f32) -> Result<(Vec<Problem>, Vec<usize>), Panicked> {
        let reports = if self.job.ranks() > 1 && self.steps.is_multiple_of(MEASURE_EVERY) {
            let measure = |(space, cost): (&mut Space, &mut u64)| {
                let start = Instant::now();
                let report = self.schedule.run([space], seconds);
                let now = start.elapsed().as_nanos() as u64;
                *cost = if *cost == 0 { now } else { cost.midpoint(now) };
                report
            };
            self.spaces
                .par_iter_mut()
                .zip(&mut self.costs)
                .map(measure)
                .collect::<Result<_, _>>()?
        } else {
            vec![self.schedule.run(&mut self.spaces, seconds)?]
        };
        self.steps += 1;
        let problems = reports.iter().enumerate().flat_map(|(first, report)| {
            report.problems().iter().map(move |problem| (first, problem))
        });
        let problems = problems.map(|(first, problem)| Problem {
            number: self.numbers[first + problem.position()],
            space: problem.space().into(),
            system: problem.system().map(String::from),
            message: problem.error().to_string(),
        });
        let senders = reports.iter().enumerate().flat_map(|(first, report)| {
            report.senders().iter().map(move |position| first + position)
        });
        Ok((problems.collect(), senders.collect()))
    }

    /// An error message if a space has been renamed. That is not allowed, because mail is addressed by the names
    /// that the spaces had at the start.
    pub(crate) fn find_renamed(&self) -> Option<String> {
        let all = self.spaces.par_iter().zip(&self.names).with_min_len(1024);
        let (space, name) = all.find_first(|(space, name)| space.name() != name.as_str())?;
        Some(format!("the space {name:?} has been renamed to {:?}", space.name()))
    }

    /// Empties the outboxes, and returns what is to go to each rank.
    fn collect_mail(
        &mut self,
        senders: Vec<usize>,
        mail: &mut Mail,
    ) -> Vec<Vec<(Envelope, Vec<u8>)>> {
        let mut addressed = Vec::new();
        for at in senders {
            let (sender, space) = (self.numbers[at], &mut self.spaces[at]);
            for (position, (to, parcel)) in space.take_outbox().into_iter().enumerate() {
                let envelope = Envelope { sender, position, from: space.name().into(), to };
                let cause = match self.directory.get(&envelope.to) {
                    Some(&Some(receiver)) => {
                        addressed.push((self.owners[receiver] as usize, envelope, parcel));
                        continue;
                    }
                    Some(None) => format!("more than one space is named {:?}", envelope.to),
                    None => format!("nothing is named {:?}", envelope.to),
                };
                mail.refused.push((envelope.clone(), cause));
                mail.kept.insert(envelope, parcel);
            }
        }

        let saves = addressed.par_iter().with_min_len(PARCELS_PER_TASK);
        let saves: Vec<_> = saves.map(|(.., parcel)| pack(parcel)).collect();
        let mut outgoing = vec![Vec::new(); self.job.ranks()];
        for ((rank, envelope, parcel), save) in addressed.into_iter().zip(saves) {
            match save {
                Ok(save) => {
                    if rank != self.job.rank() {
                        mail.report.parcels_sent += 1;
                        mail.report.bytes_sent += save.len();
                    }
                    outgoing[rank].push((envelope.clone(), save));
                }
                Err(cause) => mail.fail(envelope.clone(), cause),
            }
            mail.kept.insert(envelope, parcel);
        }
        outgoing
    }

    /// Loads the parcels that have come for this rank's spaces.
    fn fill_inboxes(&self, incoming: Vec<(Envelope, Vec<u8>)>, mail: &mut Mail) {
        let load = |save: &[u8]| {
            self.loader.load(save).and_then(Loaded::into_parcel).map_err(|error| error.to_string())
        };
        let incoming = incoming.into_par_iter().with_min_len(PARCELS_PER_TASK);
        let loaded: Vec<_> = incoming.map(|(envelope, save)| (envelope, load(&save))).collect();
        for (envelope, parcel) in loaded {
            match parcel {
                Ok(parcel) => {
                    let receiver = self.directory[&envelope.to].expect("the sender has found it");
                    mail.inboxes.entry(receiver).or_default().push((envelope, parcel));
                }
                Err(cause) => mail.fail(envelope, cause),
            }
        }
    }

    /// Has each of this rank's spaces unpack its inbox.
    fn deliver(&mut self, mail: &mut Mail) {
        let (mut spaces, mut next) = (self.spaces.iter_mut(), 0);
        let receivers =
            Vec::from_iter(std::mem::take(&mut mail.inboxes).into_iter().map(|(number, inbox)| {
                let at = self.numbers.binary_search(&number).expect("the receiver is here");
                let skipped = at - std::mem::replace(&mut next, at + 1);
                (spaces.nth(skipped).expect("each number has a space"), number, inbox)
            }));
        mail.report.delivered = receivers.iter().map(|(.., inbox)| inbox.len()).sum();
        let unpack = |(space, number, mut inbox): (&mut Space, _, Vec<(Envelope, Parcel)>)| {
            inbox.sort_by(|a, b| a.0.cmp(&b.0));
            let refused = Vec::from_iter(inbox.into_iter().filter_map(|(envelope, parcel)| {
                Some((envelope, space.attach(parcel, None).err()?))
            }));
            let errors = space.take_problems().into_iter();
            let problem = |error: spaces_ecs::Error| Problem {
                number,
                space: space.name().into(),
                system: None,
                message: error.to_string(),
            };
            (refused, Vec::from_iter(errors.map(problem)))
        };
        for (refused, problems) in
            receivers.into_par_iter().with_min_len(16).map(unpack).collect::<Vec<_>>()
        {
            mail.problems.extend(problems);
            mail.report.delivered -= refused.len();
            for (envelope, refusal) in refused {
                mail.refused.push((envelope, refusal.cause.to_string()));
            }
        }
    }

    /// Exchanges receipts, and puts what was refused back into its outboxes.
    fn settle(
        &mut self,
        Mail { mut kept, refused, problems, failure, report, .. }: Mail,
    ) -> Result<Report, Error> {
        let blank = |_| Receipts { failure: failure.clone(), ..Receipts::default() };
        let mut receipts = Vec::from_iter((0..self.job.ranks()).map(blank));
        receipts[0].problems.extend(problems.into_iter().map(|problem| (None, problem)));
        for (envelope, cause) in refused {
            let message =
                format!("a parcel for the space {:?} stays in the outbox: {cause}", envelope.to);
            let problem = Problem {
                number: envelope.sender,
                space: envelope.from.clone(),
                system: None,
                message,
            };
            receipts[0].problems.push((Some(envelope.position), problem));
            receipts[self.owners[envelope.sender] as usize].refused.push(envelope);
        }
        let receipts = self.job.deal(Call::Receipts, receipts)?;

        let mut refused = Vec::from_iter(receipts.iter().flat_map(|from_rank| &from_rank.refused));
        refused.sort_unstable();
        for envelope in refused {
            let position =
                self.numbers.binary_search(&envelope.sender).expect("the sender is here");
            self.spaces[position]
                .post_parcel(kept.remove(envelope).expect("it was kept"), &envelope.to);
        }
        self.job.first_failure(receipts.iter().map(|from_rank| from_rank.failure.clone()))?;
        let mut problems =
            Vec::from_iter(receipts.into_iter().flat_map(|from_rank| from_rank.problems));
        problems.sort_by_key(|(position, problem)| (problem.number, *position));
        Ok(Report {
            problems: problems.into_iter().map(|(_, problem)| problem).collect(),
            ..report
        })
    }
}
