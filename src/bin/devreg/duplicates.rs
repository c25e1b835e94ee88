//! Decides which of the entries with one key a merge keeps.

use std::collections::HashMap;

use devreg::error::Hex;
use devreg::image::Image;
use devreg::registry::cubin::blob::BlobEntry;

use crate::failure::Result;
use crate::input::Input;
use crate::key_layout::{Fields, KeyLayout};

pub struct Candidate<'a> {
    pub input: &'a Input,
    pub entry: BlobEntry<'a>,
}

impl std::fmt::Display for Candidate<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "entry {} of {}", self.entry.place.index, self.input.name)
    }
}

/// What makes two keys the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Bytes(&'a [u8]),
    Fields(Fields),
}

fn identity(layout: Option<KeyLayout>, key: &[u8]) -> std::result::Result<Identity<'_>, String> {
    layout.map_or(Ok(Identity::Bytes(key)), |layout| layout.decode(key).map(Identity::Fields))
}

/// Two entries with the same key and different images, of which only one is kept.
pub struct Conflict<'a> {
    kept: &'a Candidate<'a>,
    dropped: &'a Candidate<'a>,
}

impl Conflict<'_> {
    /// Whether the keys are equal only under the layout. If that is the wrong one, a distinct kernel is lost.
    pub fn rests_on_layout(&self) -> bool {
        let (kept, dropped) = (self.kept.entry, self.dropped.entry);
        kept.key != dropped.key && !kept.image.starts_with(dropped.image)
    }
}

impl std::fmt::Display for Conflict<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kept, dropped } = self;
        write!(
            f,
            "the key {:.64} has two different images; {kept} wins over {dropped}",
            Hex(kept.entry.key)
        )?;
        match is_more_complete(kept.entry.image, dropped.entry.image) {
            true => f.write_str(", which is damaged or cut short"),
            false => Ok(()),
        }
    }
}

/// Whether `image` is whole, and `other` is damaged or is the start of it. Parsing alone cannot tell, since
/// PTX that is cut between two functions still parses.
fn is_more_complete(image: &[u8], other: &[u8]) -> bool {
    image != other
        && Image::parse(image).is_ok()
        && (image.starts_with(other) || Image::parse(other).is_err())
}

pub struct Selection<'a> {
    layout: Option<KeyLayout>,
    kept: HashMap<Identity<'a>, &'a Candidate<'a>>,
    pub conflicts: Vec<Conflict<'a>>,
}

impl<'a> Selection<'a> {
    /// Of the entries with one key, keeps the first whole one, or else the first.
    pub fn new(candidates: &'a [Candidate<'a>], layout: Option<KeyLayout>) -> Result<Self> {
        let identify = |Candidate { input, entry }: &Candidate<'a>| {
            identity(layout, entry.key).map_err(input.fault_in(entry))
        };
        let mut kept = HashMap::new();
        for candidate in candidates {
            let best = kept.entry(identify(candidate)?).or_insert(candidate);
            if is_more_complete(candidate.entry.image, best.entry.image) {
                *best = candidate;
            }
        }
        let mut conflicts = Vec::new();
        for dropped in candidates {
            let kept = kept[&identify(dropped)?];
            if kept.entry.image != dropped.entry.image {
                conflicts.push(Conflict { kept, dropped });
            }
        }
        Ok(Self { layout, kept, conflicts })
    }

    pub fn entries(&self) -> Vec<(&'a [u8], &'a [u8])> {
        self.kept.values().map(|kept| (kept.entry.key, kept.entry.image)).collect()
    }

    /// Whether a blob of the kept entries holds all that `entry` does.
    pub fn covers(&self, entry: &BlobEntry<'_>) -> bool {
        let kept: &HashMap<Identity<'_>, _> = &self.kept;
        let found = identity(self.layout, entry.key).ok().and_then(|identity| kept.get(&identity).copied());
        found.is_some_and(|kept| kept.entry.image.starts_with(entry.image))
    }
}
