//! Wavefront OBJ. Runs of lines are parsed in parallel, then joined.

mod materials;
mod part;

use std::ops::Range;

use rayon::prelude::*;

use super::scanner::{Scanner, plain_text, quoted};
use super::side_files::SideFiles;
use super::{MAX_VERTICES, Parsed, Shape, WHITE};
use crate::mesh_format::to_byte;
use part::{Context, Counts, Part};

/// A shorter run of lines is not worth a thread.
const MIN_PART_BYTES: usize = 1 << 18;

pub(super) fn read(bytes: &[u8], side_files: &mut SideFiles) -> Parsed<Shape> {
    let text = plain_text(bytes);
    let threads = rayon::current_num_threads();
    // More parts than threads, as vertex lines and face lines take unequal times.
    let parts = if threads == 1 { 1 } else { (2 * threads).min(text.len() / MIN_PART_BYTES).max(1) };
    let whole = parse(&text, parts)?;
    if whole.faces.triangles.is_empty() {
        let found = format!("the file has {} vertices and no faces", whole.positions.len());
        return Err(whole.notes(&text).fold(found, |found, note| format!("{found}; {note}")));
    }
    whole.notes(&text).for_each(|note| side_files.note(note));

    let Part { positions, colours, uvs, faces, libraries, material_changes, .. } = whole;
    let [triangles, uv_triangles] = faces.triangulate(&positions)?;
    let mut shape = Shape { positions, triangles, ..Shape::default() };
    if !colours.is_empty() {
        let full = if colours.as_flattened().iter().any(|&channel| channel > 2.0) { 255.0 } else { 1.0 };
        let bytes = |&[red, green, blue]: &[f32; 3]| match red.is_nan() {
            true => WHITE,
            false => [red, green, blue, full].map(|channel| to_byte(channel / full)),
        };
        shape.paint.vertex_colours = colours.iter().map(bytes).collect();
        shape.paint.vertex_colours.resize(shape.positions.len(), WHITE);
    }
    let library = materials::Library::read(&libraries, side_files);
    library.paint(&mut shape, &material_changes, &uv_triangles, &uvs, side_files)?;
    Ok(shape)
}

fn parse(text: &[u8], parts: usize) -> Parsed<Part<'_>> {
    let spans = split(text, parts);
    let guess = |span: &Range<usize>| Part::parse(text, span.clone(), None);
    let mut parts: Vec<Part> =
        spans.par_iter().map(guess).collect::<Vec<_>>().into_iter().collect::<Parsed<_>>()?;

    let mut total = Counts::default();
    let before = |part: &Part| {
        let before = total;
        total = [0, 1].map(|kind| total[kind] + part.counts()[kind]);
        before
    };
    let befores: Vec<Counts> = parts.iter().map(before).collect();
    if total.iter().any(|&count| count > MAX_VERTICES) {
        return Err(format!("the file has over {MAX_VERTICES} vertices"));
    }
    // Now that the counts are known, resolve indices that count back, and name any that are out of range.
    let settle = |((part, span), before): ((&mut _, _), _)| {
        let context = Context { before, total };
        if !Part::holds_in(part, &context) {
            *part = Part::parse(text, span, Some(context))?;
        }
        Ok(())
    };
    let settled: Vec<Parsed<()>> = parts.par_iter_mut().zip(spans).zip(befores).map(settle).collect();
    settled.into_iter().collect::<Parsed<()>>()?;
    Ok(parts.into_iter().reduce(Part::followed_by).unwrap_or_default())
}

/// Cuts the text between statements into at most `parts` spans of about equal length.
fn split(text: &[u8], parts: usize) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    for part in 1..=parts {
        let from = (text.len() * part / parts).max(start);
        let ends_statement = |&at: &usize| !text[start..at].trim_ascii_end().ends_with(b"\\");
        let mut line_ends = memchr::memchr2_iter(b'\n', b'\r', &text[from..]).map(|offset| from + offset);
        // Giving up on a cut keeps the search short; the next span takes in this one.
        let Some(end) =
            (part == parts).then_some(text.len()).or(line_ends.by_ref().take(64).find(ends_statement))
        else {
            continue;
        };
        spans.push(start..end);
        start = end;
    }
    spans
}

impl Part<'_> {
    /// What was passed over.
    fn notes(&self, text: &[u8]) -> impl Iterator<Item = String> {
        self.skipped.iter().map(move |&(kind, at)| {
            let mut line = Scanner::new(text);
            line.at = at;
            let keyword = quoted(line.word());
            line.problem(match kind {
                part::Skipped::LineOrPoint => "lines and points are left out".into(),
                part::Skipped::ShortFace => "faces with fewer than three corners are left out".into(),
                part::Skipped::FreeForm => "free-form curves and surfaces are not supported".into(),
                part::Skipped::Unknown => {
                    format!("{keyword} is not an OBJ statement, so its line is ignored")
                }
            })
        })
    }
}
