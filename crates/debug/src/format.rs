//! The types in which bytes can be shown, and the `/FORMAT` that chooses one.

use wavesmith_inspect::element::{Element, Kind, Number};
use wavesmith_inspect::printable;

use crate::Result;

const MAX_COUNT: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Notation {
    Hexadecimal,
    Binary,
    Decimal(Kind),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    notation: Notation,
    /// In bytes.
    pub size: usize,
}

impl From<Element> for Type {
    fn from(Element { kind, size }: Element) -> Self {
        Self { notation: Notation::Decimal(kind), size }
    }
}

impl Type {
    pub const WORD: Self = Self::hexadecimal(4);

    pub const fn hexadecimal(size: usize) -> Self {
        Self { notation: Notation::Hexadecimal, size }
    }

    pub fn float(size: usize) -> Self {
        Element { kind: Kind::Float, size }.into()
    }

    /// Bytes are what a buffer is said to hold when nothing is known of it.
    pub fn of_buffer(element: Element) -> Self {
        if element == Element::BYTE { Self::WORD } else { element.into() }
    }

    pub fn named(name: &str) -> Option<Self> {
        match name.strip_prefix('x') {
            Some(bits) => Some(Self::hexadecimal(format!("u{bits}").parse::<Element>().ok()?.size)),
            None => name.parse::<Element>().ok().map(Self::from),
        }
    }

    pub fn is_hexadecimal(self) -> bool {
        matches!(self.notation, Notation::Hexadecimal)
    }

    pub fn is_float(self) -> bool {
        matches!(self.notation, Notation::Decimal(Kind::Float | Kind::Minifloat(_)))
    }

    pub fn is_signed(self) -> bool {
        self.notation == Notation::Decimal(Kind::Signed)
    }

    fn element(self) -> Element {
        Element {
            kind: if let Notation::Decimal(kind) = self.notation { kind } else { Kind::Unsigned },
            size: self.size,
        }
    }

    /// From the first of the bytes.
    pub fn decode(self, bytes: &[u8]) -> Number {
        self.element().decode(&bytes[..self.size.min(bytes.len())])
    }

    /// The number keeps its value, as nearly as it can. But a float has no other form in hexadecimal than its bits.
    pub fn encode(self, number: Number) -> Vec<u8> {
        let number = match (self.notation, number) {
            (Notation::Decimal(Kind::Unsigned | Kind::Signed), Number::Float(value)) => Number::Integer(value as i128),
            _ => number,
        };
        self.element().encode(number)[..self.size].into()
    }

    /// Every value in the bytes, from the lowest.
    pub fn show(self, bytes: &[u8]) -> String {
        let show = |bytes| match (self.decode(bytes), self.notation) {
            (Number::Integer(bits), Notation::Hexadecimal) => format!("{bits:#x}"),
            (Number::Integer(bits), Notation::Binary) => format!("{bits:0width$b}", width = 8 * self.size),
            (number, _) => self.element().show(number),
        };
        bytes.chunks(self.size).map(show).collect::<Vec<_>>().join(",")
    }
}

/// What it leaves out depends on what is shown.
#[derive(Clone, Copy, Default)]
pub struct Format {
    pub count: Option<usize>,
    notation: Option<Notation>,
    size: Option<usize>,
    pub wants_instructions: bool,
}

impl Format {
    /// Takes one from the start of a command's arguments, if it is there.
    pub fn split(text: &str) -> Result<(Self, &str)> {
        let Some((word, rest)) = text.strip_prefix('/').map(split_word) else { return Ok((Self::default(), text)) };
        let (digits, letters) = word.split_at(word.find(|it: char| !it.is_ascii_digit()).unwrap_or(word.len()));
        let count = digits.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
        if count.is_none() && !digits.is_empty() {
            return Err(format!("a count must be from 1 to {MAX_COUNT}").into());
        }
        let mut format = Self { count, ..Self::default() };
        if let Some(Type { notation, size }) = Type::named(letters) {
            return Ok((Self { notation: Some(notation), size: Some(size), ..format }, rest));
        }
        for letter in letters.chars() {
            match letter {
                'x' => format.notation = Some(Notation::Hexadecimal),
                't' => format.notation = Some(Notation::Binary),
                'd' => format.notation = Some(Notation::Decimal(Kind::Signed)),
                'u' => format.notation = Some(Notation::Decimal(Kind::Unsigned)),
                'f' => format.notation = Some(Notation::Decimal(Kind::Float)),
                'b' | 'h' | 'w' | 'g' => format.size = "bhwg".find(letter).map(|power| 1 << power),
                'i' => format.wants_instructions = true,
                _ => return Err(format!("`{}` is not a format; `help formats` lists them", printable(letters)).into()),
            }
        }
        if format.size == Some(1) && format.or(Type::WORD).is_float() {
            return Err("a float of one byte is fp8, bf8, fp8fnuz or bf8fnuz".into());
        }
        Ok((format, rest))
    }

    /// With this type, unless it names one.
    pub fn preferring(self, ty: Type) -> Self {
        if self.has_type() { self } else { Self { notation: Some(ty.notation), size: Some(ty.size), ..self } }
    }

    pub fn has_type(self) -> bool {
        self.notation.is_some() || self.size.is_some()
    }

    /// The type that it asks for, given the usual one. `f` means f32 unless that is a float already.
    pub fn or(self, usual: Type) -> Type {
        let asks_for_float = matches!(self.notation, Some(Notation::Decimal(Kind::Float)));
        let size = self.size.unwrap_or(if asks_for_float && !usual.is_float() { 4 } else { usual.size });
        let notation = if size == usual.size { usual.notation } else { Notation::Hexadecimal };
        Type { notation: self.notation.unwrap_or(notation), size }
    }
}

/// The first word, and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
