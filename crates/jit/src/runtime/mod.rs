//! Keeps generated code, and runs it.
#![expect(unsafe_code, reason = "generated code, and the memory that it lies in and works on")]

mod arena;
mod frame;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use self::arena::Arena;
pub use self::frame::Frame;
pub(crate) use self::frame::layout;
use crate::ir::{ExitId, ROW_WORDS};

/// The start of a function, in the arena that made it.
#[derive(Clone, Copy, Debug)]
pub struct Code(usize);

/// Where other functions go on to, which can be changed while they run. It starts out leading nowhere.
#[derive(Debug, Default)]
pub struct Link(AtomicUsize);

impl Link {
    pub fn get(&self) -> Option<Code> {
        Some(self.0.load(Ordering::Acquire)).filter(|&address| address != 0).map(Code)
    }

    pub fn set(&self, code: Option<Code>) {
        self.0.store(code.map_or(0, |code| code.0), Ordering::Release);
    }

    pub(crate) fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }
}

/// A place where code leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub exit: ExitId,
    /// Present if it is in a loop.
    pub undo: Option<Undo>,
}

/// The rows that a loop saves, which are `count` of the function's from the `first` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Undo {
    pub first: usize,
    pub count: usize,
    /// How many of them the current chunk has saved by this point.
    pub done: usize,
}

/// What a function points at as it leaves.
struct ExitTable<T> {
    exits: Vec<T>,
    sites: Vec<Site>,
    saved_rows: Vec<u16>,
    chunk_lanes: u32,
}

/// What code works on.
pub struct State {
    pub scalars: *mut u32,
    pub rows: *mut [u32; ROW_WORDS],
    /// For every call.
    pub arguments: [*mut (); 2],
    pub fuel: u64,
    /// See [`Edge::at_reserve`](crate::Edge::at_reserve).
    pub reserve: u64,
}

pub struct Outcome<'a, T> {
    pub exit: &'a T,
    /// What the call gave, if the exit is a call's.
    pub status: u32,
    pub fuel: u64,
}

/// What the host's registers hold when code has left.
struct Registers<T> {
    table: usize,
    site: u32,
    status: u32,
    fuel: u64,
    lane: u32,
    active: u64,
    exits: PhantomData<T>,
}

impl Code {
    /// Runs this function, and those that it is linked to, until one leaves.
    ///
    /// # Safety
    ///
    /// Those functions must all be from one `Arena<T>` that lasts for `'a`. The state must be valid for every scalar and
    /// row that they name, and each call must be safe with its arguments. The frame and its windows must be valid, and
    /// only those calls may use the frame meanwhile.
    #[inline(always)]
    pub unsafe fn run<'a, T>(self, state: State, frame: *mut u8) -> Outcome<'a, T> {
        // SAFETY: the caller's promise. The code gives a pointer to its own table, which the arena keeps.
        unsafe {
            frame.offset(layout::ARGUMENTS as isize).cast::<[*mut (); 2]>().write(state.arguments);
            frame.offset(layout::RESERVE as isize).cast::<u64>().write(state.reserve);
            let registers = self.enter::<T>(&state, frame);
            let table = &*std::ptr::with_exposed_provenance::<ExitTable<T>>(registers.table);
            let site = &table.sites[registers.site as usize];
            if let Some(undo) = &site.undo {
                restore(undo, table, &registers, state.rows, frame);
            }
            Outcome { exit: &table.exits[site.exit.0 as usize], status: registers.status, fuel: registers.fuel }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn enter<T>(self, state: &State, frame: *mut u8) -> Registers<T> {
        use crate::x86::{ROWS_BIAS, SCALARS_BIAS};
        let (table, site, status, fuel, lane, active): (usize, usize, u32, u64, u32, u64);
        // SAFETY: these are the registers that the back end describes. The third push keeps the stack aligned.
        unsafe {
            std::arch::asm!(
                "push rbx",
                "push rbp",
                "push rax",
                "mov rbx, rdi",
                "mov rbp, rsi",
                "call rax",
                "vzeroupper",
                "pop rbp",
                "pop rbp",
                "pop rbx",
                inout("rax") self.0 => site,
                in("rdi") state.scalars.wrapping_byte_offset(SCALARS_BIAS as isize),
                in("rsi") frame,
                in("r12") state.rows.wrapping_byte_offset(ROWS_BIAS as isize),
                inout("r13") state.fuel => fuel,
                out("r14") lane,
                out("r15") active,
                out("rcx") table,
                out("edx") status,
                clobber_abi("sysv64"),
            );
        }
        Registers { table, site: site as u32, status, fuel, lane, active, exits: PhantomData }
    }

    #[cfg(not(target_arch = "x86_64"))]
    unsafe fn enter<T>(self, _: &State, _: *mut u8) -> Registers<T> {
        unreachable!("there is no `Host` here, and so no code")
    }
}

/// Puts back the lanes that a loop has overwritten.
///
/// # Safety
///
/// The rows and the frame must be those that the loop ran on.
#[cold]
unsafe fn restore<T>(
    undo: &Undo,
    table: &ExitTable<T>,
    registers: &Registers<T>,
    rows: *mut [u32; ROW_WORDS],
    frame: *mut u8,
) {
    for (number, &index) in table.saved_rows[undo.first..][..undo.count].iter().enumerate() {
        let end = registers.lane + if number < undo.done { table.chunk_lanes } else { 0 };
        // SAFETY: the loop has used this row and this copy of it.
        let (row, copy) = unsafe {
            let copies = frame.offset(layout::COPIES as isize).cast::<[u32; ROW_WORDS]>();
            (&mut *rows.add(index.into()), &*copies.add(number))
        };
        for lane in (0..end as usize).filter(|lane| registers.active >> lane & 1 == 1) {
            row[lane] = copy[lane];
        }
    }
}
