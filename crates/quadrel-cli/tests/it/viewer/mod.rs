//! The real window, worked with keys and mouse. Each `act` also shows that the viewer comes to rest.

mod desk;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::Value;

use self::desk::{Desk, Pixels, SIZE};
use crate::Folder;

const AMBER: [u8; 3] = [255, 200, 64];
const GREEN: [u8; 3] = [84, 226, 140];
const RED: [u8; 3] = [255, 96, 84];
/// The outline of a field that has the keyboard.
const WHITE: [u8; 3] = [255; 3];
/// From the south, at the hill's summit.
const START: &str = "--eye 500640,3999900,900 --target 500640,4000640,300 --no-shadows";
const TENT: &str = "v 0 0 0\nv 9 0 0\nv 0 9 0\nv 3 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n";

/// A cone of 300 m on a plain at 100 m, far from the origin.
fn ground(x: f64, y: f64) -> f64 {
    (300.0 - (x - 500_640.0).hypot(y - 4_000_640.0) * 0.8).max(100.0)
}

fn write_hill(folder: &Folder) {
    let mut text = "ncols 129\nnrows 129\nxllcenter 500000\nyllcenter 4000000\ncellsize 10\n".to_owned();
    for row in (0..129).rev() {
        let height =
            |column| ground(500_000.0 + 10.0 * f64::from(column), 4_000_000.0 + 10.0 * f64::from(row));
        text += &(0..129).map(|column| format!("{:.3} ", height(column))).collect::<String>();
        text += "\n";
    }
    folder.write("hill.asc", text);
}

fn desk_with_hill() -> Desk {
    let mut desk = Desk::new();
    write_hill(&desk.folder);
    desk.view("hill.asc", START);
    desk
}

/// The point that follows a word in a line.
fn point_after(word: &str, line: &str) -> [f64; 3] {
    let text = line.split(' ').skip_while(|found| *found != word).nth(1).unwrap();
    Vec::from_iter(text.split(',').map(|number| number.parse().unwrap())).try_into().unwrap()
}

fn eye(desk: &Desk) -> [f64; 3] {
    point_after("--eye", &desk.answer("key c"))
}

