//! Typed rows of numbers. They are read in place, so no count in a file costs memory by itself.

use std::borrow::Cow;

use quadrel::memory::collect_large;

use super::buffers::Buffers;
use super::document::{self, Document, item};
use crate::import::model::{Parsed, numbers};
use crate::mesh_format::gltf::{BYTE, FLOAT, SHORT, UNSIGNED_BYTE, UNSIGNED_INT, UNSIGNED_SHORT};

pub(super) struct Accessor<'a> {
    /// Long enough for every row.
    bytes: Cow<'a, [u8]>,
    stride: usize,
    component: u32,
    /// What stands for one, or one itself where values are not normalised.
    divisor: f64,
    /// The numbers in a row.
    pub width: usize,
    pub count: usize,
    /// The rising numbers of rows that are replaced, and their replacements.
    sparse: Option<Box<[Self; 2]>>,
}

/// The bytes of a component, and its greatest value.
fn size_and_range(component: u32) -> Parsed<(usize, f64)> {
    Ok(match component {
        BYTE => (1, i8::MAX.into()),
        UNSIGNED_BYTE => (1, u8::MAX.into()),
        SHORT => (2, i16::MAX.into()),
        UNSIGNED_SHORT => (2, u16::MAX.into()),
        UNSIGNED_INT => (4, u32::MAX.into()),
        FLOAT => (4, 1.0),
        _ => return Err(format!("the component type {component} is not supported")),
    })
}

impl<'a> Accessor<'a> {
    /// The accessor of this index, whose rows must have at least `least_width` numbers.
    pub fn open(index: usize, least_width: usize, document: &Document, buffers: &'a Buffers) -> Parsed<Self> {
        let described = item(&document.accessors, index, "accessor")?;
        let open = || {
            let width = ["SCALAR", "VEC2", "VEC3", "VEC4"].iter().position(|name| *name == described.r#type);
            let width = width.map(|at| at + 1).filter(|&width| width >= least_width);
            let width =
                width.ok_or_else(|| format!("its type {:?} does not suit its use", described.r#type))?;
            let (component, normalized) = (described.component_type, described.normalized);
            let mut accessor = Self::over(described, component, normalized, width, described.count, buffers)?;
            if let Some(sparse) = &described.sparse {
                if sparse.count > described.count || sparse.indices.buffer_view.is_none() {
                    return Err("its sparse indices are missing, or outnumber its rows".into());
                }
                let rows = Self::over(
                    &sparse.indices,
                    sparse.indices.component_type,
                    false,
                    1,
                    sparse.count,
                    buffers,
                )?;
                let values = Self::over(&sparse.values, component, normalized, width, sparse.count, buffers)?;
                if !(0..rows.count).map(|at| rows.row::<1>(at)).is_sorted() {
                    return Err("its sparse indices are not in rising order".into());
                }
                accessor.sparse = Some([rows, values].into());
            }
            Ok(accessor)
        };
        open().map_err(|problem: String| format!("accessor {index}: {problem}"))
    }

    fn over(
        place: &document::Accessor,
        component: u32,
        normalized: bool,
        width: usize,
        count: usize,
        buffers: &'a Buffers,
    ) -> Parsed<Self> {
        let (size, range) = size_and_range(component)?;
        let (mut bytes, mut stride) = (&[0; 16][..], 0);
        if let Some(view) = place.buffer_view.filter(|_| count > 0) {
            let (whole, view_stride) = buffers.view(view)?;
            stride = view_stride.max(size * width);
            let end = (count - 1)
                .saturating_mul(stride)
                .saturating_add(size * width)
                .saturating_add(place.byte_offset);
            let overrun =
                || format!("its {count} rows end at byte {end}, but buffer view {view} has {}", whole.len());
            bytes = whole.get(place.byte_offset..end).ok_or_else(overrun)?;
        }
        let divisor = if normalized { range } else { 1.0 };
        Ok(Self { bytes: bytes.into(), stride, component, divisor, width, count, sparse: None })
    }

    /// Rows of `width` decoded values that stand for those of `described`.
    #[cfg(feature = "draco")]
    pub fn of_values(values: &[f32], width: usize, described: &document::Accessor) -> Parsed<Self> {
        let divisor = if described.normalized { size_and_range(described.component_type)?.1 } else { 1.0 };
        let bytes =
            values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened().into();
        Ok(Self {
            bytes,
            stride: 4 * width,
            component: FLOAT,
            divisor,
            width,
            count: values.len() / width,
            sparse: None,
        })
    }

    /// The first `N` numbers of a row. `N` must not exceed the width, and the row must exist.
    #[inline]
    pub fn row<const N: usize>(&self, row: usize) -> [f64; N] {
        let (source, row) =
            self.sparse.as_deref().and_then(|sparse| replacement(sparse, row)).unwrap_or((self, row));
        let bytes = &source.bytes[row * source.stride..];
        let values = match self.component {
            FLOAT => numbers(bytes, |bytes| f32::from_le_bytes(bytes).into()),
            UNSIGNED_INT => numbers(bytes, |bytes| u32::from_le_bytes(bytes).into()),
            UNSIGNED_SHORT => numbers(bytes, |bytes| u16::from_le_bytes(bytes).into()),
            SHORT => numbers(bytes, |bytes| i16::from_le_bytes(bytes).into()),
            UNSIGNED_BYTE => numbers(bytes, |bytes| u8::from_le_bytes(bytes).into()),
            _ => numbers(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        };
        if self.divisor == 1.0 { values } else { values.map(|value| (value / self.divisor).max(-1.0)) }
    }

    /// All rows as vertex indices. One that is no index becomes one that is out of range.
    pub fn indices(&self) -> Vec<u32> {
        match (self.component, self.stride, &self.sparse) {
            (UNSIGNED_INT, 4, None) => {
                collect_large(self.bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)))
            }
            (UNSIGNED_SHORT, 2, None) => {
                self.bytes.as_chunks().0.iter().map(|&it| u16::from_le_bytes(it).into()).collect()
            }
            _ => (0..self.count)
                .map(|row| u32::try_from(self.row::<1>(row)[0] as i64).unwrap_or(u32::MAX))
                .collect(),
        }
    }
}

/// The accessor and row that replace a row, if any do.
fn replacement<'s, 'a>(
    [rows, values]: &'s [Accessor<'a>; 2],
    row: usize,
) -> Option<(&'s Accessor<'a>, usize)> {
    let (mut low, mut high) = (0, rows.count);
    while low < high {
        let middle = low.midpoint(high);
        match (rows.row::<1>(middle)[0] as usize).cmp(&row) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Equal => return Some((values, middle)),
            std::cmp::Ordering::Greater => high = middle,
        }
    }
    None
}
