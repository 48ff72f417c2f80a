//! Little-endian numbers in and out of byte slices, with every read checked.

/// Why bytes with a right checksum still make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(super) struct Malformed(pub &'static str);

pub(super) type Parsed<T> = Result<T, Malformed>;

/// Returns [`Malformed`] unless the condition holds.
pub(super) fn ensure(holds: bool, problem: &'static str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(Malformed(problem)) }
}

/// A number with a fixed width in the file.
pub(super) trait Number: Sized {
    fn put(self, out: &mut Vec<u8>);
    fn get(reader: &mut Reader) -> Parsed<Self>;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Number for $type {
            fn put(self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }

            fn get(reader: &mut Reader) -> Parsed<Self> {
                let (bytes, rest) = reader.0.split_first_chunk().ok_or(ENDS_EARLY)?;
                reader.0 = rest;
                Ok(Self::from_le_bytes(*bytes))
            }
        }
    )+};
}
numbers!(u8, u16, i16, u32, i32, u64, f32, f64);

impl<T: Number + Default + Copy, const N: usize> Number for [T; N] {
    fn put(self, out: &mut Vec<u8>) {
        self.into_iter().for_each(|number| number.put(out));
    }

    fn get(reader: &mut Reader) -> Parsed<Self> {
        let mut numbers = [T::default(); N];
        for number in &mut numbers {
            *number = reader.get()?;
        }
        Ok(numbers)
    }
}

const ENDS_EARLY: Malformed = Malformed("it ends early");

/// Appends bytes after their length as a `u32`.
pub(super) fn put_counted(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u32).put(out);
    out.extend(bytes);
}

/// The bytes that are still to be read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn get<T: Number>(&mut self) -> Parsed<T> {
        T::get(self)
    }

    pub fn take(&mut self, count: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..count).ok_or(ENDS_EARLY)
    }

    /// What [`put_counted`] wrote.
    pub fn counted(&mut self) -> Parsed<&'a [u8]> {
        let count: u32 = self.get()?;
        self.take(count as usize)
    }

    /// Checks that nothing is left.
    pub fn finish(self) -> Parsed<()> {
        ensure(self.0.is_empty(), "it has bytes left over")
    }
}
