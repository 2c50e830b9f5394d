//! Locations in LDS that are used while an operation on them may still be in flight.
//!
//! A wave's own LDS instructions run in order, so there are two ways to go wrong. A copy between memory and LDS is not
//! in that order. And a barrier orders only what was done when the wave signalled it.

use std::collections::VecDeque;

use wavesmith_analysis::{OperationId, Tracker, rules};
use wavesmith_isa::Target;
use wavesmith_isa::waits::Queue;

use super::log::{FindingText, Log, WavePc};
use super::path_cache::Cursor;
use super::races::LineMask;

/// An operation on LDS that may be in flight. It has one of these for each line that it touches.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub by: WavePc,
    pub queue: Queue,
    pub id: OperationId,
    pub writes: bool,
    pub mask: LineMask,
}

impl Operation {
    fn first_shared_byte(&self, masks: &[LineMask]) -> Option<u64> {
        masks.iter().find_map(|&other| self.mask.first_shared_byte(other))
    }
}

/// One wave's operations on LDS, oldest first. Some may have finished.
#[derive(Default)]
pub(super) struct InFlight {
    own: VecDeque<Operation>,
    /// The copies between memory and LDS, for each queue that has had any.
    copies: Vec<(Queue, VecDeque<Operation>)>,
}

fn forget_done(operations: &mut VecDeque<Operation>, tracker: &Tracker) {
    let done = operations.partition_point(|operation| tracker.is_done(operation.id));
    operations.drain(..done);
}

impl InFlight {
    pub fn reset(&mut self) {
        self.own.clear();
        for (_, copies) in &mut self.copies {
            copies.clear();
        }
    }

    fn of(&mut self, queue: Queue) -> &mut VecDeque<Operation> {
        if queue == Queue::Lds {
            return &mut self.own;
        }
        let position = self.copies.iter().position(|&(other, _)| other == queue).unwrap_or_else(|| {
            self.copies.push((queue, VecDeque::new()));
            self.copies.len() - 1
        });
        &mut self.copies[position].1
    }

    /// Forgets a queue's operations. A barrier in LDS will signal their end, so no wave need wait on the counter.
    pub fn forget_queue(&mut self, queue: Queue) {
        self.of(queue).clear();
    }

    #[inline]
    pub fn add(&mut self, operation: Operation, cursor: &Cursor) {
        let operations = self.of(operation.queue);
        if operations.len() == operations.capacity() && !cursor.is_replaying() {
            forget_done(operations, &cursor.tracker);
            operations.reserve(operations.len().max(32));
        }
        operations.push_back(operation);
    }

    /// Checks an LDS access, by an instruction that waits in `queue`, against the wave's other queues.
    #[inline]
    pub fn check(
        &mut self,
        access: (WavePc, bool),
        queue: Queue,
        masks: &[LineMask],
        tracker: &Tracker,
        log: &mut Log,
    ) {
        if queue != Queue::Lds && !queue.is_asynchronous() {
            return;
        }
        for (_, copies) in self.copies.iter_mut().filter(|(own, copies)| *own != queue && !copies.is_empty()) {
            check_against(copies, access, masks, tracker, log);
        }
        // A copy into LDS has been to memory and back, so it overtakes no LDS instruction. One out of it may.
        let (_, writes) = access;
        if queue != Queue::Lds && !writes {
            check_against(&mut self.own, access, masks, tracker, log);
        }
    }
}

fn check_against(
    operations: &mut VecDeque<Operation>,
    (at, writes): (WavePc, bool),
    masks: &[LineMask],
    tracker: &Tracker,
    log: &mut Log,
) {
    forget_done(operations, tracker);
    let mut candidates = operations.iter().rev().filter(|operation| writes || operation.writes);
    let Some((earlier, byte)) = candidates.find_map(|earlier| Some((*earlier, earlier.first_shared_byte(masks)?)))
    else {
        return;
    };
    let (kind, direction) = match (earlier.queue, earlier.writes) {
        (Queue::Lds, _) => ("write", "to"),
        (_, true) => ("load", "into"),
        (_, false) => ("store", "from"),
    };
    log.report(rules::LDS_BEFORE_WAIT, at, Some(earlier.by), || FindingText {
        message: format!("this uses offset {byte} of LDS while a {kind} {direction} it may still be in flight"),
        role: format!("the {kind} is issued here"),
        fix: tracker.wait_for(earlier.id).to_vec(),
        ..FindingText::default()
    });
    // The check goes on as if the wait were there.
    let done = operations.iter().rposition(|other| other.id == earlier.id).unwrap_or(0);
    operations.drain(..=done);
}

struct UnwaitedOperation {
    operation: Operation,
    /// The count to wait for that would have finished it.
    count: u8,
    /// The barrier's completion count when the wave signalled it.
    completions: u64,
}

/// The operations that were in flight when their wave signalled the workgroup's barrier.
#[derive(Default)]
pub(super) struct UnwaitedOperations(Vec<UnwaitedOperation>);

impl UnwaitedOperations {
    pub fn reset(&mut self) {
        self.0.clear();
    }

    /// Records what a wave has in flight as it signals the barrier, which has completed `completions` times.
    pub fn signal(&mut self, in_flight: &mut InFlight, tracker: &Tracker, completions: u64) {
        self.0.retain(|unwaited| unwaited.completions + 1 >= completions);
        for operations in std::iter::once(&mut in_flight.own).chain(in_flight.copies.iter_mut().map(|(_, it)| it)) {
            forget_done(operations, tracker);
            for operations in operations.make_contiguous().chunk_by(|a, b| a.id == b.id) {
                let waits = tracker.wait_for(operations[0].id);
                let count = waits.iter().map(|inst| inst.wait()[operations[0].queue]).min().unwrap_or(0);
                self.0.extend(operations.iter().map(|&operation| UnwaitedOperation { operation, count, completions }));
            }
        }
    }

    /// Checks an access against other waves' unfinished operations. `passed` is the wave's count of barriers passed.
    #[inline]
    pub fn check(&self, (at, writes): (WavePc, bool), masks: &[LineMask], passed: u64, target: Target, log: &mut Log) {
        for UnwaitedOperation { operation, count, completions } in self.0.iter().rev() {
            if completions + 1 != passed || operation.by.wave == at.wave || !writes && !operation.writes {
                continue;
            }
            let Some(byte) = operation.first_shared_byte(masks) else { continue };
            return log.report(rules::LDS_BEFORE_WAIT, at, Some(operation.by), || {
                let kind = if operation.writes { "write" } else { "read" };
                let counter = operation.queue.counter(target);
                FindingText {
                    message: format!(
                        "this uses offset {byte} of LDS while another wave's {kind} of it may still be in flight"
                    ),
                    role: format!("the {kind} is issued here"),
                    help: Some(format!(
                        "a barrier does not wait for it; wait for `{counter}({count})` before the barrier"
                    )),
                    ..FindingText::default()
                }
            });
        }
    }
}
