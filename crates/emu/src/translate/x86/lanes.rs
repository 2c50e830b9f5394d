//! The loop over the lanes, which takes one octet at a time with AVX2, or two with AVX-512.

use std::ops::Range;

use super::Assembly;
use super::body::{Action, Body};
use super::encoding::{HALF, LANE, NOT_ZERO, Place, R10, RAX, SHIFT_LEFT_WIDE, W, ZERO};
use super::scalars::{self, reachable, writes};
use crate::translate::fusion::fuse;
use crate::translate::graph::{Binary, Graph, Id, Node, OCTET};
use crate::translate::terms::Width::{Narrow, Wide};
use crate::translate::terms::{Term, TermId};
use crate::translate::trace::Trace;

/// What the lanes have to do.
pub(super) struct Loop {
    /// For steps whose lanes are all active, and for any, as far as they can occur.
    full: Option<Vec<Action>>,
    partial: Option<Vec<Action>>,
    /// The terms that they read, and those that the stores after them do.
    pub terms: Vec<TermId>,
    ballots: Vec<TermId>,
    /// How many lanes it takes at a time.
    pub step: usize,
}

impl Loop {
    pub fn plan(trace: &mut Trace, has_avx512: bool) -> Self {
        let terms = &trace.registers.graph.shapes.terms;
        let is_result = reachable(terms, writes(trace).into_iter().map(|(.., value)| value).chain([trace.condition]));
        let vote = |id| if let Term::Ballot(flags) = terms[id] { Some((id, flags)) } else { None };
        let votes: Vec<_> = (0..terms.len()).filter(|&id| is_result[id]).map(TermId).filter_map(vote).collect();
        let staged = trace.stores.iter().flat_map(|store| &store.rows).enumerate();
        let mut others: Vec<_> = staged.map(|(row, &value)| (value, Action::Stage(row, value))).collect();
        others.extend(votes.iter().map(|&(ballot, flags)| (flags, Action::Vote(ballot, flags))));

        let (knows_lanes, registers) = (trace.registers.knows_lanes(), &mut trace.registers);
        let (graph, exec) = (&mut registers.graph, registers.exec.map(|exec| exec.bits));
        let mut vectors = registers.vectors.clone();
        vectors.retain(|&register, &mut value| graph.nodes[value] != Node::Vector(register));
        let Some(exec) = exec.filter(|_| !vectors.is_empty() || !others.is_empty()) else {
            return Self { full: None, partial: None, terms: Vec::new(), ballots: Vec::new(), step: OCTET };
        };
        let roots = || vectors.values().copied().chain(others.iter().map(|&(value, _)| value));
        let step = if has_avx512 && suits_pairs(graph, roots()) { 2 * OCTET } else { OCTET };
        if step > OCTET {
            fuse(graph, roots());
        }
        let is_full = graph.shapes.lanes.count_ones() as usize == span(graph).len();
        let (has_full, has_partial) = (is_full || vectors.is_empty(), !is_full || !knows_lanes);

        let mut schedule_for = |is_partial: bool| {
            let flags = is_partial.then(|| graph.spread(exec));
            let writes = vectors.iter().map(|(&register, &new)| {
                let old = graph.add(Node::Vector(register));
                let value = flags.map_or(new, |flags| graph.add(Node::Select(old, new, flags)));
                (new, Action::Write(register, value))
            });
            let results = writes.chain(others.iter().copied()).collect();
            schedule(graph, results)
        };
        let full = has_full.then(|| schedule_for(false));
        let partial = (has_partial && !(has_full && knows_lanes)).then(|| schedule_for(true));
        let nodes = full.iter().chain(&partial).flatten().flat_map(|action| action.inputs(graph));
        let is_needed = |&term: &TermId| graph.shapes.terms.as_constant(term).is_none();
        let term = |id: Id| graph.nodes[id].term().filter(|it| graph.shape(id).is_none() || is_needed(it));
        let mut terms: Vec<_> = nodes.filter_map(term).chain(trace.stores.iter().map(|store| store.pointer)).collect();
        terms.extend((!knows_lanes).then_some(exec));
        terms.sort_unstable();
        terms.dedup();
        Self { full, partial, terms, ballots: votes.into_iter().map(|(ballot, _)| ballot).collect(), step }
    }

