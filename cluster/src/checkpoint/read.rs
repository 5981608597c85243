//! Opening a checkpoint or an ordinary save, and taking one rank's spaces out of it.
//!
//! A *rank* is one process of the job. A checkpoint has a separate save for each space, and an *index* of their offsets
//! and lengths.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use rayon::prelude::*;
use spaces_ecs::Space;
use spaces_ecs::save::Loader;
use xxhash_rust::xxh3::Xxh3;

use super::{ENTRY, HEADER, MAGIC, PAGE, VERSION, read_range, read_tail};
use crate::cluster::unpack_space;
use crate::error::Error;
use crate::job::Job;

/// A file to resume from.
pub(crate) struct Source {
    file: File,
    contents: Contents,
}

enum Contents {
    /// Where each space's save lies in the file.
    Checkpoint(Vec<Range<u64>>),
    Save(Vec<Space>),
}

impl Source {
    pub(crate) fn open(path: &Path, loader: &Loader) -> Result<Self, String> {
        let text = |error: io::Error| error.to_string();
        let (file, mut magic) = (File::open(path).map_err(text)?, Vec::new());
        (&file).take(8).read_to_end(&mut magic).map_err(text)?;
        let contents = if magic == MAGIC {
            Contents::Checkpoint(read_index(&file).map_err(text)?)
        } else {
            let loaded = loader.load_file(path).map_err(|error| error.to_string())?;
            Contents::Save(loaded.into_spaces())
        };
        Ok(Self { file, contents })
    }

    pub(crate) fn len(&self) -> usize {
        match &self.contents {
            Contents::Checkpoint(index) => index.len(),
            Contents::Save(spaces) => spaces.len(),
        }
    }

    /// Fails if some rank's spaces would not be those of the file that rank 0 has opened, as when its machine has
    /// an older checkpoint under the same name. `describe` turns a cause into a full error message. Collective.
    pub(crate) fn check_is_shared(
        &self,
        job: &Job,
        owners: &[u32],
        describe: impl Fn(String) -> String,
    ) -> Result<(), Error> {
        if job.ranks() == 1 {
            return Ok(());
        }
        let mut numbers = vec![Vec::new(); job.ranks()];
        for (number, &rank) in owners.iter().enumerate() {
            numbers[rank as usize].push(number);
        }
        let mine = job.agree(self.fingerprint(&numbers[job.rank()]).map_err(&describe))?;
        let all = job.gather(&mine)?;
        let compare = |rank: usize| {
            if all[rank] == self.fingerprint(&numbers[rank])? {
                return Ok(());
            }
            Err(format!("rank {rank} has another file there: all ranks must share the folder"))
        };
        let compared =
            if job.rank() == 0 { (1..job.ranks()).try_for_each(compare) } else { Ok(()) };
        job.agree(compared.map_err(describe))
    }

    /// A hash of the checksums of the saves that hold the spaces with these numbers.
    fn fingerprint(&self, numbers: &[usize]) -> Result<u64, String> {
        let mut hasher = Xxh3::new();
        let mut add = |save| read_tail(&self.file, save).map(|tail| hasher.update(&tail));
        let added = match &self.contents {
            Contents::Checkpoint(index) => {
                numbers.iter().try_for_each(|&number| add(index[number].clone()))
            }
            Contents::Save(_) => self.file.metadata().and_then(|file| add(0..file.len())),
        };
        added.map_err(|error| error.to_string())?;
        Ok(hasher.digest())
    }

    /// The spaces with these numbers, which are in ascending order.
    pub(crate) fn take(self, loader: &Loader, numbers: &[usize]) -> Result<Vec<Space>, String> {
        let index = match self.contents {
            Contents::Checkpoint(index) => index,
            Contents::Save(spaces) => {
                let ours =
                    (0..).zip(spaces).filter(|(number, _)| numbers.binary_search(number).is_ok());
                return Ok(ours.map(|(_, space)| space).collect());
            }
        };
        let file = Mutex::new(self.file);
        let load = |&number: &usize| {
            let bytes = read_range(&file.lock(), index[number].clone());
            let space = bytes
                .map_err(|error| error.to_string())
                .and_then(|bytes| unpack_space(loader, &bytes));
            space.map_err(|cause| format!("space {number}: {cause}"))
        };
        numbers.par_iter().map(load).collect()
    }
}

/// Reads the header and the index that follow `MAGIC`, and returns each save's range in the file.
fn read_index(file: &File) -> io::Result<Vec<Range<u64>>> {
    let (size, mut input) = (file.metadata()?.len(), io::BufReader::new(file));
    let damaged = || io::Error::other("the checkpoint is cut short or damaged");
    let mut word = || {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes)).map_err(|_| damaged())
    };
    let (version, count) = (word()?, word()?);
    if version != VERSION {
        return Err(io::Error::other(format!(
            "its format is {version}, and this program reads {VERSION}"
        )));
    }
    let mut index = Vec::new();
    for _ in 0..count {
        let (offset, len) = (word()?, word()?);
        index.push(offset..offset.checked_add(len).filter(|&end| end <= size).ok_or_else(damaged)?);
    }
    // The saves have checksums of their own. The index has none, so it is checked by requiring that its ranges cover
    // the rest of the file exactly, apart from padding.
    let mut by_offset = index.clone();
    by_offset.sort_unstable_by_key(|save| save.start);
    let mut end = HEADER + ENTRY * count;
    for save in by_offset {
        if save.start != end && save.start != end.next_multiple_of(PAGE) {
            return Err(damaged());
        }
        end = save.end;
    }
    if end == size { Ok(index) } else { Err(damaged()) }
}
