//! A save that fails or is interrupted leaves the earlier one whole.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use spaces_ecs::save::Fault;

use super::*;

fn open(path: &Path) -> Space {
    Loader::new(&types()).load_file(path).unwrap().into_space().unwrap()
}

#[test]
fn a_writer_that_fails_at_any_byte_gives_its_error() {
    let (space, loader) = (crypt(), Loader::new(&types()));
    for room in 0..saved(&space).len() {
        let mut disk = vec![0; room];
        let error = save::write(&mut disk[..], &space).unwrap_err();
        assert!(
            matches!(error.fault(), Fault::Io(error) if error.kind() == io::ErrorKind::WriteZero)
        );
        assert!(loader.load(&disk).is_err());
    }
}

#[test]
fn a_failed_save_leaves_the_earlier_file_and_nothing_else() {
    #[derive(Component)]
    struct Socket;
    let folder = tempfile::tempdir().unwrap();
    let (path, mut space) = (folder.path().join("slot é 1.save"), crypt());
    save::write_file(&path, &Space::new("first")).unwrap();
    save::write_file(&path, &space).unwrap();

    // Enough for some of it to have reached the file.
    space.spawn_batch((0..50_000).map(Health));
    space.spawn(Socket);
    assert_eq!(save::write_file(&path, &space).unwrap_err().path(), Some(&*path));
    assert_same(&open(&path), &crypt());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (missing, loader) = (folder.path().join("nowhere/quick.save"), Loader::new(&types()));
    assert!(loader.load_file(&missing).unwrap_err().to_string().contains("quick.save: "));
    assert!(save::write_file(&missing, &crypt()).unwrap_err().to_string().contains("quick.save: "));
    assert!(save::write_file(folder.path(), &crypt()).is_err());
}

#[cfg(unix)]
#[test]
fn a_save_goes_through_a_link_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    fs::write(&real, "earlier").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    save::write_file(&link, &crypt()).unwrap();
    assert_same(&open(&real), &crypt());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_save_goes_through_links_to_a_file_that_is_not_there_yet() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for (link, target) in [("first", "second"), ("second", "real"), ("loop", "loop")] {
        symlink(target, path(link)).unwrap();
    }
    save::write_file(path("first"), &crypt()).unwrap();
    assert_same(&open(&path("real")), &crypt());
    assert!(save::write_file(path("loop"), &crypt()).is_err());
    assert!(["first", "second", "loop"].iter().all(|link| path(link).is_symlink()));
}

/// Starts this same test in other processes, where it saves without end, and kills them.
#[test]
#[ignore = "a long check: run it with --ignored"]
fn a_process_killed_while_it_saves_leaves_a_whole_file() {
    const TARGET: &str = "SPACES_TEST_SAVE_FOR_EVER";
    const ENTITIES: usize = 20_000;
    if let Some(path) = env::var_os(TARGET) {
        let mut space = open(path.as_ref());
        // The write fails, and so ends the process, if the test has gone.
        while io::Write::write_all(&mut io::stdout(), b"saving\n").is_ok() {
            space.query::<&mut Health>().for_each(|health| health.0 += 1);
            save::write_file(&path, &space).unwrap();
        }
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let (path, mut space) = (folder.path().join("quick.save"), Space::new("doomed"));
    space.spawn_batch((0..ENTITIES).map(|_| (Health(0), Mood::Says("x".repeat(100)))));
    save::write_file(&path, &space).unwrap();
    let (mut dice, mut latest) = (Random::new(2), 0);
    for _ in 0..200 {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--ignored", "a_process_killed_while_it_saves"]).env(TARGET, &path);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("saving")));
        std::thread::sleep(Duration::from_micros(dice.random_range(0..60_000)));
        child.kill().unwrap();
        child.wait().unwrap();

        let healths: Vec<_> =
            open(&path).view::<&Health>().into_iter().map(|health| health.0).collect();
        assert!(healths[0] >= latest && healths == [healths[0]; ENTITIES]);
        latest = healths[0];
    }
    assert!(latest > 0, "no save was ever finished, so no replacement was interrupted");
}
