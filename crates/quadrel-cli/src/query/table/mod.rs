//! Streaming a table of points in, and the same table with answers out.

mod cells;
mod feed;
mod layout;
mod names;
mod rows;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};
pub use layout::Wanted;
use quadrel_io::import::number::Decimal;
use rayon::prelude::*;
pub use rows::Check;

use self::cells::{count_lines, whole_rows};
use self::feed::Feed;
use self::layout::Layout;
use self::rows::{RowReader, Rows, Sums};
use crate::note;

/// The text that one thread takes at a time.
const RUN_BYTES: usize = 64 << 10;
/// Far above any real row, even one that holds a polygon.
const MAX_ROW_BYTES: usize = 16 << 20;

pub struct Table {
    /// For messages.
    pub name: String,
    pub wanted: Wanted,
    pub decimal: Option<Decimal>,
    pub check: Check,
    /// About how many bytes a batch may take.
    pub memory: usize,
}

/// Rows that are answered together.
pub struct Batch(Vec<Rows>);

impl Table {
    /// Writes the header, then hands each batch to `answer`. The rows above a bad one are answered.
    pub fn stream<W: Write>(
        &self,
        source: impl Read + Send + 'static,
        out: &mut W,
        mut answer: impl FnMut(&Batch, &mut W) -> Result<()>,
    ) -> Result<()> {
        let (feed, mut text, name) = (Feed::new(source), Vec::new(), &self.name);
        let read = |text: &mut Vec<u8>, line: usize| {
            ensure!(
                text.len() <= MAX_ROW_BYTES,
                "{name}: line {line}: no row ends within {} MiB",
                MAX_ROW_BYTES >> 20
            );
            feed.append_to(text, self.memory).with_context(|| name.clone())
        };
        let (layout, mut ended) = loop {
            let ended = read(&mut text, 1)?;
            if let Some(layout) = Layout::find(&text, ended, &self.wanted).with_context(|| name.clone())? {
                break (layout, ended);
            }
        };
        if layout.titles > 0 {
            note(format!("{name}: passed over {} line(s) of text above the table", layout.titles));
        }
        out.write_all(&layout.header(&self.wanted))?;
        let (mut done, mut line, mut sums) = (layout.preamble, 1, Sums::default());
        let mut reader = RowReader::new(layout, self.decimal, self.check);
        loop {
            line += count_lines(&text[..done]);
            text.drain(..done);
            let runs = split_runs(&text, reader.layout.separator, ended);
            done = runs.iter().map(|run| run.len()).sum();
            reader.learn_decimal(&text[..done]);
            let mut batch = Batch(runs.par_iter().map(|run| reader.read(run)).collect());
            let faulty = batch.0.iter().position(|rows| rows.fault.is_some());
            batch.0.truncate(faulty.map_or(runs.len(), |run| run + 1));
            if batch.0.iter_mut().map(|rows| rows.drop_totals(&mut sums)).sum::<usize>() > 0 {
                note(format!("{name}: passed over a row of totals"));
            }
            answer(&batch, out)?;
            out.flush()?;
            if let Some((run, (lines, fault))) =
                faulty.and_then(|run| Some((run, batch.0[run].fault.as_ref()?)))
            {
                let above: usize = runs[..run].iter().map(|run| count_lines(run)).sum();
                bail!("{name}: line {}: {fault}", line + above + lines);
            }
            if ended {
                return Ok(());
            }
            drop(batch);
            line += count_lines(&text[..done]);
            text.drain(..std::mem::take(&mut done));
            ended = read(&mut text, line)?;
        }
    }
}

/// Cuts a text into runs of whole rows. What is left of a last row is a run too if the text `is_all`.
fn split_runs(mut text: &[u8], separator: u8, is_all: bool) -> Vec<&[u8]> {
    let (mut runs, mut window) = (Vec::new(), RUN_BYTES);
    while !text.is_empty() {
        let length = match whole_rows(&text[..window.min(text.len())], separator) {
            0 if window < text.len() => {
                window *= 2;
                continue;
            }
            0 if is_all => text.len(),
            0 => break,
            length => length,
        };
        runs.push(&text[..length]);
        (text, window) = (&text[length..], RUN_BYTES);
    }
    runs
}

impl Batch {
    /// Makes a query of each row's `N` numbers.
    pub fn queries<const N: usize, Q>(&self, query: impl Fn([f64; N]) -> Q) -> Vec<Q> {
        let mut queries = Vec::with_capacity(self.0.iter().map(Rows::count).sum());
        for rows in &self.0 {
            queries.extend(rows.numbers.as_chunks().0.iter().map(|&numbers| query(numbers)));
        }
        queries
    }

    /// Each row as CSV, with a comma after every cell.
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().flat_map(Rows::csv)
    }

    /// Writes each row, then the cells that `cells` makes of its answer.
    pub fn write<A: Sync>(
        &self,
        out: &mut dyn Write,
        answers: &[A],
        cells: impl Fn(&A, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        let mut rest = answers;
        let runs: Vec<_> =
            self.0.iter().map(|rows| (rows, rest.split_off(..rows.count()).unwrap_or_default())).collect();
        let format = |&(rows, answers): &(&Rows, &[A])| {
            let mut text = Vec::with_capacity(2 * rows.bytes());
            for (row, answer) in rows.csv().zip(answers) {
                text.extend_from_slice(row);
                cells(answer, &mut text);
                text.push(b'\n');
            }
            text
        };
        for runs in runs.chunks(8 * rayon::current_num_threads()) {
            runs.par_iter()
                .map(format)
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|text| out.write_all(text))?;
        }
        Ok(())
    }
}
