//! How the debugger prints.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};

pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();
pub const PLACE: Style = AnsiColor::Cyan.on_default();
pub const EVENT: Style = AnsiColor::Yellow.on_default().bold();

/// Colours are dropped unless they go to a terminal.
pub fn say(line: impl Display) {
    _ = anstream::stdout().write_all(format!("{line}\n").as_bytes());
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// How many cells of some width go in a row. It is a power of two, so that lanes and addresses are easy to count.
pub fn cells_in_row(margin: usize, width: usize) -> usize {
    let screen = terminal_size::terminal_size_of(std::io::stdout()).map_or(120, |(width, _)| usize::from(width.0));
    1 << (screen.saturating_sub(margin) / width).clamp(1, 16).ilog2()
}

/// With its columns aligned to the left.
pub fn say_table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [_; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        say(paint(if index == 0 { FAINT } else { Style::new() }, cells.join("  ").trim_end()));
    }
}
