//! Splitting text into rows and cells, and writing a cell as CSV. Every line ends in `\n` here.

use std::borrow::Cow;

/// The separators that a table may have, in the order in which they are tried. A space stands for
/// any run of spaces and tabs.
pub const SEPARATORS: [u8; 4] = *b"\t;, ";

/// A quoted cell that does not end properly.
#[derive(Debug, PartialEq)]
pub enum BadQuote {
    /// The text ends first.
    Open,
    /// It takes in other lines, and then ends in the middle of a cell.
    Stray,
}

/// A cell without its quotes, and whether it is the last of its row.
type Cell<'a> = (Cow<'a, [u8]>, bool);

/// A place in a table's text.
#[derive(Clone)]
pub struct Cursor<'a> {
    /// The text from here on.
    pub rest: &'a [u8],
    separator: u8,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        Self { rest: text, separator }
    }

    #[inline]
    pub fn cell(&mut self) -> Result<Cell<'a>, BadQuote> {
        let text = self.skip_blanks(self.rest);
        if let [b'"', inner @ ..] = text
            && let Some(quoted) = self.quoted(inner)?
        {
            return Ok(quoted);
        }
        let ends =
            |&byte: &u8| byte == b'\n' || byte == self.separator || self.separator == b' ' && byte == b'\t';
        let (cell, after) = text.split_at(text.iter().position(ends).unwrap_or(text.len()));
        Ok((cell.trim_ascii_end().into(), self.end_cell(after).unwrap_or(true)))
    }

    /// The next cell as text and value, if it is a plain finite number; and whether it ends its row.
    #[inline]
    pub fn plain_number(&mut self) -> Option<(&'a [u8], f64, bool)> {
        let text = self.skip_blanks(self.rest);
        let (value, length) =
            fast_float2::parse_partial::<f64, _>(text).ok().filter(|(value, _)| value.is_finite())?;
        Some((&text[..length], value, self.end_cell(&text[length..])?))
    }

    /// The cells up to the end of the row.
    pub fn row(&mut self) -> Result<Vec<Cow<'a, [u8]>>, BadQuote> {
        let mut cells = Vec::new();
        loop {
            let (cell, last) = self.cell()?;
            cells.push(cell);
            if last {
                return Ok(cells);
            }
        }
    }

    /// `None` if the quotes enclose only a part of the cell, and so are text.
    fn quoted(&mut self, inner: &'a [u8]) -> Result<Option<Cell<'a>>, BadQuote> {
        let (mut cell, mut rest) = (Cow::Borrowed(&inner[..0]), inner);
        loop {
            let (part, after) = rest.split_at(memchr::memchr(b'"', rest).ok_or(BadQuote::Open)?);
            if cell.is_empty() {
                cell = part.into()
            } else {
                cell.to_mut().extend_from_slice(part)
            }
            let [_, b'"', more @ ..] = after else {
                return match self.end_cell(&after[1..]) {
                    Some(last) => Ok(Some((cell, last))),
                    None if cell.contains(&b'\n') => Err(BadQuote::Stray),
                    None => Ok(None),
                };
            };
            cell.to_mut().push(b'"');
            rest = more;
        }
    }

    /// Moves past the end of a cell and says whether the row ends too; `None` if no cell ends here.
    #[inline]
    fn end_cell(&mut self, after: &'a [u8]) -> Option<bool> {
        let (rest, last) = match self.skip_blanks(after) {
            rest @ [] | [b'\n', rest @ ..] => (rest, true),
            [byte, rest @ ..] if *byte == self.separator => (rest, false),
            rest if self.separator == b' ' && rest.len() < after.len() => (rest, false),
            _ => return None,
        };
        self.rest = rest;
        Some(last)
    }

    #[inline]
    fn skip_blanks(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [byte, rest @ ..] = text
            && (*byte == b' ' || *byte == b'\t' && self.separator != b'\t')
        {
            text = rest;
        }
        text
    }
}

/// The length of the whole rows at the start of a text.
pub fn whole_rows(text: &[u8], separator: u8) -> usize {
    let lines = &text[..memchr::memrchr(b'\n', text).map_or(0, |at| at + 1)];
    if memchr::memchr(b'"', lines).is_none() {
        return lines.len();
    }
    let (mut cursor, mut length) = (Cursor::new(lines, separator), 0);
    while !cursor.rest.is_empty() {
        match cursor.cell() {
            Ok((_, true)) => length = lines.len() - cursor.rest.len(),
            Ok(_) => {}
            Err(BadQuote::Open) => break,
            // Whoever reads these rows reports it.
            Err(BadQuote::Stray) => return lines.len(),
        }
    }
    length
}

pub fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// Appends a cell, in quotes if it needs them.
#[inline]
pub fn write_cell(out: &mut Vec<u8>, cell: &[u8]) {
    if cell.iter().any(|byte| b",\"\n".contains(byte)) || cell.trim_ascii().len() < cell.len() {
        out.push(b'"');
        cell.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        out.push(b'"');
    } else {
        out.extend_from_slice(cell);
    }
}

/// Some of a cell or a line, for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 60;
    let more = if text.len() > LONGEST { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(LONGEST)]))
}
