//! Grids of heights: the trait that readers implement, and the one held in memory.

use super::Frame;
use super::region::allocate;
use crate::Result;
use crate::error::require;

/// A block of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The westernmost column.
    pub column: u32,
    /// The northernmost row.
    pub row: u32,
    /// Samples in a row.
    pub columns: u32,
    /// The number of rows.
    pub rows: u32,
}

impl Window {
    /// All of a grid.
    pub fn whole(frame: &Frame) -> Self {
        Self { column: 0, row: 0, columns: frame.columns(), rows: frame.rows() }
    }

    /// The number of samples.
    pub fn samples(&self) -> u64 {
        u64::from(self.columns) * u64::from(self.rows)
    }

    /// Panics unless the window lies inside a grid and has `len` samples, as [`HeightSource::read`] asks.
    #[track_caller]
    pub fn assert_fits(&self, frame: &Frame, len: usize) {
        let ends_within = |first: u32, count: u32, side: u32| count <= side && first <= side - count;
        assert!(
            ends_within(self.column, self.columns, frame.columns())
                && ends_within(self.row, self.rows, frame.rows()),
            "{self:?} leaves a grid of {} x {}",
            frame.columns(),
            frame.rows()
        );
        assert_eq!(self.samples(), len as u64, "the buffer needs one height for each sample of the window");
    }
}

/// A grid of heights that can be read in windows, from several threads.
pub trait HeightSource: Send + Sync {
    /// The grid's size and placement.
    fn frame(&self) -> &Frame;

    /// Fills `heights`, row by row, with a window that lies inside the grid. Every value is finite,
    /// or NaN for a hole.
    ///
    /// # Panics
    /// If the window leaves the grid, or differs in size from `heights`.
    fn read(&self, window: Window, heights: &mut [f32]) -> Result<()>;

    /// The columns and rows of the blocks that the source decodes at once. Reading is quickest in
    /// whole blocks, and north to south where a block is as wide as the grid.
    fn block_size(&self) -> [u32; 2] {
        [1, 1]
    }

    /// Whether a window is known, without reading it, to hold only holes.
    fn is_void(&self, _window: Window) -> bool {
        false
    }

    /// The most by which a height differs from the data that the grid was made from, in the
    /// height's unit.
    fn source_error(&self) -> f64 {
        0.0
    }
}

/// A grid of heights in memory.
#[derive(Clone, Debug)]
pub struct Heightmap {
    frame: Frame,
    heights: Vec<f32>,
}

impl Heightmap {
    /// Takes heights row by row from the north. A value that is not finite is a hole.
    pub fn new(frame: Frame, mut heights: Vec<f32>) -> Result<Self> {
        require!(
            heights.len() as u64 == Window::whole(&frame).samples(),
            "{} heights cannot fill a grid of {} x {}",
            heights.len(),
            frame.columns(),
            frame.rows()
        );
        for height in heights.iter_mut().filter(|height| height.is_infinite()) {
            *height = f32::NAN;
        }
        Ok(Self { frame, heights })
    }

    /// Reads all of a source.
    pub fn read_from(source: &dyn HeightSource) -> Result<Self> {
        let (frame, window) = (source.frame().clone(), Window::whole(source.frame()));
        let mut heights = allocate(usize::try_from(window.samples()).unwrap_or(usize::MAX))?;
        source.read(window, &mut heights)?;
        Ok(Self { frame, heights })
    }

    /// The grid's size and placement.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The heights, row by row from the north; NaN for a hole.
    pub fn heights(&self) -> &[f32] {
        &self.heights
    }
}

impl HeightSource for Heightmap {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> Result<()> {
        window.assert_fits(&self.frame, heights.len());
        let rows = self.heights.chunks_exact(self.frame.columns() as usize).skip(window.row as usize);
        for (out, row) in heights.chunks_exact_mut(window.columns.max(1) as usize).zip(rows) {
            out.copy_from_slice(&row[window.column as usize..][..out.len()]);
        }
        Ok(())
    }
}
