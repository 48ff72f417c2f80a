//! Finding a table's separator, header and columns from its first lines.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use quadrel_io::import::number::spelling;

use super::cells::{Cursor, SEPARATORS, count_lines, excerpt, write_cell};
use super::names::{doubt, is_latitude, simplified};

/// The most lines of text that may stand above the table.
const MAX_TITLES: usize = 100;

/// The columns that a query reads and adds.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub reads: Vec<String>,
    /// Columns to read instead, if a header has them all.
    pub preferred: Vec<String>,
    /// The user's own headings for `reads`.
    pub chosen: Vec<String>,
    pub adds: Vec<String>,
    /// Whether the input's x and y are lengths, and could not be degrees.
    pub is_projected: bool,
}

#[derive(Debug)]
pub struct Layout {
    pub separator: u8,
    pub headings: Vec<Vec<u8>>,
    /// For each column, its place among those that the query reads.
    pub uses: Vec<Option<usize>>,
    /// The bytes above the first row.
    pub preamble: usize,
    /// How many lines of text are passed over.
    pub titles: usize,
    /// Whether y is headed as a latitude, though the input is projected and the user chose no columns.
    pub misnames_degrees: bool,
}

type Row<'a> = [Cow<'a, [u8]>];

impl Layout {
    /// `None` if the text so far holds neither a header nor a row, and `is_all` of it is false.
    pub fn find(text: &[u8], is_all: bool, wanted: &Wanted) -> Result<Option<Self>> {
        let (mut start, mut titles) = (0, Vec::new());
        while let Some(length) = memchr::memchr(b'\n', &text[start..]).filter(|_| titles.len() <= MAX_TITLES)
        {
            if let Some(layout) = Self::at(text, start, wanted, &titles)? {
                return Ok(Some(layout));
            }
            if text[start..][..length].iter().any(|byte| !SEPARATORS.contains(byte) && *byte != b'"') {
                titles.push(start);
            }
            start += length + 1;
        }
        if !is_all && titles.len() <= MAX_TITLES {
            return Ok(None);
        }
        match titles.first() {
            Some(&title) => Err(not_a_start(text, title, wanted)),
            None => Ok(Some(Self::by_position(b',', wanted.reads.len(), text.len(), 0, wanted))),
        }
    }

    /// The layout, if the line at `start` is a header or a row of numbers.
    fn at(text: &[u8], start: usize, wanted: &Wanted, titles: &[usize]) -> Result<Option<Self>> {
        for separator in SEPARATORS {
            // NumPy and gnuplot put a header behind a comment mark.
            let mut cursor =
                Cursor::new(text[start..].strip_prefix(b"# ").unwrap_or(&text[start..]), separator);
            let Ok(row) = cursor.row() else { continue };
            let found = columns(&row, wanted)
                .map_err(|error| error.context(format!("line {}", line_of(text, start))));
            if let Some(columns) = found?.filter(|_| is_header(cursor.rest, separator)) {
                let uses = (0..row.len()).map(|at| columns.iter().position(|&column| column == at)).collect();
                let misnames_degrees = wanted.is_projected
                    && wanted.chosen.is_empty()
                    && is_latitude(&simplified(&row[columns[1]]));
                let (headings, preamble) =
                    (row.into_iter().map(Cow::into_owned).collect(), text.len() - cursor.rest.len());
                return Ok(Some(Self {
                    separator,
                    headings,
                    uses,
                    preamble,
                    titles: titles.len(),
                    misnames_degrees,
                }));
            }
        }
        let count = wanted.reads.len();
        for separator in SEPARATORS {
            let row_at = |start: usize| Cursor::new(&text[start..], separator).row().unwrap_or_default();
            let row = row_at(start);
            if row.len() < count || !row[..count].iter().all(|cell| spelling(cell).is_some()) {
                continue;
            }
            // Going by position would misread a table whose header has other names, and passing over
            // a bad first row would lose it.
            let filled = |row: &Row| row.iter().filter(|cell| !cell.is_empty()).count();
            for &title in titles.iter().rev().filter(|&&title| text[title] != b'#') {
                let above = row_at(title);
                let has_number = above.iter().take(count).any(|cell| spelling(cell).is_some());
                if filled(&above) >= count && separator != b' '
                    || filled(&above) == filled(&row)
                    || has_number && separator != b' '
                {
                    return Err(not_a_start(text, title, wanted));
                }
            }
            ensure!(wanted.chosen.is_empty(), "no header has the columns {}", wanted.chosen.join(", "));
            return Ok(Some(Self::by_position(separator, row.len(), start, titles.len(), wanted)));
        }
        Ok(None)
    }

