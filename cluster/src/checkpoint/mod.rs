//! One file that all ranks write at once, and that any number of ranks can read.
//!
//! It is `MAGIC`, the format's version, the number of spaces, and for each the offset and the length of its own
//! save. All of those are little-endian `u64`s. The saves follow, rank after rank, and each has a version of its own.
//!
//! That the ranks name one path does not mean that they reach one file: a folder may be local to each machine. So
//! both writing and reading check it.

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
/// Each rank's part starts at a multiple of this, since a network file system may write whole pages.
const PAGE: u64 = 1 << 16;
/// This many bytes at the end of a save include its checksum, so they tell it from any other save.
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
