//! Reading rows into numbers, and into the CSV that the output repeats.

use quadrel_io::import::number::{Decimal, Spelling, could_be_either, labels_a_total, spelling};

use super::cells::{BadQuote, Cursor, count_lines, excerpt, write_cell};
use super::layout::Layout;

/// The most columns that a query reads.
const MAX_NUMBERS: usize = 6;

/// Says what is wrong with a row's numbers, if anything.
pub type Check = fn(&[f64]) -> Option<&'static str>;

/// How many rows there are, and the sums of their numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    rows: usize,
    numbers: [f64; MAX_NUMBERS],
}

impl Sums {
    #[inline]
    fn add(&mut self, rows: usize, numbers: &[f64]) {
        self.rows += rows;
        self.numbers.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += number);
    }

    /// Whether some numbers are these sums, had every row been rounded to their last digit.
    fn are(&self, totals: &[f64]) -> bool {
        let adds_up = |(total, sum): (&f64, &f64)| {
            let decimals = total.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
            let rounding = 0.5 * (self.rows + 1) as f64 * 0.1_f64.powi(decimals as i32);
            (total - sum).abs() <= rounding.max(1e-9 * sum.abs()).min(1e-3 * sum.abs())
        };
        self.rows >= 2 && totals.iter().zip(&self.numbers).all(adds_up)
    }
}

/// A run of rows.
#[derive(Debug, Default)]
pub struct Rows {
    /// Each row's numbers, in the order of the query.
    pub numbers: Vec<f64>,
    /// Each row as CSV, with a comma after every cell.
    csv: Vec<u8>,
    ends: Vec<usize>,
    /// The rows that are labelled as totals, each with the sums of the other rows above it in the run.
    totals: Vec<(usize, Sums)>,
    /// Of all those other rows.
    sums: Sums,
    /// What ended the run early, and the lines of the run above it.
    pub fault: Option<(usize, String)>,
}

impl Rows {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.csv.len()
    }

    /// Takes out and counts the rows of totals, given the sums of the rows above this run, which it adds
    /// to. A place may be called Total, so the numbers must add up too.
    pub fn drop_totals(&mut self, sums: &mut Sums) -> usize {
        let (count, mut dropped) = (self.numbers.len() / self.count().max(1), 0);
        for (row, mut above) in std::mem::take(&mut self.totals) {
            let row = row - dropped;
            let numbers = row * count..(row + 1) * count;
            above.add(sums.rows, &sums.numbers);
            if above.are(&self.numbers[numbers.clone()]) {
                let text = self.ends[..row].last().copied().unwrap_or(0)..self.ends.remove(row);
                self.ends[row..].iter_mut().for_each(|end| *end -= text.len());
                self.csv.drain(text);
                self.numbers.drain(numbers);
                dropped += 1;
            } else {
                sums.add(1, &self.numbers[numbers]);
            }
        }
        sums.add(self.sums.rows, &self.sums.numbers);
        dropped
    }

    pub fn csv(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.csv[std::mem::replace(start, end)..end]))
    }
}

pub struct RowReader {
    pub layout: Layout,
    check: Check,
    /// How many numbers a row gives.
    count: usize,
    decimal: Decimal,
    /// Whether the user has named the decimal mark; or else whether a number has shown it.
    decimal_is_given: bool,
    decimal_is_known: bool,
}

impl RowReader {
    pub fn new(layout: Layout, decimal: Option<Decimal>, check: Check) -> Self {
        let (count, given) = (layout.uses.iter().flatten().count(), decimal.is_some());
        let decimal = decimal.unwrap_or(Decimal::Point);
        Self { layout, check, count, decimal, decimal_is_given: given, decimal_is_known: given }
    }

    /// Takes the decimal mark from the first number that gives it away. Until one does, it is the
    /// point, or the comma where commas stand between semicolons.
    pub fn learn_decimal(&mut self, text: &[u8]) {
        const ROWS: usize = 1000;
        let mut cursor = Cursor::new(text, self.layout.separator);
        for _ in 0..ROWS {
            if self.decimal_is_known || cursor.rest.is_empty() {
                return;
            }
            let row = cursor.row().unwrap_or_default();
            for (cell, _) in row.iter().zip(&self.layout.uses).filter(|(_, used)| used.is_some()) {
                match spelling(cell) {
                    Some(Spelling::Clear(_, Some(mark))) => {
                        (self.decimal, self.decimal_is_known) = (mark, true);
                        return;
                    }
                    Some(Spelling::Doubtful { mark: Decimal::Comma, .. })
                        if self.layout.separator == b';' =>
                    {
                        self.decimal = Decimal::Comma;
                    }
                    _ => {}
                }
            }
        }
    }

