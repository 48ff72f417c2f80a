//! Rows and columns that repeat the one before, as in any heightmap that was enlarged or reprojected
//! by taking the nearest sample. They are left out of the plane.

use super::Shape;
use crate::qdl::bytes::{Parsed, Reader, ensure};

/// Fewer repeats than one sample in this many are left to the predictor.
const WORTHWHILE: usize = 16;

/// For each column and each row, whether it repeats the one before. The first never does.
pub struct Repeats {
    columns: Vec<bool>,
    rows: Vec<bool>,
}

impl Repeats {
    /// `None` if there are few.
    pub fn find(shape: Shape, plane: &[i32]) -> Option<Self> {
        let mut repeats = Self { columns: vec![true; shape.columns], rows: vec![false] };
        repeats.columns[0] = false;
        for row in shape.rows_of(plane) {
            for ((repeats, value), before) in repeats.columns[1..].iter_mut().zip(&row[1..]).zip(row) {
                *repeats &= value == before;
            }
            if !repeats.columns.iter().fold(false, |any, repeats| any | repeats) {
                break;
            }
        }
        let pairs = shape.rows_of(plane).zip(shape.rows_of(plane).skip(1));
        repeats.rows.extend(pairs.map(|(before, row)| before == row));
        let (all, kept) = (shape.columns * shape.rows, repeats.kept());
        // Their flags must pay for themselves too.
        let dropped = all - kept.columns * kept.rows;
        (dropped > (all / WORTHWHILE).max(shape.columns + shape.rows)).then_some(repeats)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let bytes = self.columns.chunks(8).chain(self.rows.chunks(8));
        out.extend(bytes.map(|flags| flags.iter().rfold(0, |byte, &flag| byte << 1 | u8::from(flag))));
    }

    pub fn read(shape: Shape, reader: &mut Reader) -> Parsed<Self> {
        let mut flags = |count: usize| {
            let bytes = reader.take(count.div_ceil(8))?;
            ensure(bytes[0] & 1 == 0, "its first row or column repeats")?;
            Ok((0..count).map(|at| bytes[at / 8] >> (at % 8) & 1 == 1).collect())
        };
        Ok(Self { columns: flags(shape.columns)?, rows: flags(shape.rows)? })
    }

    /// The shape of the plane without them.
    pub fn kept(&self) -> Shape {
        let count = |flags: &[bool]| flags.iter().filter(|&&repeats| !repeats).count();
        Shape::dense(count(&self.columns), count(&self.rows))
    }

    pub fn remove(&self, shape: Shape, plane: &[i32]) -> Vec<i32> {
        let columns = Vec::from_iter((0..shape.columns).filter(|&column| !self.columns[column]));
        let mut kept = Vec::with_capacity(columns.len() * shape.rows);
        for (row, _) in shape.rows_of(plane).zip(&self.rows).filter(|(_, repeats)| !**repeats) {
            kept.extend(columns.iter().map(|&column| row[column]));
        }
        kept
    }

    pub fn restore(&self, kept: &[i32], shape: Shape, plane: &mut [i32]) {
        let sources = |flags: &[bool]| {
            let counts = flags.iter().scan(0, |count, &repeats| {
                *count += usize::from(!repeats);
                Some(*count - 1)
            });
            Vec::from_iter(counts)
        };
        let (columns, width) = (sources(&self.columns), self.kept().columns);
        for (row, source) in shape.rows_of_mut(plane).zip(sources(&self.rows)) {
            let source = &kept[source * width..][..width];
            row.iter_mut().zip(&columns).for_each(|(value, &column)| *value = source[column]);
        }
    }
}
