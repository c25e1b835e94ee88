//! Turns each rank's own outcome into one that all ranks share.
//!
//! A rank attends every vote, whatever happened to it, and the verdict depends only on what was gathered.
//! So all ranks take the same path, and none waits for a rank that has given up.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::error::{Error, Kind, Result, ensure};

pub const MAX_RANKS: u32 = 1024;

/// Sends the first argument to every rank, and fills the second with what all sent, in rank order.
pub type AllGather<'a> = &'a dyn Fn(&[u8], &mut [u8]) -> Result<()>;

/// What a rank sends in a vote. All ballots have the same size, so the all-gather works even if ranks are in
/// different calls, and they get an error. The words are the fields below, then the rank's contribution or
/// its error message.
type Ballot = [u64; 64];
const BLANK: Ballot = [0; 64];
const MARK: usize = 0;
const TOPIC: usize = 1;
const RANK: usize = 2;
const GROUP_SIZE: usize = 3;
const FAILURE: usize = 4;
const CODE: usize = 5;
const BODY: usize = 6;

/// Changes whenever the protocol does.
const PROTOCOL: u64 = u64::from_le_bytes(*b"devreg03");

/// A ballot encodes an error's kind as its index in this list plus one. Other kinds are sent as `Internal`.
const KINDS: [Kind; 6] = [
    Kind::Internal,
    Kind::InvalidArgument,
    Kind::Conflict,
    Kind::OutOfMemory,
    Kind::Unavailable,
    Kind::Driver,
];

pub struct Group<'a> {
    all_gather: AllGather<'a>,
    pub rank: u32,
    pub size: u32,
    /// Identifies the collective call, and goes up by one with each vote, so that ranks out of step are
    /// noticed.
    topic: u64,
}

impl<'a> Group<'a> {
    /// `rank` and `size` are checked in the first vote and not here, so that every rank learns of a mistake.
    pub fn new(all_gather: AllGather<'a>, rank: u32, size: u32, topic: u64) -> Result<Self> {
        ensure!(size <= MAX_RANKS, InvalidArgument, "group_size is {size}, but the limit is {MAX_RANKS}");
        Ok(Self { all_gather, rank, size, topic })
    }

    /// Gives back `outcome` if every rank succeeded, and otherwise the lowest failed rank's error.
    pub fn agree<T>(&mut self, outcome: Result<T>) -> Result<T> {
        Ok(self.gather(outcome.map(|value| (value, [])))?.0)
    }

    /// Like [`Self::agree`], and also collects some words from every rank.
    pub fn gather<T, const N: usize>(
        &mut self,
        outcome: Result<(T, [u64; N])>,
    ) -> Result<(T, Vec<[u64; N]>)> {
        let ballots = self.vote(outcome.as_ref().map(|(_, words)| words.as_slice()))?;
        let words = ballots.iter().map(|ballot| std::array::from_fn(|index| ballot[BODY + index])).collect();
        Ok((outcome?.0, words))
    }

    fn vote(&mut self, outcome: Result<&[u64], &Error>) -> Result<Vec<Ballot>> {
        let own = self.fill_in(outcome);
        self.topic = self.topic.wrapping_add(1);
        // Make room for the largest group: if the caller's `size` is too small, the all-gather writes past
        // it.
        let mut ballots = vec![BLANK; MAX_RANKS as usize];
        (self.all_gather)(cast_slice(&own), cast_slice_mut(&mut ballots))?;
        ballots.truncate(ballots.iter().rposition(|ballot| ballot[MARK] != 0).map_or(0, |last| last + 1));
        ensure!(
            ballots.contains(&own),
            CallbackFailed,
            "the all-gather did not deliver this rank's own bytes"
        );
        count(&ballots)?;
        Ok(ballots)
    }

    fn fill_in(&self, outcome: Result<&[u64], &Error>) -> Ballot {
        let mut ballot = BLANK;
        ballot[MARK] = PROTOCOL;
        ballot[TOPIC] = self.topic;
        ballot[RANK] = self.rank.into();
        ballot[GROUP_SIZE] = self.size.into();
        match outcome {
            Ok(words) => ballot[BODY..][..words.len()].copy_from_slice(words),
            Err(error) => {
                ballot[FAILURE] = 1 + KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0) as u64;
                ballot[CODE] = error.code().cast_unsigned().into();
                let body: &mut [u8] = cast_slice_mut(&mut ballot[BODY..]);
                body.iter_mut().zip(error.message().bytes()).for_each(|(to, byte)| *to = byte);
            }
        }
        ballot
    }
}

/// Fails if the ballots do not form one group in one call, or if any reports a failure.
fn count(ballots: &[Ballot]) -> Result<()> {
    let total = ballots.len() as u64;
    for (place, ballot) in (0..).zip(ballots) {
        let (rank, size) = (ballot[RANK], ballot[GROUP_SIZE]);
        ensure!(
            ballot[MARK] == PROTOCOL,
            CallbackFailed,
            "what the all-gather delivered for rank {place} is not from this version of devreg"
        );
        ensure!(
            ballot[TOPIC] == ballots[0][TOPIC],
            Conflict,
            "ranks 0 and {place} are not making the same call on the same buffer"
        );
        ensure!(
            size == total,
            InvalidArgument,
            "rank {place}: group_size is {size}, but the all-gather joins {total}"
        );
        ensure!(
            rank < size,
            InvalidArgument,
            "rank {place}: rank is {rank}, which is outside a group of {size}"
        );
        ensure!(rank == place, InvalidArgument, "rank {place} of the all-gather calls itself rank {rank}");
    }
    match ballots.iter().find(|ballot| ballot[FAILURE] != 0) {
        Some(failed) => Err(reported_error(failed)),
        None => Ok(()),
    }
}

fn reported_error(ballot: &Ballot) -> Error {
    let kind = KINDS.get(ballot[FAILURE] as usize - 1).copied().unwrap_or(Kind::Internal);
    let message = String::from_utf8_lossy(cast_slice(&ballot[BODY..])).replace(char::is_control, "");
    Error::new(kind, format_args!("rank {}: {message}", ballot[RANK])).with_code(ballot[CODE] as i32)
}
