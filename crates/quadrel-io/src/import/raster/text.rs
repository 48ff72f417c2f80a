//! Lines and numbers in text files, however they were saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Outcome, ensure};
use crate::import::number::{Decimal, Spelling, could_be_either, spelling};

/// A longer line comes in pieces.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_SIDE_FILE_BYTES: u64 = 16 << 20;

fn decoded(path: &Path) -> Outcome<impl Read + use<>> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

/// All the text of a side file.
pub(super) fn read_small(path: &Path) -> Outcome<String> {
    ensure!(path.metadata()?.len() <= MAX_SIDE_FILE_BYTES, "it is over {MAX_SIDE_FILE_BYTES} bytes long");
    let mut bytes = Vec::new();
    decoded(path)?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The lines of a file that hold something, whichever way they end.
pub(super) struct Lines {
    reader: Box<dyn Read>,
    buffer: Vec<u8>,
    /// The current line, and the start of the next, in the buffer.
    line: std::ops::Range<usize>,
    next: usize,
    number: u64,
    ends_seen: u64,
    after_return: bool,
    is_exhausted: bool,
}

impl Lines {
    pub(super) fn open(path: &Path) -> Outcome<Self> {
        Ok(Self {
            reader: Box::new(decoded(path)?),
            buffer: Vec::with_capacity(BUFFER_BYTES),
            line: 0..0,
            next: 0,
            number: 0,
            ends_seen: 0,
            after_return: false,
            is_exhausted: false,
        })
    }

    /// The current line; empty before the first and after the last.
    pub(super) fn line(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    /// The current line's number, counted from one.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Moves to the next line that is neither blank nor a comment, if there is one.
    pub(super) fn advance(&mut self) -> Outcome<bool> {
        while self.advance_to_any()? {
            if comment(self.line()).is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the next line that is not blank, if there is one.
    pub(super) fn advance_to_any(&mut self) -> Outcome<bool> {
        loop {
            let rest = &self.buffer[self.next..];
            let (len, end) = match memchr::memchr2(b'\n', b'\r', rest) {
                Some(len) => (len, Some(rest[len])),
                None if self.is_exhausted && rest.is_empty() => {
                    self.line = 0..0;
                    return Ok(false);
                }
                None if self.is_exhausted => (rest.len(), None),
                None if rest.len() < BUFFER_BYTES => {
                    self.refill()?;
                    continue;
                }
                None => {
                    let last = |bytes: &[u8]| rest.iter().rposition(|byte| bytes.contains(byte));
                    let cut = last(b" \t;").or_else(|| last(b","));
                    (cut.ok_or_else(|| format!("line {} is not text", self.ends_seen + 1))? + 1, None)
                }
            };
            self.line = self.next..self.next + len;
            self.next += len + usize::from(end.is_some());
            self.number = self.ends_seen + 1;
            let completes_pair = self.after_return && len == 0 && end == Some(b'\n');
            self.ends_seen += u64::from(end.is_some() && !completes_pair);
            self.after_return = end == Some(b'\r');
            if self.line().iter().any(|&byte| !is_filler(byte) && byte != b',') {
                return Ok(true);
            }
        }
    }

    fn refill(&mut self) -> Outcome {
        self.buffer.drain(..self.next);
        self.next = 0;
        let room = BUFFER_BYTES - self.buffer.len();
        self.is_exhausted = self.reader.by_ref().take(room as u64).read_to_end(&mut self.buffer)? < room;
        Ok(())
    }
}

/// The text of a comment line. A spreadsheet's error, such as `#DIV/0!`, is not one.
pub(super) fn comment(line: &[u8]) -> Option<&[u8]> {
    let text = line.trim_ascii_start().strip_prefix(b"#")?;
    let capitals = text.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    (capitals == 0 || !matches!(text.get(capitals), Some(b'!' | b'?' | b'/'))).then_some(text)
}

/// Whether a byte may stand between values in any file: space, a control code, a semicolon, a bar
/// or a quote.
#[inline]
pub(super) fn is_filler(byte: u8) -> bool {
    byte <= b' ' || matches!(byte, b';' | b'"' | b'|')
}

/// Whether the commas of a line of numbers part its values, and so are not decimal commas.
pub(super) fn is_comma_separated(line: &[u8]) -> bool {
    let is_digit = |at: Option<usize>| at.and_then(|at| line.get(at)).is_some_and(u8::is_ascii_digit);
    let mut commas = memchr::memchr_iter(b',', line).peekable();
    let has_other_separator = line.trim_ascii().iter().any(|&byte| is_filler(byte) && byte != b'"');
    commas.peek().is_some()
        && !line.contains(&b';')
        && !line.contains(&b'\t')
        && (!has_other_separator || commas.any(|at| !is_digit(at.checked_sub(1)) || !is_digit(Some(at + 1))))
}

/// Reads the values of a grid, in which 1,234 may be a fraction or thousands.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    /// The decimal mark of the first value that gives it away.
    shown: Option<Decimal>,
    /// The user's.
    given: Option<Decimal>,
}

impl Numbers {
    /// The most values that are looked at for the decimal mark.
    pub(super) const MOST_LEARNT: usize = 200_000;
    /// No height is so many metres or feet, so 312,456 is a fraction.
    const ABOVE_ANY_HEIGHT: f64 = 40_000.0;
    /// Larger still, but these stand for holes.
    const MARKERS: [f64; 2] = [99_999.0, 999_999.0];

    pub(super) fn new(given: Option<Decimal>) -> Self {
        Self { shown: None, given }
    }

    /// Looks at a value, and says whether the decimal mark is now known.
    pub(super) fn learn(&mut self, word: &[u8], is_height: bool) -> bool {
        if self.shown.is_none()
            && word.iter().any(|byte| b".,".contains(byte))
            && let Some(Spelling::Clear(_, mark)) = self.spelling(word, is_height)
        {
            self.shown = mark;
        }
        self.shown.is_some()
    }

    /// Whether a number that a program could have printed means what it would to one.
    #[inline]
    pub(super) fn are_plain(self) -> bool {
        self.shown.or(self.given) != Some(Decimal::Comma)
    }

    pub(super) fn read(self, word: &[u8], is_height: bool, line: u64) -> Result<f64, String> {
        match self.spelling(word, is_height) {
            Some(Spelling::Clear(value, _)) => Ok(value),
            Some(Spelling::Doubtful { mark, fraction, thousands }) => {
                let own = self.shown.or(self.given).unwrap_or(Decimal::Point);
                match self.given {
                    _ if mark == own => Ok(fraction),
                    Some(given) => Ok(if mark == given { fraction } else { thousands }),
                    None => Err(format!(
                        "line {line}: {:?} {}",
                        String::from_utf8_lossy(word),
                        could_be_either(fraction, thousands, "--decimal")
                    )),
                }
            }
            None => number(word).ok_or_else(|| not_a_number(word, line)),
        }
    }

    /// A height too large for thousands is a fraction, unless the user has named the mark.
    fn spelling(self, word: &[u8], is_height: bool) -> Option<Spelling> {
        Some(match spelling(word)? {
            Spelling::Doubtful { mark, fraction, thousands }
                if is_height
                    && self.given.is_none()
                    && thousands.abs() >= Self::ABOVE_ANY_HEIGHT
                    && !Self::MARKERS.contains(&thousands.abs()) =>
            {
                Spelling::Clear(fraction, Some(mark))
            }
            other => other,
        })
    }
}

/// A number, with a decimal point or comma. The usual words for a missing value give NaN.
#[inline]
pub(super) fn number(word: &[u8]) -> Option<f64> {
    fast_float2::parse(word).ok().or_else(|| unusual_number(word))
}

#[cold]
fn unusual_number(word: &[u8]) -> Option<f64> {
    let word = str::from_utf8(word).ok()?.trim().to_ascii_lowercase();
    // The last two are how the C library of Windows prints what is not finite.
    let is_missing = ["na", "n/a", "#n/a", "null", "none", "*"].contains(&word.as_str())
        || word.contains("1.#")
        || word.contains("nan(");
    if is_missing {
        return Some(f64::NAN);
    }
    // Fortran writes an exponent with a d.
    fast_float2::parse(word.replace(',', ".").replace('\u{2212}', "-").replace('d', "e")).ok()
}

/// The message for a word that should have been a number.
pub(super) fn not_a_number(word: &[u8], line: u64) -> String {
    format!("line {line}: {:?} is not a number", String::from_utf8_lossy(&word[..word.len().min(40)]))
}
