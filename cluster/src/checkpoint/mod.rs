//! Checkpoints: one file with a save of every space. All *ranks*, the processes of the job, write it at once, and a job
//! with any number of ranks can read it.
//!
//! The file starts with `MAGIC`, the format's version, the number of spaces, and the offset and length of each
//! space's save. All of those are little-endian `u64`s. The saves follow, rank after rank, and each save has a
//! version of its own.
//!
//! Ranks that use the same path may not reach the same file, since a folder may be local to each machine. Both
//! writing and reading therefore check that the file is shared.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

mod draft;
mod read;
mod write;

pub(crate) use read::Source;

const MAGIC: [u8; 8] = *b"SPACESCK";
const VERSION: u64 = 1;
const HEADER: u64 = 24;
const ENTRY: u64 = 16;
/// Each rank's part starts at a multiple of this, since a network file system may write whole pages, and two ranks that
/// shared a page could overwrite each other's bytes.
const PAGE: u64 = 1 << 16;
/// This many bytes at the end of a save include its checksum, so they distinguish it from any other save.
const TAIL: u64 = 32;

fn read_range(mut file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_tail(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    read_range(file, range.end.saturating_sub(TAIL).max(range.start)..range.end)
}
