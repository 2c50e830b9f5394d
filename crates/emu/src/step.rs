//! The unit of execution: a closure that does part or all of one instruction for a whole wave.

use crate::fault::Cause;
use crate::memory::View;
use crate::wave::Wave;

pub(crate) type Step = Box<dyn Fn(&mut Wave, &mut Context) -> Flow>;

/// What a wave does after a step. With any but `Next` and `Fault`, the step has set where the wave resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump,
    /// It has nothing to do until another wave acts.
    Yield,
    Barrier,
    End,
    /// The cause is in the [`Context`].
    Fault,
}

/// What a step can reach besides its wave.
pub(crate) struct Context<'m> {
    pub memory: View<'m>,
    /// The LDS of the wave's workgroup.
    pub lds: Vec<u8>,
    pub fault: Option<(Cause, Option<usize>)>,
}

impl Context<'_> {
    #[cold]
    pub fn fail(&mut self, cause: Cause, lane: Option<usize>) -> Flow {
        self.fault = Some((cause, lane));
        Flow::Fault
    }
}
