//! Makes the records and exceptions that `_reports.py` defines.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wavesmith::inspect::printable;
use wavesmith::{Diagnostic, Error, ErrorKind, Finding, Location, Site, Statistics};

pub(crate) type Object<'py> = Bound<'py, PyAny>;

fn record<'py>(py: Python<'py>, class: &str, fields: impl PyCallArgs<'py>) -> PyResult<Object<'py>> {
    py.import("wavesmith._reports")?.call_method1(class, fields)
}

fn tuple<'py>(py: Python<'py>, items: impl Iterator<Item = PyResult<Object<'py>>>) -> PyResult<Object<'py>> {
    Ok(PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

fn location<'py>(py: Python<'py>, location: Option<Location>) -> PyResult<Option<Object<'py>>> {
    location.map(|it| record(py, "Location", (it.file, it.line, it.column))).transpose()
}

/// `site` gives it a place if it has none, as in code that was compiled with debug information.
fn diagnostic<'py>(py: Python<'py>, it: &Diagnostic, site: Option<&Site>) -> PyResult<Object<'py>> {
    let place = it.location().or_else(|| site?.location());
    let report = match place.filter(|_| it.location().is_none()) {
        Some(Location { file, line, column, .. }) => format!("{}:{line}:{column}: {it}", printable(file)),
        None => it.to_string(),
    };
    record(py, "Diagnostic", (it.message(), location(py, place)?, it.is_error(), report))
}

fn site<'py>(py: Python<'py>, it: &Site) -> PyResult<Object<'py>> {
    record(py, "Site", (&it.function, it.offset, &it.instruction, location(py, it.location())?))
}

fn finding<'py>(py: Python<'py>, it: &Finding) -> PyResult<Object<'py>> {
    let other = it.other.as_ref().map(|(other, _)| site(py, other)).transpose()?;
    let (site, fix) = (site(py, &it.site)?, PyTuple::new(py, &it.fix)?);
    let (kind, severity) = (it.kind.name(), it.severity.name());
    record(py, "Finding", (kind, it.rule, &it.message, site, other, fix, it.count, severity, it.to_string()))
}

pub(crate) fn findings<'py>(py: Python<'py>, all: &[Finding]) -> PyResult<Object<'py>> {
    tuple(py, all.iter().map(|it| finding(py, it)))
}

pub(crate) fn run<'py>(py: Python<'py>, it: &Statistics, found: &[Finding]) -> PyResult<Object<'py>> {
    record(py, "Run", (it.wave_instructions, it.waves, it.elapsed.as_secs_f64(), findings(py, found)?, it.translations))
}

fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Object<'py>> {
    let class = match error.kind() {
        ErrorKind::Input => "InputError",
        ErrorKind::Request => "RequestError",
        ErrorKind::Fault => "FaultError",
        ErrorKind::Limit => "LimitError",
        _ => "Error",
    };
    let diagnostics = tuple(py, error.diagnostics().iter().map(|it| diagnostic(py, it, error.site())))?;
    let reports = diagnostics.try_iter()?.map(|it| Ok(it?.to_string())).collect::<PyResult<Vec<_>>>()?;
    let exception = record(py, class, (reports.join("\n"),))?;
    exception.setattr("diagnostics", diagnostics)?;
    exception.setattr("run", error.statistics().map(|it| run(py, it, error.findings())).transpose()?)?;
    Ok(exception)
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self, py: Python) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self, py: Python) -> PyResult<T> {
        self.or_else(|error| Err(PyErr::from_value(exception(py, &error)?)))
    }
}
