//! Refuses a run that cannot fit in memory, before any is taken.

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

/// Peak use, measured and rounded up, with the index and the draw list.
const BYTES_PER_ENTITY: u128 = 260;
const BYTES_PER_SPACE: u128 = 8000;

/// `copies` is 2 where a snapshot or a save is held beside the spaces.
pub fn check(spaces: u32, entities: u32, copies: u32) -> Result<()> {
    let each = BYTES_PER_SPACE + BYTES_PER_ENTITY * u128::from(entities);
    let needed = u64::try_from(each * u128::from(spaces) * u128::from(copies)).unwrap_or(u64::MAX);
    let refusal = |limit: &str| {
        format!(
            "{spaces} spaces of {entities} entities need about {} of memory, {limit}: lower --spaces or --entities",
            HumanBytes(needed)
        )
    };
    if let Some(available) = available() {
        ensure!(
            needed <= available,
            refusal(&format!("and {} is available", HumanBytes(available)))
        );
    }
    // Reserving touches no page, and finds a limit on address space such as `ulimit -v`.
    let mut probe = Vec::<u8>::new();
    let reserved =
        usize::try_from(needed).is_ok_and(|needed| probe.try_reserve_exact(needed).is_ok());
    std::hint::black_box(probe);
    ensure!(reserved, refusal("which is more than this process may have"));
    Ok(())
}

/// `None` where the system does not say.
fn available() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    // A container's use counts its file cache, so only its limit says anything.
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(container)).filter(|&bytes| bytes > 0)
}
