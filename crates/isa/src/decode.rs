//! From bytes to instructions.

use std::cmp::Reverse;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::bits::{MAX_WORDS, Words, join};
use crate::{Form, Inst, Operand, Processor, Target, Trait, WaveSize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("no known instruction has this encoding")]
    Unknown,
    #[error("the code ends inside an instruction")]
    Truncated,
}

/// Every format is told from the others by at most this many leading bits.
const PREFIX_BITS: u32 = 9;

struct Candidate {
    mask: u128,
    bits: u128,
    form: &'static Form,
}

/// Finds the few forms that a first dword can start. Its prefix says which bits are format and opcode, and those bits
/// are the key.
struct Index {
    key_masks: [u32; 1 << PREFIX_BITS],
    /// Those that fix the most bits come first.
    candidates: HashMap<u32, Vec<Candidate>>,
}

fn prefix(word: u32) -> usize {
    (word >> (32 - PREFIX_BITS)) as usize
}

/// The prefixes that a pattern allows.
fn prefixes(mask: u32, bits: u32) -> impl Iterator<Item = usize> {
    (prefix(bits)..=prefix(bits | !mask)).filter(move |&candidate| candidate & prefix(mask) == prefix(bits))
}

impl Index {
    fn new(forms: impl Iterator<Item = &'static Form>) -> Self {
        let patterns: Vec<_> = forms.map(|form| (form, form.pattern())).collect();
        let mut index = Self { key_masks: [u32::MAX; _], candidates: HashMap::default() };
        for (_, pattern) in &patterns {
            prefixes(pattern.decided[0], pattern.words[0]).for_each(|at| index.key_masks[at] &= pattern.decided[0]);
        }
        for (form, pattern) in patterns {
            for at in prefixes(pattern.decided[0], pattern.words[0]) {
                let list = index.candidates.entry(pattern.words[0] & index.key_masks[at]).or_default();
                if list.last().is_none_or(|last| !std::ptr::eq(last.form, form)) {
                    list.push(Candidate { mask: join(&pattern.decided), bits: join(&pattern.words), form });
                }
            }
        }
        index.candidates.values_mut().for_each(|list| list.sort_by_key(|each| Reverse(each.mask.count_ones())));
        index
    }

    /// The index of a processor's instructions, or of the second halves of its dual issues.
    #[inline]
    fn of(processor: Processor, second: bool) -> &'static Self {
        static INDEXES: [[OnceLock<Box<Index>>; 2]; 64] = [const { [const { OnceLock::new() }; 2] }; 64];
        INDEXES[processor.index()][usize::from(second)]
            .get_or_init(|| Box::new(Self::new(Form::all(processor).filter(|form| form.is(Trait::Second) == second))))
    }

    #[inline(always)]
    fn decode(&self, words: Words, target: Target) -> Option<Inst> {
        let (bits, key) = (join(&words), words[0] & self.key_masks[prefix(words[0])]);
        for each in self.candidates.get(&key)?.iter().filter(|each| bits & each.mask == each.bits) {
            let inst = Inst { form: each.form, target, words, length: 0, written_address: None };
            if let Some(length) = inst.length_if_valid() {
                return Some(Inst { length, ..inst });
            }
        }
        None
    }
}

impl Inst {
    /// The instruction at the start of `code`. It need not be legal: see [`Inst::check`] and
    /// [`Inst::has_stray_bits`].
    pub fn decode(code: &[u8], target: Target) -> Result<Self, DecodeError> {
        let inst = Self::decode_loosely(code, target)?;
        let exists = |half: Self| {
            half.form
                .shown_operands()
                .iter()
                .filter_map(|field| half.read(field)?.reg())
                .all(|reg| reg.exists_on(target))
        };
        if exists(inst) && inst.partner().is_none_or(exists) { Ok(inst) } else { Err(DecodeError::Unknown) }
    }

    /// The same, but a tuple may run past the last register.
    #[inline(always)]
    pub fn decode_loosely(code: &[u8], target: Target) -> Result<Self, DecodeError> {
        let mut padded = [[0; 4]; MAX_WORDS];
        let (present, _) = code.as_chunks();
        let words = present
            .first_chunk()
            .unwrap_or_else(|| {
                padded[..present.len()].copy_from_slice(present);
                &padded
            })
            .map(u32::from_le_bytes);
        let unknown = if code.len() < 4 { DecodeError::Truncated } else { DecodeError::Unknown };
        let mut inst = Index::of(target.processor, false).decode(words, target).ok_or(unknown)?;
        if inst.is(Trait::Dual) {
            (target.wave_size == WaveSize::Wave32).then_some(()).ok_or(unknown)?;
            inst.length = inst.length.max(inst.partner().ok_or(unknown)?.length);
        }
        if inst.size() > code.len() {
            return Err(DecodeError::Truncated);
        }

        Ok(inst)
    }

    /// The second half of a dual issue, given the first. It is an ordinary instruction that shares the encoding.
    #[inline]
    pub fn partner(&self) -> Option<Self> {
        (self.is(Trait::Dual) && !self.is(Trait::Second)).then(|| self.second_half())?
    }

    fn second_half(&self) -> Option<Self> {
        let second = Index::of(self.target.processor, true).decode(self.words, self.target)?;
        Some(Self { length: self.length.max(second.length), ..second })
    }

    /// How many dwords it has with its literal, unless some field holds a code that means nothing there.
    #[inline(always)]
    fn length_if_valid(&self) -> Option<u8> {
        let mut literal_words = 0;
        for field in self.form.shown_operands().iter().filter(|field| self.plain_register(field).is_none()) {
            let Some(count) = self.width(field) else { continue };
            literal_words = literal_words.max(match self.try_read(field, count)? {
                Operand::Literal(_) => 1,
                Operand::WideLiteral(_) => 2,
                _ => 0,
            });
        }
        Some(self.form.shape().words + literal_words)
    }
}
