//! The value of `--memory`.

/// Enough for a few tiles on each of a few threads.
const LEAST_BYTES: u64 = 8 << 20;

/// The bytes in a size such as `256MiB`, `1.5G` or `4 GB`. A bare prefix is a binary one.
pub fn parse(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let (prefix, base) = match unit.strip_suffix("ib").or(unit.strip_suffix('i')) {
        Some(prefix) => (prefix, 1024_f64),
        None => unit.strip_suffix('b').map_or((unit.as_str(), 1024.0), |prefix| (prefix, 1000.0)),
    };
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let (Ok(number), Some(power)) = (number.trim().parse::<f64>(), power) else {
        return Err("a size such as 256MiB or 4GB is expected".into());
    };
    // Shares of the budget are added up, and must not overflow.
    let bytes = ((number * base.powi(power as i32)) as u64).min(usize::MAX as u64 / 4);
    if bytes < LEAST_BYTES { Err(format!("at least {}MiB is needed", LEAST_BYTES >> 20)) } else { Ok(bytes) }
}

/// Half of the machine's memory, or of the container's.
pub fn default_budget() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total =
        system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    if total == 0 { 2 << 30 } else { (total / 2).clamp(LEAST_BYTES, usize::MAX as u64 / 4) }
}
