//! Reads metadata from YAML, guided by the schema so that `.name: n` is a name and not a Boolean.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Marker, Parser, StrInput};

use super::schema::{DOCUMENT, Schema};
use super::{MAX_DEPTH, Value};

#[derive(Debug, PartialEq, Eq)]
pub struct YamlError {
    /// In bytes from the start of the text.
    pub offset: usize,
    pub message: String,
}

pub fn from_yaml(text: &str) -> Result<Value, YamlError> {
    let mut reader = Reader { text, parser: Parser::new_from_str(text) };
    reader.document().map_err(|error| lost_indentation(text).unwrap_or(error))
}

/// Copying from a web page drops leading blanks, and YAML then fails some way from the cause.
fn lost_indentation(text: &str) -> Option<YamlError> {
    let line = text.lines().find(|line| line.starts_with('.') && line.contains(':'))?;
    let key = line.split(':').next()?;
    Some(YamlError {
        offset: line.as_ptr().addr() - text.as_ptr().addr(),
        message: format!(
            "the metadata has lost its indentation: `{key}` must be indented under its kernel or argument"
        ),
    })
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
}

impl<'a> Reader<'a> {
    fn error(&self, at: Marker, message: impl Into<String>) -> YamlError {
        let start: usize = self.text.split_inclusive('\n').take(at.line().saturating_sub(1)).map(str::len).sum();
        let column: usize = self.text[start..].chars().take(at.col()).map(char::len_utf8).sum();
        YamlError { offset: start + column, message: message.into() }
    }

    /// The next event that is part of a value, or that ends the text.
    fn next(&mut self) -> Result<(Event<'a>, Marker), YamlError> {
        loop {
            match self.parser.next() {
                None => return Ok((Event::StreamEnd, Marker::new(0, 1, 0))),
                Some(Ok((Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _))) => {}
                Some(Ok((event, span))) => return Ok((event, span.start)),
                Some(Err(error)) => return Err(self.error(*error.marker(), format!("invalid YAML: {}", error.info()))),
            }
        }
    }

    fn document(&mut self) -> Result<Value, YamlError> {
        let first = self.next()?;
        let value = self.value(first, DOCUMENT, 0)?;
        match self.next()? {
            (Event::StreamEnd, _) => Ok(value),
            (_, at) => Err(self.error(at, "the metadata must be one YAML document")),
        }
    }

    fn value(&mut self, (event, at): (Event<'a>, Marker), schema: Schema, depth: usize) -> Result<Value, YamlError> {
        if depth > MAX_DEPTH {
            return Err(self.error(at, format!("the metadata nests more than {MAX_DEPTH} deep")));
        }
        let value = match (event, schema) {
            (Event::Alias(_), _) => return Err(self.error(at, "metadata cannot use YAML aliases")),
            (Event::Scalar(text, _, _, Some(tag)), Schema::Any) if tag.suffix == "str" => Some(Value::from(&*text)),
            (Event::Scalar(text, ..), _) => scalar(&text, schema),
            (Event::SequenceStart(..), Schema::Any) => Some(Value::Array(self.items(Schema::Any, depth)?)),
            (Event::SequenceStart(..), Schema::List(item, length)) => {
                let items = self.items(*item, depth)?;
                length.is_none_or(|length| length == items.len()).then_some(Value::Array(items))
            }
            (Event::MappingStart(..), Schema::Any | Schema::Map { .. }) => Some(self.map(at, schema, depth)?),
            _ => None,
        };
        value.ok_or_else(|| self.error(at, format!("expected {}", schema.description())))
    }

    fn items(&mut self, schema: Schema, depth: usize) -> Result<Vec<Value>, YamlError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                first => items.push(self.value(first, schema, depth + 1)?),
            }
        }
    }

    /// Keys come out sorted, as LLVM writes them.
    fn map(&mut self, start: Marker, schema: Schema, depth: usize) -> Result<Value, YamlError> {
        let mut entries = BTreeMap::new();
        loop {
            let (key, at) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, ..), at) => (key, at),
                (_, at) => return Err(self.error(at, "expected a key")),
            };
            let first = self.next()?;
            let value = self.value(first, schema.of_key(&key), depth + 1)?;
            if entries.insert(key.clone(), value).is_some() {
                return Err(self.error(at, format!("`{key}` is given twice")));
            }
        }
        if let Schema::Map { required, .. } = schema
            && let Some((key, _)) = required.iter().find(|(key, _)| !entries.contains_key(*key))
        {
            return Err(self.error(start, format!("`{key}` is missing")));
        }
        Ok(Value::Map(entries.into_iter().map(|(key, value)| (Value::from(&*key), value)).collect()))
    }
}

fn scalar(text: &str, schema: Schema) -> Option<Value> {
    match schema {
        Schema::Any => Some(untyped(text)),
        Schema::Text => Some(text.into()),
        Schema::OneOf(choices) => choices.contains(&text).then(|| text.into()),
        Schema::Integer => integer(text),
        Schema::Boolean => boolean(text),
        Schema::List(_, None) if matches!(text, "" | "~") => Some(Value::Array(Vec::new())),
        Schema::List(..) | Schema::Map { .. } => None,
    }
}

/// What LLVM makes of a scalar with no tag. Quotes do not make it text.
pub(super) fn untyped(text: &str) -> Value {
    let float = || text.parse::<f64>().ok().map(Value::from);
    integer(text).or_else(|| boolean(text)).or_else(float).unwrap_or_else(|| text.into())
}

fn integer(text: &str) -> Option<Value> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', _, ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some(if digits == text { magnitude.ok()?.into() } else { 0i64.checked_sub_unsigned(magnitude.ok()?)?.into() })
}

fn boolean(text: &str) -> Option<Value> {
    let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let (yes, no) = (is_any(["true", "yes", "y", "on"]), is_any(["false", "no", "n", "off"]));
    (yes || no).then_some(yes.into())
}
