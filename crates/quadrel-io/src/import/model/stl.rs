//! STL, as text and binary. Corners at the same place become one vertex.

use foldhash::HashMap;
use quadrel::memory::with_huge_pages;

use super::scanner::{Scanner, plain_text};
use super::{Parsed, Shape};

const HEADER_BYTES: usize = 84;
const FACET_BYTES: usize = 50;

pub(super) fn read(bytes: &[u8]) -> Parsed<Shape> {
    // Binary files may start with "solid" too, so the length decides first. Failing that, text has no
    // zero where the highest byte of the count would be.
    let count =
        bytes.first_chunk::<HEADER_BYTES>().map(|[.., a, b, c, d]| u32::from_le_bytes([*a, *b, *c, *d]));
    let is_binary =
        |count: u32| bytes.len() as u64 == HEADER_BYTES as u64 + u64::from(count) * FACET_BYTES as u64;
    let text = plain_text(bytes);
    let is_text = Scanner::new(&text).next_word().to_ascii_lowercase().starts_with(b"solid")
        && text.get(HEADER_BYTES - 1).is_none_or(|&byte| byte >= b'\t');
    match count {
        Some(count) if is_binary(count) || !is_text => read_binary(&bytes[HEADER_BYTES..], count as usize),
        _ if is_text => read_text(Scanner::new(&text)),
        _ => Err("the file is cut short in its header".into()),
    }
}

fn read_binary(data: &[u8], count: usize) -> Parsed<Shape> {
    let (facets, spare) = data.as_chunks::<FACET_BYTES>();
    // Programs that write to a stream cannot go back to fill in the count.
    let count = if count == 0 && spare.is_empty() { facets.len() } else { count };
    if facets.get(count..).is_none_or(|padding| padding.as_flattened().iter().any(|&byte| byte != 0)) {
        return Err(format!(
            "the header lists {count} triangles, but the file holds {}: it is cut short or is not STL",
            facets.len()
        ));
    }
    let mut welder = Welder::for_triangles(count);
    for (id, facet) in facets[..count].iter().enumerate() {
        let corners: [[[u8; 4]; 3]; 3] = bytemuck::pod_read_unaligned(&facet[12..48]);
        let corners = corners.map(|corner| corner.map(f32::from_le_bytes));
        if !corners.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
            return Err(format!("triangle {id} has a coordinate that is not finite"));
        }
        // Adding zero makes -0 and 0 one place.
        let triangle =
            corners.map(|corner| welder.vertex(corner.map(|it| (it + 0.0).to_bits()), corner.map(f64::from)));
        welder.shape.triangles.push(triangle);
    }
    Ok(welder.shape)
}

fn read_text(mut line: Scanner) -> Parsed<Shape> {
    let mut welder = Welder::for_triangles(line.rest().len() / 256);
    let (mut corners, mut is_open) = (Vec::new(), false);
    loop {
        line.skip_space();
        let start = line;
        let word = line.word();
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        if is("vertex") {
            let corner = [line.finite()?, line.finite()?, line.finite()?];
            corners.push(welder.vertex(corner.map(|it| (it + 0.0).to_bits()), corner));
        } else if is("endloop") {
            let problem = |_| start.problem(format_args!("a facet has {} corners, not 3", corners.len()));
            welder.shape.triangles.push(corners[..].try_into().map_err(problem)?);
            corners.clear();
        } else if is("normal") {
            (0..3).for_each(|_| _ = line.word());
        } else if is("facet") || is("outer") || is("loop") || is("endfacet") {
            is_open = true;
        } else if word.is_empty() {
            let is_whole = !is_open && corners.is_empty();
            return if is_whole { Ok(welder.shape) } else { Err(start.expected("\"endsolid\"")) };
        } else {
            // What is left is a solid's start or end, which may run into its name, or a colour.
            let word = word.to_ascii_lowercase();
            match &word[..] {
                _ if word.starts_with(b"endsolid") || word == b"end" => is_open = false,
                _ if word.starts_with(b"solid") || word == b"color" => {}
                _ => return Err(start.expected("an STL keyword")),
            }
            line.rest_of_line();
        }
    }
}

/// Numbers vertices by the bits of their coordinates.
struct Welder<Bits> {
    /// A tuple hashes faster than an array.
    numbers: HashMap<(Bits, Bits, Bits), u32>,
    shape: Shape,
}

impl<Bits: std::hash::Hash + Eq> Welder<Bits> {
    fn for_triangles(count: usize) -> Self {
        // A closed surface has half as many vertices as triangles.
        let numbers = HashMap::with_capacity_and_hasher(count / 2, Default::default());
        Self {
            numbers,
            shape: Shape { triangles: with_huge_pages(Vec::with_capacity(count)), ..Shape::default() },
        }
    }

    #[inline]
    fn vertex(&mut self, bits: [Bits; 3], position: [f64; 3]) -> u32 {
        let (key, number) = (bits.into(), self.shape.positions.len() as u32);
        if let Some(&known) = self.numbers.get(&key) {
            return known;
        }
        self.numbers.insert(key, number);
        self.shape.positions.push(position);
        number
    }
}