    /// Reads whole rows, up to the first bad one.
    pub fn read(&self, text: &[u8]) -> Rows {
        let lines = count_lines(text);
        let mut rows = Rows {
            numbers: Vec::with_capacity(lines * self.count),
            csv: Vec::with_capacity(text.len()),
            ends: Vec::with_capacity(lines),
            ..Rows::default()
        };
        let mut cursor = Cursor::new(text, self.layout.separator);
        while !cursor.rest.is_empty() {
            let mut start = cursor.clone();
            let Err(fault) = self.read_row(&mut cursor, &mut rows) else { continue };
            rows.csv.truncate(rows.ends.last().copied().unwrap_or(0));
            let above = text.len() - start.rest.len();
            // Empty rows, comments and totals without numbers are told from bad rows only here, off the fast path.
            let is_comment = start.rest.starts_with(b"#");
            let is_aside = start.row().is_ok_and(|row| {
                let mut used = row.iter().zip(&self.layout.uses).filter(|(_, used)| used.is_some());
                let lacks_numbers = used.all(|(cell, _)| cell.is_empty() || labels_a_total(cell));
                (labels_a_total(&row[0]) && lacks_numbers) || row.iter().all(|cell| cell.is_empty())
            });
            if !is_aside && !is_comment {
                rows.fault = Some((count_lines(&text[..above]), fault));
                break;
            }
            let line = &text[above..];
            cursor.rest = &line[memchr::memchr(b'\n', line).map_or(line.len(), |at| at + 1)..];
        }
        rows
    }

    #[inline]
    fn read_row(&self, cursor: &mut Cursor, rows: &mut Rows) -> Result<(), String> {
        let (mut numbers, mut ended, mut is_total) = ([0.0; MAX_NUMBERS], false, false);
        let quote = |_: BadQuote| "a quote opens a cell and does not close it";
        for (column, &used) in self.layout.uses.iter().enumerate() {
            if ended {
                // Between spaces there is no telling which cell was left out.
                if used.is_some() || self.layout.separator == b' ' {
                    return Err(format!(
                        "the row ends before the column {}",
                        excerpt(&self.layout.headings[column])
                    ));
                }
            } else if let Some(place) = used
                && self.decimal == Decimal::Point
                && let Some((text, value, last)) = cursor.plain_number()
            {
                rows.csv.extend_from_slice(text);
                (numbers[place], ended) = (value, last);
            } else {
                let (cell, last) = cursor.cell().map_err(quote)?;
                ended = last;
                match used {
                    Some(place) => {
                        numbers[place] = self.number(&cell, column)?;
                        rows.csv
                            .extend_from_slice(zmij::Buffer::new().format_finite(numbers[place]).as_bytes());
                    }
                    None => {
                        is_total |= labels_a_total(&cell);
                        write_cell(&mut rows.csv, &cell);
                    }
                }
            }
            rows.csv.push(b',');
        }
        if !ended && cursor.row().map_err(quote)?.iter().any(|cell| !cell.is_empty()) {
            return Err(format!(
                "the row has more cells than the table's {} columns",
                self.layout.uses.len()
            ));
        }
        if let Some(fault) = (self.check)(&numbers[..self.count]) {
            return Err(fault.into());
        }
        if self.layout.misnames_degrees && numbers[1].abs() <= 90.0 {
            return Err(
                "the row is in longitude and latitude, but the input is projected: give its own x and y, \
                        or name these columns with --columns to read them as they are"
                    .into(),
            );
        }
        match is_total {
            true => rows.totals.push((rows.count(), rows.sums)),
            false => rows.sums.add(1, &numbers),
        }
        rows.numbers.extend_from_slice(&numbers[..self.count]);
        rows.ends.push(rows.csv.len());
        Ok(())
    }

    fn number(&self, cell: &[u8], column: usize) -> Result<f64, String> {
        let fault = match spelling(cell) {
            Some(Spelling::Clear(value, _)) => return Ok(value),
            Some(Spelling::Doubtful { mark, fraction, .. }) if mark == self.decimal => return Ok(fraction),
            Some(Spelling::Doubtful { thousands, .. }) if self.decimal_is_given => return Ok(thousands),
            Some(Spelling::Doubtful { fraction, thousands, .. }) => {
                could_be_either(fraction, thousands, "--points-decimal")
            }
            None => "is not a finite number".into(),
        };
        Err(format!("{} in the column {} {fault}", excerpt(cell), excerpt(&self.layout.headings[column])))
    }
}
