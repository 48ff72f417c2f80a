//! `build` and `verify`.

use crate::Folder;

/// A folder with `land.r32`, a square of raw heights, and `world.qdl` built from it.
fn built() -> Folder {
    let folder = Folder::new();
    write_land(&folder, 600);
    folder.run("build land.r32 -o world.qdl", 0);
    folder
}

fn write_land(folder: &Folder, side: u32) {
    let height = |at: u32| ((at % side) as f32 / 40.0).sin() * 90.0 + (at / side) as f32 / 7.0;
    folder.write("land.r32", Vec::from_iter((0..side * side).flat_map(|at| height(at).to_le_bytes())));
}

#[test]
fn a_file_is_built_rebuilt_and_checked_against_its_source() {
    let folder = built();
    assert_eq!(folder.json("verify world.qdl --against land.r32")["largest_difference"], 0.0);
    assert_eq!(folder.json("build world.qdl -o small.qdl --max-error 0.5")["max_error"], 0.5);
    let largest = folder.json("verify small.qdl --against land.r32")["largest_difference"].as_f64().unwrap();
    assert!((0.4..=0.5).contains(&largest), "{largest}");
}

#[test]
fn mistakes_are_refused() {
    let folder = built();
    for (arguments, status, words) in [
        ("build -o other.qdl", 2, "an INPUT is needed"),
        ("build land.r32 -o other.qdl --max-error -1", 2, "not negative"),
        ("build world.qdl -o world.qdl", 1, "world.qdl"),
        ("verify world.qdl --z-scale 2", 2, "--against"),
        ("verify world.qdl --against land.r32 --z-offset 1", 1, "differs from the source"),
        ("verify land.r32", 1, "land.r32: it is not a .qdl"),
    ] {
        let (_, message) = folder.run(arguments, status);
        assert!(message.contains(words), "{arguments}: {message}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_build_that_runs_out_of_room_or_is_killed_leaves_only_the_previous_file() {
    use std::fs;
    use std::process::{Command, Stdio};

    let folder = built();
    let before = fs::read(folder.path("world.qdl")).unwrap();
    write_land(&folder, 2500);

    let limited = "trap '' XFSZ; ulimit -f 100; exec \"$0\" build land.r32 -o world.qdl";
    let mut shell = Command::new("sh");
    let full = shell
        .args(["-c", limited, env!("CARGO_BIN_EXE_quadrel")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert_eq!(full.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&full.stderr).contains("File too large"));

    let mut build =
        folder.command("build land.r32 -o world.qdl --threads 1").stderr(Stdio::null()).spawn().unwrap();
    let written = format!("/proc/{}/io", build.id());
    while fs::read_to_string(&written).is_ok_and(|counts| counts.contains("\nwchar: 0\n")) {
        std::thread::yield_now();
    }
    build.kill().unwrap();
    build.wait().unwrap();

    // On a busy machine the build may have ended first.
    if fs::read(folder.path("world.qdl")).unwrap() != before {
        folder.run("verify world.qdl --against land.r32", 0);
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}
