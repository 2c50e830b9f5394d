//! Memory, in three layers.
//!
//! - [`Pages`] are addresses of the host's that the runtime has taken. A [`Backing`] is a file in memory that can be
//!   put behind them, more than once or in more than one process.
//! - A [`Mapped`] range is host memory together with each GPU's rights to it. A GPU's address for it is the host's.
//! - `allocations`, `virtual_memory` and `svm` are the three ways in which a program asks for those.

mod allocations;
mod backing;
mod copy;
mod faults;
mod mapped;
mod pageable;
mod pages;
pub mod svm;
mod virtual_memory;

pub use self::allocations::{Allocations, FreeCallback, Origin};
pub use self::backing::{Backing, IpcHandle};
pub use self::copy::{Strides, Transfer};
pub use self::faults::PageFaults;
pub use self::mapped::{Mapped, Rights};
pub use self::pageable::Pageable;
pub use self::pages::{HUGE_PAGE, HostBytes, PAGE, Pages};
pub use self::virtual_memory::VirtualMemory;
