//! Delivering the parcels that spaces have posted to each other.
//!
//! Each space unpacks its own mail, in the order of the senders, so spaces can do so in parallel.
//!
//! A *parcel* is an entity that has been posted, with the entities that travel with it. A *letter* is one parcel and
//! the name of the space that it is for. A *sack* packs several parcels for one space together, each as one *part*.

use ahash::HashMap;
use rayon::prelude::*;
use smol_str::SmolStr;

use super::report::Problem;
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::space::{Letter, Parcel, Part, Sack, Space};
use crate::util::unwind::caught;

/// The sender's position among the spaces, and the parcel's position in that sender's outbox.
type Origin = (usize, usize);

/// A sack of parcels in transit. A single letter travels as a sack with one part.
struct Mail {
    sender: usize,
    from: (SpaceId, SmolStr),
    sack: Sack,
    is_letter: bool,
}

/// The outcome of delivering some mail.
#[derive(Default)]
pub(super) struct Receipts {
    pub delivered: usize,
    /// The positions of the spaces that may have something new to report, ascending.
    pub concerned: Vec<usize>,
    /// The parcels that arrived. This is empty unless `lists_arrivals` was set.
    arrivals: Vec<Arrival>,
    returned: Vec<(Origin, Letter, Error)>,
}

/// A parcel that has arrived.
#[derive(Clone, Debug)]
pub struct Arrival {
    origin: Origin,
    from: SmolStr,
    to: SmolStr,
    handles: Vec<(Entity, Entity)>,
}

impl Arrival {
    /// The name of the space that posted the parcel.
    pub fn from(&self) -> &str {
        &self.from
    }

    /// The name of the space that received the parcel.
    pub fn to(&self) -> &str {
        &self.to
    }

    /// Each entity's handle in the sender, and its new handle. The entity that was posted comes
    /// first.
    pub fn handles(&self) -> &[(Entity, Entity)] {
        &self.handles
    }
}

/// What [`deliver_mail`] has done.
#[derive(Clone, Debug)]
pub struct Delivery {
    arrivals: Vec<Arrival>,
    problems: Vec<Problem>,
}

impl Delivery {
    /// The parcels that arrived, in the order of their senders and then of posting.
    pub fn arrivals(&self) -> &[Arrival] {
        &self.arrivals
    }

    /// The parcels that stay in their outboxes, and whatever else the spaces had to report.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

/// Delivers the parcels that these spaces have posted to each other, as the end of a run does. Use
/// it for spaces that are paused or that run in different schedules. Those schedules should then
/// [keep their mail](crate::Schedule::keep_mail).
///
/// ```
/// # use spaces_ecs::{deliver_mail, prelude::*};
/// let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
/// let hero = town.spawn(());
/// town.post(hero, "cave")?;
/// Schedule::new().keep_mail().run([&mut town], 0.1)?;
///
/// let delivery = deliver_mail([&mut town, &mut cave]);
/// let (old, new) = delivery.arrivals()[0].handles()[0];
/// assert!(old == hero && cave.contains(new));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn deliver_mail<'a>(spaces: impl IntoIterator<Item = &'a mut Space>) -> Delivery {
    let mut spaces = Vec::from_iter(spaces);
    let has_mail = |&at: &usize| {
        spaces[at].extras.as_ref().is_some_and(|extras| !extras.simulated.outbox.is_empty())
    };
    let senders = Vec::from_iter((0..spaces.len()).filter(has_mail));
    let (mut arrivals, mut problems) = (deliver(&mut spaces, &senders, true).arrivals, Vec::new());
    arrivals.sort_by_key(|arrival| arrival.origin);
    for (position, space) in spaces.iter_mut().enumerate() {
        let name = space.name.clone();
        let problem = |error| Problem { position, space: name.clone(), system: None, error };
        problems.extend(space.take_problems().into_iter().map(problem));
    }
    Delivery { arrivals, problems }
}

