//! The unit of execution: a closure that does part or all of one instruction for a whole wave.

use crate::fault::Cause;
use crate::memory::View;
use crate::product::Workspace;
use crate::wave::Wave;

pub(crate) type Step = Box<dyn Fn(&mut Wave, &mut Context) -> Flow>;

/// Takes steps until one leaves the straight path.
#[inline(always)]
pub(crate) fn take(steps: &[Step], wave: &mut Wave, context: &mut Context) -> Flow {
    steps.iter().map(|step| step(wave, context)).find(|&flow| flow != Flow::Next).unwrap_or(Flow::Next)
}

/// What a wave does after a step. With any but `Next` and `Fault`, the step has set where the wave resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump,
    /// It has nothing to do until another wave acts.
    Yield,
    /// It waits until the barrier has completed once more than it has gone past.
    Barrier,
    End,
    /// The cause is in the [`Context`].
    Fault,
}

/// How a wave has left a block or a run.
#[derive(Clone, Copy)]
pub(crate) struct Exit {
    pub flow: Flow,
    /// If it has jumped, whether it went back.
    pub is_backward: bool,
}

/// What a step can reach besides its wave.
pub(crate) struct Context<'m> {
    pub memory: View<'m>,
    /// The LDS of the wave's workgroup.
    pub lds: Vec<u8>,
    pub barrier: Barrier,
    pub workspace: Workspace,
    /// A step has met something that translated code has no short way for.
    pub was_irregular: bool,
    pub fault: Option<(Cause, Option<usize>)>,
}

/// The barrier of the wave's workgroup.
#[derive(Clone, Copy, Default)]
pub(crate) struct Barrier {
    /// The waves that have not ended.
    pub members: u32,
    pub signals: u32,
    pub completions: u64,
}

impl Barrier {
    pub fn signal(&mut self) {
        self.signals += 1;
        self.complete_if_due();
    }

    pub fn leave(&mut self) {
        self.members -= 1;
        self.complete_if_due();
    }

    fn complete_if_due(&mut self) {
        if self.signals >= self.members {
            (self.signals, self.completions) = (0, self.completions + 1);
        }
    }
}

impl<'m> Context<'m> {
    pub fn new(memory: View<'m>) -> Self {
        let (lds, barrier, workspace, fault) = Default::default();
        Self { was_irregular: false, memory, lds, barrier, workspace, fault }
    }

    #[cold]
    #[inline(never)]
    pub fn fail(&mut self, cause: Cause, lane: Option<usize>) -> Flow {
        self.fault = Some((cause, lane));
        Flow::Fault
    }
}
