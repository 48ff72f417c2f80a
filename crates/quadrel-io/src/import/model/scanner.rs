//! Words and numbers from the lines of a text file.

use std::borrow::Cow;
use std::fmt::Display;

use super::Parsed;

/// Text as bytes in which ASCII is itself: a byte-order mark is obeyed and removed.
pub(super) fn plain_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0) {
        Some(Cow::Borrowed(text)) => text.as_bytes().into(),
        Some(Cow::Owned(text)) => text.into_bytes().into(),
        None => bytes.into(),
    }
}

/// The start of a word from a file, fit to stand in a message.
pub(super) fn quoted(word: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&word[..word.len().min(40)]))
}

/// A place in a text. Lines end in LF, CR LF or CR; a backslash at the end of one joins the next.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a [u8],
    /// The offset of the next byte.
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// All that is left.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The next byte. The end of the text reads as the end of a line.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b'\n')
    }

    /// Passes the next byte if it is this one.
    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    /// Moves to the next word of this line or to its end, and returns the byte there.
    #[inline]
    pub fn skip_blanks(&mut self) -> u8 {
        loop {
            match self.peek() {
                b' ' | b'\t' => self.at += 1,
                b'\\' => match joint_length(self.rest()) {
                    Some(length) => self.at += length,
                    None => return b'\\',
                },
                byte => return byte,
            }
        }
    }

    /// Moves to the next word, on whatever line.
    #[inline]
    pub fn skip_space(&mut self) {
        while self.text.get(self.at).is_some_and(|&byte| byte <= b' ') {
            self.at += 1;
        }
    }

    /// Whether this line has no more words before a comment.
    #[inline]
    pub fn at_line_end(&mut self) -> bool {
        matches!(self.skip_blanks(), b'\n' | b'\r' | b'#')
    }

    /// Passes the rest of the line, but not its end, and returns it without outer blanks.
    #[inline]
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        self.at += length;
        rest[..length].trim_ascii()
    }

    /// The next word of this line; empty if there is none.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_blanks();
        let start = self.at;
        while !self.at_word_end() {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// The next word, on whatever line; empty at the end of the text.
    #[inline]
    pub fn next_word(&mut self) -> &'a [u8] {
        self.skip_space();
        self.word()
    }

    #[inline]
    pub fn at_word_end(&self) -> bool {
        let byte = self.peek();
        byte <= b' ' || (byte == b'\\' && joint_length(self.rest()).is_some())
    }

    /// The next word of this line as a number, which may be infinite or NaN.
    #[inline(always)]
    pub fn number(&mut self) -> Option<f64> {
        self.skip_blanks();
        let start = self.at;
        let negative = self.take(b'-');
        let (mut mantissa, mut decimals) = (0, 0);
        let mut length = self.digits(&mut mantissa);
        if self.take(b'.') {
            decimals = self.digits(&mut mantissa);
            length += decimals;
        }
        // Both operands are exact in f64, so the quotient is correctly rounded (Clinger 1990).
        if (1..POWERS_OF_TEN.len()).contains(&length) && self.peek() <= b' ' {
            let size = mantissa as i64 as f64 / POWERS_OF_TEN[decimals];
            return Some(f64::from_bits(size.to_bits() | u64::from(negative) << 63));
        }
        let (number, end) = Self { at: start, ..*self }.unusual_number().unzip();
        self.at = end.unwrap_or(start);
        number
    }

    /// A number with many digits, an exponent or a decimal comma, and the offset of its end.
    #[inline(never)]
    fn unusual_number(mut self) -> Option<(f64, usize)> {
        let start = self.at;
        let (number, length) = fast_float2::parse_partial(self.rest()).ok()?;
        self.at += length;
        if self.at_word_end() || self.peek() == b'#' {
            return Some((number, self.at));
        }
        self.at = start;
        let pointed: Vec<u8> =
            self.word().iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect();
        Some((fast_float2::parse(pointed).ok()?, self.at))
    }

    /// The next word of this line as a finite number.
    #[inline(always)]
    pub fn finite(&mut self) -> Parsed<f64> {
        let start = *self;
        self.number().filter(|number| number.is_finite()).ok_or_else(|| start.expected("a finite number"))
    }

    /// Passes digits, appends them to `value`, which wraps, and returns how many there were.
    #[inline(always)]
    pub fn digits(&mut self, value: &mut u64) -> usize {
        let start = self.at;
        while let digit @ 0..=9 = self.peek().wrapping_sub(b'0') {
            *value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        self.at - start
    }

    /// A message that names this line.
    #[cold]
    pub fn problem(self, problem: impl Display) -> String {
        let ends_line = |&at: &usize| self.text[at] == b'\n' || self.text.get(at + 1) != Some(&b'\n');
        let ends = memchr::memchr2_iter(b'\n', b'\r', &self.text[..self.at]).filter(ends_line);
        format!("line {}: {problem}", ends.count() + 1)
    }

    /// A message that the next word is not what it should be.
    #[cold]
    pub fn expected(mut self, what: &str) -> String {
        match self.word() {
            [] if self.is_done() => self.problem(format_args!("the file is cut short: expected {what}")),
            [] => self.problem(format_args!("expected {what}, but the line ends")),
            word => self.problem(format_args!("expected {what}, but found {}", quoted(word))),
        }
    }
}

/// A number with fewer digits than this has entries is below 2^53.
const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// For text that starts with a backslash: its length through the line's end, if only blanks follow it.
#[cold]
fn joint_length(text: &[u8]) -> Option<usize> {
    let end = 1 + text[1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    match text[end..] {
        [b'\r', b'\n', ..] => Some(end + 2),
        [b'\r' | b'\n', ..] => Some(end + 1),
        _ => None,
    }
}
