//! Columns of untrusted text.

use console::{Alignment, measure_text_width, pad_str, style};
use wallfacer_engine::base::text::{printable, shorten};

const WIDEST_CELL: usize = 90;

/// Prints the rows under a heading, each cell on one line.
pub fn print<Row: IntoIterator<Item = String>>(heading: &[&str], rows: impl IntoIterator<Item = Row>) {
    let cell = |text: String| {
        printable(&shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), WIDEST_CELL))
    };
    let mut lines: Vec<Vec<String>> =
        vec![heading.iter().map(|title| style(printable(title)).bold().to_string()).collect()];
    lines.extend(rows.into_iter().map(|row| row.into_iter().map(cell).collect()));
    let width = |column: usize| {
        lines.iter().filter_map(|line| line.get(column)).map(|text| measure_text_width(text)).max()
    };
    let widths: Vec<usize> = (0..heading.len()).filter_map(width).collect();
    for line in &lines {
        let padded: Vec<_> = line
            .iter()
            .zip(&widths)
            .map(|(text, width)| pad_str(text, *width, Alignment::Left, None))
            .collect();
        say!("{}", padded.join("  ").trim_end());
    }
}
