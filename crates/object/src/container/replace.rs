//! Writes a copy of a container that has another code object in the place of one of its own.

use std::ops::{ControlFlow, Range};

use super::{Embedded, Place, bundle, compressed, fat_binary, for_each};
use crate::{Error, Object};

/// A copy of `file` in which `code` is the code object with this index.
pub fn replace(file: &[u8], index: usize, code: &[u8]) -> Result<Vec<u8>, Error> {
    let mut count = 0;
    let find = |embedded: Embedded| {
        count += 1;
        if count > index { ControlFlow::Break(embedded.place) } else { ControlFlow::Continue(()) }
    };
    let place = for_each(file, None, find)?.break_value();
    let place = place.ok_or_else(|| Error::Unsupported(format!("there is no code object {index}")))?;
    let Some(Place { piece, entry, limit }) = place else {
        return Err(Error::Unsupported("a kpack archive cannot be written: extract the code object first".into()));
    };
    let old = &file[piece.clone()];
    let padding = file[piece.end..limit.max(piece.end)].iter().take_while(|&&byte| byte == 0).count();
    let room = piece.start..piece.end + padding;
    let new = match entry {
        None => code.to_vec(),
        Some(entry) if compressed::starts(old) => {
            let (inflated, _) = compressed::inflate(old, &mut { super::MAX_INFLATED })?;
            compressed::deflate_like(old, &bundle::with_entry(&inflated, entry, code)?)?
        }
        Some(entry) => bundle::with_entry(old, entry, code)?,
    };
    if room == (0..file.len()) {
        return Ok(new);
    }
    if new.len() <= room.len() {
        return Ok(overwritten(file, room, &new));
    }
    let needed = new.len() - room.len();
    let grown = if Object::is_elf(file) { fat_binary::grow(file, room, &new) } else { Err("it is not an ELF program") };
    grown.map_err(|why| {
        Error::Unsupported(format!(
            "the new code object needs {needed} more bytes than the file has room for, and {why}"
        ))
    })
}

fn overwritten(file: &[u8], room: Range<usize>, new: &[u8]) -> Vec<u8> {
    let mut copy = file.to_vec();
    copy[room.clone()].fill(0);
    copy[room.start..][..new.len()].copy_from_slice(new);
    copy
}
