//! Host memory that a kernel finds at the host's own addresses, so that arrays may overlap and may hold pointers.

use std::cmp::Reverse;
use std::ptr::NonNull;

use wavesmith_emu::{Mapping, Memory};

/// Memory that Rust does not own.
#[derive(Clone, Debug)]
pub(crate) struct Shared {
    /// What messages call it.
    pub name: String,
    pub bytes: NonNull<[u8]>,
    pub writable: bool,
}

// SAFETY: whoever gave the memory to a launch has vouched for it on any thread.
#[expect(unsafe_code, reason = "it holds a pointer")]
unsafe impl Send for Shared {}
// SAFETY: nothing reaches the memory through a shared reference to this.
#[expect(unsafe_code, reason = "it holds a pointer")]
unsafe impl Sync for Shared {}

impl Shared {
    pub fn address(&self) -> u64 {
        self.bytes.addr().get() as u64
    }

    fn end(&self) -> u64 {
        self.address() + self.bytes.len() as u64
    }

    /// The memory between two addresses, which are in this piece or in a run of pieces that it starts.
    fn part(&self, start: u64, end: u64) -> Self {
        let first =
            self.bytes.cast::<u8>().map_addr(|address| address.saturating_add((start - self.address()) as usize));
        Self { bytes: NonNull::slice_from_raw_parts(first, (end - start) as usize), ..self.clone() }
    }
}

/// Joins the pieces that overlap. The result is in the order of addresses.
fn merge(mut pieces: Vec<Shared>) -> Vec<Shared> {
    pieces.sort_by_key(|piece| (piece.address(), Reverse(piece.end())));
    let mut merged: Vec<Shared> = Vec::new();
    for piece in pieces {
        match merged.last_mut() {
            Some(last) if piece.address() < last.end() => {
                if piece.end() > last.end() {
                    let name = format!("{} with {}", last.name, piece.name);
                    *last = Shared { name, ..last.part(last.address(), piece.end()) };
                } else if piece.bytes.len() == last.bytes.len() {
                    last.name = format!("{}, also {}", last.name, piece.name);
                }
            }
            _ => merged.push(piece),
        }
    }
    merged
}

/// What is left of a piece outside some others, which are in order and apart.
fn outside(piece: &Shared, others: &[Shared]) -> Vec<Shared> {
    let mut parts = Vec::new();
    let mut start = piece.address();
    let first = others.partition_point(|other| other.end() <= start);
    for other in others[first..].iter().take_while(|other| other.address() < piece.end()) {
        if start < other.address() {
            parts.push(piece.part(start, other.address()));
        }
        start = other.end();
    }
    if start < piece.end() {
        parts.push(piece.part(start, piece.end()));
    }
    parts
}

/// Maps each piece of memory at its own address. A byte can be written if it is in any piece that can.
///
/// # Safety
///
/// Every piece must stay valid, for writing too if it is writable, until `memory` is dropped.
#[expect(unsafe_code, reason = "foreign memory has no lifetime")]
pub(crate) unsafe fn map_all(pieces: Vec<Shared>, memory: &Memory) -> Result<(), String> {
    let (empty, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|piece| piece.bytes.is_empty());
    let (writable, read_only): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|piece| piece.writable);
    let writable = merge(writable);
    let read_only: Vec<_> = merge(read_only).iter().flat_map(|piece| outside(piece, &writable)).collect();
    // An empty piece is mapped only so that a fault can name it, and gives way to any other.
    for piece in writable.into_iter().chain(read_only).chain(empty) {
        let address = piece.address();
        let Shared { name, bytes, writable } = piece;
        // SAFETY: the caller vouches for each piece, and every byte of this lies in one that is as writable.
        let is_mapped = unsafe { memory.map(Mapping { name, address, host: bytes, used: bytes.len(), writable }) };
        if !is_mapped && !bytes.is_empty() {
            return Err(format!("the array at {address:#x} lies where the emulator keeps memory of its own"));
        }
    }
    Ok(())
}
