//! The numbers in a reply, any of which may be a count.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::trace::Exchange;

const MAX_NUMBERS: usize = 64;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?\b[0-9]+(\.[0-9]+)?\b").expect("a valid pattern"));

/// The first numbers of a reply, in thousandths so that they compare exactly.
pub fn numbers(exchange: &Exchange) -> Vec<i128> {
    let structured =
        exchange.result().map(|result| &result["structuredContent"]).filter(|value| !value.is_null());
    let text = structured.map_or_else(|| exchange.reply_text(), ToString::to_string);
    let values = NUMBER.find_iter(&text).filter_map(|found| found.as_str().parse::<f64>().ok());
    values.map(|value| i128::from((value * 1000.0).round() as i64)).take(MAX_NUMBERS).collect()
}
