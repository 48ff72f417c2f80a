//! Hints to the processor and the system about memory. None of them changes a result.

use std::collections::TryReserveError;

/// Starts loading the cache lines that hold `bytes` bytes from `start`, which may point anywhere.
#[inline(always)]
pub fn prefetch<T>(start: *const T, bytes: usize) {
    for offset in (0..bytes).step_by(64) {
        let line = start.cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch never faults.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
        let _ = line;
    }
}

/// Collects a list that may be large, into [huge pages](with_huge_pages).
pub fn collect_large<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut list = with_huge_pages(Vec::with_capacity(items.len()));
    list.extend(items);
    list
}

/// Makes room for exactly `more` items, in [huge pages](with_huge_pages).
pub fn reserve_large<T>(list: &mut Vec<T>, more: usize) -> Result<(), TryReserveError> {
    list.try_reserve_exact(more)?;
    *list = with_huge_pages(std::mem::take(list));
    Ok(())
}

/// Asks for huge pages under a large vector that has not been written yet. They make filling it
/// cheaper, and scattered reads from it too.
pub fn with_huge_pages<T>(vector: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = vector.as_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let bytes = (vector.capacity() * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies inside the allocation, and this advice leaves its contents alone.
            unsafe { libc::madvise(start.add(skipped).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    vector
}
