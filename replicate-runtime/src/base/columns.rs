//! Prints rows of text in columns.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Align {
    /// All columns are aligned to the left.
    Text,
    /// All columns but the first are aligned to the right.
    Numbers,
}

/// Writes a line break and then the cells of each row, padded so that the columns line up.
pub(crate) fn write_columns<const N: usize>(
    rows: &[[String; N]],
    align: Align,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.max().unwrap_or(0)
    });
    let pad = |(column, cell): (usize, &String)| match (widths[column], align) {
        (width, Align::Numbers) if column > 0 => format!("  {cell:>width$}"),
        (width, _) => format!("  {cell:width$}"),
    };
    rows.iter().try_for_each(|row| {
        let line: String = row.iter().enumerate().map(pad).collect();
        write!(f, "\n{}", line.trim_end())
    })
}