/// Runs the copied command, and waits for the window to show its picture.
#[track_caller]
fn assert_shows_what_render_draws(desk: &Desk) -> String {
    let command = desk.answer("key c");
    let words = command.strip_prefix("quadrel ").unwrap().replace('\'', "");
    desk.folder.run(&words, 0);
    let rendered = Pixels::of_png(&desk.folder.path("view.png"));
    // With a software driver only `render` smooths edges.
    desk.until_shown(&command, |screen| screen.unlike(&rendered) < 0.005);
    command
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn the_camera_follows_mouse_and_keys() {
    let desk = desk_with_hill();
    let with_panels = desk.screen();
    desk.act("key h");
    assert!(
        assert_shows_what_render_draws(&desk).contains("hill.asc --eye 500640.0000,3999900.0000,900.0000")
    );
    let first = desk.screen();
    assert!(first.unlike(&with_panels) > 0.2, "the panels were not there");

    desk.xdotool("mousedown 1 mousemove 500 300");
    desk.until_shown("a pan", |screen| screen.unlike(&first) > 0.02);
    desk.act("mouseup 1");
    let [x, y, z] = eye(&desk);
    assert!(x < 500_500.0 && (y - 3_999_900.0).abs() < 1.0 && z == 900.0, "panned to {x}, {y}, {z}");

    let panned = desk.screen();
    desk.xdotool("mousedown 3 mousemove 600 360");
    desk.until_shown("an orbit", |screen| screen.unlike(&panned) > 0.02);
    desk.act("mouseup 3");
    assert!(eye(&desk)[2] > 950.0);
    assert_shows_what_render_draws(&desk);

    desk.act("key r");
    desk.until_shown("the first view", |screen| screen.unlike(&first) < 0.001);
    desk.act("mousemove 400 320 click --repeat 80 --delay 5 4");
    desk.act("key 2");
    desk.xdotool("keydown q");
    desk.until("the ground", || matches!(eye(&desk), [x, y, z] if z < ground(x, y) + 1.5));
    desk.act("keyup q");
    let [x, y, z] = eye(&desk);
    assert!(z > ground(x, y) + 0.5, "sank to {x}, {y}, {z}");

    desk.act("key 3");
    desk.xdotool("keydown s");
    desk.until("a walk", || eye(&desk)[1] < y - 3.0);
    desk.act("keyup s");
    let [x, y, z] = eye(&desk);
    assert!((z - ground(x, y) - 1.7).abs() < 0.3, "walked to {x}, {y}, {z}");
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn measurements_and_overlays_show() {
    let desk = desk_with_hill();
    let mapped = desk.screen();
    desk.act("key m");
    assert!(desk.screen().unlike(&mapped) > 0.05, "the map did not grow");
    desk.act("key h");
    let plain = desk.screen();
    assert_eq!([AMBER, GREEN, RED].map(|colour| plain.count(colour)), [0; 3]);

    desk.act("mousemove 400 300 click 1");
    let line = desk.answer("mousemove 400 570 click 1");
    let ([x, y, z], to) = (point_after("from", &line), point_after("to", &line));
    assert!(
        (x - 500_640.0).abs() < 3.0 && (y - 4_000_640.0).abs() < 3.0 && (z - 300.0).abs() < 3.0,
        "{line}"
    );
    let distance = (x - to[0]).hypot(y - to[1]).hypot(z - to[2]);
    assert!(
        to[2] == 100.0 && line.ends_with(&format!("is {distance:.1} m; the sight line is clear")),
        "{line}"
    );
    desk.until_shown("a green line", |screen| screen.count(GREEN) > 200);
    desk.act("mousemove 200 380 click 1");
    assert!(desk.answer("mousemove 600 380 click 1").ends_with("blocked"));
    desk.until_shown("a red line", |screen| screen.count(RED) > 100 && screen.count(GREEN) == 0);

    desk.act("key Escape key l");
    desk.until_shown("the leaf", |screen| screen.count(AMBER) > 200 && screen.count(RED) == 0);
    desk.act("key l");
    for overlay in ["quads", "lod", "wireframe"] {
        let before = desk.screen();
        desk.act("key t");
        assert!(desk.screen().unlike(&before) > 0.001, "{overlay} changed nothing");
        assert!(assert_shows_what_render_draws(&desk).contains(&format!("--overlay {overlay}")));
    }
    desk.act("key t key p");
    assert_eq!(Pixels::of_png(&desk.folder.path("quadrel-001.png")).unlike(&plain), 0.0);

    desk.act("key f");
    desk.act("mousemove 300 300 click --repeat 5 --delay 5 5");
    desk.until_shown("the frozen view", |screen| screen.count(RED) > 200);
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn bad_files_and_sizes_leave_the_scene_as_it_was() {
    let desk = desk_with_hill();
    desk.folder.write("bad.tif", "no picture");
    desk.folder.write("tent.obj", TENT);
    let open = |name: &str| ["key o", &format!("type {name}"), "key Return"].map(|words| desk.act(words));
    let before = desk.screen().count(RED);
    open("bad.tif");
    desk.until("a note", || desk.printed("stderr").iter().any(|line| line.contains("bad.tif")));
    desk.until_shown("the error", |screen| screen.count(RED) > before);
    desk.act("key h");
    assert!(assert_shows_what_render_draws(&desk).contains("hill.asc"));

    let (window, whole) = (desk.window("hill.asc"), desk.screen());
    desk.act(&format!("key h windowsize {window} 1 1"));
    assert!(desk.answer("key c").contains("--size 1x1"));
    desk.act(&format!("key h windowsize {window} {} {}", SIZE[0], SIZE[1]));
    desk.until_shown("the whole picture", |screen| screen.unlike(&whole) == 0.0);

    open("~/tent.obj");
    desk.window("tent.obj");
    assert!(assert_shows_what_render_draws(&desk).contains("tent.obj"));
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn a_file_named_during_the_first_load_opens_next() {
    let mut desk = Desk::new();
    write_hill(&desk.folder);
    desk.folder.run("build hill.asc -o hill.qdl", 0);
    desk.folder.write("tent.obj", TENT);
    // The first load lasts until this server answers.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    desk.start(&format!("http://{}/hill.qdl", server.local_addr().unwrap()), "");
    let window = desk.window("quadrel");
    desk.xdotool(&format!("windowfocus --sync {window} key o"));
    desk.until_shown("the prompt", |screen| screen.count(WHITE) > 400);
    desk.xdotool("type tent.obj");
    desk.xdotool("key Return");
    desk.until_shown("the prompt to go", |screen| screen.count(WHITE) < 400);

    let bytes = std::fs::read(desk.folder.path("hill.qdl")).unwrap();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let head =
                format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", bytes.len());
            let _ = client.write_all(&[head.as_bytes(), &bytes].concat());
        }
    });
    desk.window("tent.obj");
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn the_benchmark_flies_with_and_without_a_window() {
    let desk = Desk::new();
    write_hill(&desk.folder);
    desk.folder.run("build hill.asc -o hill.qdl", 0);
    for has_display in [true, false] {
        let mut command =
            desk.command("view hill.qdl --benchmark --frames 12 --size 160x90 --memory 32MiB --json");
        if !has_display {
            command.env_remove("DISPLAY");
        }
        let output = command.output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && notes.contains("off-screen") != has_display, "{notes}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let number = |path: &str| report.pointer(path).and_then(Value::as_f64).unwrap();
        assert_eq!([number("/frames"), number("/size/0"), number("/budget_mib")], [12.0, 160.0, 32.0]);
        assert!(0.0 < number("/frame_ms/median") && number("/frame_ms/median") <= number("/frame_ms/p99"));
        assert!(number("/triangles/median") > 10.0 && (0.1..=32.0).contains(&number("/peak_data_mib")));
    }
}

#[test]
#[ignore = "needs Xvfb, xdotool and a GPU driver"]
fn what_is_missing_is_named() {
    let desk = Desk::new();
    for (arguments, backend, cause) in
        [("view", "metal", "mesa-vulkan-drivers"), ("view lost.tif", "vulkan,gl", "lost.tif")]
    {
        let output = desk.command(arguments).env("WGPU_BACKEND", backend).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn without_a_display_it_points_to_render() {
    let folder = Folder::new();
    let mut command = folder.command("view");
    let output = command
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env_remove("WAYLAND_SOCKET")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("`quadrel render`"), "{message}");
}
