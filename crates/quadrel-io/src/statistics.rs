//! The range, mean and holes of a grid of any size.

use quadrel::terrain::{HeightSource, Window};
use quadrel::{Frame, Result};

/// Each thread holds about this many samples at once.
const PIECE_SAMPLES: u64 = 1 << 17;
const LANES: usize = 16;

/// What all the samples of a grid come to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    /// The lowest and the highest height; `None` if there are only holes.
    pub range: Option<[f32; 2]>,
    /// The mean height; `None` if there are only holes.
    pub mean: Option<f64>,
    /// The number of samples without a height.
    pub holes: u64,
}

impl Statistics {
    /// Reads a source piece by piece on the current rayon pool. The result does not depend on the
    /// number of threads.
    pub fn of(source: &dyn HeightSource) -> Result<Self> {
        Ok(Tally::of(source, Window::whole(source.frame()))?.statistics(source.frame()))
    }
}

/// The range, sum and number of some heights, without their holes.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub low: f32,
    pub high: f32,
    pub sum: f64,
    pub count: u64,
}

impl Tally {
    pub const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY, sum: 0.0, count: 0 };

    pub fn join(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, sum: self.sum + other.sum, count: self.count + other.count }
    }

    pub fn range(self) -> Option<[f32; 2]> {
        (self.count > 0).then_some([self.low, self.high])
    }

    /// For a tally of all of a grid.
    pub fn statistics(self, frame: &Frame) -> Statistics {
        let mean = (self.count > 0).then(|| self.sum / self.count as f64);
        Statistics { range: self.range(), mean, holes: Window::whole(frame).samples() - self.count }
    }

    fn of(source: &dyn HeightSource, window: Window) -> Result<Self> {
        if source.is_void(window) {
            return Ok(Self::EMPTY);
        }
        if window.samples() > PIECE_SAMPLES {
            let [first, second] = halves(window, source.block_size());
            let (first, second) = rayon::join(|| Self::of(source, first), || Self::of(source, second));
            return Ok(first?.join(second?));
        }
        let mut heights = vec![0.0; window.samples() as usize];
        source.read(window, &mut heights)?;
        Ok(Self::of_rows([&heights[..]]))
    }

    #[inline(always)]
    pub fn of_rows<'a>(rows: impl IntoIterator<Item = &'a [f32]>) -> Self {
        // Separate lanes, and comparisons that a NaN fails, let the compiler vectorise this.
        let (mut low, mut high) = ([Self::EMPTY.low; LANES], [Self::EMPTY.high; LANES]);
        let (mut sum, mut count) = ([0.0; LANES], [0_u32; LANES]);
        for row in rows {
            let (groups, rest) = row.as_chunks::<LANES>();
            let rest: [f32; LANES] = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN));
            for heights in groups.iter().chain([&rest]) {
                for (lane, &height) in heights.iter().enumerate() {
                    low[lane] = if height < low[lane] { height } else { low[lane] };
                    high[lane] = if height > high[lane] { height } else { high[lane] };
                    sum[lane] += f64::from(if height.is_nan() { 0.0 } else { height });
                    count[lane] += u32::from(!height.is_nan());
                }
            }
        }
        let lane = |at: usize| Self { low: low[at], high: high[at], sum: sum[at], count: count[at].into() };
        (0..LANES).map(lane).fold(Self::EMPTY, Self::join)
    }
}

/// Cuts a window across its longer side, between blocks while it holds several.
fn halves(window: Window, [block_columns, block_rows]: [u32; 2]) -> [Window; 2] {
    let middle =
        |side: u32, block: u32| if side > block { (side / 2).next_multiple_of(block) } else { side / 2 };
    let has_blocks_across = window.columns > block_columns;
    if window.rows == 1 || (has_blocks_across && (window.columns > window.rows || window.rows <= block_rows))
    {
        let columns = middle(window.columns, block_columns);
        [
            Window { columns, ..window },
            Window { column: window.column + columns, columns: window.columns - columns, ..window },
        ]
    } else {
        let rows = middle(window.rows, block_rows);
        [Window { rows, ..window }, Window { row: window.row + rows, rows: window.rows - rows, ..window }]
    }
}
