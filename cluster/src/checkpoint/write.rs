//! Writing a checkpoint: what each *rank*, or process, does, and in which order. A *collective* function must be called
//! by all ranks.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::draft::Draft;
use super::{ENTRY, HEADER, PAGE, VERSION};
use crate::cluster::{Cluster, pack_space};
use crate::error::Error;
use crate::job::Call;

impl Cluster {
    /// Writes all spaces to one file, in a folder that all ranks share. The file is called `….partial` until it is on
    /// the disk and has been read back, so a failure leaves the last checkpoint intact. If `path` is a symbolic link,
    /// its target is written. The new file keeps the permissions of the file that it replaces. Collective.
    pub fn checkpoint(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let saves = self.spaces.par_iter().map(|space| pack_space(&self.schedule, space));
        let saves: Vec<Vec<u8>> = self.job.agree(saves.collect::<Result<_, _>>())?;
        let token = self.job.gather(&RandomState::new().hash_one(()))?[0];
        let draft = self.agree_on_write(path, Draft::of(path, token))?;
        let written = self.write_and_commit(path, &draft, &saves);
        if written.is_err() && self.job.rank() == 0 {
            draft.discard();
        }
        written
    }

    fn write_and_commit(&self, path: &Path, draft: &Draft, saves: &[Vec<u8>]) -> Result<(), Error> {
        let (rank, ranks) = (self.job.rank(), self.job.ranks());
        let (index, start) = self.lay_out(saves)?;
        self.agree_on_write(path, if rank == 0 { draft.create(&index) } else { Ok(()) })?;
        let part = self.agree_on_write(path, draft.write(start, saves))?;
        let parts = self.job.gather(&part)?;
        // Each rank checks its neighbour's part, so that no rank has to read the whole file.
        self.agree_on_write(path, draft.check(&parts[(rank + 1) % ranks]))?;
        self.agree_on_write(path, if rank == 0 { draft.commit(&parts) } else { Ok(()) })
    }

    /// Returns the file's header and index of saves, without the leading `MAGIC`, and the offset of this rank's first
    /// save. Collective.
    fn lay_out(&self, saves: &[Vec<u8>]) -> Result<(Vec<u8>, u64), Error> {
        let lengths = Vec::from_iter(saves.iter().map(|save| save.len() as u64));
        let (mut end, mut entries) = (HEADER + ENTRY * self.len() as u64, Vec::new());
        for (rank, lengths) in self.job.gather_as(Call::Index, &lengths)?.iter().enumerate() {
            if rank > 0 {
                end = end.next_multiple_of(PAGE);
            }
            entries.push(Vec::from_iter(lengths.iter().map(|&len| {
                end += len;
                [end - len, len]
            })));
        }
        let start = entries[self.job.rank()].first().map_or(0, |[offset, _]| *offset);
        let entries = self.in_order(entries).into_iter().flatten();
        let words = [VERSION, self.len() as u64].into_iter().chain(entries);
        Ok((words.flat_map(u64::to_le_bytes).collect(), start))
    }

    fn agree_on_write<T>(&self, path: &Path, result: io::Result<T>) -> Result<T, Error> {
        self.job.agree(result.map_err(|error| format!("cannot write {}: {error}", path.display())))
    }
}
