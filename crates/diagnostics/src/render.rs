//! A `FILE:LINE:COL: error: ...` line that editors understand, then the source with a caret.

use annotate_snippets::renderer::{AnsiColor, Style as Ansi};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Diagnostic, Severity, Span};

/// How many bytes of a line are kept on each side of the caret, and of a message. Generated lines can be megabytes.
const CONTEXT: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Colour,
}

impl Diagnostic {
    /// The whole report, with no final newline.
    pub fn render(&self, style: Style) -> String {
        let mut parts = vec![entry(style, self.severity, self.span.as_ref(), &self.message)];
        parts.extend(self.help.iter().map(|help| format!("  = help: {}", printable(help))));
        parts.extend(self.related.iter().map(|label| entry(style, Severity::Note, Some(&label.span), &label.text)));
        parts.join("\n")
    }
}

fn entry(style: Style, severity: Severity, span: Option<&Span>, message: &str) -> String {
    let (word, colour, level) = match severity {
        Severity::Error => ("error", AnsiColor::BrightRed, Level::ERROR),
        Severity::Warning => ("warning", AnsiColor::Yellow, Level::WARNING),
        Severity::Note => ("note", AnsiColor::BrightGreen, Level::NOTE),
    };
    let (paint, renderer) = match style {
        Style::Plain => (Ansi::new(), Renderer::plain()),
        Style::Colour => (colour.on_default().bold(), Renderer::styled()),
    };
    let message = message.split('\n').map(shortened).collect::<Vec<_>>().join("\n");
    let heading = format!("{paint}{word}:{paint:#} {message}");
    let Some(span) = span else { return heading };

    let text = span.source().text();
    let (number, line) = span.source().line_at(span.range().start);
    let caret = span.range().start.min(line.end);
    let start = text.floor_char_boundary(caret.saturating_sub(CONTEXT).max(line.start));
    let end = text.floor_char_boundary((caret + CONTEXT).min(line.end));
    let marked = AnnotationKind::Primary.span(caret - start..span.range().end.min(end) - start);
    // The renderer replaces all but the C1 controls. Their stand-in has as many bytes, so the caret stays.
    let shown = text[start..end].replace(|it| ('\u{80}'..='\u{9f}').contains(&it), "\u{bf}");
    let snippet = Snippet::source(&shown).line_start(number).annotation(marked);
    let picture = renderer.render(&[Group::with_level(level).element(snippet)]);
    format!("{}: {heading}\n{picture}", printable(&span.to_string()))
}

/// Whether a character is a control, or reverses the text around it.
pub fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of the user's text, such as a name, in a form that cannot steer a terminal.
pub fn printable(line: &str) -> String {
    line.replace(steers_terminal, "\u{fffd}")
}

fn shortened(line: &str) -> String {
    let kept = &line[..line.floor_char_boundary(CONTEXT)];
    printable(kept) + if kept.len() < line.len() { "..." } else { "" }
}

#[cfg(test)]
mod tests {
    use crate::{Diagnostic, Source, Span};

    #[test]
    fn shows_the_line_and_a_caret() {
        let source = Source::new("k.s", "s_nop 0\r\nv_mov_b32 v0, oops\r\n");
        let report = Diagnostic::error("no such register").at(Span::new(&source, 23..27)).with_help("try `v1`");
        let wanted = "k.s:2:15: error: no such register\n  |\n2 | v_mov_b32 v0, oops\n  |               ^^^^\n  = help: try `v1`";
        assert_eq!(report.to_string(), wanted);
    }

    #[test]
    fn no_part_of_a_report_can_steer_the_terminal() {
        let source = Source::new("\x1b[2J.s", "\x1b[2J");
        let report = Diagnostic::error(source.text()).at(Span::new(&source, 0..1)).with_help(source.text());
        assert!(!report.to_string().contains('\x1b'));
    }

    #[test]
    fn a_huge_line_gives_a_small_report() {
        let source = Source::new("k.s", "é".repeat(1 << 20));
        let report = Diagnostic::error(source.text()).at(Span::new(&source, 1 << 20..1 << 21));
        assert!(report.to_string().len() < 2000);
    }
}
