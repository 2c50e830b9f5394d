//! The values that a store is about to write.

use super::races::{LINE, LineMask};
use crate::memory::Memory;
use crate::micro::{Access, Action, ByteRange, Layout, Location};
use crate::state::{Register, Wave};

/// At most a dword that one lane stores.
#[derive(Clone, Copy)]
struct Item {
    /// The address stored to, as [`address_of`] gives it.
    address: u64,
    size: u32,
    lane: u8,
    value: u32,
}

/// The values of a store, sorted by address.
pub(super) struct Values(Vec<Item>);

/// How many bytes each lane of an access stores as they are, which is 0 if it is no such store.
pub(super) fn verbatim_size(access: &Access) -> u32 {
    if access.action != Action::Store || access.layout == Layout::Converted {
        return 0;
    }
    access.given.iter().map(|(_, bits)| bits.count_ones() / 8).sum()
}

/// Where a location is, if other waves can reach it. LDS is taken to lie at address 0, where nothing else does.
pub(super) fn address_of(location: Location) -> Option<u64> {
    match location {
        Location::Global(address) => Some(address),
        Location::Lds(offset) => Some(offset.into()),
        _ => None,
    }
}

impl Values {
    /// Reads the values from the wave. `dwords` are the byte ranges of an access that has a [`verbatim_size`].
    pub fn new(access: &Access, dwords: &[ByteRange], wave: &Wave) -> Self {
        let item = |&ByteRange { location, size, lane, dword }: &ByteRange| {
            let address = address_of(location)?;
            let &(register, bits) = access.given.get(usize::from(dword))?;
            let word = match register {
                Register::Scalar(register) => wave[register],
                Register::Vector(register) => wave[register].lanes()[usize::from(lane)],
            };
            Some(Item { address, size, lane, value: word & bits })
        };
        Self::sorted(dwords.iter().filter_map(item).collect())
    }

    /// Reads the values of a copy, whose two sides have matching dwords. What has no source is zero.
    pub fn copied(from: &[ByteRange], to: &[ByteRange], memory: &Memory, lds: &[u8]) -> Self {
        let item = |(from, &ByteRange { location, size, lane, .. }): (&ByteRange, &ByteRange)| {
            let bytes = match from.location {
                Location::Global(address) => memory.read(address, size as usize).unwrap_or_default(),
                Location::Lds(offset) => lds[offset as usize..][..size as usize].to_vec(),
                _ => Vec::new(),
            };
            let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
            Some(Item { address: address_of(location)?, size, lane, value })
        };
        Self::sorted(from.iter().zip(to).filter_map(item).collect())
    }

    fn sorted(mut items: Vec<Item>) -> Self {
        items.sort_by_key(|item| item.address);
        Self(items)
    }

    /// An address at which two lanes put different values, with those lanes.
    pub fn conflict(&self) -> Option<(u64, [u8; 2])> {
        let differ = |pair: &&[Item]| pair[0].address == pair[1].address && pair[0].value != pair[1].value;
        self.0.windows(2).find(differ).map(|pair| (pair[0].address, [pair[0].lane, pair[1].lane]))
    }

    /// The bytes of a line mask that the store leaves unchanged. `old` gives what memory holds at an address.
    pub fn unchanged(&self, mask: LineMask, old: impl Fn(u64) -> Option<u8>) -> u128 {
        let line = mask.line * LINE..(mask.line + 1) * LINE;
        let first = self.0.partition_point(|item| item.address + u64::from(item.size) <= line.start);
        let mut unchanged = mask.bytes;
        for item in self.0[first..].iter().take_while(|item| item.address < line.end) {
            for (address, new) in (item.address..).zip(item.value.to_le_bytes()).take(item.size as usize) {
                if line.contains(&address) && old(address) != Some(new) {
                    unchanged &= !(1 << (address - line.start));
                }
            }
        }
        unchanged
    }
}
