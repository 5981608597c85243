//! Writing a save to a writer or a file, and the trait for what can be saved.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::error::Result;
use super::links::SpaceNumbers;
use super::write_values::Writer;
use crate::space::{Parcel, Space};
use crate::space::{Role, Spaces};

/// What a save can hold: a `&Space`, a `&Parcel`, a `&Spaces` (with which of them update and are visible), or
/// anything that iterates over `&Space`.
pub trait Contents<'a>: sealed::Sealed<'a> {}

impl<'a, T: sealed::Sealed<'a>> Contents<'a> for T {}

mod sealed {
    use super::*;

    pub enum Items<'a> {
        Spaces(Vec<(&'a Space, Option<Role>)>),
        Parcel(&'a Parcel),
    }

    pub trait Sealed<'a> {
        fn items(self) -> Items<'a>;
    }

    impl<'a> Sealed<'a> for &'a Space {
        fn items(self) -> Items<'a> {
            [self].items()
        }
    }

    impl<'a> Sealed<'a> for &'a Parcel {
        fn items(self) -> Items<'a> {
            Items::Parcel(self)
        }
    }

    impl<'a> Sealed<'a> for &'a Spaces {
        fn items(self) -> Items<'a> {
            Items::Spaces(self.with_roles().map(|(space, role)| (space, Some(role))).collect())
        }
    }

    impl<'a, I: IntoIterator<Item = &'a Space>> Sealed<'a> for I {
        fn items(self) -> Items<'a> {
            Items::Spaces(self.into_iter().map(|space| (space, None)).collect())
        }
    }
}

/// Writes a save to any writer, which needs no buffer. After an error, what was written is not a
/// save and no load accepts it.
///
/// A save holds components, resources, waiting events and each reader's position in them, the clock, the change
/// ticks, names, the hierarchy, the outbox of posted entities, the order of tables and rows, and the order in which
/// entity handles will be reused.
///
/// Handles between the spaces of one save stay valid. A handle into any other space becomes
/// [`Entity::DANGLING`](crate::Entity::DANGLING), unless a map or a set in the same value would lose entries
/// because its keys became equal. Then such handles stay distinct, and are valid in no space.
///
/// The format tells serde that it is human-readable, as [`Value`](crate::Value) does, so a type with
/// two forms uses its textual one.
///
/// # Types that cannot read what they write
///
/// Serde lets a type write what it cannot read: a field with `skip_serializing` and no default, or an
/// untagged enum whose variants look alike. So a save reads back each value that has a field, variant
/// or kind of number that it has not met yet, and every value of a type whose set of fields varies or
/// that holds an untagged enum. If the read fails, or gives another variant, the save fails.
///
/// The check cannot see a `Deserialize` that rejects only certain numbers or texts, so such a type must
/// not allow those values to be made. Nor can it tell apart two variants that write exactly the same
/// data, if they lie deeper than the component's own fields.
pub fn write<'a>(mut writer: impl Write, contents: impl Contents<'a>) -> Result {
    write_items(&mut writer, &contents.items())
}

/// Writes a save to a file, atomically: even if this fails or the process dies, the file holds either the complete
/// earlier save or the complete new one. It returns once the data is on the disk.
///
/// It follows a symbolic link, even to a file that does not exist yet, and on Unix keeps the file's
/// permissions. [`write()`] says what is saved.
///
/// ```no_run
/// # use spaces_ecs::{prelude::*, save::{self, Loader}};
/// save::write_file("town.save", &Space::new("town"))?;
/// let town = Loader::new(&Types::new()).load_file("town.save")?.into_space()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_file<'a>(path: impl AsRef<Path>, contents: impl Contents<'a>) -> Result {
    let path = path.as_ref();
    replace_file(path, &contents.items()).map_err(|error| error.in_file(path))
}

fn replace_file(path: &Path, items: &sealed::Items) -> Result {
    let mut file = AtomicWriteFile::open(past_links(path)?)?;
    write_items(&mut file, items)?;
    Ok(file.commit()?)
}

/// Follows symbolic links as an ordinary write would, even to a file that does not exist.
fn past_links(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1);
    let end = chain.last().filter(|end| !end.is_symlink());
    end.ok_or_else(|| io::Error::other("there are too many levels of symbolic links"))
}

fn write_items(writer: &mut dyn Write, items: &sealed::Items) -> Result {
    let mut numbers = SpaceNumbers::default();
    match items {
        sealed::Items::Parcel(parcel) => _ = numbers.add_id(parcel.space.id()),
        sealed::Items::Spaces(spaces) => spaces.iter().for_each(|(space, _)| numbers.add(space)),
    }
    let (mut out, mut table) = (Writer::new(writer), numbers.empty_table());
    table.scope(|| write_contents(&mut out, items))?;
    out.finish(numbers.links(&table))
}

fn write_contents(out: &mut Writer<'_>, items: &sealed::Items) -> Result {
    out.put(matches!(items, sealed::Items::Parcel(_)));
    match items {
        sealed::Items::Parcel(parcel) => out.parcel(parcel)?,
        sealed::Items::Spaces(spaces) => {
            out.put(spaces.len());
            for (space, role) in spaces {
                out.put(role.map(|role| (role.updating, role.visible, role.layer)));
                out.space(space)?;
            }
        }
    }
    Ok(())
}
