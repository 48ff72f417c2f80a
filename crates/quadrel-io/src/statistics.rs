//! The range, mean and holes of a grid of any size.

use quadrel::Result;
use quadrel::terrain::{HeightSource, Window};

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
        let whole = Window::whole(source.frame());
        let Tally { low, high, sum, count } = Tally::of(source, whole)?;
        Ok(Self {
            range: (count > 0).then_some([low, high]),
            mean: (count > 0).then(|| sum / count as f64),
            holes: whole.samples() - count,
        })
    }
}

#[derive(Clone, Copy)]
struct Tally {
    low: f32,
    high: f32,
    sum: f64,
    count: u64,
}

impl Tally {
    const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY, sum: 0.0, count: 0 };

    fn join(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, sum: self.sum + other.sum, count: self.count + other.count }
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
        let samples = window.samples() as usize;
        let mut heights = vec![f32::NAN; samples.next_multiple_of(LANES)];
        source.read(window, &mut heights[..samples])?;
        // Separate lanes, and comparisons that a NaN fails, let the compiler vectorise this.
        let (mut low, mut high) = ([Self::EMPTY.low; LANES], [Self::EMPTY.high; LANES]);
        let (mut sum, mut count) = ([0.0; LANES], [0_u32; LANES]);
        for heights in heights.as_chunks::<LANES>().0 {
            for (lane, &height) in heights.iter().enumerate() {
                low[lane] = if height < low[lane] { height } else { low[lane] };
                high[lane] = if height > high[lane] { height } else { high[lane] };
                sum[lane] += f64::from(if height.is_nan() { 0.0 } else { height });
                count[lane] += u32::from(!height.is_nan());
            }
        }
        let lane = |at: usize| Self { low: low[at], high: high[at], sum: sum[at], count: count[at].into() };
        Ok((0..LANES).map(lane).fold(Self::EMPTY, Self::join))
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
