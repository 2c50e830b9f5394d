//! `run --profile`: counts from a run, set beside the code.
//!
//! `count` gathers them with the models in `traffic`, and `flow` adds what the code alone says. `page` lays it all out,
//! with the drawings in `figures`.

mod count;
mod figures;
mod flow;
mod occupancy;
mod page;
mod traffic;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::json;
use wavesmith::inspect::{Code, SourceLine};
use wavesmith::{Error, Finding};
use wavesmith_emu::Grid;
use wavesmith_isa::waits::Wait;
use wavesmith_isa::{Inst, Op, Trait};

pub use self::count::Tally;
use self::count::{Counts, Traffic};
use self::flow::Block;
use self::occupancy::Occupancy;
use self::traffic::Cost;
use crate::report;
use crate::waves::{counted, thousands};

/// Of the JSON. It goes up if a member is removed or changes its meaning.
const VERSION: u32 = 1;

/// One instruction.
pub struct Row {
    address: u64,
    inst: Inst,
    text: String,
    line: Option<SourceLine>,
    counts: Counts,
    /// Just before it, for each of [`flow::FILES`].
    live: [u32; 3],
}

pub struct Profile<'a, 'm> {
    pub code: &'a Code<'m>,
    pub grid: Grid,
    pub waves: u64,
    /// In the order of the code.
    pub rows: Vec<Row>,
    pub blocks: Vec<Block>,
    pub occupancy: Option<Occupancy>,
    /// Why the run ended early.
    pub stop: Option<&'a Error>,
    /// `None` unless the run was checked.
    pub findings: Option<Vec<&'a Finding>>,
}

fn class(inst: &Inst) -> &'static str {
    use Op::*;
    let idles =
        matches!(inst.op(), SNop | SSleep | SDelayAlu | SWaitAlu | SClause | SBarrier | SBarrierSignal | SBarrierWait);
    match () {
        () if inst.is(Trait::Matrix) => "matrix",
        () if inst.is(Trait::Ds) => "LDS",
        () if inst.is(Trait::Vmem) => "vector memory",
        () if inst.is(Trait::Smem) => "scalar memory",
        () if inst.is(Trait::Vector) => "vector ALU",
        () if inst.is(Trait::Branch) || inst.is(Trait::EndsBlock) => "control flow",
        () if idles || inst.wait() != Wait::NONE => "waits",
        () => "scalar ALU",
    }
}

fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part == 0 || part == whole || (9.95..99.5).contains(&share) => format!("{share:.0}%"),
        share => format!("{:.1}%", share.clamp(0.1, 99.9)),
    }
}

/// As `1.25×` or `32×`.
fn times(cost: Cost) -> String {
    let ratio = cost.ratio().max(if cost.excess() > 0 { 1.01 } else { 1.0 });
    let digits = format!("{ratio:.*}", if ratio < 10.0 { 2 } else { 1 });
    format!("{}×", digits.trim_end_matches('0').trim_end_matches('.'))
}

impl<'a, 'm> Profile<'a, 'm> {
    pub fn new(code: &'a Code<'m>, tally: Tally, (grid, dynamic_lds): (Grid, u32), waves: u64) -> Self {
        let mut counts = tally.into_counts();
        let found = flow::explore(code, counts.keys().copied().chain([code.entry()]).collect());
        let row = |(address, inst)| {
            let (text, counts) = (code.text(address, &inst), counts.remove(&address).unwrap_or_default());
            Row { address, inst, text, line: code.line(address), counts, live: [0; 3] }
        };
        let mut rows: Vec<_> = found.into_iter().map(row).collect();
        let blocks = flow::blocks(&rows, code.entry());
        flow::count_live(&mut rows, &blocks);
        let occupancy = Occupancy::of(code, grid.group.iter().product(), dynamic_lds);
        Self { code, grid, waves, rows, blocks, occupancy, stop: None, findings: None }
    }

    fn executions(&self) -> u64 {
        self.rows.iter().map(|row| row.counts.executions).sum()
    }

    /// In vector instructions, those that were active and those that could have been.
    fn lanes(&self) -> (u64, u64) {
        let vectors = || self.rows.iter().filter(|row| row.inst.is(Trait::Vector)).map(|row| &row.counts);
        let lanes = u64::from(self.code.target.wave_size.lanes());
        (vectors().map(|counts| counts.lanes).sum(), vectors().map(|counts| counts.executions * lanes).sum())
    }

