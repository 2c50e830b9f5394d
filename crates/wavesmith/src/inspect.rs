//! What the debugger, the trace and the profile need of a launch. None of this is part of the API.

use wavesmith_emu::{Dispatch, Event, LaunchError, Memory, Statistics};
pub use wavesmith_inspect::printable;

/// A launch whose program and arguments are in memory.
pub struct Ready<'a> {
    pub dispatch: Dispatch<'a>,
    pub memory: &'a Memory<'a>,
    /// The bytes of each explicit argument, as far as they can be told apart.
    pub arguments: Vec<&'a [u8]>,
    pub report: &'a mut dyn FnMut(Event),
}

impl Ready<'_> {
    pub fn run(self) -> Result<Statistics, LaunchError> {
        self.dispatch.run(self.memory, self.report)
    }
}
