//! What a run prints at its end: a table for people, or one JSON object.

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::json;

use crate::demo::Demo;

/// Formats the report. Every rank (MPI process) must call this. Counts are summed over all ranks, but the threads and
/// the times are this rank's own. `adapter` names the device, if every frame was drawn off screen.
pub fn report(demo: &Demo, adapter: Option<String>, as_json: bool) -> Result<String> {
    let Demo { pool, world, frames, stages, .. } = demo;
    let (mut counts, ranks) = (demo.counts(), world.job().ranks());
    let by_rank = world.job().gather(&counts.map(|(_, count)| count))?;
    for (position, (name, count)) in counts.iter_mut().enumerate() {
        if !["threads", "frames"].contains(name) {
            *count = by_rank.iter().map(|theirs| theirs[position]).sum();
        }
    }
    let [spaces, entities, visible, draw_calls, triangles, uploaded_bytes, transfers, ..] =
        counts.map(|(_, count)| count);
    // The checksum is written as text, since many JSON readers round a number this large.
    let checksum = format!("{:016x}", pool.install(|| world.checksum())?);
    let (threads, simd) = (pool.current_num_threads(), spaces_ecs::simd());
    if as_json {
        let mut report = json!({
            "spaces": spaces,
            "entities": entities,
            "frames": frames,
            "threads": threads,
            "ranks": ranks,
            "simd": simd,
            "checksum": checksum,
            "visible": visible,
            "draw_calls": draw_calls,
            "triangles": triangles,
            "uploaded_bytes": uploaded_bytes,
            "transfers": transfers,
            "ms": { "update": stages.update.median(), "cull": stages.cull.median(), "batch": stages.batch.median() },
        });
        if let Some(adapter) = adapter {
            report["adapter"] = adapter.into();
            report["ms"]["draw"] = stages.draw.median().into();
        }
        return Ok(report.to_string());
    }

    let line = |(name, count)| format!("{name:<11}{:>18}", HumanCount(count).to_string());
    let mut lines = Vec::from(counts.map(line));
    lines.extend((ranks > 1).then(|| line(("ranks", ranks as u64))));
    lines.extend(adapter.map(|name| format!("{:<11}{name:>18}", "adapter")));
    lines.extend([
        format!("{:<11}{simd:>18}", "simd"),
        format!("{:<11}{checksum:>18}\n", "checksum"),
        format!("{:<11}{:>9}{:>9}{:>9}", "stage, ms", "median", "fastest", "slowest"),
    ]);
    for (name, timings) in stages.iter() {
        let [median, fastest, slowest] = [0.5, 0.0, 1.0].map(|fraction| timings.quantile(fraction));
        lines.push(format!("{name:<11}{median:>9.2}{fastest:>9.2}{slowest:>9.2}"));
    }
    Ok(lines.join("\n"))
}
