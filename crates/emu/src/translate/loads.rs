//! How to load the lanes of a site, given its pattern. Nothing is read outside the stretch that the lanes cover.

use super::access::Site;
use super::graph::{Binary, Fetch, Graph, Id, Load, Node, OCTET};
use super::shape::Row;
use crate::vectors::lanes_of;
use crate::wave::MAX_LANES;

const OCTETS: usize = MAX_LANES / OCTET;

/// For each octet, how far into the site it reads.
type Starts = [u32; OCTETS];

pub(super) struct Loader<'a> {
    graph: &'a mut Graph,
    site: Site,
    pattern: Row,
    /// A bit for each lane of each octet that matters.
    lanes: [u8; OCTETS],
}

impl<'a> Loader<'a> {
    pub fn new(graph: &'a mut Graph, site: Site) -> Self {
        Self { pattern: graph.shapes[site.pattern], lanes: graph.shapes.lanes.to_le_bytes(), graph, site }
    }

    /// The element that lies `within` past each lane's address, extended to a dword.
    pub fn element(&mut self, within: u32, size: u32, is_signed: bool) -> Id {
        let (value, is_clean) = match self.nearby(within, size) {
            Some(value) => (value, true),
            None => (self.gathered(within, size, std::array::from_fn(|lane| lane)), size == 4),
        };
        if is_clean && !is_signed { value } else { self.graph.field(value, 0, 8 * size, is_signed) }
    }

    /// Up to four dwords from there on. Lanes that lie far apart are each read at once, and then transposed.
    pub fn dwords(&mut self, within: u32, count: u32) -> Vec<Id> {
        let is_uniform = (0..OCTETS).all(|octet| self.parts(octet).min() == self.parts(octet).max());
        if count == 1 || is_uniform || self.nearby(within, 4).is_some() {
            return (0..count).map(|dword| self.element(within + 4 * dword, 4, false)).collect();
        }
        if count == 4 {
            let rows = [0, 1, 2, 3].map(|row| self.gathered(within, 16, std::array::from_fn(|at| at / 4 * 4 + row)));
            return transposed(self.graph, rows).into();
        }
        let [a, b] =
            [0, 2].map(|first| self.gathered(within, 8, std::array::from_fn(|at| at / 4 * 4 + first + at % 4 / 2)));
        let mut dwords = Vec::from([0x88, 0xdd].map(|picks| self.graph.binary(Binary::PickPairs(picks), a, b)));
        dwords.extend((count == 3).then(|| self.element(within + 8, 4, false)));
        dwords
    }

    /// Those of an octet's lanes that matter, each with its part of the pattern.
    fn places(&self, octet: usize) -> impl Iterator<Item = (usize, u32)> {
        lanes_of(self.lanes[octet].into()).map(move |lane| (lane, self.pattern[OCTET * octet + lane]))
    }

    fn parts(&self, octet: usize) -> impl Iterator<Item = u32> {
        self.places(octet).map(|(_, part)| part)
    }

    fn fetch(&mut self, fetch: Fetch, starts: Starts, within: u32) -> Id {
        let used = |octet: &usize| self.lanes[*octet] != 0;
        let (first, mut strides) = ((0..OCTETS).find(used).map_or(0, |octet| starts[octet]), [0; MAX_LANES]);
        (0..OCTETS).filter(used).for_each(|octet| strides[OCTET * octet] = starts[octet].wrapping_sub(first));
        let (strides, offset) = (self.graph.shapes.row(strides), (self.site.offset + first + within) as i32);
        self.graph.add(Node::Load(Load { fetch, pointer: self.site.pointer, strides, offset }))
    }

    /// With one load for each octet, if its elements are consecutive or lie within a register's width. Lanes that all
    /// read the same are left to `gathered`, for which that is the best case.
    fn nearby(&mut self, within: u32, size: u32) -> Option<Id> {
        let extent = self.pattern.into_iter().fold(0, u32::max) + size;
        let starts = |start: &dyn Fn(usize) -> Option<u32>| -> Option<Starts> {
            let starts = (0..OCTETS).map(|octet| if self.lanes[octet] == 0 { Some(0) } else { start(octet) });
            starts.collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        let consecutive = |octet| {
            let mut starts = self.places(octet).map(|(lane, part)| part.checked_sub(lane as u32 * size));
            let first = starts.next().flatten().filter(|start| start + OCTET as u32 * size <= extent)?;
            starts.all(|start| start == Some(first)).then_some(first)
        };
        if let Some(starts) = starts(&consecutive) {
            return Some(self.fetch(Fetch::Elements(size as u8), starts, within));
        }
        if (0..OCTETS).all(|octet| self.parts(octet).min() == self.parts(octet).max()) {
            return None;
        }
        let window = |width: u32, alignment: u32| {
            starts(&|octet| {
                let start = self.parts(octet).min()?.min(extent.checked_sub(width)?);
                let fits = |part: u32| part + size <= start + width && (part - start).is_multiple_of(alignment);
                self.parts(octet).all(fits).then_some(start)
            })
        };
        let (pattern, narrow, wide) = (self.pattern, window(16, 1), window(32, 4).filter(|_| size == 4));
        let place = |starts: Starts, lane: usize| pattern[lane].wrapping_sub(starts[lane / OCTET]) % 32;
        if let Some(starts) = narrow {
            let bytes = self.fetch(Fetch::Repeated(16), starts, within);
            let pick = |lane, byte| (byte < size as usize).then(|| place(starts, lane) as usize + byte);
            return Some(self.graph.pick_bytes(bytes, pick));
        }
        let dwords = self.fetch(Fetch::Elements(4), wide?, within);
        let own = |lane: usize| wide.map_or(0, |starts| place(starts, lane) / 4) + (lane & OCTET) as u32;
        let places = self.graph.row(std::array::from_fn(own));
        Some(self.graph.binary(Binary::Permute, places, dwords))
    }

    /// Each place of the result gets its part of the `size` bytes of the lane that `lanes` names for it.
    fn gathered(&mut self, within: u32, size: u32, lanes: [usize; OCTET]) -> Id {
        let (anywhere, mut loads) = (self.lanes.into_iter().fold(0, |all, lanes| all | lanes), Vec::<(Id, u8)>::new());
        for (place, lane) in lanes.into_iter().enumerate().filter(|(_, lane)| anywhere >> lane & 1 == 1) {
            let starts = std::array::from_fn(|octet| {
                let own = self.places(octet).find(|&(other, _)| other == lane).map(|(_, part)| part);
                own.or(self.parts(octet).next()).unwrap_or(0)
            });
            let load = self.fetch(Fetch::Repeated(size as u8), starts, within);
            match loads.iter_mut().find(|(other, _)| *other == load) {
                Some((_, places)) => *places |= 1 << place,
                None => loads.push((load, 1 << place)),
            }
        }
        let blend = |(all, _), (load, places)| (self.graph.binary(Binary::Blend(places), all, load), 0);
        let blended = loads.into_iter().reduce(blend);
        blended.map_or_else(|| self.graph.constant(0), |(all, _)| all)
    }
}

/// Transposes each four lanes of four nodes.
pub(super) fn transposed(graph: &mut Graph, [a, b, c, d]: [Id; 4]) -> [Id; 4] {
    let mut pairs = |picks, first, second| graph.binary(Binary::PickPairs(picks), first, second);
    let halves = [0x44, 0xee].map(|picks| (pairs(picks, a, b), pairs(picks, c, d)));
    [(0, 0x88), (0, 0xdd), (1, 0x88), (1, 0xdd)].map(|(half, picks)| pairs(picks, halves[half].0, halves[half].1))
}
