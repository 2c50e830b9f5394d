//! Which line of source each instruction came from.

use foldhash::HashMap;
use wavesmith_diagnostics::Span;
use wavesmith_object::Object;

use crate::source::Location;

#[derive(Clone, Debug, Default)]
pub struct LineTable(HashMap<(usize, u64), Span>);

impl LineTable {
    pub(super) fn record(&mut self, location: Location, span: Span) {
        self.0.insert((location.section, location.offset), span);
    }

    /// The source of the instruction at an address of the linked object.
    pub fn find(&self, object: &Object, address: u64) -> Option<&Span> {
        self.0.get(&object.locate(address)?)
    }
}
