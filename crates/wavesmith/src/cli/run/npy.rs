//! Arrays in files. A name that ends in `.npy` means numpy's format, and any other means raw bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::array::{Array, MAX_AXES, zeroed_bytes};
use super::element::{Element, Kind};
use crate::failure::{Failure, Outcome};
use crate::input;

const MAGIC: &[u8] = b"\x93NUMPY";
/// As much as `numpy.load` allows.
const MAX_HEADER_SIZE: u32 = 10_000;
/// Enough for records three deep. The time to parse a header can double with each level.
const MAX_NESTING: i32 = 8;

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn load(path: &Path) -> Outcome<Array> {
    if has_extension(path, "npz") {
        let why = "this is an archive of arrays; save the one that is meant with `numpy.save`";
        return Err(Failure::input(format!("{}: {why}", path.display())));
    }
    if !has_extension(path, "npy") {
        let bytes = input::read(path)?;
        let mut array = Array::zeros(Element::BYTE, &[bytes.len() as u64])?;
        array.bytes.copy_from_slice(&bytes);
        return Ok(array);
    }
    read_npy(path).map_err(|error| Failure::input(format!("{}: {error}", path.display())))
}

/// `npyz` trusts a header's size and nesting, and reads every version as UTF-8, though only the third is.
fn read_header(file: &mut File) -> io::Result<NpyHeader> {
    let mut start = [0; MAGIC.len() + 2];
    file.read_exact(&mut start)?;
    let version = match start.strip_prefix(MAGIC) {
        Some(&[version @ 1..=3, 0]) => version,
        Some(version) => return Err(io::Error::other(format!("it has version {}.{}", version[0], version[1]))),
        None => return Err(io::Error::other("it does not start as a .npy file does")),
    };
    let mut size = [0; 4];
    file.read_exact(&mut size[..if version == 1 { 2 } else { 4 }])?;
    let size @ ..=MAX_HEADER_SIZE = u32::from_le_bytes(size) else {
        return Err(io::Error::other(format!("it has more than {MAX_HEADER_SIZE} bytes")));
    };
    let mut text = vec![0; size as usize];
    file.read_exact(&mut text)?;
    if nesting(&text) > MAX_NESTING {
        return Err(io::Error::other(format!("it nests more than {MAX_NESTING} deep")));
    }
    if version < 3 {
        text = text.into_iter().map(char::from).collect::<String>().into();
    }
    NpyHeader::from_reader(&*[MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), &text].concat())
}

/// How deep the brackets of a Python literal go, outside its strings.
fn nesting(text: &[u8]) -> i32 {
    let (mut depth, mut deepest, mut quote, mut bytes) = (0, 0, None, text.iter());
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(opening), _) if byte == opening => quote = None,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn read_npy(path: &Path) -> io::Result<Array> {
    let mut file = File::open(path)?;
    let header = read_header(&mut file).map_err(|error| {
        let why =
            if error.kind() == io::ErrorKind::UnexpectedEof { "it is cut short".into() } else { error.to_string() };
        io::Error::other(format!("cannot read the array's header: {why}"))
    })?;
    let (dtype, shape) = (header.dtype(), header.shape().to_vec());
    if shape.len() > MAX_AXES {
        return Err(io::Error::other(format!("the array has more than {MAX_AXES} axes")));
    }
    if header.order() == Order::Fortran && shape.iter().filter(|&&length| length > 1).count() > 1 {
        return Err(io::Error::other("the array is in Fortran order; save `numpy.ascontiguousarray` of it"));
    }
    let size = dtype.num_bytes().filter(|_| !header.uses_pickled_array());
    let size = size.ok_or_else(|| io::Error::other("the array holds Python objects"))?;
    let present = file.metadata()?.len().saturating_sub(file.stream_position()?);
    if shape
        .iter()
        .try_fold(size as u64, |total, &length| total.checked_mul(length))
        .is_none_or(|total| total > present)
    {
        return Err(io::Error::other("the file is shorter than its header says"));
    }
    let mut bytes = zeroed_bytes(&shape, size).map_err(io::Error::other)?;
    file.read_exact(&mut bytes)?;

    let element = element_of(&dtype);
    let mut stored_as = Some(dtype);
    if stored_as.as_ref().is_some_and(is_big_endian) {
        let advice = "the array is big-endian; save `a.astype(a.dtype.newbyteorder('<'))`";
        let element = element.ok_or_else(|| io::Error::other(advice))?;
        bytes.chunks_exact_mut(element.size).for_each(<[u8]>::reverse);
        stored_as = None;
    }
    Ok(Array { element: element.unwrap_or(Element::BYTE), stored_as, shape, bytes })
}

fn element_of(dtype: &DType) -> Option<Element> {
    let DType::Plain(plain) = dtype else { return None };
    let kind = match plain.type_char() {
        TypeChar::Uint | TypeChar::Bool => Kind::Unsigned,
        TypeChar::Int => Kind::Signed,
        TypeChar::Float => Kind::Float,
        _ => return None,
    };
    Element::new(kind, plain.num_bytes()?)
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => plain.endianness() == Endianness::Big,
        DType::Array(_, inner) => is_big_endian(inner),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

/// What goes before the array's bytes in a file of this name.
pub fn header_for(path: &Path, array: &Array) -> Vec<u8> {
    if !has_extension(path, "npy") {
        return Vec::new();
    }
    let dtype = array.stored_as.clone().unwrap_or_else(|| {
        let order = if array.element.size == 1 { '|' } else { '<' };
        DType::Plain(
            format!("{order}{}{}", array.element.letter(), array.element.size).parse().expect("numpy has each type"),
        )
    });
    let options = WriteOptions::new_header_only().dtype(dtype).shape(&array.shape).writer(Vec::new());
    options.write_header_only().expect("writing to memory succeeds")
}
