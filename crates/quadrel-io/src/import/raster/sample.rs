//! The types of number that pixels are stored in.

/// A type of stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sample {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates an expression with a type alias for the Rust type of a [`Sample`].
macro_rules! with_number {
    ($sample:expr, $alias:ident => $body:expr) => {
        with_number!(@ $sample, $alias, $body,
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    (@ $sample:expr, $alias:ident, $body:expr, $($variant:ident $number:ty),+) => {
        match $sample {
            $(Sample::$variant => {
                type $alias = $number;
                $body
            })+
        }
    };
}
pub(crate) use with_number;

impl Sample {
    pub(crate) fn bytes(self) -> usize {
        with_number!(self, T => size_of::<T>())
    }

    /// Reverses the bytes of each sample.
    pub(crate) fn swap_bytes(self, bytes: &mut [u8]) {
        macro_rules! swap {
            ($word:ty) => {
                for word in bytes.as_chunks_mut().0 {
                    *word = <$word>::from_be_bytes(*word).to_le_bytes();
                }
            };
        }
        match self.bytes() {
            2 => swap!(u16),
            4 => swap!(u32),
            8 => swap!(u64),
            _ => {}
        }
    }
}

/// The Rust type of a [`Sample`].
pub(crate) trait Number: bytemuck::Pod + PartialEq {
    /// The number that stands for `value` in this type, if one does.
    fn matching(value: f64) -> Option<Self>;
    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;

    /// One of a pixel's samples, which are in this machine's byte order.
    #[inline(always)]
    fn band(pixel: &[u8], band: usize) -> Self {
        bytemuck::pod_read_unaligned(&pixel[band * size_of::<Self>()..][..size_of::<Self>()])
    }
}

macro_rules! numbers {
    ($rounds:literal: $($number:ty),+) => {$(
        impl Number for $number {
            fn matching(value: f64) -> Option<Self> {
                ($rounds || (value as Self).to_f64() == value).then_some(value as Self)
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )+};
}
numbers!(false: u8, i8, u16, i16, u32, i32, u64, i64);
numbers!(true: f32, f64);
