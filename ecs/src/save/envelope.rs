//! The framing of every save: magic bytes at both ends, a version and a checksum.
//!
//! A save describes each type's encoding, and that description is complete only once the type's last value has been
//! written. So the list of descriptions, the *catalogue*, follows the spaces. A save can thus go to any writer in
//! one pass, a small buffer at a time.

use std::io::{self, Write};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::error::{Fault, Result, corrupt, ensure};

const START: &[u8; 8] = b"SPACES\r\n";
const END: &[u8; 8] = b"\0SPACES\0";
/// The version of the format that is written. Every earlier version can still be read.
const VERSION: u32 = 2;

/// How many bytes are buffered before they are written, so that the writer needs no buffer of its own.
const GATHER: usize = 16 << 10;

/// Buffers the bytes of a save, and hashes them on their way to the writer.
pub(super) struct Sink<'a> {
    /// The buffer, which callers append to.
    pub bytes: Vec<u8>,
    writer: &'a mut dyn Write,
    written: u64,
    checksum: Xxh3Default,
}

impl<'a> Sink<'a> {
    pub(super) fn new(writer: &'a mut dyn Write) -> Self {
        let bytes = [START, &VERSION.to_le_bytes()[..]].concat();
        Self { bytes, writer, written: 0, checksum: Xxh3Default::new() }
    }

    /// Appends `block`, and flushes the buffer if it is full. A large block is not copied into the buffer.
    pub(super) fn append(&mut self, block: &[u8]) -> io::Result<()> {
        if self.bytes.len() + block.len() < GATHER {
            self.bytes.extend_from_slice(block);
            return Ok(());
        }
        self.write_with(block)
    }

    fn write_with(&mut self, block: &[u8]) -> io::Result<()> {
        for part in [&self.bytes, block] {
            self.checksum.update(part);
            self.writer.write_all(part)?;
            self.written += part.len() as u64;
        }
        self.bytes.clear();
        Ok(())
    }

    pub(super) fn finish(mut self, catalogue: &[u8]) -> io::Result<()> {
        let offset = self.written + self.bytes.len() as u64;
        self.write_with(&[catalogue, &offset.to_le_bytes()].concat())?;
        self.writer.write_all(&[self.checksum.digest().to_le_bytes(), *END].concat())?;
        self.writer.flush()
    }
}

/// Checks how a save starts, so that any other file is refused before the rest of it is read. Returns
/// the version of its format.
pub(super) fn check_start(start: &[u8]) -> Result<u32> {
    if !START.starts_with(&start[..start.len().min(START.len())]) {
        return Err(Fault::NotASave.into());
    }
    let version = start.get(START.len()..).and_then(<[u8]>::first_chunk).ok_or(Fault::Truncated)?;
    match u32::from_le_bytes(*version) {
        known @ 1..=VERSION => Ok(known),
        0 => Err(corrupt("its version is 0")),
        found => Err(Fault::NewerFormat { found, supported: VERSION }.into()),
    }
}

/// How many bytes [`check_start`] looks at.
pub(super) const HEADER: usize = START.len() + size_of::<u32>();

/// Checks a whole save, and gives the version of its format, its contents and its catalogue.
pub(super) fn open(save: &[u8]) -> Result<(u32, &[u8], &[u8])> {
    let format = check_start(save)?;
    let ended = save.strip_suffix(END).and_then(<[u8]>::split_last_chunk);
    let (checked, checksum) = ended.ok_or(Fault::Truncated)?;
    ensure(xxh3_64(checked) == u64::from_le_bytes(*checksum), "its checksum does not match")?;
    let parts = checked.split_last_chunk().and_then(|(rest, offset)| {
        let (contents, catalogue) =
            rest.split_at_checked(u64::from_le_bytes(*offset).try_into().ok()?)?;
        Some((format, contents.get(HEADER..)?, catalogue))
    });
    parts.ok_or_else(|| corrupt("its catalogue is out of place"))
}
