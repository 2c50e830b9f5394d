//! Source files, spans, and errors as values.
//!
//! Libraries return [`Diagnostic`]s and never print. A diagnostic shares the files that it points into, so it can be
//! rendered long after the tool that made it is gone.

mod diagnostic;
mod file;
mod render;
mod source;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use file::{read_file, read_stream, resolve_within};
pub use render::{Style, printable, steers_terminal};
pub use source::{Position, Source, Span};

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = word.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(word, candidate), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_close_words() {
        let names = ["v_add_f32", "v_mul_f32", "s_endpgm"];
        assert_eq!(nearest("v_mlu_f32", names), Some("v_mul_f32"));
        assert_eq!(nearest("frobnicate", names), None);
    }
}