    fn by_position(separator: u8, width: usize, preamble: usize, titles: usize, wanted: &Wanted) -> Self {
        let heading =
            |at: usize| wanted.reads.get(at).cloned().unwrap_or_else(|| format!("column_{}", at + 1));
        let uses = (0..width).map(|at| (at < wanted.reads.len()).then_some(at)).collect();
        Self {
            separator,
            headings: (0..width).map(|at| heading(at).into()).collect(),
            uses,
            preamble,
            titles,
            misnames_degrees: false,
        }
    }

    /// The output's first line. A column that has an answer's name is renamed, so that neither hides the other.
    pub fn header(&self, wanted: &Wanted) -> Vec<u8> {
        let mut line = Vec::new();
        for heading in &self.headings {
            let clashes = wanted.adds.iter().any(|answer| answer.as_bytes().eq_ignore_ascii_case(heading));
            let mut name = heading.to_vec();
            while clashes && self.headings.iter().any(|other| other.eq_ignore_ascii_case(&name)) {
                name = [b"input_", &name[..]].concat();
            }
            write_cell(&mut line, &name);
            line.push(b',');
        }
        [&line, wanted.adds.join(",").as_bytes(), b"\n"].concat()
    }
}

/// Tells a header from a title that happens to hold the words, such as "Lon and lat of the wells": a
/// line split at spaces is a header only if the line below it has no other separator.
fn is_header(below: &[u8], separator: u8) -> bool {
    let mut lines =
        below.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let has_number = |line| {
        Cursor::new(line, b' ')
            .row()
            .is_ok_and(|row| row.len() > 1 && row.iter().any(|cell| spelling(cell).is_some()))
    };
    separator != b' ' || lines.next().is_none_or(has_number)
}

/// Where a header has the columns to read, if it has them all.
fn columns(row: &Row, wanted: &Wanted) -> Result<Option<Vec<usize>>> {
    if row.len() < wanted.reads.len() {
        return Ok(None);
    }
    if !wanted.chosen.is_empty() {
        return best_columns(row, &wanted.chosen, |name, at| {
            name.as_bytes().eq_ignore_ascii_case(&row[at]).then_some(0)
        });
    }
    let headings: Vec<_> = row.iter().map(|cell| simplified(cell)).collect();
    let exact = |name: &str, at: usize| (name.replace('_', "") == headings[at]).then_some(0);
    match best_columns(row, &wanted.preferred, exact)? {
        Some(columns) if !columns.is_empty() => Ok(Some(columns)),
        _ => best_columns(row, &wanted.reads, |name, at| doubt(name, &headings[at])),
    }
}

fn best_columns(
    row: &Row,
    names: &[String],
    doubt: impl Fn(&str, usize) -> Option<usize>,
) -> Result<Option<Vec<usize>>> {
    let least = |name: &String| (0..row.len()).filter_map(|at| Some((doubt(name, at)?, at))).min();
    let Some(best) = names.iter().map(least).collect::<Option<Vec<_>>>() else { return Ok(None) };
    for (name, &(least, first)) in names.iter().zip(&best) {
        if let Some(second) = (first + 1..row.len()).find(|&at| doubt(name, at) == Some(least)) {
            bail!(
                "both {} and {} could be {name}: choose with --columns",
                excerpt(&row[first]),
                excerpt(&row[second])
            );
        }
        ensure!(
            best.iter().filter(|(_, at)| *at == first).count() == 1,
            "{} is used twice",
            excerpt(&row[first])
        );
    }
    Ok(Some(best.into_iter().map(|(_, at)| at).collect()))
}

fn line_of(text: &[u8], start: usize) -> usize {
    count_lines(&text[..start]) + 1
}

fn not_a_start(text: &[u8], start: usize, wanted: &Wanted) -> anyhow::Error {
    let line = text[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    let names = if wanted.chosen.is_empty() { &wanted.reads } else { &wanted.chosen };
    anyhow::anyhow!(
        "line {}: {} is neither a header with the columns {} nor a row that starts with {} numbers (--columns names other columns)",
        line_of(text, start),
        excerpt(line),
        names.join(", "),
        names.len()
    )
}
