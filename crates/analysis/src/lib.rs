//! What can be known about machine code without running it.
//!
//! One state machine follows what a wave has in flight and which hazards are open. [`check`] runs it over every path
//! of a code object, [`protect`] over a compiler's blocks to insert what is missing,
//! and a [`Tracker`] runs it along the one path that a wave takes.

mod addresses;
mod breach;
mod check;
mod code;
mod conditions;
mod errata;
mod feasible;
mod finding;
mod flow;
mod paths;
mod protect;
mod references;
mod resources;
pub mod rules;
mod scoreboard;
mod state;
mod surplus;
mod text;
mod tracker;
mod values;
mod window;

pub use breach::Breach;
pub use check::{Report, check, strength};
pub use errata::erratum;
pub use finding::{Finding, Kind, Party, Witness};
pub use protect::{Block, Repair, Start, protect, protect_reaching};
pub use references::{Reach, Reference, References, references};
pub use resources::Budget;
pub use scoreboard::OperationId;
pub use surplus::{Surplus, surplus};
pub use text::decode;
pub use tracker::{Step, Tracker};
