//! The emulator.
//!
//! A [`Program`] is loaded into a [`Memory`], and a [`Dispatch`] runs one of its kernels. `schedule` deals workgroups
//! out to threads and lets waves take turns. `code` makes a `block` when a wave first reaches it, and `lower` turns each
//! instruction into steps, each of which does its work for the whole wave. Hot code goes to `translate`. `observe` takes
//! the same steps under someone's eye, such as that of `check`, or through `spectate` that of a trace or a profile.
//! `session` runs them for a debugger.

mod access;
mod block;
mod check;
mod clearing;
mod code;
mod data_share;
mod dispatch;
mod fault;
mod inspect;
mod lanewise;
mod liveness;
mod lower;
mod memory;
mod observe;
mod printf;
mod product;
mod program;
mod schedule;
mod session;
mod spectate;
mod start;
mod step;
mod translate;
mod vectors;
mod wave;

pub use access::Action;
pub use dispatch::{
    Dispatch, Entry, Event, FindingListener, Grid, LaunchError, Limits, Packet, Progress, Statistics, Stop, Translation,
};
pub use fault::{Cause, Fault, Intent};
pub use inspect::{Contact, Place, WaveId, WaveView};
pub use memory::{Mapping, Memory, Neighbour, PRIVATE_APERTURE, Pager, SHARED_APERTURE, Signal};
pub use program::Program;
pub use session::{Session, WaveState};
pub use spectate::{Audience, Sequel, Spectator};
pub use vectors::VectorUnit;