    /// `homes` has the places of the terms. It gives those of the staging rows.
    pub fn emit(&self, out: &mut Assembly, trace: &Trace, homes: &[Option<Place>]) -> Vec<i32> {
        let rows: Vec<_> = trace.stores.iter().flat_map(|store| &store.rows).map(|_| out.new_row()).collect();
        let graph = &trace.registers.graph;
        let (span, step) = (span(graph), self.step as i32);
        let body = |out: &mut Assembly, actions: &[Action]| {
            Body::new(out, graph, span.clone(), actions, homes).emit(actions, &rows)
        };
        let each_step = |out: &mut Assembly, actions: &[Action]| {
            out.load_number(LANE, span.start as u64);
            let top = out.code.len();
            body(out, actions);
            if span.len() > self.step {
                out.with_number(Narrow, scalars::ADD, Place::Register(LANE), step);
                out.with_number(Narrow, scalars::COMPARE, Place::Register(LANE), span.end as i32);
                let again = out.jump(Some(NOT_ZERO));
                out.aim(again, top);
            }
        };
        for ballot in &self.ballots {
            out.general(Wide, &[0xc7], 0, homes[ballot.0].expect("it has a slot")); // mov
            out.code.extend([0; 4]);
        }
        match (&self.full, &self.partial, trace.registers.exec) {
            (Some(full), Some(partial), Some(exec)) => {
                out.load(Wide, R10, homes[exec.bits.0].expect("it was exported"));
                out.with_number(trace.registers.mask_width(), scalars::COMPARE, Place::Register(R10), -1);
                let if_partial = out.jump(Some(NOT_ZERO));
                each_step(out, full);
                let done = out.jump(None);
                out.land(if_partial);
                out.general(Wide, &[0x85], R10, Place::Register(R10)); // test
                let (if_none, top) = (out.jump(Some(ZERO)), out.code.len());
                out.code.push(0xf3);
                out.general(Wide, &[0x0f, 0xbc], LANE, Place::Register(R10)); // tzcnt
                out.with_number(Narrow, scalars::AND, Place::Register(LANE), -step);
                body(out, partial);
                out.load_number(RAX, (1 << step) - 1);
                out.vex(SHIFT_LEFT_WIDE, RAX, LANE, Place::Register(RAX));
                out.vex((HALF | W, 2, 0xf2), R10, RAX, Place::Register(R10)); // andn
                let again = out.jump(Some(NOT_ZERO));
                out.aim(again, top);
                [done, if_none].into_iter().for_each(|jump| out.land(jump));
            }
            (Some(actions), ..) | (_, Some(actions), _) => each_step(out, actions),
            (None, None, _) => {}
        }
        rows
    }
}

/// The lanes from the first octet that matters to the last.
fn span(graph: &Graph) -> Range<usize> {
    let lanes = graph.shapes.lanes;
    lanes.trailing_zeros() as usize / OCTET * OCTET..(lanes.ilog2() as usize / OCTET + 1) * OCTET
}

/// Whether octets can be taken in pairs, and gain by it. Hosts do three operations on octets in the time of two on pairs,
/// and a load whose octets lie apart takes one more to join them.
fn suits_pairs(graph: &Graph, roots: impl Iterator<Item = Id>) -> bool {
    let (span, is_needed) = (span(graph), graph.reachable(roots));
    if !(span.start | span.end).is_multiple_of(2 * OCTET) {
        return false;
    }
    let (mut operations, mut joins) = (0, 0);
    for node in graph.nodes.iter().zip(is_needed).filter_map(|(node, is_needed)| is_needed.then_some(*node)) {
        match node {
            Node::Load(load) => match graph.second_octet(load, span.clone()) {
                Some(distance) => joins += usize::from(distance != load.fetch.advance()),
                None => return false,
            },
            _ => operations += 1,
        }
    }
    3 * joins <= operations
}

/// Puts in order what the results depend on, each with the node that it follows. Nodes keep the order of their
/// instructions, but what only puts a load together waits until it is needed, as a kernel asks for data long before.
fn schedule(graph: &Graph, results: Vec<(Id, Action)>) -> Vec<Action> {
    fn compute(graph: &Graph, id: Id, is_done: &mut [bool], actions: &mut Vec<Action>) {
        if graph.nodes[id].inputs().next().is_some() && !std::mem::replace(&mut is_done[id], true) {
            graph.nodes[id].inputs().for_each(|input| compute(graph, input, is_done, actions));
            actions.push(Action::Compute(id));
        }
    }
    let is_needed = graph.reachable(results.iter().flat_map(|(_, action)| action.inputs(graph)));
    let mut timed = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let can_wait = matches!(node, Node::Binary(Binary::Blend(_) | Binary::Permute | Binary::PickBytes, ..));
        timed.extend((is_needed[id] && !can_wait).then_some((id, Action::Compute(id))));
    }
    timed.extend(results);
    timed.sort_by_key(|&(time, _)| time);
    let (mut is_done, mut actions) = (vec![false; graph.nodes.len()], Vec::new());
    for (_, action) in timed {
        let (Action::Compute(id) | Action::Write(_, id) | Action::Stage(_, id) | Action::Vote(_, id)) = action;
        compute(graph, id, &mut is_done, &mut actions);
        actions.extend((!matches!(action, Action::Compute(_))).then_some(action));
    }
    actions
}
