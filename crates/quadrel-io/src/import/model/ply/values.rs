//! The numbers of a PLY file's data, in any of its encodings.

use super::header::Type;
use crate::import::model::Parsed;
use crate::import::model::scanner::Scanner;

pub(super) trait Values<'a> {
    /// The next number; `None` if there is none, and then [`failure`](Self::failure) says why.
    fn next(&mut self, kind: Type) -> Option<f64>;

    fn failure(&self) -> String;

    /// Checks that a row ends here.
    fn end_row(&mut self) -> Parsed<()>;

    /// No fewer than the numbers that are left.
    fn bytes_left(&self) -> usize;

    /// If the data is little-endian: the bytes that are left, for the caller to take whole rows from.
    fn little_endian(&mut self) -> Option<&mut &'a [u8]> {
        None
    }
}

impl<'a> Values<'a> for Scanner<'a> {
    #[inline]
    fn next(&mut self, _: Type) -> Option<f64> {
        self.skip_space();
        self.number()
    }

    fn failure(&self) -> String {
        self.expected("a number")
    }

    /// A row may take several lines. One that ends inside a line shows that the header is wrong.
    #[inline]
    fn end_row(&mut self) -> Parsed<()> {
        if !self.at_line_end() {
            return Err(self.expected("no more numbers than the header lists"));
        }
        if self.peek() == b'#' {
            self.rest_of_line();
        }
        Ok(())
    }

    fn bytes_left(&self) -> usize {
        self.rest().len()
    }
}

pub(super) struct Binary<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

impl Binary<'_> {
    /// The next bytes, the least significant first.
    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk::<N>()?;
        self.rest = rest;
        if self.big_endian {
            bytes.reverse();
        }
        Some(bytes)
    }
}

impl<'a> Values<'a> for Binary<'a> {
    #[inline(always)]
    fn next(&mut self, kind: Type) -> Option<f64> {
        Some(match kind {
            Type::I8 => i8::from_le_bytes(self.take()?).into(),
            Type::U8 => u8::from_le_bytes(self.take()?).into(),
            Type::I16 => i16::from_le_bytes(self.take()?).into(),
            Type::U16 => u16::from_le_bytes(self.take()?).into(),
            Type::I32 => i32::from_le_bytes(self.take()?).into(),
            Type::U32 => u32::from_le_bytes(self.take()?).into(),
            Type::I64 => i64::from_le_bytes(self.take()?) as f64,
            Type::U64 => u64::from_le_bytes(self.take()?) as f64,
            Type::F32 => f32::from_le_bytes(self.take()?).into(),
            Type::F64 => f64::from_le_bytes(self.take()?),
        })
    }

    fn failure(&self) -> String {
        "the file is cut short".into()
    }

    fn end_row(&mut self) -> Parsed<()> {
        Ok(())
    }

    fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    fn little_endian(&mut self) -> Option<&mut &'a [u8]> {
        (!self.big_endian).then_some(&mut self.rest)
    }
}
