//! Findings in SARIF 2.1.0, which code review tools and editors read.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use wavesmith::{Finding, Rule, Site};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(input: &Path, findings: &[&Finding]) -> Value {
    let rules = Rule::all().into_iter().filter(|rule| findings.iter().any(|finding| finding.rule == rule.name));
    let describe = |rule: Rule| {
        let short = format!("{}: {}", rule.kind, rule.name.replace('-', " "));
        let full = format!("A finding of the kind {}. Source: {}.", rule.kind, rule.sources.join("; "));
        let help = format!("Each finding says what to change. `--allow {}` silences the rule.", rule.name);
        json!({
            "id": rule.name,
            "shortDescription": {"text": short},
            "fullDescription": {"text": full},
            "help": {"text": help},
            "properties": {"tags": [rule.kind.name()]},
        })
    };
    let driver = json!({"name": "wavesmith", "version": env!("CARGO_PKG_VERSION"), "rules": rules.map(describe).collect::<Value>()});
    let results: Value = findings.iter().map(|finding| result(input, finding)).collect();
    let run = json!({"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results});
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn result(input: &Path, finding: &Finding) -> Value {
    let fix = (!finding.fix.is_empty()).then(|| format!("insert `{}` before it", finding.fix.join("` and `")));
    let witness = finding.site.witness.map(|witness| format!("first in {witness}"));
    let parts: Vec<_> =
        [Some(finding.message.clone()), witness, fix, finding.help.clone()].into_iter().flatten().collect();
    let related = finding.other.iter().map(|(site, role)| {
        let mut related = location(input, site);
        related["message"] = message(role);
        related
    });
    json!({
        "ruleId": finding.rule,
        "level": "error",
        "message": message(&parts.join("; ")),
        "locations": [location(input, &finding.site)],
        "relatedLocations": related.collect::<Value>(),
        "occurrenceCount": finding.count,
    })
}

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn location(input: &Path, site: &Site) -> Value {
    let artifact = |file: &str| {
        let scheme = if file.starts_with('/') { "file://" } else { "" };
        json!({"uri": format!("{scheme}{}", utf8_percent_encode(file, ESCAPED))})
    };
    let physical = match site.location() {
        Some(it) => {
            json!({"artifactLocation": artifact(it.file), "region": {"startLine": it.line, "startColumn": it.column}})
        }
        None => {
            json!({"artifactLocation": artifact(&input.to_string_lossy()), "address": {"absoluteAddress": site.address}})
        }
    };
    json!({"physicalLocation": physical, "logicalLocations": [{"name": site.function, "kind": "function"}]})
}
