use std::io::Write;

use super::*;

fn written(path: &Path, text: &str) -> Output {
    let mut output = Output::create(path).unwrap();
    output.file().write_all(text.as_bytes()).unwrap();
    output
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn the_previous_file_stays_until_the_commit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    written(&path, "old").commit().unwrap();
    drop(written(&path, "dropped"));
    let output = written(&path, "new");
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    output.commit().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(entries(folder.path()), 1);
}

#[test]
fn impossible_places_are_refused_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Output::create(folder.path()).is_err());
    let error = Output::create(folder.path().join("missing/out")).err().unwrap();
    assert!(error.to_string().contains("there is no folder"), "{error}");
}

#[cfg(unix)]
#[test]
fn permissions_are_ordinary_or_kept() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let [path, plain] = ["out", "plain"].map(|name| folder.path().join(name));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    written(&path, "").commit().unwrap();
    assert_eq!(mode(&path), mode(&plain));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    written(&path, "").commit().unwrap();
    assert_eq!(mode(&path), 0o640);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(Output::create(&path).is_err());
}

#[cfg(unix)]
#[test]
fn links_are_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("target", &link).unwrap();
    for text in ["created", "replaced"] {
        written(&link, text).commit().unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), text);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_gets_the_finished_bytes_and_a_failed_write_is_an_error() {
    use std::os::fd::AsRawFd;
    let (reader, writer) = io::pipe().unwrap();
    let path = PathBuf::from(format!("/proc/self/fd/{}", writer.as_raw_fd()));
    drop(written(&path, "dropped"));
    written(&path, "whole").commit().unwrap();
    drop(writer);
    assert_eq!(io::read_to_string(reader).unwrap(), "whole");

    let (reader, writer) = io::pipe().unwrap();
    let output = written(Path::new(&format!("/proc/self/fd/{}", writer.as_raw_fd())), "lost");
    drop(reader);
    assert!(output.commit().is_err());
}

#[cfg(target_os = "linux")]
#[test]
fn a_draft_has_no_name_for_a_killed_process_to_leave() {
    let folder = tempfile::tempdir().unwrap();
    let _output = written(&folder.path().join("out"), "draft");
    assert_eq!(entries(folder.path()), usize::from(unnamed::create(folder.path()).is_err()));
}
