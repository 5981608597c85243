//! The *draft* of a checkpoint: the file `….partial`, which replaces the last checkpoint only once it is known to be
//! complete.
//!
//! Each *rank*, or process, writes its spaces' saves to one range of the file, its *part*. The *index* at the start of
//! the file gives the offset and length of each save.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{MAGIC, TAIL, read_range, read_tail};

/// One rank's view of the unfinished file.
pub(super) struct Draft {
    target: PathBuf,
    path: PathBuf,
    /// A random number that stands in the place of `MAGIC` until the commit. It distinguishes this draft from a
    /// draft that an interrupted job has left, or that another job is writing.
    token: u64,
}

/// What one rank has written, for others to check.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    range: Range<u64>,
    hash: u64,
    tail: Vec<u8>,
}

impl Draft {
    /// Names the draft of the file that `path` leads to. It creates nothing.
    pub(super) fn of(path: &Path, token: u64) -> io::Result<Self> {
        let target = past_links(path)?;
        Ok(Self { path: target.with_added_extension("partial"), target, token })
    }

    /// Creates the file, with the index that follows the magic. One rank does this.
    pub(super) fn create(&self, index: &[u8]) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).create_new(true);
        if self.last_checkpoint()?.is_some() {
            // The last checkpoint may be private, so only the owner may read the draft until `commit` copies the last
            // checkpoint's permissions to it.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        // An earlier draft is removed and not truncated, since someone may still be writing to it.
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        options.open(&self.path)?.write_all(&[&self.token.to_le_bytes(), index].concat())
    }

    /// Writes one rank's saves, and returns once they are on the disk.
    pub(super) fn write(&self, start: u64, saves: &[Vec<u8>]) -> io::Result<Part> {
        let (mut file, mut hasher, mut end) = (BufWriter::new(self.open()?), Xxh3::new(), start);
        file.seek(SeekFrom::Start(start))?;
        for save in saves {
            file.write_all(save)?;
            hasher.update(save);
            end += save.len() as u64;
        }
        file.into_inner()?.sync_all()?;
        let last = saves.last().map_or(&[][..], Vec::as_slice);
        let tail = last[last.len().saturating_sub(TAIL as usize)..].to_vec();
        Ok(Part { range: start..end, hash: hasher.digest(), tail })
    }

    /// Reads a part back, and checks its hash.
    pub(super) fn check(&self, part: &Part) -> io::Result<()> {
        let mut file = self.open()?;
        file.seek(SeekFrom::Start(part.range.start))?;
        let mut bytes = file.take(part.range.end - part.range.start);
        let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 1 << 20]);
        loop {
            match bytes.read(&mut buffer)? {
                0 => break,
                count => hasher.update(&buffer[..count]),
            }
        }
        if hasher.digest() == part.hash { Ok(()) } else { Err(missing_part()) }
    }

    /// Makes the draft the checkpoint. It first checks that the last bytes of every part are there, which shows that
    /// all ranks have written to this very file and not to copies of it. One rank does this.
    pub(super) fn commit(&self, parts: &[Part]) -> io::Result<()> {
        let mut file = self.open()?;
        for part in parts {
            match read_tail(&file, part.range.clone()) {
                Ok(tail) if tail == part.tail => {}
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
                _ => return Err(missing_part()),
            }
        }
        file.rewind()?;
        file.write_all(&MAGIC)?;
        if let Some(last) = self.last_checkpoint()? {
            copy_permissions(&last, &file)?;
        }
        file.sync_all()?;
        drop(file);

        // Another job may have put its own draft at the path by now. So the file is first renamed to a name that no
        // other job knows. There it cannot be replaced between the check that it starts with `MAGIC` and the final
        // rename.
        let claimed = self.path.with_added_extension(format!("{:016x}", self.token));
        fs::rename(&self.path, &claimed)?;
        let replaced = File::open(&claimed)
            .and_then(|file| expect_start(&file, MAGIC))
            .and_then(|()| fs::rename(&claimed, &self.target));
        replaced.inspect_err(|_| _ = fs::remove_file(&claimed))?;
        sync_folder_of(&self.target)
    }

    /// Removes the file after a failure, unless it is another job's.
    pub(super) fn discard(&self) {
        if self.open().is_ok() {
            _ = fs::remove_file(&self.path);
        }
    }

    fn open(&self) -> io::Result<File> {
        let file = match File::options().read(true).write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(another_file()),
            opened => opened?,
        };
        expect_start(&file, self.token.to_le_bytes())?;
        Ok(file)
    }

    fn last_checkpoint(&self) -> io::Result<Option<Metadata>> {
        match fs::metadata(&self.target) {
            Ok(metadata) if metadata.is_file() => Ok(Some(metadata)),
            Ok(_) => Err(io::Error::other("it is not an ordinary file")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn expect_start(file: &File, expected: [u8; 8]) -> io::Result<()> {
    match read_range(file, 0..8) {
        Ok(start) if start == expected => Ok(()),
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
        _ => Err(another_file()),
    }
}

fn another_file() -> io::Error {
    io::Error::other(
        "the file that rank 0 has begun is not there: all ranks must share the folder, and no other job may write the same file",
    )
}

fn missing_part() -> io::Error {
    io::Error::other("what a rank has written does not read back: all ranks must share the folder")
}

fn copy_permissions(from: &Metadata, to: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may change a file's owner, but anyone may change its group to one that they belong to.
        _ = fchown(to, Some(from.uid()), Some(from.gid()))
            .or_else(|_| fchown(to, None, Some(from.gid())));
    }
    to.set_permissions(from.permissions())
}

/// Syncs the folder that contains `path`, because a rename is durable only once the folder is synced. Only Unix can
/// open a folder to sync it.
fn sync_folder_of(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Where an ordinary write to a path would go: through symbolic links, even to a file that is not there.
fn past_links(path: &Path) -> io::Result<PathBuf> {
    /// The number of symbolic links that Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let Ok(destination) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(destination);
    }
    Err(io::Error::other("there are too many levels of symbolic links"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If a folder is copied between machines, both copies of the draft have the token, but each part is written to
    /// only one copy.
    #[test]
    fn a_part_that_went_to_a_copy_of_the_draft_is_missed() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, copy] =
            ["ours", "copy"].map(|name| Draft::of(&folder.path().join(name), 7).unwrap());
        fs::write(&ours.target, "the last checkpoint").unwrap();
        ours.create(&[]).unwrap();
        fs::copy(&ours.path, &copy.path).unwrap();
        let saves = [vec![1; 100]];
        let [here, lost_between, last, lost_at_the_end] =
            [(&ours, 8), (&copy, 200), (&ours, 400), (&copy, 600)]
                .map(|(draft, start)| draft.write(start, &saves).unwrap());
        for part in [lost_between, lost_at_the_end] {
            copy.check(&part).unwrap();
            assert!(ours.check(&part).is_err());
            assert!(ours.commit(&[part]).unwrap_err().to_string().contains("does not read back"));
        }
        assert_eq!(fs::read(&ours.target).unwrap(), b"the last checkpoint");
        ours.commit(&[here, last]).unwrap();
        assert!(fs::read(&ours.target).unwrap().starts_with(&MAGIC));
    }

    #[test]
    fn damage_anywhere_in_a_part_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let draft = Draft::of(&folder.path().join("file"), 7).unwrap();
        draft.create(&[]).unwrap();
        let part = draft.write(8, &[vec![1; 40], vec![2; 40]]).unwrap();
        let whole = fs::read(&draft.path).unwrap();
        for position in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[position] ^= 1;
            fs::write(&draft.path, damaged).unwrap();
            assert!(draft.check(&part).is_err(), "{position}");
        }
    }
}
