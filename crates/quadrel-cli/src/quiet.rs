//! Keeping what drivers print from the user.

/// Runs `work` with standard error shut, since drivers that find no display or device complain there.
#[cfg(unix)]
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

    let stderr = std::io::stderr();
    let (Ok(saved), Ok(nowhere)) =
        (stderr.as_fd().try_clone_to_owned(), std::fs::File::options().write(true).open("/dev/null"))
    else {
        return work();
    };
    // SAFETY: both descriptors are open, and that of standard error stays open.
    let send_to = |file: BorrowedFd| unsafe { libc::dup2(file.as_raw_fd(), stderr.as_raw_fd()) };
    send_to(nowhere.as_fd());
    let result = work();
    send_to(saved.as_fd());
    result
}

#[cfg(not(unix))]
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    work()
}
