//! Undoing the differences that make rows compress better (TIFF 6.0, section 14, and Adobe's TIFF
//! Technical Note 3).

use super::super::Sample;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predictor {
    None,
    /// Each sample, as an integer, less that of the pixel before.
    Horizontal,
    /// A row's bytes in planes, the most significant first, each less that of the pixel before.
    FloatingPoint,
}

impl Predictor {
    /// Turns stored rows into samples in this machine's byte order.
    pub(super) fn undo(
        self,
        rows: &mut [u8],
        row_bytes: usize,
        sample: Sample,
        bands: usize,
        big_endian: bool,
        scratch: &mut Vec<u8>,
    ) {
        if self != Self::FloatingPoint && big_endian != cfg!(target_endian = "big") {
            sample.swap_bytes(rows);
        }
        if self == Self::None {
            return;
        }
        for row in rows.chunks_exact_mut(row_bytes) {
            match (self, sample.bytes()) {
                (_, 1) => sum_bytes(row, bands),
                (Self::Horizontal, 2) => sum_u16(row, bands),
                (Self::Horizontal, 4) => sum_u32(row, bands),
                (Self::Horizontal, _) => sum_u64(row, bands),
                (_, 2) => join_planes::<2>(row, bands, scratch),
                (_, 4) => join_planes::<4>(row, bands, scratch),
                (_, _) => join_planes::<8>(row, bands, scratch),
            }
        }
    }
}

macro_rules! running_sums {
    ($($name:ident: $word:ty),+) => {$(
        fn $name(row: &mut [u8], bands: usize) {
            let words = row.as_chunks_mut().0;
            let add = |sum: $word, word: &mut [u8; size_of::<$word>()]| {
                let sum = sum.wrapping_add(<$word>::from_ne_bytes(*word));
                *word = sum.to_ne_bytes();
                sum
            };
            if bands == 1 {
                words.iter_mut().fold(0, add);
            } else {
                for band in 0..bands {
                    words.iter_mut().skip(band).step_by(bands).fold(0, add);
                }
            }
        }
    )+};
}
running_sums!(sum_bytes: u8, sum_u16: u16, sum_u32: u32, sum_u64: u64);

fn join_planes<const WIDTH: usize>(row: &mut [u8], bands: usize, scratch: &mut Vec<u8>) {
    sum_bytes(row, bands);
    scratch.clear();
    scratch.extend_from_slice(row);
    let samples = row.as_chunks_mut::<WIDTH>().0;
    let len = samples.len();
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|byte| {
        let plane = if cfg!(target_endian = "big") { byte } else { WIDTH - 1 - byte };
        &scratch[plane * len..][..len]
    });
    for (index, sample) in samples.iter_mut().enumerate() {
        *sample = std::array::from_fn(|byte| planes[byte][index]);
    }
}
