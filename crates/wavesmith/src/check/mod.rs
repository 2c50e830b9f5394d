//! Finds defects without running the code.

mod finding;
mod fix;
mod insertion;
pub(crate) mod places;
mod surplus;

use std::borrow::Cow;
use std::path::Path;

use wavesmith_analysis as analysis;
use wavesmith_diagnostics::{self as diagnostics, Severity};
use wavesmith_isa::Inst;
use wavesmith_isa::hazards::Rulebook;
use wavesmith_object::{self as object, Definition, Object, SectionFlags};

pub use self::finding::{Finding, FindingKind, Site, Witness};
pub use self::fix::Fixed;
use self::places::Places;
pub use self::surplus::Surplus;
use crate::{Diagnostic, Error, ErrorKind, Module, Options};

const MAX_WARNINGS: usize = 20;

/// Finds missing waits, hazards and overdrawn resources in every kernel and function of a module.
///
/// ```
/// use wavesmith::{Checker, Module, Options};
///
/// let source = "
///     global_load_dword v1, v0, s[0:1]
///     v_mov_b32 v2, v1
///     s_endpgm
/// ";
/// let module = Module::assemble(source, &Options::new().target("gfx900".parse()?))?;
/// let findings = Checker::new().check(&module)?.findings;
/// assert_eq!(findings[0].site.location().unwrap().line, 3);
/// assert_eq!(findings[0].fix, ["s_waitcnt vmcnt(0)"]);
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Checker {
    allowed: Vec<&'static str>,
}

/// What a [`Checker`] has found in one module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// In the order of the code.
    pub findings: Vec<Finding>,
    /// What kept some of the code from being checked.
    pub warnings: Vec<Diagnostic>,
    /// How many instructions can be reached.
    pub instructions: usize,
}

/// Something that a [`Finding`] can break.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rule {
    /// The name by which it is silenced.
    pub name: &'static str,
    /// The kind of its findings.
    pub kind: FindingKind,
    /// Where it is laid down.
    pub sources: Vec<&'static str>,
}

impl Rule {
    /// Every rule, for reading code and for running it.
    pub fn all() -> Vec<Self> {
        let mut rules: Vec<Self> = Vec::new();
        for analysis::rules::Rule { name, kind, source } in analysis::rules::all() {
            match rules.iter_mut().find(|rule| rule.name == name) {
                Some(rule) if rule.sources.contains(&source) => {}
                Some(rule) => rule.sources.push(source),
                None => rules.push(Self { name, kind: FindingKind::new(kind), sources: vec![source] }),
            }
        }
        rules
    }
}

/// A module's object with addresses, and its kernels.
struct Linked<'a> {
    object: Cow<'a, Object>,
    kernels: Vec<object::Kernel>,
}

impl<'a> Linked<'a> {
    /// What another file would define is put at address 0, where there is no code to follow.
    fn new(module: &'a Module) -> Result<Self, Error> {
        let mut object = Cow::Borrowed(&module.object);
        if !Rulebook::covers(object.target) {
            return Err(module.bad_input(format!("the checker does not know the rules of {}", object.target.processor)));
        }
        if !object.linked {
            let mut loose = object.into_owned();
            for symbol in &mut loose.symbols {
                if matches!(symbol.definition, Definition::Undefined | Definition::Lds { .. }) {
                    symbol.definition = Definition::Absolute(0);
                }
            }
            object = Cow::Owned(loose.link().map_err(|error| module.bad_input(error))?);
        }
        Ok(Self { kernels: object.kernels().map_err(|error| module.bad_input(error))?, object })
    }
}

/// Refuses to call a module clean if nothing in it was read.
fn report_on(module: &Module, object: &Object, kernels: &[object::Kernel]) -> Result<analysis::Report, Error> {
    let report = analysis::check(object, kernels);
    let has_code = object.sections.iter().any(|section| section.flags.has(SectionFlags::CODE) && section.size() > 0);
    if report.instructions == 0 && (has_code || !kernels.is_empty() || !module.is_embedded) {
        return Err(module.bad_input("no instruction was found in it, so nothing was checked"));
    }
    Ok(report)
}

impl Checker {
    /// One that reports everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Silences a [`Rule`], or a whole [`FindingKind`], by its name.
    pub fn allow(mut self, name: &str) -> Result<Self, Error> {
        let names = || analysis::rules::all().flat_map(|rule| [rule.name, FindingKind::new(rule.kind).name()]);
        let Some(known) = names().find(|known| *known == name) else {
            let nearest = diagnostics::nearest(name, names()).map(|nearest| format!("did you mean `{nearest}`?"));
            let help = nearest.unwrap_or("`wavesmith check --rules` lists them".into());
            let error = diagnostics::Diagnostic::error(format!("there is no rule or kind `{name}`")).with_help(help);
            return Err(Error::new(ErrorKind::Request, [error]));
        };
        self.allowed.push(known);
        Ok(self)
    }

    /// Whether it silences a finding, which may come from a run.
    pub fn allows(&self, finding: &Finding) -> bool {
        self.allowed.contains(&finding.rule) || self.allowed.contains(&finding.kind.name())
    }

    /// Checks a module, which may be relocatable. It is an error if there is no instruction to check, unless the module
    /// is one of several in its file and has no code at all.
    pub fn check(&self, module: &Module) -> Result<Checked, Error> {
        let Linked { object, kernels } = Linked::new(module)?;
        let report = report_on(module, &object, &kernels)?;
        Ok(self.present(report, &Places::new(&object, &module.lines), module.index(), |_, _| {}))
    }

    /// The waits and nops of a module that are stronger than needed, in the order of the code.
    pub fn surplus(&self, module: &Module) -> Result<Vec<Surplus>, Error> {
        let Linked { object, kernels } = Linked::new(module)?;
        Ok(surplus::fold(&Places::new(&object, &module.lines), module.index(), analysis::surplus(&object, &kernels)))
    }

    /// Inserts the waits and nops that an assembly file lacks. The file itself is left as it is.
    ///
    /// ```no_run
    /// use wavesmith::{Checker, Options};
    ///
    /// let fixed = Checker::new().fix("kernel.s", &Options::new())?;
    /// if fixed.rest.findings.is_empty() {
    ///     std::fs::write("kernel.s", fixed.source)?;
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fix(&self, path: impl AsRef<Path>, options: &Options) -> Result<Fixed, Error> {
        fix::fix(self, path.as_ref(), options)
    }

    /// `observe` sees each finding before it is folded, with its fix.
    fn present(
        &self,
        report: analysis::Report,
        places: &Places,
        code_object: usize,
        mut observe: impl FnMut(&Finding, &[Inst]),
    ) -> Checked {
        let findings = report.findings.into_iter().filter_map(|found| {
            let fix = found.fix.clone();
            let finding = Finding::new(places, code_object, found).filter(|finding| !self.allows(finding))?;
            observe(&finding, &fix);
            Some(finding)
        });
        let warning = |&address: &u64| {
            let (start, name, _) = places.function(address);
            let place = format!("{}+{:#x}", diagnostics::printable(name), address - start);
            let message = format!("only a run shows where the jump at {place} goes; `run --check` follows it");
            Diagnostic(diagnostics::Diagnostic::new(Severity::Warning, message))
        };
        let warnings = report.unfollowed.iter().take(MAX_WARNINGS).map(warning).collect();
        Checked { findings: Finding::fold(findings), warnings, instructions: report.instructions }
    }
}
