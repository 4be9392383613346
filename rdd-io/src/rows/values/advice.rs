//! What a user can do about a field of CSV that could not be read.

/// What tools commonly write for a missing value.
const USUAL_NULLS: [&str; 9] = ["NA", "N/A", "#N/A", "NULL", "None", "NaN", "NaT", "\\N", "-"];

/// What may stand between thousands, or before the decimals.
const MARKS: [char; 6] = ['.', ',', '\'', ' ', '\u{a0}', '\u{202f}'];

pub(super) fn advice(word: &str, decimal_comma: bool, is_named_null: bool) -> Option<String> {
    const DECIMALS: &str = "if the comma marks decimals, set `decimal_comma`";
    const THOUSANDS: &str =
        "save the numbers without thousands separators, or read them as a String";
    if is_named_null && !word.is_empty() {
        return Some("it is among the `null_values`, so make the field an `Option`".into());
    } else if USUAL_NULLS.iter().any(|null| null.eq_ignore_ascii_case(word)) {
        return Some("if it marks a missing value, name it in the option `null_values`".into());
    }
    let is_number = |text: String| text.parse::<f64>().is_ok();
    let has_decimal_comma =
        !decimal_comma && word.contains(',') && is_number(word.replace(',', "."));
    let has_thousands = word.split(MARKS).skip(1).any(|group| group.len() == 3)
        && is_number(word.replace(MARKS, ""));
    match (has_decimal_comma, has_thousands) {
        (true, true) => Some(format!("{DECIMALS}; if not, {THOUSANDS}")),
        (true, false) => Some(DECIMALS.into()),
        (false, true) => Some(THOUSANDS.into()),
        (false, false) => None,
    }
}
