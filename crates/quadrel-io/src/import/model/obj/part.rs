//! The statements of a run of OBJ lines.

use std::ops::Range;

use crate::import::model::Parsed;
use crate::import::model::faces::{Corner, Faces, NO_UV};
use crate::import::model::scanner::Scanner;

/// How many positions and how many texture coordinates.
pub(super) type Counts = [usize; 2];

/// Marks a vertex without a colour among those with one.
const NO_COLOUR: [f32; 3] = [f32::NAN; 3];

/// What the other parts of a file hold.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub before: Counts,
    pub total: Counts,
}

/// Why a line was passed over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Skipped {
    LineOrPoint,
    ShortFace,
    FreeForm,
    Unknown,
}

#[derive(Default)]
pub(super) struct Part<'a> {
    pub positions: Vec<[f64; 3]>,
    /// Ends with the last vertex that has a colour.
    pub colours: Vec<[f32; 3]>,
    pub uvs: Vec<[f32; 2]>,
    pub faces: Faces,
    /// What follows each `mtllib`.
    pub libraries: Vec<&'a [u8]>,
    /// The first triangle and the name of each `usemtl`.
    pub material_changes: Vec<(usize, &'a [u8])>,
    /// The offset of the first line of each kind.
    pub skipped: Vec<(Skipped, usize)>,
    context: Option<Context>,
    /// The greatest index that counts from the start.
    greatest_index: [u64; 2],
    /// Whether a negative index occurs, and whether one reaches beyond this part.
    counts_back: bool,
    reaches_out: bool,
}

impl<'a> Part<'a> {
    /// Without a context, indices are taken as if nothing came before, and are not checked.
    pub fn parse(text: &'a [u8], span: Range<usize>, context: Option<Context>) -> Parsed<Self> {
        let mut part = Self { context, ..Self::default() };
        let mut line = Scanner::new(text);
        let mut corners = Vec::new();
        line.at = span.start;
        loop {
            line.skip_space();
            if line.at >= span.end {
                return Ok(part);
            }
            let start = line.at;
            let keyword: &[u8] = match line.rest() {
                [b'v' | b'f', b' ', ..] => {
                    line.at += 2;
                    &text[start..=start]
                }
                _ => line.word(),
            };
            match keyword {
                b"v" | b"V" => part.vertex(&mut line)?,
                b"f" | b"F" | b"fo" => part.face(&mut line, start, &mut corners)?,
                b"vt" | b"VT" => part.uv(&mut line)?,
                b"vn" => skip_statement(&mut line),
                // To pass over a garbled vertex would shift every later index.
                [b'v' | b'f', next, ..] if !next.is_ascii_alphabetic() => {
                    line.at = start;
                    return Err(line.expected("a space after \"v\" or \"f\""));
                }
                _ => line = part.rare_statement(keyword, start, line),
            }
            if !matches!(line.peek(), b'\n' | b'\r') {
                line.rest_of_line();
            }
        }
    }

    pub fn counts(&self) -> Counts {
        [self.positions.len(), self.uvs.len()]
    }

    /// Whether parsing with this context would give the same.
    pub fn holds_in(&self, context: &Context) -> bool {
        let in_range = |kind: usize| self.greatest_index[kind] <= context.total[kind] as u64;
        let moved = self.reaches_out || (self.counts_back && context.before != [0; 2]);
        in_range(0) && (in_range(1) || context.total[1] == 0) && !moved
    }

    pub fn followed_by(mut self, later: Self) -> Self {
        if !later.colours.is_empty() {
            self.colours.resize(self.positions.len(), NO_COLOUR);
            self.colours.extend(later.colours);
        }
        self.positions.extend(later.positions);
        self.uvs.extend(later.uvs);
        let first = self.faces.triangles.len();
        self.material_changes.extend(later.material_changes.iter().map(|&(at, name)| (first + at, name)));
        self.faces.append(later.faces);
        self.libraries.extend(later.libraries);
        later.skipped.into_iter().for_each(|(kind, at)| self.skip(kind, at));
        self
    }

    #[inline(always)]
    fn vertex(&mut self, line: &mut Scanner) -> Parsed<()> {
        let position = [line.finite()?, line.finite()?, line.finite()?];
        if !line.at_line_end() {
            *line = self.colour(*line)?;
        }
        self.positions.push(position);
        Ok(())
    }

