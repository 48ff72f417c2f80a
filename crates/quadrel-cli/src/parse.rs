//! The values of options. Clap refuses a bad one with status 2, before any work.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use quadrel::Rect;
use quadrel::glam::DVec2;
use quadrel_io::import::number::Decimal;

/// A choice's name on the command line, its value and its help.
pub type Choice<T> = (&'static str, T, &'static str);

pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [Choice<T>],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _, help)| PossibleValue::new(name).help(help)))
        .map(|given| choices.iter().find(|choice| choice.0 == given).expect("clap checked the name").1)
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("a finite number is expected")
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    finite(text)
        .ok()
        .filter(|number| *number >= 0.0)
        .ok_or("a finite number that is not negative is expected")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|number| *number > 0.0).ok_or("a finite number above zero is expected")
}

/// Finite numbers between commas.
pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|number| finite(number).ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or_else(|| format!("{N} finite numbers between commas are expected"))
}

/// `MIN_X,MIN_Y,MAX_X,MAX_Y`.
pub fn rect(text: &str) -> Result<Rect, String> {
    let [west, south, east, north] = numbers(text)?;
    let rect = Rect { min: DVec2::new(west, south), max: DVec2::new(east, north) };
    let sound = rect.size().is_finite() && rect.size().min_element() > 0.0;
    sound.then_some(rect).ok_or("each minimum must be below its maximum".into())
}

/// `WxH`, each side from 1 to `MOST`.
pub fn size<const MOST: u32>(text: &str) -> Result<[u32; 2], String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MOST).contains(side));
    let sides = text.split_once(['x', 'X']).and_then(|(columns, rows)| Some([side(columns)?, side(rows)?]));
    sides.ok_or_else(|| format!("columns and rows from 1 to {MOST}, such as 1920x1080, are expected"))
}

pub const DECIMALS: &[Choice<Decimal>] =
    &[("point", Decimal::Point, "1,234.5"), ("comma", Decimal::Comma, "1.234,5")];
