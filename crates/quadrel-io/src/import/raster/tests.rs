use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use quadrel::terrain::Window;

use super::{Cache, Decoder, Layout, Outcome, Pixels, Sample, Sink, ensure};

/// Fills each block with the low byte of its number, and fails the first `failures` calls.
struct Counted {
    calls: Arc<AtomicUsize>,
    failures: usize,
}

impl Decoder for Counted {
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome {
        ensure!(self.calls.fetch_add(1, Ordering::Relaxed) >= self.failures, "not yet");
        out.by_rows(|rows| {
            rows.fill(block as u8);
            Ok(())
        })
    }
}

/// How often each block is decoded, on average, while the grid is read in tiles with shared borders.
fn decodes_a_block(block: [u64; 2], cache_bytes: usize, flipped: bool) -> f64 {
    let (layout, calls) = (Layout::new([4100, 1100], block, Sample::U8, 1).unwrap(), Arc::default());
    let decoder = Counted { calls: Arc::clone(&calls), failures: 0 };
    let mut pixels = Pixels::coded(layout, decoder, &Cache::new(cache_bytes));
    if flipped {
        pixels.flip();
    }
    for row in (0..1099).step_by(256) {
        for column in (0..4099).step_by(256) {
            let window = Window { column, row, columns: 257.min(4100 - column), rows: 257.min(1100 - row) };
            let mut read = vec![0; window.samples() as usize];
            let copy =
                |bytes: Option<&[u8]>, out: &mut [u8]| out.copy_from_slice(&bytes.unwrap()[..out.len()]);
            pixels.visit(window, &mut |patch| patch.for_rows(&mut read, copy)).unwrap();
            let stored_row = u64::from(if flipped { 1099 - row } else { row });
            assert_eq!(
                read[0],
                (stored_row / block[1] * 4100_u64.div_ceil(block[0]) + u64::from(column) / block[0]) as u8
            );
        }
    }
    calls.load(Ordering::Relaxed) as f64 / layout.blocks() as f64
}

#[test]
fn reading_in_tiles_decodes_each_block_once() {
    for block in [[256, 256], [512, 512], [128, 64], [4100, 1], [4100, 37], [4100, 1100]] {
        for flipped in [false, true] {
            assert_eq!(decodes_a_block(block, 1 << 30, flipped), 1.0, "{block:?}");
        }
    }
}

#[test]
fn a_small_cache_does_not_make_decoding_grow_with_the_width() {
    for block in [[4100, 1], [4100, 37], [4100, 1100]] {
        assert_eq!(decodes_a_block(block, 400_000, false), 1.0, "{block:?} goes through a file");
    }
    assert!(decodes_a_block([256, 256], 400_000, false) <= 2.0);
}

#[test]
fn a_block_that_failed_is_tried_again() {
    for cache_bytes in [0, 1 << 20] {
        let layout = Layout::whole([2000, 2], Sample::U8, 1).unwrap();
        let pixels =
            Pixels::coded(layout, Counted { calls: Arc::default(), failures: 1 }, &Cache::new(cache_bytes));
        let read = || pixels.visit(Window { column: 0, row: 0, columns: 2, rows: 2 }, &mut |_| {});
        assert!(read().is_err() && read().is_ok());
    }
}

#[test]
fn the_cache_keeps_within_its_limit() {
    let cache = Cache::new(10_000);
    let entries: Vec<_> =
        (0..50).map(|block| cache.entry((0, block), 1000, block % 3 == 0, || true).unwrap()).collect();
    assert!((5..=10).contains(&entries.iter().filter(|entry| Arc::strong_count(entry) > 1).count()));
}
