//! A private X server with the viewer on it, and the means to work it and to look at it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::Folder;

pub const SIZE: [usize; 2] = [800, 600];
/// Only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(PartialEq)]
pub struct Pixels(pub Vec<[u8; 3]>);

impl Pixels {
    pub fn of_png(path: &Path) -> Self {
        let mut reader = png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut bytes).unwrap();
        Self(bytes.as_chunks().0.to_vec())
    }

    /// How many are about this colour.
    pub fn count(&self, colour: [u8; 3]) -> usize {
        self.0.iter().filter(|&&pixel| is_near(pixel, colour)).count()
    }

    /// The share that is plainly another colour in `other`.
    pub fn unlike(&self, other: &Self) -> f64 {
        assert_eq!(self.0.len(), other.0.len());
        self.0.iter().zip(&other.0).filter(|(a, b)| !is_near(**a, **b)).count() as f64 / self.0.len() as f64
    }
}

fn is_near(a: [u8; 3], b: [u8; 3]) -> bool {
    (0..3).all(|k| a[k].abs_diff(b[k]) < 16)
}

pub struct Desk {
    viewer: Option<Process>,
    _server: Process,
    display: String,
    pub folder: Folder,
}

impl Desk {
    pub fn new() -> Self {
        let folder = Folder::new();
        let mut server = Command::new("Xvfb");
        server.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-nocursor", "-screen", "0"]);
        server.arg(format!("{}x{}x24", SIZE[0], SIZE[1])).arg("-fbdir").arg(folder.path(""));
        // It complains of each display number that is taken.
        let mut server =
            Process(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("Xvfb is installed"));
        let mut number = String::new();
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        Self { viewer: None, _server: server, display: format!(":{}", number.trim()), folder }
    }

    /// The command, with this display and no other.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.folder.command(arguments);
        command.env("DISPLAY", &self.display).env("WINIT_X11_SCALE_FACTOR", "1");
        command.env("HOME", self.folder.path(""));
        command.env_remove("XDG_RUNTIME_DIR").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
        command
    }

    /// Starts the viewer over the whole screen.
    pub fn start(&mut self, input: &str, options: &str) {
        let [out, err] = ["stdout", "stderr"].map(|name| File::create(self.folder.path(name)).unwrap());
        let mut command = self.command(&format!("view {input} --size {}x{} {options}", SIZE[0], SIZE[1]));
        self.viewer = Some(Process(command.stdout(out).stderr(err).spawn().unwrap()));
    }

    /// Starts the viewer, and waits until it shows `input`.
    pub fn view(&mut self, input: &str, options: &str) {
        self.start(input, options);
        let window = self.window(input);
        self.act(&format!("windowfocus {window} mousemove 400 300"));
    }

    /// Waits for the window whose title names `input`.
    pub fn window(&self, input: &str) -> String {
        let search = || self.xdotool(&format!("search --onlyvisible --name ^{input}"));
        self.until("the window's title", || !search().is_empty());
        search()
    }

    pub fn xdotool(&self, words: &str) -> String {
        let output = Command::new("xdotool").args(words.split(' ')).env("DISPLAY", &self.display).output();
        String::from_utf8(output.expect("xdotool is installed").stdout).unwrap().trim().into()
    }

    /// Does something, and waits until the viewer is at rest.
    #[track_caller]
    pub fn act(&self, words: &str) {
        self.xdotool(words);
        let (mut last, mut quiet) = (None, 0);
        self.until("rest", || {
            let now = self.ticks_while_asleep();
            quiet = if now.is_some() && now == last { quiet + 1 } else { 0 };
            last = now;
            quiet == 8
        });
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut is_met: impl FnMut() -> bool) {
        let start = Instant::now();
        while !is_met() {
            let errors = self.printed("stderr").join("\n");
            let has_failed =
                errors.contains("panicked") || errors.lines().any(|line| line.starts_with("error:"));
            assert!(!has_failed && start.elapsed() < PATIENCE, "waited in vain for {what}\n{errors}");
            std::thread::sleep(Duration::from_millis(40));
        }
    }

    #[track_caller]
    pub fn until_shown(&self, what: &str, is_shown: impl Fn(&Pixels) -> bool) {
        self.until(what, || is_shown(&self.screen()));
    }

    /// The whole lines that the viewer has written to `stdout` or `stderr`.
    pub fn printed(&self, stream: &str) -> Vec<String> {
        let text = fs::read_to_string(self.folder.path(stream)).unwrap();
        text.split_inclusive('\n').filter_map(|line| Some(line.strip_suffix('\n')?.into())).collect()
    }

    /// Does something, and returns the line that the viewer prints for it.
    #[track_caller]
    pub fn answer(&self, words: &str) -> String {
        let before = self.printed("stdout").len();
        self.xdotool(words);
        self.until("a line of output", || self.printed("stdout").len() > before);
        self.printed("stdout").swap_remove(before)
    }

    /// The server keeps its screen in a file: an XWD header, a palette, then blue, green, red and a pad.
    pub fn screen(&self) -> Pixels {
        let bytes = fs::read(self.folder.path("Xvfb_screen0")).unwrap();
        let pixels = bytes[bytes.len() - 4 * SIZE[0] * SIZE[1]..].as_chunks().0;
        Pixels(pixels.iter().map(|&[blue, green, red, _]| [red, green, blue]).collect())
    }

    /// The CPU time of the viewer's threads, unless one of them wants more.
    fn ticks_while_asleep(&self) -> Option<u64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.viewer.as_ref()?.0.id())).ok()?;
        let ticks = |thread: std::io::Result<fs::DirEntry>| {
            let line = fs::read_to_string(thread.ok()?.path().join("stat")).ok()?;
            let fields = Vec::from_iter(line.rsplit_once(") ")?.1.split(' '));
            (fields[0] == "S")
                .then(|| fields[11..13].iter().map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
        };
        threads.map(ticks).sum()
    }
}
