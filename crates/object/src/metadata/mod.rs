//! Metadata: YAML in assembly, MessagePack in an ELF note.

mod emit;
mod schema;
mod yaml;

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
pub use rmpv::Value;

pub use self::emit::to_yaml;
pub use self::yaml::{YamlError, from_yaml};
use crate::{Error, Object, SectionKind};

const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_TYPE: u32 = 32;
/// Real metadata nests four deep.
const MAX_DEPTH: usize = 64;

/// The ELF note that holds `metadata`, padded to four bytes.
pub fn to_note(metadata: &Value) -> Vec<u8> {
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, metadata).expect("writing to memory succeeds");
    let header = [NOTE_OWNER.len() as u32 + 1, body.len() as u32, NOTE_TYPE].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), NOTE_OWNER, &[0, 0], &body].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

impl Object {
    /// The metadata, if there is any. Linking several objects leaves several notes, whose kernels are joined.
    pub fn metadata(&self) -> Result<Option<Value>, Error> {
        let mut documents = Vec::new();
        for section in self.sections.iter().filter(|section| section.kind == SectionKind::Notes) {
            let mut notes = NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, &section.data)?;
            while let Some(note) = notes.next()? {
                if note.name() == NOTE_OWNER && note.n_type(LittleEndian).0 == NOTE_TYPE {
                    let document = rmpv::decode::read_value_with_max_depth(&mut note.desc(), 4 * MAX_DEPTH);
                    documents.push(document.map_err(|error| Error::Damaged(format!("unreadable metadata: {error}")))?);
                }
            }
        }
        Ok(documents.into_iter().reduce(|mut first, mut next| {
            if let (Some(kernels), Some(more)) = (kernels_of(&mut first), kernels_of(&mut next)) {
                kernels.append(more);
            }
            first
        }))
    }
}

fn kernels_of(document: &mut Value) -> Option<&mut Vec<Value>> {
    let Value::Map(entries) = document else { return None };
    entries.iter_mut().find_map(|(key, value)| match value {
        Value::Array(kernels) if key.as_str() == Some("amdhsa.kernels") => Some(kernels),
        _ => None,
    })
}
