//! What a process costs, as Linux tells it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

/// What one run took.
#[derive(Debug)]
pub struct Cost {
    /// From its start to its end.
    pub seconds: f64,
    /// Of all its threads.
    pub cpu_seconds: f64,
    /// As last seen while it ran.
    pub peak_mib: f64,
}

/// Runs a command, which must succeed, with its standard output thrown away.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let (cpu_before, start) = (children_cpu_seconds()?, Instant::now());
    let mut child =
        command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let (status_file, (running, ended)) = (format!("/proc/{}/status", child.id()), channel::<()>());
    let watcher = thread::spawn(move || {
        let peak_kib = || {
            let status = fs::read_to_string(&status_file).ok()?;
            status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()
        };
        let mut latest = 0.0;
        while ended.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
            latest = peak_kib().unwrap_or(latest);
        }
        latest / 1024.0
    });
    ensure!(child.wait()?.success(), "{command:?} failed");
    let seconds = start.elapsed().as_secs_f64();
    drop(running);
    let peak_mib = watcher.join().expect("the watcher does not panic");
    Ok(Cost { seconds, cpu_seconds: children_cpu_seconds()? - cpu_before, peak_mib })
}

fn children_cpu_seconds() -> Result<f64> {
    // The 16th and 17th fields, in hundredths; the second is a name in brackets.
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

/// Drops a file from the system's cache.
pub fn forget(path: &Path) -> Result<()> {
    fs::File::open(path)?.sync_all()?;
    let input = format!("if={}", path.display());
    measure(Command::new("dd").args([&input, "iflag=nocache", "count=0", "status=none"])).map(drop)
}
