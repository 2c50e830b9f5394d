//! Writes metadata as YAML that both this assembler and LLVM's read back unchanged.

use super::Value;
use super::yaml::untyped;

pub fn to_yaml(metadata: &Value) -> String {
    let mut out = String::from("---");
    emit(metadata, 0, false, &mut out);
    out + "\n...\n"
}

/// `after_dash` lets the first entry of a map share the line of its list item.
fn emit(value: &Value, indent: usize, after_dash: bool, out: &mut String) {
    let is_nested = |value: &Value| value.is_map() || value.is_array();
    let new_line = format!("\n{:indent$}", "");
    match value {
        Value::Map(entries) if !entries.is_empty() => {
            for (at, (key, value)) in entries.iter().enumerate() {
                *out += if after_dash && at == 0 { " " } else { &new_line };
                *out += &key.as_str().map_or_else(|| inline(key), quoted);
                out.push(':');
                emit(value, indent + 2, false, out);
            }
        }
        Value::Array(items) if items.iter().any(|item| is_nested(item) || item.is_str()) => {
            for item in items {
                *out += &new_line;
                out.push('-');
                emit(item, indent + 2, true, out);
            }
        }
        _ => *out += &format!(" {}", inline(value)),
    }
}

fn inline(value: &Value) -> String {
    match (value, value.as_str()) {
        (_, Some(text)) if untyped(text) != *value => format!("!str {}", quoted(text)),
        (_, Some(text)) => quoted(text),
        (Value::Array(items), _) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        (Value::Map(_), _) => "{}".into(),
        (Value::F64(number), _) => format!("{number:?}"),
        _ => value.to_string(),
    }
}

/// Quotes text unless it is plainly safe, both in YAML and from the assembler's comment syntax.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._- ".contains(c);
    if text.chars().all(is_plain) && !text.is_empty() && !text.starts_with([' ', '-']) && !text.ends_with(' ') {
        return text.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\x{:02x}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
