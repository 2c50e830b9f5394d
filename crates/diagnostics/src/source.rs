use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use encoding_rs::UTF_8;

/// A named text, such as a file.
pub struct Source {
    name: String,
    text: String,
    /// How many lines of its file come before it.
    lines_before: usize,
    /// Built on first use: most sources never need a position.
    line_starts: OnceLock<Vec<usize>>,
}

/// A place in a source. Both numbers start at 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    /// A leading byte order mark is dropped, as editors do not show it. A lone carriage return becomes a line feed.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::after(0, name.into(), text.into())
    }

    /// UTF-8, or UTF-16 after its byte order mark. Other bytes, such as accents in a Latin-1 comment, become
    /// replacement characters.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Arc<Self> {
        Self::part_of_file(name, bytes, 0)
    }

    /// The same for some whole lines of a file that is read piece by piece.
    pub fn part_of_file(name: impl Into<String>, bytes: Vec<u8>, lines_before: usize) -> Arc<Self> {
        let text = String::from_utf8(bytes).unwrap_or_else(|error| UTF_8.decode(error.as_bytes()).0.into());
        Self::after(lines_before, name.into(), text)
    }

    fn after(lines_before: usize, name: String, mut text: String) -> Arc<Self> {
        if lines_before == 0 && text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if memchr::memchr_iter(b'\r', text.as_bytes()).any(|at| text.as_bytes().get(at + 1) != Some(&b'\n')) {
            text = text.split("\r\n").map(|line| line.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n");
        }
        Arc::new(Self { name, text, lines_before, line_starts: OnceLock::new() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of the line that holds `offset`, and its extent without the line ending.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1)).collect()
        });
        let number = starts.partition_point(|&start| start <= offset);
        let start = starts[number - 1];
        let end = starts.get(number).map_or(self.text.len(), |&next| next);
        (self.lines_before + number, start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len())
    }
}

/// A stretch of a source.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Span {
    /// The byte range is widened to whole characters and cut to the text.
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(range.start);
        let end = source.text.ceil_char_boundary(range.end).max(start);
        Self { source: Arc::clone(source), range: start..end }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub fn position(&self) -> Position {
        let (line, extent) = self.source.line_at(self.range.start);
        Position { line, column: self.source.text[extent.start..self.range.start].chars().count() + 1 }
    }
}

/// Prints `FILE:LINE:COL`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.position();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_ignore_the_byte_order_mark() {
        let source = Source::new("k.s", "\u{feff}a\r\né b\r\n");
        assert_eq!(Span::new(&source, 0..1).to_string(), "k.s:1:1");
        assert_eq!(Span::new(&source, 6..7).to_string(), "k.s:2:3");
        assert_eq!(Span::new(&source, 99..100).to_string(), "k.s:3:1");
    }

    #[test]
    fn a_lone_carriage_return_ends_a_line() {
        assert_eq!(Source::new("k.s", "; a\rb\r\nc\r").text(), "; a\nb\r\nc\n");
    }
}
