//! Executable memory.

use std::sync::Arc;

use region::{Allocation, Protection};

use super::{Code, ExitTable, Link};
use crate::ir::{End, Function};
use crate::{Host, x86};

const SEGMENT_SIZE: usize = 256 << 10;

/// Functions lie side by side, in the order in which they were compiled, and last as long as the arena does.
pub struct Arena<T> {
    host: Host,
    segments: Vec<Allocation>,
    /// Of the last segment.
    used: usize,
    size: usize,
    /// What the code points at.
    tables: Vec<Arc<ExitTable<T>>>,
    links: Vec<Arc<Link>>,
}

// SAFETY: it owns its segments.
unsafe impl<T: Send + Sync> Send for Arena<T> {}

impl<T> Arena<T> {
    pub fn new(host: Host) -> Self {
        Self { host, segments: Vec::new(), used: 0, size: 0, tables: Vec::new(), links: Vec::new() }
    }

    pub fn host(&self) -> Host {
        self.host
    }

    /// About how much of the host's memory it takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// `None` if the function is too large for a frame, or if the host refuses to make memory executable.
    pub fn compile(&mut self, mut function: Function<T>) -> Option<Code> {
        let x86::Assembly { mut code, table_position, sites, saved_rows } = x86::assemble(self.host, &mut function)?;
        self.size += code.len() + size_of_val(&*sites) + size_of_val(&*function.exits);
        let chunk_lanes = self.host.lanes() as u32;
        let table = Arc::new(ExitTable { exits: function.exits, sites, saved_rows, chunk_lanes });
        let address = Arc::as_ptr(&table).expose_provenance() as u64;
        code[table_position..][..8].copy_from_slice(&address.to_le_bytes());
        self.tables.push(table);
        match function.end {
            End::Jump(edge) => self.links.push(edge.link),
            End::Branch { taken, not_taken } => self.links.extend([taken.link, not_taken.link]),
        }
        self.append(&code).ok()
    }

    /// A page is executable and writable at once only if other threads may be running what it already has, and then only
    /// during this copy.
    fn append(&mut self, code: &[u8]) -> region::Result<Code> {
        if self.segments.last().is_none_or(|last| self.used + code.len() > last.len()) {
            self.segments.push(region::alloc(code.len().max(SEGMENT_SIZE), Protection::READ_WRITE)?);
            self.used = 0;
        }
        let segment = self.segments.last_mut().expect("there is one");
        let start = segment.as_mut_ptr::<u8>().wrapping_add(self.used);
        // SAFETY: the bytes are within the segment, and no code lies there yet. What shares their page stays executable.
        unsafe {
            if !self.used.is_multiple_of(region::page::size()) {
                region::protect(start, 1, Protection::READ_WRITE_EXECUTE)?;
            }
            start.copy_from_nonoverlapping(code.as_ptr(), code.len());
            region::protect(start, code.len(), Protection::READ_EXECUTE)?;
        }
        self.used += code.len().next_multiple_of(x86::ALIGNMENT);
        Ok(Code(start.expose_provenance()))
    }
}