    /// After a position comes a weight, which only curves use, or a colour with or without alpha.
    #[inline(never)]
    fn colour<'t>(&mut self, mut line: Scanner<'t>) -> Parsed<Scanner<'t>> {
        let (mut numbers, mut count) = ([0.0; 4], 0);
        while !line.at_line_end() {
            numbers[count.min(3)] = line.finite()? as f32;
            count += 1;
        }
        if count >= 3 {
            self.colours.resize(self.positions.len(), NO_COLOUR);
            self.colours.push([numbers[0], numbers[1], numbers[2]]);
        }
        Ok(line)
    }

    #[inline(always)]
    fn uv(&mut self, line: &mut Scanner) -> Parsed<()> {
        let mut uv = [0.0; 2];
        for part in &mut uv {
            if !line.at_line_end() {
                *part = line.number().ok_or_else(|| line.expected("a number"))? as f32;
            }
        }
        self.uvs.push(uv);
        skip_statement(line);
        Ok(())
    }

    #[inline(always)]
    fn face(&mut self, line: &mut Scanner, start: usize, corners: &mut Vec<Corner>) -> Parsed<()> {
        corners.clear();
        while !line.at_line_end() {
            let word = *line;
            corners.push(self.corner(line).ok_or_else(|| self.bad_corner(word))?);
        }
        if corners.len() < 3 {
            if line.is_done() {
                return Err(line.expected("a face's corner"));
            }
            self.skip(Skipped::ShortFace, start);
        }
        self.faces.push(corners);
        Ok(())
    }

    /// Reads `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    #[inline(always)]
    fn corner(&mut self, line: &mut Scanner) -> Option<Corner> {
        let mut corner = [self.index(line, 0)?, NO_UV];
        if line.take(b'/') {
            if line.peek() == b'0' && !line.rest().get(1).is_some_and(u8::is_ascii_digit) {
                line.at += 1; // Some exporters write zero for "none".
            } else if line.peek() != b'/' && !line.at_word_end() {
                corner[1] = self.index(line, 1)?;
            }
            if line.take(b'/') {
                line.take(b'-');
                line.digits(&mut 0);
            }
        }
        (line.at_word_end() || line.peek() == b'#').then_some(corner)
    }

    /// An index counted from zero, into the positions (kind 0) or the texture coordinates (1).
    #[inline(always)]
    fn index(&mut self, line: &mut Scanner, kind: usize) -> Option<u32> {
        let negative = line.take(b'-');
        let mut number = 0;
        if line.digits(&mut number) > 18 || number == 0 {
            return None;
        }
        let index = if negative {
            let so_far = self.counts()[kind] + self.context.map_or(0, |context| context.before[kind]);
            self.counts_back = true;
            self.reaches_out |= number > so_far as u64;
            (so_far as u64).wrapping_sub(number)
        } else {
            self.greatest_index[kind] = self.greatest_index[kind].max(number);
            number - 1
        };
        // Files stripped of all their `vt` lines are common, and their shape is whole.
        let is_bad = |total: usize| index >= total as u64 && (kind == 0 || total != 0);
        (!self.context.is_some_and(|context| is_bad(context.total[kind]))).then_some(index as u32)
    }

    #[cold]
    fn bad_corner(&self, word: Scanner) -> String {
        word.expected(&match self.context {
            Some(Context { total: [vertices, 0], .. }) => format!("a corner among the {vertices} vertices"),
            Some(Context { total: [vertices, uvs], .. }) => {
                format!("a corner among the {vertices} vertices and {uvs} texture coordinates")
            }
            None => "a corner such as 1, 1/2 or 1/2/3, counted from 1".into(),
        })
    }

    #[inline(never)]
    fn rare_statement(&mut self, keyword: &[u8], start: usize, mut line: Scanner<'a>) -> Scanner<'a> {
        match &keyword.to_ascii_lowercase()[..] {
            [b'#', ..] => return line,
            b"usemtl" => self.material_changes.push((self.faces.triangles.len(), line.rest_of_line())),
            b"mtllib" => self.libraries.push(line.rest_of_line()),
            // A name may end in a backslash, so these never join the next line.
            b"g" | b"o" => return line,
            b"vn" | b"vp" | b"s" | b"mg" | b"usemap" | b"maplib" | b"lod" | b"bevel" | b"c_interp"
            | b"d_interp" | b"shadow_obj" | b"trace_obj" => {}
            b"l" | b"p" => self.skip(Skipped::LineOrPoint, start),
            b"cstype" | b"deg" | b"bmat" | b"step" | b"curv" | b"curv2" | b"surf" | b"parm" | b"trim"
            | b"hole" | b"scrv" | b"sp" | b"end" | b"con" | b"ctech" | b"stech" => {
                self.skip(Skipped::FreeForm, start);
            }
            _ => self.skip(Skipped::Unknown, start),
        }
        skip_statement(&mut line);
        line
    }

    fn skip(&mut self, kind: Skipped, at: usize) {
        if self.skipped.iter().all(|earlier| earlier.0 != kind) {
            self.skipped.push((kind, at));
        }
    }
}

/// Passes the rest of a line, and the lines that are joined to it.
#[inline(always)]
fn skip_statement(line: &mut Scanner) {
    while !matches!(line.peek(), b'\n' | b'\r') {
        let rest = line.rest_of_line();
        if !rest.ends_with(b"\\") || rest.contains(&b'#') || line.is_done() {
            return;
        }
        line.take(b'\r');
        line.at += usize::from(line.rest().starts_with(b"\n"));
    }
}
