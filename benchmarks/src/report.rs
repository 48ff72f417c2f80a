//! Timing, and one row of output for each comparison.

use std::hint::black_box;
use std::time::Instant;

/// Seconds of the quickest of `runs` calls. Dropping the result is not timed.
pub fn best_of<T>(runs: usize, mut action: impl FnMut() -> T) -> f64 {
    let timed = |_| {
        let start = Instant::now();
        let result = black_box(action());
        let seconds = start.elapsed().as_secs_f64();
        drop(result);
        seconds
    };
    (0..runs).map(timed).fold(f64::INFINITY, f64::min)
}

/// Runs `work`, and all the parallel work that it starts, on one thread.
pub fn on_one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started").install(work)
}

/// Starts a table.
pub fn heading(title: &str) {
    println!("\n{title}\n{:<30} {:>12} {:>12} {:<6} {:>7}  peer", "", "ours", "peer", "", "ratio");
}

/// Prints our cost beside each peer's, the best peer first. Less is better, so the ratio is the
/// peer's cost over ours.
pub fn compare(task: &str, unit: &str, ours: f64, peers: &[(&str, f64)]) {
    let mut peers = peers.to_vec();
    peers.sort_by(|a, b| a.1.total_cmp(&b.1));
    if peers.is_empty() {
        println!("{task:<30} {ours:>12.2} {:>12} {unit}", "");
    }
    for (rank, (peer, cost)) in peers.into_iter().enumerate() {
        let task = if rank == 0 { task } else { "" };
        println!("{task:<30} {ours:>12.2} {cost:>12.2} {unit:<6} {:>6.2}x  {peer}", cost / ours);
    }
}