/// Delivers the mail of the spaces at the positions `senders`. What goes wrong is reported to the space concerned.
pub(super) fn deliver(
    spaces: &mut [&mut Space],
    senders: &[usize],
    lists_arrivals: bool,
) -> Receipts {
    let mut sent = Vec::new();
    for &sender in senders {
        let from = (spaces[sender].id(), spaces[sender].name.clone());
        let (letters, sacks) = spaces[sender].extras().simulated.outbox.take();
        let letters = letters.into_iter().enumerate().map(|(number, Letter { to, parcel })| {
            let parts = vec![Part { number, roots: 0..parcel.roots.len() }];
            (Sack { to, contents: parcel, parts }, true)
        });
        let all = letters.chain(sacks.into_iter().map(|sack| (sack, false)));
        sent.extend(all.map(|(sack, is_letter)| Mail {
            sender,
            from: from.clone(),
            sack,
            is_letter,
        }));
    }

    let mut addresses: HashMap<SmolStr, Vec<usize>> =
        sent.iter().map(|mail| (mail.sack.to.clone(), Vec::new())).collect();
    for (position, space) in spaces.iter().enumerate() {
        if let Some(holders) = addresses.get_mut(space.name()) {
            holders.push(position);
        }
    }
    let (mut addressed, mut receipts) = (Vec::new(), Receipts::default());
    for mut mail in sent {
        let holders = &addresses[&mail.sack.to];
        if let [receiver] = holders[..] {
            addressed.push((receiver, mail));
            continue;
        }
        for part in std::mem::take(&mut mail.sack.parts) {
            let name = mail.sack.to.as_str().into();
            let cause = match holders.len() {
                0 => Error::NotFound { name, nearest: None },
                _ => Error::Ambiguous { kind: "space", name },
            };
            receipts.returned.push(mail.send_back(part, cause));
        }
    }

    addressed.sort_by_key(|&(receiver, _)| receiver);
    let (mut addressed, mut inboxes) = (addressed.into_iter().peekable(), Vec::new());
    let (mut rest, mut passed) = (spaces.iter_mut(), 0);
    while let Some(&(position, _)) = addressed.peek() {
        let inbox = std::iter::from_fn(|| addressed.next_if(|&(receiver, _)| receiver == position));
        let space = rest.nth(position - passed).expect("each receiver is among the spaces");
        inboxes.push((space, Vec::from_iter(inbox.map(|(_, mail)| mail))));
        receipts.concerned.push(position);
        passed = position + 1;
    }
    let unpack = |mut receipts: Receipts, (space, inbox): (&mut &mut Space, Vec<Mail>)| {
        inbox.into_iter().for_each(|mail| mail.unpack(space, &mut receipts, lists_arrivals));
        receipts
    };
    let unpacked = inboxes.into_par_iter().with_min_len(16).fold(Receipts::default, unpack);
    for Receipts { delivered, arrivals, returned, .. } in unpacked.collect::<Vec<_>>() {
        receipts.delivered += delivered;
        receipts.arrivals.extend(arrivals);
        receipts.returned.extend(returned);
    }

    receipts.returned.sort_by_key(|&(origin, ..)| origin);
    for ((sender, _), letter, cause) in receipts.returned.drain(..) {
        spaces[sender]
            .report(Error::Undelivered { to: letter.to.as_str().into(), cause: cause.into() });
        spaces[sender].extras().simulated.outbox.letters_mut().push(letter);
        receipts.concerned.push(sender);
    }
    receipts.concerned.sort_unstable();
    receipts.concerned.dedup();
    receipts
}

impl Mail {
    /// Unpacks the sack parcel by parcel. A parcel that the space refuses returns to its sender. A
    /// parcel whose hook panics is neither counted as delivered nor returned.
    fn unpack(mut self, space: &mut Space, receipts: &mut Receipts, lists_arrivals: bool) {
        for part in std::mem::take(&mut self.sack.parts) {
            let mut handles = Vec::new();
            let note = |old, new| {
                if lists_arrivals {
                    handles.push((Entity::from_local_in(old, self.from.0), new));
                }
            };
            match caught(|| space.unpack(&mut self.sack.contents, part.roots.clone(), None, note)) {
                Ok(Ok(())) => {
                    receipts.delivered += 1;
                    if lists_arrivals {
                        let (from, to) = (self.from.1.clone(), self.sack.to.clone());
                        receipts.arrivals.push(Arrival {
                            origin: (self.sender, part.number),
                            from,
                            to,
                            handles,
                        });
                    }
                }
                Ok(Err(cause)) => receipts.returned.push(self.send_back(part, cause)),
                Err(message) => space.report(Error::Panic { message }),
            }
        }
    }

    /// Takes one parcel out, to go back into its sender's outbox.
    fn send_back(&mut self, part: Part, cause: Error) -> (Origin, Letter, Error) {
        let parcel = match self.is_letter {
            true => std::mem::replace(&mut self.sack.contents, Parcel::empty()),
            false => self.sack.contents.split_off(part.roots),
        };
        ((self.sender, part.number), Letter { to: self.sack.to.clone(), parcel }, cause)
    }
}
