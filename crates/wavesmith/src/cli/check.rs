//! `check`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavesmith::{Checked, Checker, Rule};

use crate::failure::{Failure, Outcome, tell};
use crate::input::Input;
use crate::output;
use crate::report::{self, Report};

const EXAMPLES: &str = "\
Examples:
  wavesmith check kernel.s --mcpu gfx942
  wavesmith check kernel.s --fix -o fixed.s
  wavesmith check librocrand.so --allow resource --sarif findings.sarif";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("path", |path| path.required(false).default_value_if("rules", "true", "-").required_unless_present("rules")))]
pub struct Check {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    report: Report,
    /// Insert the missing waits and nops into the source
    #[arg(long)]
    fix: bool,
    /// Write the fixed source here, and leave the input as it is
    #[arg(short, value_name = "OUT", requires = "fix")]
    output: Option<PathBuf>,
    /// Also list the waits and nops that are stronger than needed
    #[arg(long, conflicts_with = "fix")]
    surplus: bool,
    /// List the rules and their sources, and check nothing
    #[arg(long, exclusive = true)]
    rules: bool,
}

impl Check {
    pub fn execute(self) -> Outcome {
        if self.rules {
            let line = |rule: &Rule| format!("{:30} {:14} {}\n", rule.name, rule.kind.name(), rule.sources.join("; "));
            return output::print(Rule::all().iter().map(line).collect::<String>().as_bytes());
        }
        let checker = self.report.checker()?;
        if self.fix {
            return self.mend(&checker);
        }
        let modules = self.input.load_all(|options| options.relocatable(true))?;
        let (mut findings, mut surplus, mut instructions) = (Vec::new(), Vec::new(), 0);
        for module in &modules {
            let checked = checker.check(module)?;
            warn(&checked);
            if modules.len() > 1 && !self.report.json && !checked.findings.is_empty() {
                tell(format!("code object {} ({}) has findings", module.index(), module.target()));
            }
            findings.extend(checked.findings);
            instructions += checked.instructions;
            if self.surplus {
                surplus.extend(checker.surplus(module)?);
            }
        }
        let mut members = json!({"instructions": instructions});
        if self.surplus && self.report.json {
            members["surplus"] =
                surplus.iter().map(|it| report::with_site(json!({"enough": it.enough}), &it.site)).collect();
        } else {
            surplus.iter().for_each(|it| tell(it.to_coloured_string()));
        }
        self.report.deliver_with(&self.input.path, &findings, members)
    }

    fn mend(&self, checker: &Checker) -> Outcome {
        let destination = self.output.as_deref().unwrap_or(&self.input.path);
        if destination == Path::new("-") && self.report.json {
            return Err(Failure::usage("`--json` and `-o -` cannot both go to stdout"));
        }
        let fixed = checker.fix(&self.input.path, &self.input.options()?)?;
        warn(&fixed.rest);
        if !fixed.rest.findings.is_empty() {
            // Nothing is written, so the lines must be those of the input.
            let checked = checker.check(&self.input.load(None, |options| options.relocatable(true))?)?;
            let rules: Vec<_> = fixed.rest.findings.iter().map(|finding| finding.rule).collect();
            let outcome = self.report.deliver_with(&self.input.path, &checked.findings, json!({"fixed": []}));
            tell(format!(
                "nothing was written, as `--fix` cannot mend this input's `{}`; mend or `--allow` it",
                rules[0]
            ));
            return outcome.and(Err(Failure::SILENT));
        }
        if self.output.is_some() || !fixed.mended.is_empty() {
            output::write(destination, &fixed.source)?;
        }
        for finding in fixed.mended.iter().filter(|_| !self.report.json) {
            let place = finding.site.location().map(|it| format!("{}:{}: ", it.file, it.line)).unwrap_or_default();
            tell(format!("{place}inserted `{}` [{}]", finding.fix.join("` and `"), finding.rule));
        }
        let mended: Value = fixed.mended.iter().map(report::to_json).collect();
        self.report.deliver_with(&self.input.path, &[], json!({"fixed": mended}))
    }
}

fn warn(checked: &Checked) {
    checked.warnings.iter().for_each(|warning| tell(warning.to_coloured_string()));
}
