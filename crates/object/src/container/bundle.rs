//! Clang's offload bundle: a table of named ranges, one for the host and one for each target.

use crate::Error;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub(super) struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx900:xnack-`.
    name: &'a [u8],
    pub bytes: &'a [u8],
}

impl Entry<'_> {
    pub fn target_id(&self) -> Option<String> {
        let name = str::from_utf8(self.name).ok()?;
        Some(name[name.find("gfx")?..].into())
    }
}

/// The entries of the bundle that `bytes` start with, and its size.
pub(super) fn entries(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, usize), Error> {
    let read = || {
        let mut table = bytes.strip_prefix(MAGIC)?;
        let (mut entries, mut end, mut total) = (Vec::new(), 0, 0);
        for _ in 0..number(&mut table)? {
            let (offset, size, name_size) = (number(&mut table)?, number(&mut table)?, number(&mut table)?);
            let name = table.split_off(..name_size).filter(|name| !name.is_empty())?;
            entries.push(Entry { name, bytes: bytes.get(offset..)?.get(..size)? });
            // Entries that overlap could come to any size.
            (end, total) = (end.max(offset + size), Some(total + size).filter(|&total| total <= bytes.len())?);
        }
        Some((entries, end.max(bytes.len() - table.len())))
    };
    read().ok_or_else(|| Error::DamagedContainer("offload bundle", "its table does not fit its contents".into()))
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?).try_into().ok()
}
