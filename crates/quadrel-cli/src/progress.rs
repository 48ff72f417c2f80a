//! A progress bar on standard error, shown only on a terminal and only for work that takes a while.

use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const STEPS: u64 = 10_000;
/// Work that ends sooner would only make the bar flash.
const DELAY: Duration = Duration::from_millis(300);

static CURRENT: Mutex<Option<(&'static str, f64)>> = Mutex::new(None);

/// What the bar that moved last is for and how far it is, for a window to show.
#[cfg(feature = "viewer")]
pub fn current() -> Option<(&'static str, f64)> {
    CURRENT.lock().map_or(None, |current| *current)
}

fn publish(state: Option<(&'static str, f64)>) {
    let _ = CURRENT.lock().map(|mut current| *current = state);
}

/// Any thread can move it. It is cleared when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%, {eta} left")
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden());
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// In each stage `done` runs from 0 to 1.
    pub fn set(&self, stage: &'static str, done: f64) {
        if self.0.message() != stage {
            self.0.set_message(stage);
            self.0.reset_eta();
        }
        if self.0.is_hidden() && self.0.elapsed() > DELAY {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.set_position((done * STEPS as f64) as u64);
        publish(Some((stage, done)));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        publish(None);
    }
}
