//! The queues in which lines wait for their next step.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{i32x8, mask32x8};

use super::lanes::LANES;
use super::{MOST, ROOM};

/// Where some lines stand: their tags, slabs and depths, as [`super::lanes::Field`] has them.
pub type Entries<S> = [i32x8<S>; 3];

/// Last in, first out, so that lines under way go on before others start.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Queue {
    pub fields: [[i32; ROOM]; 3],
    pub len: usize,
}

impl Queue {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, at: usize) -> Entries<S> {
        let [a, b, c] = &self.fields;
        let at = at.min(MOST);
        [
            i32x8::from_slice(simd, &a[at..][..LANES]),
            i32x8::from_slice(simd, &b[at..][..LANES]),
            i32x8::from_slice(simd, &c[at..][..LANES]),
        ]
    }

    #[inline(always)]
    pub fn push<S: Simd>(&mut self, entries: Entries<S>, chosen: mask32x8<S>) {
        let at = self.len.min(MOST);
        for (values, field) in entries.iter().zip(&mut self.fields) {
            values.compress(chosen).store_slice(&mut field[at..][..LANES]);
        }
        self.len = at + chosen.to_bitmask().count_ones() as usize;
    }
}
