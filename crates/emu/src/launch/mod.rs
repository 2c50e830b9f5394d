//! What a dispatch asks for, and what its kernel finds when it starts.

mod abi;
mod dispatch;
mod printf;

pub(crate) use self::abi::{InitialWave, Launch, item_id};
pub use self::dispatch::{
    Dispatch, Entry, Event, FindingListener, Grid, LaunchError, Limits, Packet, Progress, Statistics, Stop,
};
pub(crate) use self::printf::Printer;
