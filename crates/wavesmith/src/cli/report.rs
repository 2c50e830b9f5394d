//! How every command that checks reports its findings.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavesmith::{Checker, Finding, Site};

use crate::failure::{Failure, Outcome, tell};
use crate::{output, sarif};

/// How many findings are shown as text. JSON and SARIF have them all.
const MAX_SHOWN: usize = 100;

#[derive(clap::Args, Default)]
pub struct Report {
    /// Print the findings as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Also write the findings to this file as SARIF
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Silence a rule or a kind of finding; `check --rules` lists them
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub allow: Vec<String>,
}

impl Report {
    pub fn takes_stdout(&self) -> bool {
        self.json || self.sarif.as_deref() == Some(Path::new("-"))
    }

    /// A checker that silences what the flags say. This refuses bad flags, so call it before any long work.
    pub fn checker(&self) -> Outcome<Checker> {
        match self.sarif.as_deref() {
            Some(path) if path == Path::new("-") && self.json => {
                return Err(Failure::usage("`--json` and `--sarif -` cannot both go to stdout"));
            }
            path => path.map_or(Ok(()), output::check)?,
        }
        Ok(self.allow.iter().try_fold(Checker::new(), |checker, name| checker.allow(name))?)
    }

    /// Reports the findings in `input` that are not silenced, and fails if there are any.
    pub fn deliver(&self, input: &Path, findings: &[Finding]) -> Outcome {
        self.deliver_with(input, findings, json!({}))
    }

    /// The same, with further members for the JSON object.
    pub fn deliver_with(&self, input: &Path, findings: &[Finding], mut members: Value) -> Outcome {
        let checker = self.checker()?;
        let findings: Vec<_> = findings.iter().filter(|finding| !checker.allows(finding)).collect();
        if self.json {
            members["findings"] = findings.iter().copied().map(to_json).collect();
            output::print(output::json(&members).as_bytes())?;
        } else {
            findings.iter().take(MAX_SHOWN).for_each(|finding| tell(finding.to_coloured_string()));
            match findings.len() {
                0 | 1 => {}
                count @ ..=MAX_SHOWN => tell(format!("{count} findings")),
                count => {
                    tell(format!("{count} findings, of which these are the first {MAX_SHOWN}; `--json` gives all"))
                }
            }
        }
        if let Some(path) = &self.sarif {
            output::write(path, output::json(&sarif::log(input, &findings)).as_bytes())?;
        }
        if findings.is_empty() { Ok(()) } else { Err(Failure::SILENT) }
    }
}

pub fn to_json(finding: &Finding) -> Value {
    let other = finding.other.as_ref().map(|(site, role)| with_site(json!({"message": role}), site));
    let head = json!({"kind": finding.kind.name(), "rule": finding.rule, "message": finding.message});
    let mut whole = with_site(head, &finding.site);
    whole["other"] = other.into();
    whole["fix"] = finding.fix.clone().into();
    whole["help"] = finding.help.clone().into();
    whole["count"] = finding.count.into();
    whole
}

pub fn with_site(mut object: Value, site: &Site) -> Value {
    let (location, witness) = (site.location(), site.witness);
    let members = [
        ("file", json!(location.map(|it| it.file))),
        ("line", json!(location.map(|it| it.line))),
        ("column", json!(location.map(|it| it.column))),
        ("code_object", json!(site.code_object)),
        ("function", json!(site.function)),
        ("address", json!(site.address)),
        ("offset", json!(site.offset)),
        ("instruction", json!(site.instruction)),
        ("workgroup", json!(witness.map(|it| it.workgroup))),
        ("wave", json!(witness.map(|it| it.wave))),
        ("lane", json!(witness.and_then(|it| it.lane))),
    ];
    members.into_iter().for_each(|(key, value)| object[key] = value);
    object
}
