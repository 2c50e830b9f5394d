//! Recognises a source that was written for the C preprocessor, whose directives would otherwise pass for comments.

use std::sync::Arc;

use wavesmith_diagnostics::{Diagnostic, Source, Span};

const DIRECTIVES: [&str; 13] = [
    "define",
    "elif",
    "elifdef",
    "elifndef",
    "else",
    "endif",
    "error",
    "if",
    "ifdef",
    "ifndef",
    "include",
    "include_next",
    "undef",
];

/// Refuses a source that the preprocessor would change, at the first line that shows it.
pub fn refuse_preprocessor_lines(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let mut start = 0;
    for line in source.text().split_inclusive('\n') {
        let word = line.trim_start().strip_prefix('#').map(first_word);
        // A backslash joins two lines, even at the end of a comment.
        if word.is_some_and(|word| DIRECTIVES.contains(&word)) || line.trim_end().ends_with('\\') {
            let help =
                format!("preprocess it first, as with `cpp -P -x assembler-with-cpp {} -o OUT.s`", source.name());
            let span = Span::new(source, start..start + line.trim_end().len());
            let message = "this line is for the C preprocessor, which wavesmith does not run";
            return Err(Diagnostic::error(message).at(span).with_help(help));
        }
        start += line.len();
    }
    Ok(())
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next().unwrap_or_default()
}
