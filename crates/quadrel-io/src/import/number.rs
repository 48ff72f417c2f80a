//! Numbers as people spell them: with a decimal point or comma, and with grouped thousands.
//!
//! The command reads its tables of points by these rules too.

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

/// What a cell's text can mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// One value, and the decimal mark that the spelling gives away.
    Clear(f64, Option<Decimal>),
    /// Such as 1,234: a fraction if `mark` is the decimal mark, and otherwise thousands.
    Doubtful { mark: Decimal, fraction: f64, thousands: f64 },
}

/// `None` unless the text is a finite number.
pub fn spelling(cell: &[u8]) -> Option<Spelling> {
    let text = str::from_utf8(cell).ok()?.trim();
    match (read(text, '.', ','), read(text, ',', '.')) {
        (Some(point), Some(comma)) if point == comma => Some(Spelling::Clear(point, None)),
        (Some(point), Some(comma)) => Some(if text.contains('.') {
            Spelling::Doubtful { mark: Decimal::Point, fraction: point, thousands: comma }
        } else {
            Spelling::Doubtful { mark: Decimal::Comma, fraction: comma, thousands: point }
        }),
        (Some(point), None) => Some(Spelling::Clear(point, Some(Decimal::Point))),
        (None, Some(comma)) => Some(Spelling::Clear(comma, Some(Decimal::Comma))),
        (None, None) => None,
    }
}

/// What to tell the user of a number that is [`Spelling::Doubtful`], and that `option` settles.
pub fn could_be_either(fraction: f64, thousands: f64, option: &str) -> String {
    format!("could be {fraction} or {thousands}: give {option} point or {option} comma")
}

/// Whether a cell is how spreadsheets label the row of sums under a table.
#[inline]
pub fn labels_a_total(cell: &[u8]) -> bool {
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    ["total", "totals", "grand total", "sum"].iter().any(|label| cell.eq_ignore_ascii_case(label.as_bytes()))
}

/// Reads a number whose whole part may be in groups of three.
fn read(text: &str, decimal: char, grouping: char) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '\u{2212}']);
    let (sign, text) = unsigned.map_or((1.0, text.strip_prefix('+').unwrap_or(text)), |rest| (-1.0, rest));
    let (mut plain, mut length) = ([0; 64], 0);
    // The digits since the last group mark, for as long as the whole part lasts.
    let (mut run, mut grouped) = (Some(0), false);
    for char in text.chars() {
        if char == grouping || matches!(char, ' ' | '\'' | '\u{2019}' | '\u{a0}' | '\u{202f}') {
            let fits = if grouped { run? == 3 } else { (1..=3).contains(&run?) && plain[0] != b'0' };
            (run, grouped) = (fits.then_some(Some(0))?, true);
            continue;
        }
        if char.is_ascii_digit() {
            run = run.map(|digits| digits + 1);
        } else if run.take().is_some_and(|digits| grouped && digits != 3 || char != decimal && length == 0) {
            return None;
        }
        *plain.get_mut(length)? = if char == decimal { b'.' } else { u8::try_from(char).ok()? };
        length += 1;
    }
    let value: f64 = fast_float2::parse(&plain[..length]).ok()?;
    (value.is_finite() && !(grouped && run.is_some_and(|digits| digits != 3))).then_some(sign * value)
}
