//! Arrays in files. A name that ends in `.npy` means numpy's format, and any other means raw bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::array::{Array, zeroed_bytes};
use super::element::{Element, Kind};
use crate::failure::{Failure, Outcome};
use crate::input;

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

pub fn load(path: &Path) -> Outcome<Array> {
    if !is_npy(path) {
        let bytes = input::read(path)?;
        let mut array = Array::zeros(Element::BYTE, &[bytes.len() as u64])?;
        array.bytes.copy_from_slice(&bytes);
        return Ok(array);
    }
    read_npy(path).map_err(|error| Failure::input(format!("{}: {error}", path.display())))
}

fn read_npy(path: &Path) -> io::Result<Array> {
    let mut file = File::open(path)?;
    let header =
        NpyHeader::from_reader(&mut file).map_err(|error| io::Error::other(format!("not a .npy file: {error}")))?;
    let (dtype, shape) = (header.dtype(), header.shape().to_vec());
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
        let element = element.ok_or_else(|| io::Error::other("big-endian data of this type cannot be converted"))?;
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
    if !is_npy(path) {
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
