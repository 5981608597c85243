//! What the launcher's environment variables say about this process.
//!
//! A *launcher* is a program such as `mpirun` or `srun`. It starts the processes, or *tasks*, of a job, and gives each
//! a number, its *rank*.

use std::ffi::OsString;

/// Each launcher's variable for a task's rank, and the one for the number of tasks if it has one.
///
/// A launcher that is started by another inherits the outer launcher's variables, and the inner launcher must decide.
/// So resource managers such as Slurm, which are the outer ones, come last. `SLURM_NTASKS` is not used, because it is
/// also set for a batch script, which is only one process.
const VARIABLES: [(&str, Option<&str>); 8] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("PMI_ID", None),
    ("PMIX_RANK", None),
    ("PALS_RANKID", None),
    ("FLUX_TASK_RANK", Some("FLUX_JOB_SIZE")),
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
];

/// How this process was started.
#[derive(Debug, PartialEq)]
pub(crate) enum Launch {
    /// With no launcher.
    Direct,
    /// By a launcher, and no variable indicates other tasks.
    FirstTask,
    /// As one of several tasks, as this variable and its value say.
    OneOfSeveral(String),
}

impl Launch {
    pub(crate) fn of_this_process() -> Self {
        Self::read(|name| std::env::var_os(name))
    }

    fn read(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let setting = |name: &'static str| {
            let value = variable(name).filter(|value| !value.is_empty())?;
            Some((name, value))
        };
        let mut launch = Self::Direct;
        for (rank, size) in VARIABLES {
            let (rank, size) = (setting(rank), size.and_then(setting));
            for (setting, when_alone) in [(&rank, "0"), (&size, "1")] {
                let Some((name, value)) = setting else { continue };
                if value != when_alone {
                    return Self::OneOfSeveral(format!("{name}={}", value.display()));
                }
                launch = Self::FirstTask;
            }
            // This launcher has started exactly one task, so the variables of any outer launcher do not matter.
            if size.is_some() {
                break;
            }
        }
        launch
    }
}

#[cfg(test)]
mod tests {
    use super::{Launch, VARIABLES};

    fn read(environment: &str) -> Launch {
        let settings = || environment.split(' ').filter_map(|setting| setting.split_once('='));
        Launch::read(|wanted| Some(settings().find(|(name, _)| *name == wanted)?.1.into()))
    }

    fn several(setting: &str) -> Launch {
        Launch::OneOfSeveral(setting.into())
    }

    #[test]
    fn every_task_of_every_launcher_learns_of_the_others() {
        for (rank, size) in VARIABLES {
            assert_eq!(read(&format!("{rank}=0")), Launch::FirstTask);
            assert_eq!(read(&format!("{rank}=3")), several(&format!("{rank}=3")));
            let Some(size) = size else { continue };
            assert_eq!(read(&format!("{rank}=0 {size}=1")), Launch::FirstTask);
            assert_eq!(read(&format!("{rank}=0 {size}=4")), several(&format!("{size}=4")));
            assert_eq!(read(&format!("{size}=4")), several(&format!("{size}=4")));
        }
        assert_eq!(read("PMI_RANK= HOME=/"), Launch::Direct);
    }

    #[test]
    fn the_innermost_launcher_that_knows_the_size_decides() {
        let batch_script = "SLURM_PROCID=0 SLURM_NTASKS=8";
        assert_eq!(read(batch_script), Launch::FirstTask);
        let mpirun_in_srun = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 SLURM_PROCID=5";
        assert_eq!(read(mpirun_in_srun), Launch::FirstTask);
        let srun_with_pmix = "PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8";
        assert_eq!(read(srun_with_pmix), several("SLURM_STEP_NUM_TASKS=8"));
    }
}