    /// The executions for each key that has any, from the most down.
    fn ranked<'s, K: Ord>(&'s self, key: impl Fn(&'s Row) -> Option<K>) -> Vec<(K, u64)> {
        let mut sums = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.counts.executions > 0) {
            key(row).into_iter().for_each(|key| *sums.entry(key).or_default() += row.counts.executions);
        }
        let mut ranked = Vec::from_iter(sums);
        ranked.sort_by_key(|&(_, sum)| Reverse(sum));
        ranked
    }

    fn mix(&self) -> Vec<(&'static str, u64)> {
        self.ranked(|row| Some(class(&row.inst)))
    }

    /// The total of one kind of traffic, and the rows that have any, from the most wasteful down.
    fn traffic(&self, kind: fn(&Counts) -> &Traffic) -> (Cost, Vec<&Row>) {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| kind(&row.counts).total.actual > 0).collect();
        rows.sort_by_key(|row| Reverse((kind(&row.counts).total.excess(), kind(&row.counts).total.actual)));
        (rows.iter().fold(Cost::default(), |sum, row| sum + kind(&row.counts).total), rows)
    }

    fn place(&self, row: &Row) -> String {
        row.line.as_ref().map_or_else(|| self.code.position(row.address), SourceLine::to_string)
    }

    /// For the terminal.
    pub fn summary(&self) -> String {
        let (all, (active, lanes)) = (self.executions(), self.lanes());
        let mix: Vec<_> = self.mix().iter().map(|(class, count)| format!("{} {class}", percent(*count, all))).collect();
        let (name, target, waves) = (self.code.name(), self.code.target, counted(self.waves, "wave"));
        let mut lines =
            vec![format!("{name} on {target}: {} in {waves} (counts, not cycles)", counted(all, "instruction"))];
        let mut add = |heading: &str, text: String| lines.push(format!("  {heading:13}{text}"));
        add("mix", mix.join(", "));
        if lanes > 0 {
            add("active lanes", percent(active, lanes));
        }
        let kinds = [("LDS passes", self.traffic(|it| &it.passes)), ("cache lines", self.traffic(|it| &it.lines))];
        for (heading, (total, rows)) in kinds.iter().filter(|(_, (total, _))| total.actual > 0) {
            let (actual, least) = (thousands(total.actual), thousands(total.least));
            add(
                heading,
                match total.excess() {
                    0 => format!("{actual}, the least possible"),
                    _ => format!("{actual} where {least} would do; worst at {}: {}", self.place(rows[0]), rows[0].text),
                },
            );
        }
        if let Some(Occupancy { waves, slots, limit, .. }) = &self.occupancy {
            let limit = limit.map(|limit| format!(", limited by {limit}")).unwrap_or_default();
            add("occupancy", format!("{waves} of {slots} waves on a SIMD{limit}"));
        }
        lines.join("\n")
    }

    pub fn to_json(&self) -> String {
        let cost = |Cost { actual, least }| json!({"actual": actual, "least": least});
        let row = |Row { address, inst, text, line, counts, live: [vgprs, agprs, sgprs] }: &Row| {
            json!({
                "address": address,
                "file": line.as_ref().map(|line| &line.file.name),
                "line": line.as_ref().map(|line| line.number),
                "instruction": text,
                "executions": counts.executions,
                "active_lanes": inst.is(Trait::Vector).then_some(counts.lanes),
                "lds_passes": cost(counts.passes.total),
                "cache_lines": cost(counts.lines.total),
                "live": {"vgprs": vgprs, "agprs": agprs, "sgprs": sgprs},
            })
        };
        let whole = json!({
            "format": "wavesmith-profile",
            "version": VERSION,
            "kernel": self.code.kernel.name(),
            "target": self.code.target.to_string(),
            "finished": self.stop.is_none(),
            "waves": self.waves,
            "wave_instructions": self.executions(),
            "lds_passes": cost(self.traffic(|it| &it.passes).0),
            "cache_lines": cost(self.traffic(|it| &it.lines).0),
            "occupancy": self.occupancy.as_ref().map(|occupancy| occupancy.waves),
            "findings": self.findings.as_ref().map(|all| Vec::from_iter(all.iter().copied().map(report::to_json))),
            "instructions": Vec::from_iter(self.rows.iter().map(row)),
        });
        format!("{whole}\n")
    }
}
