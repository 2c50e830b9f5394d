//! Keeps the table of evidence in the docs true.

use std::fmt::Write;

use wavesmith_isa::{Builder, Feature, Form, Modifier, Processor, Target};
use wavesmith_semantics::Mode;
use wavesmith_semantics::evidence::{Evidence, Kind, Kinds};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/arithmetic.md");
const MARK: &str = "writes the rest of this page. -->\n";

/// The kinds of result that a processor's instructions can give.
fn kinds(processor: Processor) -> Kinds {
    let of_form = |form: &'static Form| {
        let mut builder = Builder::new(form, Target::new(processor));
        if let Some(clamp) = form.modifier(Modifier::Clamp) {
            builder.modifier(clamp, 1).ok();
        }
        Kinds::of(builder.draft(), Mode(Mode::RECORDS_EXCEPTIONS)).0
    };
    Kinds(Form::all(processor).map(of_form).fold(0, |all, kinds| all | kinds))
}

#[test]
fn the_docs_say_how_each_kind_of_result_is_known() {
    let has_evidence =
        |processor: &Processor| Kind::ALL.iter().any(|kind| kind.evidence(*processor) != Evidence::Assumed);
    let (known, others): (Vec<_>, Vec<_>) =
        Processor::all().filter(|it| it.has(Feature::Emulated)).partition(has_evidence);
    let mut columns: Vec<_> = known.iter().map(|&processor| (processor.name(), processor, kinds(processor))).collect();
    columns.push(("the others", others[0], Kinds(u16::MAX)));

    let names: Vec<_> = columns.iter().map(|&(name, ..)| name).collect();
    let mut table = format!("\n| kind | {} |\n|---|{}\n", names.join(" | "), "---|".repeat(names.len()));
    for kind in Kind::ALL {
        write!(table, "| `{}` |", kind.name()).unwrap();
        for (_, processor, kinds) in &columns {
            let cell = match kind.evidence(*processor) {
                _ if !kinds.contains(kind) => "",
                Evidence::Observed => "**observed**",
                Evidence::Model => "**model**",
                Evidence::Assumed => "assumed",
            };
            write!(table, " {cell} |").unwrap();
        }
        table.push('\n');
    }

    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (written, generated) = page.split_once(MARK).unwrap();
    match std::env::var_os("BLESS") {
        Some(_) => std::fs::write(PAGE, [written, MARK, &table].concat()).unwrap(),
        None => assert_eq!(generated, table, "docs/arithmetic.md is out of date"),
    }
}
