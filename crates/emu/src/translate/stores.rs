//! How to store the lanes of a site, given its pattern.
//!
//! The lanes first put their data in staging rows, in the order that it has in memory. Once all have done their loads,
//! straight-line code copies it, in pieces as long as the pattern allows.

use super::access::Site;
use super::graph::{Binary, Graph, Id};
use super::loads::transposed;
use super::terms::TermId;
use crate::vectors::lanes_of;

/// A copy of some bytes, from a staging row to an offset from the pointer.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub row: usize,
    pub from: u32,
    pub to: u32,
    pub size: u32,
}

pub(super) struct Store {
    pub pointer: TermId,
    pub rows: Vec<Id>,
    pub pieces: Vec<Piece>,
}

impl Store {
    /// `runs` has the values of consecutive elements, and how far past a lane's address the first lies. It is `None` if
    /// they overlap so that the order of lanes would not settle which of them lasts.
    pub fn plan(graph: &mut Graph, site: Site, size: u32, runs: &[(Vec<Id>, u32)]) -> Option<Self> {
        let (pattern, mut rows, mut pieces, mut targets) = (graph.shapes[site.pattern], vec![], vec![], vec![]);
        for (run, (values, within)) in runs.iter().enumerate() {
            let (first_row, length) = (rows.len(), size * values.len() as u32);
            match values[..] {
                [value] if size == 4 => rows.push(value),
                [value] => {
                    let size = size as usize;
                    let packed = |at: usize| (at < 4 * size).then(|| at / size * 4 + at % size);
                    rows.push(graph.pick_bytes(value, |lane, byte| packed(lane % 4 * 4 + byte)));
                }
                [a, b] => rows.extend([false, true].map(|upper| graph.binary(Binary::Interleave { upper }, a, b))),
                _ => rows.extend(transposed(graph, [0, 1, 2, 3].map(|dword| values[dword % values.len()]))),
            }
            // Each four lanes have 16 bytes of each row.
            let pitch = length.next_power_of_two();
            for lane in lanes_of(graph.shapes.lanes) {
                let (at, to) = (lane as u32 % 4 * pitch, site.offset + within + pattern[lane]);
                let (row, from) = (first_row + at as usize / 16, lane as u32 / 4 * 16 + at % 16);
                targets.push((to, length, run));
                match pieces.last_mut() {
                    Some(Piece { row: last, from: source, to: target, size })
                        if (*last, *source + *size, *target + *size) == (row, from, to) =>
                    {
                        *size += length
                    }
                    _ => pieces.push(Piece { row, from, to, size: length }),
                }
            }
        }
        targets.sort_unstable();
        let is_orderly = targets.is_sorted_by(|a, b| a == b || a.0 + a.1 <= b.0);
        is_orderly.then_some(Self { pointer: site.pointer, rows, pieces })
    }
}
