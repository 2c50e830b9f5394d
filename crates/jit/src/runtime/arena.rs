//! Executable memory.

use std::sync::Arc;

use region::{Allocation, Protection};

use super::{Code, Link, Record, Recovery, Site};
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
    tables: Vec<Arc<[Record<T>]>>,
    links: Vec<Arc<Link>>,
}

// SAFETY: it owns its segments.
unsafe impl<T: Send + Sync> Send for Arena<T> {}

impl<T: Clone> Arena<T> {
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
        let x86::Assembly { mut code, table_positions, sites, saved_rows } = x86::assemble(self.host, &mut function)?;
        let saved_rows: Arc<[u16]> = saved_rows.into();
        let chunk_lanes = self.host.lanes() as u32;
        let record = |site: &Site| Record {
            exit: function.exits[site.exit.0 as usize].clone(),
            recovery: site.undo.map(|undo| Box::new(Recovery { undo, saved_rows: saved_rows.clone(), chunk_lanes })),
        };
        let table: Arc<[Record<T>]> = sites.iter().map(record).collect();
        let address = table.as_ptr().expose_provenance() as u64;
        for position in table_positions {
            code[position..][..8].copy_from_slice(&address.to_le_bytes());
        }
        self.size += code.len() + 2 * size_of_val(&*table);
        self.tables.push(table);
        match function.end {
            End::Leave(_) => {}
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
