//! A generated mountain landscape of any size, for pictures, tests and benchmarks.

mod drainage;
mod noise;
mod relief;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, dispatch};
use glam::DVec3;
use rayon::prelude::*;

use self::drainage::Range;
use crate::terrain::{HeightSource, Window};
use crate::{Frame, Heightmap, Result};

/// Windows are computed in blocks of at most this many samples a side, which stay in the cache.
const BLOCK_SIDE: usize = 272;

/// Ridges, gullies and valley floors that follow from a seed.
///
/// Heights are computed when they are read, so the size costs no memory. They are the same on every
/// machine, and a smaller landscape is the north-west corner of a larger one.
///
/// ```
/// use quadrel::{Terrain, landscape::Landscape};
///
/// let terrain = Terrain::build(&Landscape::new(513, 513, 7)?)?;
/// # Ok::<(), quadrel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Landscape {
    frame: Frame,
    seed: u32,
    range: Range,
    simd: Level,
}

impl Landscape {
    /// The distance between samples.
    pub const CELL_SIZE_M: f64 = 10.0;

    /// An eye and a target that show the [default](Self::default) landscape well.
    pub const DEFAULT_VIEW: [DVec3; 2] =
        [DVec3::new(9000.0, 2200.0, 2000.0), DVec3::new(10_900.0, 9000.0, 250.0)];

    /// A landscape without holes, in metres, with its south-west sample at zero.
    pub fn new(columns: u32, rows: u32, seed: u64) -> Result<Self> {
        let frame = Frame::local(columns, rows, Self::CELL_SIZE_M)?;
        let seed = noise::mix((seed ^ (seed >> 32)) as u32);
        Ok(Self { frame, seed, range: Range::new(seed), simd: Level::new() })
    }

    /// Computes every height, on the current rayon pool.
    pub fn heightmap(&self) -> Heightmap {
        let columns = self.frame.columns();
        let mut heights = vec![0.0; Window::whole(&self.frame).samples() as usize];
        heights.par_chunks_mut(columns as usize * BLOCK_SIDE).enumerate().for_each(|(band, heights)| {
            let (row, rows) = ((band * BLOCK_SIDE) as u32, (heights.len() / columns as usize) as u32);
            self.fill(Window { column: 0, row, columns, rows }, heights);
        });
        Heightmap::new(self.frame.clone(), heights).expect("there is a height for each sample")
    }

    fn fill(&self, window: Window, heights: &mut [f32]) {
        let (columns, rows) = (window.columns as usize, window.rows as usize);
        for top in (0..rows).step_by(BLOCK_SIDE) {
            for left in (0..columns).step_by(BLOCK_SIDE) {
                let corner = [window.column as i32 + left as i32, window.row as i32 + top as i32];
                let size = [(columns - left).min(BLOCK_SIDE), (rows - top).min(BLOCK_SIDE)];
                let block =
                    dispatch!(self.simd, _simd => relief::heights(&self.range, self.seed, corner, size));
                for (row, values) in (top..).zip(block.chunks_exact(size[0])) {
                    heights[row * columns + left..][..size[0]].copy_from_slice(values);
                }
            }
        }
    }
}

impl Default for Landscape {
    /// The landscape that the command shows when it is given no file: 20 km a side.
    fn default() -> Self {
        Self::new(2049, 2049, 1).expect("the size is valid")
    }
}

impl HeightSource for Landscape {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> Result<()> {
        window.assert_fits(&self.frame, heights.len());
        self.fill(window, heights);
        Ok(())
    }
}
