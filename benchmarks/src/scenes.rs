//! The ground that benchmarks run on.

use std::path::PathBuf;

use anyhow::Result;
use quadrel::glam::DVec2;
use quadrel::landscape::Landscape;
use quadrel::terrain::Placement;
use quadrel::{Frame, Heightmap};
use quadrel_io::import::heightmap::{ReadOptions, open};

/// The options that choose a heightmap.
#[derive(clap::Args, Debug)]
pub struct HeightmapArgs {
    /// A heightmap file, mirrored out to the size needed [default: the built-in landscape]
    #[arg(long)]
    pub heightmap: Option<PathBuf>,
    /// The file's cell size, in the unit of its heights [default: the file's own]
    #[arg(long, requires = "heightmap")]
    pub cell_size: Option<f64>,
}

impl HeightmapArgs {
    /// A flat world of `side` x `side` samples, with its south-west sample at zero. Each hole
    /// takes the height before it, since not every peer can have holes.
    pub fn load(&self, side: u32) -> Result<Heightmap> {
        let Some(path) = &self.heightmap else { return Ok(Landscape::new(side, side, 1)?.heightmap()) };
        let map = Heightmap::read_from(&open(&[path], &ReadOptions::default())?)?;
        let frame = map.frame();
        let own_size = frame.cell_size_m() / frame.placement().height_unit_m;
        let placement = Placement::local(self.cell_size.map_or(own_size, DVec2::splat), side);
        let heights = (0..side).flat_map(|row| {
            let line = &map.heights()[mirrored(row, frame.rows()) * frame.columns() as usize..];
            (0..side).map(move |column| line[mirrored(column, frame.columns())])
        });
        let heights = heights.scan(0.0, |last, height| {
            *last = if height.is_nan() { *last } else { height };
            Some(*last)
        });
        Ok(Heightmap::new(Frame::new(side, side, placement)?, heights.collect())?)
    }
}

/// Folds a position back and forth over `len` samples, so that the ground has no seam.
pub fn mirrored(position: u32, len: u32) -> usize {
    let period = 2 * (len - 1);
    (position % period).min(period - position % period) as usize
}
