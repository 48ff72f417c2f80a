//! Units of length by name and by EPSG code.

pub(super) const FOOT_M: f64 = 0.3048;
pub(super) const US_SURVEY_FOOT_M: f64 = 1200.0 / 3937.0;

/// A name in lower case, with only its letters and digits.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '+').map(|c| c.to_ascii_lowercase()).collect()
}

/// The metres in a unit of length such as `m`, `feet` or `US survey foot`.
pub fn length_unit_m(name: &str) -> Option<f64> {
    Some(match plain(name).replace("feet", "foot").replace("meter", "metre").trim_end_matches('s') {
        "m" | "metre" => 1.0,
        "ft" | "foot" | "internationalfoot" => FOOT_M,
        "usft" | "ftu" | "footu" | "usfoot" | "ussurveyfoot" | "surveyfoot" => US_SURVEY_FOOT_M,
        "km" | "kilometre" => 1e3,
        "dm" | "decimetre" => 0.1,
        "cm" | "centimetre" => 0.01,
        "mm" | "millimetre" => 1e-3,
        "yd" | "yard" => 3.0 * FOOT_M,
        "link" => 0.66 * FOOT_M,
        "fathom" => 6.0 * FOOT_M,
        _ => return None,
    })
}

/// The metres in the unit of a vertical system's heights.
pub(super) fn vertical_unit_m(code: u16) -> Option<f64> {
    match code {
        5702 | 6358..=6360 | 8052 | 8053 => Some(US_SURVEY_FOOT_M),
        5614 | 5754 | 6130..=6132 | 8050 | 8051 | 8228 | 8897 => Some(FOOT_M),
        3855 | 5701 | 5703 | 5709..=5714 | 5773 | 5783 | 6647 | 7837 | 7968 => Some(1.0),
        _ => counts_depth(code).then_some(1.0),
    }
}

/// Whether a vertical system's axis points down.
pub(super) fn counts_depth(code: u16) -> bool {
    matches!(code, 5336 | 5612 | 5614 | 5706 | 5715 | 5734 | 5739 | 5789 | 5831 | 5861..=5867 | 5873)
        || matches!(code, 6357..=6359 | 7976 | 8051 | 8053 | 8358 | 8378 | 8897 | 9287 | 9288 | 9672)
}
