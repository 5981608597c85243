//! One file that all ranks write at once, and that any number of ranks can read.
//!
//! It is `MAGIC`, the format's version, the number of spaces, and for each the offset and the length of its own
//! save. All of those are little-endian `u64`s. The saves follow, rank after rank.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rayon::prelude::*;
use spaces_ecs::Space;
use spaces_ecs::save::Loader;

use crate::cluster::{Cluster, known, pack_space, unpack_space};
use crate::error::Error;
use crate::job::Call;

const MAGIC: [u8; 8] = *b"SPACESCK";
const VERSION: u64 = 1;
const HEADER: u64 = 24;
const ENTRY: u64 = 16;
/// Each rank's part starts at a multiple of this, since a network file system may write whole pages.
const PAGE: u64 = 1 << 16;

impl Cluster {
    /// Writes all spaces to one file, in a folder that every rank can reach. Until it is complete and on the disk it is
    /// called `….partial`, so an interrupted one leaves the last whole. Collective.
    pub fn checkpoint(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let agree = |result: io::Result<()>| {
            self.job
                .agree(result.map_err(|error| format!("cannot write {}: {error}", path.display())))
        };
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let partial = target.with_added_extension("partial");
        let on_first = |work: &dyn Fn() -> io::Result<()>| {
            agree(if self.job.rank() == 0 { work() } else { Ok(()) })
        };

        let saves: Vec<Vec<u8>> = self.job.agree(
            self.spaces
                .par_iter()
                .map(|space| pack_space(&self.schedule, space))
                .collect::<Result<_, _>>(),
        )?;
        let lengths = self
            .job
            .gather_as(Call::Index, &Vec::from_iter(saves.iter().map(|save| save.len() as u64)))?;
        let (mut end, mut entries) = (HEADER + ENTRY * self.len() as u64, Vec::new());
        for (rank, lengths) in lengths.iter().enumerate() {
            end = if rank == 0 { end } else { end.next_multiple_of(PAGE) };
            entries.push(Vec::from_iter(lengths.iter().map(|&len| {
                end += len;
                [end - len, len]
            })));
        }
        let start = entries[self.job.rank()].first().map_or(0, |[offset, _]| *offset);
        let words = [u64::from_le_bytes(MAGIC), VERSION, self.len() as u64]
            .into_iter()
            .chain(self.in_order(entries).into_iter().flatten());
        let index = Vec::from_iter(words.flat_map(u64::to_le_bytes));

        on_first(&|| fs::write(&partial, &index))?;
        agree(write_at(&partial, start, &saves))?;
        on_first(&|| commit(&partial, &target))
    }
}

fn write_at(path: &Path, offset: u64, saves: &[Vec<u8>]) -> io::Result<()> {
    let mut file = io::BufWriter::new(File::options().write(true).open(path)?);
    file.seek(SeekFrom::Start(offset))?;
    saves.iter().try_for_each(|save| file.write_all(save))?;
    file.into_inner()?.sync_all()
}

fn commit(partial: &Path, target: &Path) -> io::Result<()> {
    fs::rename(partial, target)?;
    // The new name is on the disk only once its folder is, and only Unix can open a folder.
    let folder = std::path::absolute(target)?.parent().map(PathBuf::from).filter(|_| cfg!(unix));
    folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// A file to resume from.
pub(crate) enum Source {
    /// With each space's offset and length, which lie within the file.
    Checkpoint(File, Vec<[u64; 2]>),
    Save(Vec<Space>),
}

impl Source {
    pub(crate) fn open(path: &Path, loader: &Loader) -> Result<Self, String> {
        let text = |error: io::Error| error.to_string();
        let (mut file, mut magic) = (File::open(path).map_err(text)?, Vec::new());
        Read::by_ref(&mut file).take(8).read_to_end(&mut magic).map_err(text)?;
        match magic == MAGIC {
            true => read_index(&file).map(|index| Self::Checkpoint(file, index)).map_err(text),
            false => Ok(Self::Save(known(loader.load_file(path))?.into_spaces())),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Checkpoint(_, index) => index.len(),
            Self::Save(spaces) => spaces.len(),
        }
    }

    /// The spaces with these numbers, which are in rising order.
    pub(crate) fn take(self, loader: &Loader, numbers: &[usize]) -> Result<Vec<Space>, String> {
        let (file, index) = match self {
            Self::Checkpoint(file, index) => (Mutex::new(file), index),
            Self::Save(spaces) => {
                return Ok(spaces
                    .into_iter()
                    .zip(0..)
                    .filter(|it| numbers.binary_search(&it.1).is_ok())
                    .map(|it| it.0)
                    .collect());
            }
        };
        let read = |[offset, len]: [u64; 2]| {
            let (mut file, mut bytes) = (file.lock(), vec![0; len as usize]);
            file.seek(SeekFrom::Start(offset))
                .and_then(|_| file.read_exact(&mut bytes))
                .map(|()| bytes)
        };
        let load = |&number: &usize| {
            let space = read(index[number])
                .map_err(|error| error.to_string())
                .and_then(|bytes| unpack_space(loader, &bytes));
            space.map_err(|cause| format!("space {number}: {cause}"))
        };
        numbers.par_iter().map(load).collect()
    }
}

/// Reads what follows the magic.
fn read_index(file: &File) -> io::Result<Vec<[u64; 2]>> {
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
    let index = (0..count).map(|_| Ok([word()?, word()?])).collect::<io::Result<Vec<_>>>()?;
    // The saves have checksums of their own. That they fill the file, apart from padding, vouches for the index.
    let mut by_offset = index.clone();
    by_offset.sort_unstable();
    let follows = |end: u64, [offset, len]: [u64; 2]| {
        [end, end.next_multiple_of(PAGE)]
            .contains(&offset)
            .then(|| offset.checked_add(len))?
            .filter(|&end| end <= size)
    };
    let end = by_offset.into_iter().try_fold(HEADER + ENTRY * count, follows);
    if end == Some(size) { Ok(index) } else { Err(damaged()) }
}
