//! Refuses a run that cannot fit in memory, before it allocates.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

/// Peak memory use, measured and rounded up. It includes the entity's share of the spatial index and the draw list.
const BYTES_PER_ENTITY: u128 = 260;
const BYTES_PER_SPACE: u128 = 8000;
/// An estimate for a character that is in view, and so has a pose.
const BYTES_PER_PERSON: u128 = 2000;

/// The bytes of memory that each byte of a save needs once it is loaded and run.
const BYTES_PER_SAVED_BYTE: u128 = 5;

/// Checks that a new world would fit in memory. `copies` is 2 if a rollback snapshot is held beside the spaces, and
/// otherwise 1. Each of the `ranks` MPI processes needs memory only for its share of the spaces.
pub fn check_size(spaces: u32, entities: u32, crowd: u32, copies: u32, ranks: usize) -> Result<()> {
    let each = BYTES_PER_SPACE + BYTES_PER_ENTITY * u128::from(entities);
    let share = |count: u32| u128::from(count).div_ceil(ranks as u128);
    let folk = if crowd > 0 { format!(" and a crowd of {crowd}") } else { String::new() };
    check((each * share(spaces) + BYTES_PER_PERSON * share(crowd)) * u128::from(copies))
        .with_context(|| format!("cannot run {spaces} spaces of {entities} entities{folk}"))
}

/// Checks that a save would fit in memory. An unreadable file passes, so that the loader reports the cause.
pub fn check_save(path: &Path, copies: u32, ranks: usize) -> Result<()> {
    // A checkpoint, which is a save written by several ranks, is divided among the ranks that load it. An ordinary save
    // is read in full by every rank.
    let mut magic = [0; 8];
    _ = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    let sharers = if &magic == b"SPACESCK" { ranks as u64 } else { 1 };
    let bytes = path.metadata().map_or(0, |file| file.len()) / sharers;
    check(BYTES_PER_SAVED_BYTE * u128::from(bytes) * u128::from(copies))
        .with_context(|| format!("cannot load {}", path.display()))
}

fn check(needed: u128) -> Result<()> {
    let needed = u64::try_from(needed).unwrap_or(u64::MAX);
    let refusal =
        |limit: &str| format!("that needs about {} of memory, {limit}", HumanBytes(needed));
    if let Some(available) = available() {
        ensure!(
            needed <= available,
            refusal(&format!("and {} is available", HumanBytes(available)))
        );
    }
    // A trial allocation detects a limit on address space, such as `ulimit -v`. It is cheap, since its pages are never
    // touched.
    let mut probe = Vec::<u8>::new();
    let reserved =
        usize::try_from(needed).is_ok_and(|needed| probe.try_reserve_exact(needed).is_ok());
    std::hint::black_box(probe);
    ensure!(reserved, refusal("which is more than this process may have"));
    Ok(())
}

/// The available memory in bytes, or `None` if the system does not report it.
fn available() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    // A container's reported usage includes its file cache, so only its limit is meaningful.
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(container)).filter(|&bytes| bytes > 0)
}
