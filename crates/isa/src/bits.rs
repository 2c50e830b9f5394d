//! Bit fields of an encoding. One description serves both directions.

/// The longest instruction, with its literal.
pub(crate) const MAX_WORDS: usize = 4;

pub(crate) type Words = [u32; MAX_WORDS];

pub(crate) fn split(bits: u128) -> Words {
    std::array::from_fn(|word| (bits >> (32 * word)) as u32)
}

pub(crate) fn join(words: &Words) -> u128 {
    words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word))
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece {
    /// Bits within one dword.
    Range {
        low: u8,
        width: u8,
    },
    Inverted {
        bit: u8,
    },
    /// Bits of the value that the encoding implies. A field that holds only VGPRs is a 1 followed by eight stored
    /// bits, so every operand field speaks the same code.
    Constant {
        value: u8,
        width: u8,
    },
}

impl Piece {
    fn width(self) -> u32 {
        match self {
            Self::Range { width, .. } | Self::Constant { width, .. } => width.into(),
            Self::Inverted { .. } => 1,
        }
    }
}

/// A value made of pieces, from the least significant up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits {
    pieces: [Piece; 4],
    count: u8,
}

pub(crate) fn ones(width: u32) -> u64 {
    (1 << width) - 1
}

impl Bits {
    pub const fn new(pieces: &[Piece]) -> Self {
        let mut bits = Self { pieces: [Piece::Constant { value: 0, width: 0 }; 4], count: pieces.len() as u8 };
        bits.pieces.split_at_mut(pieces.len()).0.copy_from_slice(pieces);
        bits
    }

    pub const fn single(bit: u8) -> Self {
        Self::new(&[Piece::Range { low: bit, width: 1 }])
    }

    pub const fn word(index: u8) -> Self {
        Self::new(&[Piece::Range { low: 32 * index, width: 32 }])
    }

    fn pieces(&self) -> &[Piece] {
        &self.pieces[..self.count.into()]
    }

    pub fn width(&self) -> u32 {
        self.pieces().iter().map(|piece| piece.width()).sum()
    }

    #[inline]
    pub fn get(&self, words: &Words) -> u32 {
        let stored = |low: u8| u64::from(words[usize::from(low / 32) % MAX_WORDS] >> (low % 32));
        let value = self.pieces().iter().rev().fold(0, |value, &piece| {
            let part = match piece {
                Piece::Range { low, .. } => stored(low),
                Piece::Inverted { bit } => !stored(bit),
                Piece::Constant { value, .. } => value.into(),
            };
            value << piece.width() | part & ones(piece.width())
        });
        value as u32
    }
}

/// An encoding under construction, which knows the bits that have been decided.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draft {
    pub words: Words,
    pub decided: Words,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    /// The field cannot express the value.
    Range,
    /// The field shares bits with another, which needs them otherwise.
    Conflict,
}

impl Draft {
    #[inline]
    pub fn set(&mut self, bits: &Bits, value: u32) -> Result<(), Misfit> {
        self.set_low(bits, value, u32::MAX)
    }

    /// Sets only the pieces that start within the low `width` bits of the field.
    #[inline]
    pub fn set_low(&mut self, bits: &Bits, value: u32, width: u32) -> Result<(), Misfit> {
        let (mut rest, mut done) = (u64::from(value), 0);
        for &piece in bits.pieces() {
            if done >= width {
                break;
            }
            let mask = ones(piece.width());
            match piece {
                Piece::Range { low, .. } => self.store(low, mask, rest)?,
                Piece::Inverted { bit } => self.store(bit, mask, !rest)?,
                Piece::Constant { value, .. } if rest & mask == value.into() => {}
                Piece::Constant { .. } => return Err(Misfit::Range),
            }
            rest >>= piece.width();
            done += piece.width();
        }
        if rest == 0 { Ok(()) } else { Err(Misfit::Range) }
    }

    #[inline]
    fn store(&mut self, low: u8, mask: u64, value: u64) -> Result<(), Misfit> {
        let word = usize::from(low / 32) % MAX_WORDS;
        let (mask, value) = ((mask << (low % 32)) as u32, ((value & mask) << (low % 32)) as u32);
        if (self.words[word] ^ value) & mask & self.decided[word] != 0 {
            return Err(Misfit::Conflict);
        }
        self.words[word] = self.words[word] & !mask | value;
        self.decided[word] |= mask;
        Ok(())
    }
}
