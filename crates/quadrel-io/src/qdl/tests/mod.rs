//! What the tests of the terrain file share.

mod building;
mod damage;
#[cfg(feature = "http")]
mod serving;

use std::io;

use quadrel::glam::DVec2;
use quadrel::mesh::Image;
use quadrel::terrain::detail::{IMAGE_SIDE, Imagery};
use quadrel::terrain::{HeightSource, NodeId, Placement, TileSource, Window};
use quadrel::{Frame, Heightmap};

use super::store::{Medium, Store};
use super::*;
use crate::Result;

/// Heights given by a function of column and row.
struct Formula<F> {
    frame: Frame,
    height: F,
}

fn formula<F: Fn(u32, u32) -> f32>(columns: u32, rows: u32, height: F) -> Formula<F> {
    Formula { frame: Frame::new(columns, rows, Placement::local(DVec2::splat(10.0), rows)).unwrap(), height }
}

impl<F: Fn(u32, u32) -> f32 + Send + Sync> HeightSource for Formula<F> {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        assert!(
            window.column + window.columns <= self.frame.columns()
                && window.row + window.rows <= self.frame.rows()
        );
        for (at, height) in (0..).zip(heights) {
            *height = (self.height)(window.column + at % window.columns, window.row + at / window.columns);
        }
        Ok(())
    }
}

/// Rough hills in whole numbers, the same on every machine.
fn hills(column: u32, row: u32) -> f32 {
    let wave = |place: u32, length: u32| (place % length).abs_diff(length / 2);
    let noise =
        (column.wrapping_mul(0x9e37_79b9) ^ row.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0xc2b2_ae35) >> 30;
    (wave(column + row / 3, 190) * wave(row, 130) / 16 + noise) as f32
}

/// Floats on no lattice, with a lake that covers whole tiles and scattered holes.
fn holed(column: u32, row: u32) -> f32 {
    let is_hole = column.abs_diff(640).pow(2) + row.abs_diff(400).pow(2) < 250 * 250
        || (column * 7 + row).is_multiple_of(997);
    if is_hole { f32::NAN } else { (hills(column, row) - 50.0) / (1.0 + column as f32 / 777.0) }
}

/// Stripes that differ from node to node, over the west of a grid.
struct Stripes {
    finest_level: u32,
    east: u32,
}

impl Imagery for Stripes {
    fn finest_level(&self) -> u32 {
        self.finest_level
    }

    fn patch(&self, node: NodeId) -> quadrel::Result<Option<Image>> {
        let side = IMAGE_SIDE;
        let pixel = |at: u32| {
            let (x, y) = (at % side / 100 + node.column, at / side / 200 + node.row);
            [x * 90, y * 70 + node.level, 255 - x % 2 * 255, 255 * u32::from(at / side < 250)]
                .map(|part| part as u8)
        };
        let image = || Image { columns: side, rows: side, pixels: (0..side * side).map(pixel).collect() };
        Ok((node.origin()[0] < self.east).then(image))
    }
}

impl Medium for Vec<u8> {
    fn fill(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self[offset as usize..][..bytes.len()]);
        Ok(())
    }
}

fn open(bytes: &[u8]) -> Result<TerrainFile> {
    TerrainFile::from_store(Store::new("world.qdl".into(), bytes.to_vec(), bytes.len() as u64))
}

fn bytes_of(source: &dyn HeightSource, options: &BuildOptions) -> Vec<u8> {
    let file = build_temporary(source, options).unwrap();
    let mut bytes = vec![0; file.bytes() as usize];
    file.0.terrain.store.medium.fill(0, &mut bytes).unwrap();
    bytes
}

/// Every height's bits, with `None` for a hole.
fn samples(source: &dyn HeightSource) -> quadrel::Result<Vec<Option<u32>>> {
    let bits = |height: &f32| (!height.is_nan()).then_some(height.to_bits());
    Ok(Heightmap::read_from(source)?.heights().iter().map(bits).collect())
}

fn verify_against(file: &TerrainFile, source: &dyn HeightSource) -> Result<VerifyReport> {
    file.verify(&VerifyOptions { against: Some(source), ..VerifyOptions::default() })
}

#[track_caller]
fn assert_refused<T, E: ToString>(result: Result<T, E>, words: &str) {
    let message = result.err().expect("a refusal").to_string();
    assert!(message.contains(words), "{message}");
}
