//! A launch's arguments, checked against the kernel's parameters and laid out as it expects them.

use std::ops::Range;
use std::ptr::NonNull;

use bytemuck::Pod;
use wavesmith_emu::Memory;
use wavesmith_object::{Argument, ArgumentKind, descriptor};

use crate::{Kernel, Signal};

/// One explicit argument of a launch.
#[derive(Debug)]
pub struct Arg<'a>(Given<'a>);

#[derive(Debug)]
enum Given<'a> {
    Value(Vec<u8>),
    Buffer(&'a mut [u8]),
    ReadOnly(&'a [u8]),
    Raw(RawBuffer),
    Local(u32),
    Signal(i64),
    SharedSignal(&'a Signal),
}

#[derive(Debug)]
struct RawBuffer {
    bytes: NonNull<[u8]>,
    writable: bool,
}

// SAFETY: the caller of `Arg::raw_buffer` vouches for the memory on any thread.
#[expect(unsafe_code, reason = "it holds a pointer")]
unsafe impl Send for RawBuffer {}
// SAFETY: nothing reaches the memory through a shared reference to this.
#[expect(unsafe_code, reason = "it holds a pointer")]
unsafe impl Sync for RawBuffer {}

impl<'a> Arg<'a> {
    /// A number or struct. `0u64` serves as a null pointer.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// The same, from its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(Given::Value(bytes.into()))
    }

    /// A buffer that the kernel reads and writes in place.
    pub fn buffer<T: Pod>(elements: &'a mut [T]) -> Self {
        Self(Given::Buffer(bytemuck::cast_slice_mut(elements)))
    }

    /// A buffer that the kernel may only read.
    pub fn read_only<T: Pod>(elements: &'a [T]) -> Self {
        Self(Given::ReadOnly(bytemuck::cast_slice(elements)))
    }

    /// A buffer that Rust does not own, such as another language's array. Unlike a slice it may overlap another.
    ///
    /// # Safety
    ///
    /// Until the launch has ended, any thread must be able to read the memory, and to write it if it is `writable`.
    #[expect(unsafe_code, reason = "foreign memory has no lifetime")]
    pub unsafe fn raw_buffer(bytes: NonNull<[u8]>, writable: bool) -> Self {
        Self(Given::Raw(RawBuffer { bytes, writable }))
    }

    /// An OpenCL `__local` pointer to this many bytes of LDS.
    pub fn local(size: u32) -> Self {
        Self(Given::Local(size))
    }

    /// An HSA signal with this first value.
    pub fn signal(value: i64) -> Self {
        Self(Given::Signal(value))
    }

    /// An HSA signal that other threads can read and set while the kernel runs.
    pub fn shared_signal(signal: &'a Signal) -> Self {
        Self(Given::SharedSignal(signal))
    }

    fn description(&self) -> String {
        match &self.0 {
            Given::Value(bytes) => format!("a value of {} bytes", bytes.len()),
            Given::Buffer(_) | Given::ReadOnly(_) | Given::Raw(_) => "a buffer".into(),
            Given::Local(_) => "local memory".into(),
            Given::Signal(_) | Given::SharedSignal(_) => "a signal".into(),
        }
    }

    fn suits(&self, parameter: &Argument, kernel: Kernel) -> bool {
        let is_hsail = kernel.described.is_some_and(|kernel| kernel.hsail_address_bits.is_some());
        match (&self.0, &parameter.kind) {
            // HSAIL's parameters are plain numbers, whatever they stand for.
            (Given::Local(_), ArgumentKind::Value) if is_hsail => parameter.size == 4,
            (Given::Local(_), kind) => matches!(kind, ArgumentKind::Local { .. }) && parameter.size <= 8,
            (_, ArgumentKind::Local { .. }) => false,
            (Given::Value(bytes), _) => bytes.len() == parameter.size as usize,
            // Some compilers pass pointers and handles as plain 64-bit values.
            (Given::Signal(_) | Given::SharedSignal(_), _) => parameter.size == 8,
            (Given::Buffer(_) | Given::ReadOnly(_) | Given::Raw(_), _) => {
                [8, kernel.address_size()].contains(&(parameter.size as usize))
            }
        }
    }
}

/// The explicit arguments as bytes, and how much LDS they and the launch add to the kernel's own.
pub(crate) struct Packed {
    pub bytes: Vec<u8>,
    /// Where each is among the bytes. A replay with no metadata does not know.
    pub places: Vec<Range<usize>>,
    pub dynamic_lds: u32,
}

fn check(kernel: Kernel, parameters: &[&Argument], args: &[Arg]) -> Result<(), String> {
    if parameters.len() != args.len() {
        let plural = if parameters.len() == 1 { "" } else { "s" };
        return Err(format!(
            "the kernel takes {} argument{plural}, but the launch gives {}",
            parameters.len(),
            args.len()
        ));
    }
    let misfit = args.iter().zip(parameters).position(|(arg, parameter)| !arg.suits(parameter, kernel));
    misfit.map_or(Ok(()), |index| Err(format!("argument {index} cannot be {}", args[index].description())))
}

/// Without metadata each argument is aligned to its size, or in the SGPRs of bare code to a dword.
pub(crate) fn pack<'a>(kernel: Kernel, args: Vec<Arg<'a>>, lds: u32, memory: &Memory<'a>) -> Result<Packed, String> {
    let parameters: Option<Vec<_>> = kernel.explicit_arguments().map(Iterator::collect);
    parameters.as_ref().map_or(Ok(()), |parameters| check(kernel, parameters, &args))?;
    let fixed_lds = kernel.described.map_or(0, |kernel| kernel.descriptor.get(descriptor::LDS_SIZE));
    let (mut bytes, mut places, mut lds_end) = (Vec::new(), Vec::new(), u64::from(fixed_lds) + u64::from(lds));
    for (index, Arg(given)) in args.into_iter().enumerate() {
        let parameter = parameters.as_ref().map(|parameters| parameters[index]);
        let name = match parameter.and_then(|parameter| parameter.name.as_ref()) {
            Some(name) => format!("argument {index} (`{name}`)"),
            None => format!("argument {index}"),
        };
        let pointer =
            |address: u64| address.to_le_bytes()[..parameter.map_or(8, |parameter| parameter.size as usize)].into();
        let value = match given {
            Given::Value(value) => value,
            Given::Buffer(buffer) => pointer(memory.lend(name, buffer)),
            Given::ReadOnly(buffer) => pointer(memory.lend_read_only(name, buffer)),
            #[expect(unsafe_code, reason = "foreign memory has no lifetime")]
            // SAFETY: the caller of `Arg::raw_buffer` vouches for it until the launch ends, and `memory` with it.
            Given::Raw(RawBuffer { bytes, writable }) => pointer(unsafe { memory.lend_raw(name, bytes, writable) }),
            Given::SharedSignal(signal) => memory.share_signal(name, &signal.0).to_le_bytes().into(),
            Given::Signal(value) => memory.add_signal(name, value).to_le_bytes().into(),
            Given::Local(size) => {
                let alignment = if let Some(ArgumentKind::Local { alignment }) = parameter.map(|p| &p.kind) {
                    *alignment
                } else {
                    16
                };
                let start = lds_end.next_multiple_of(alignment.max(4).into());
                lds_end = start + u64::from(size);
                start.to_le_bytes()[..parameter.map_or(4, |parameter| parameter.size as usize)].into()
            }
        };
        let alignment = if kernel.described.is_some() { value.len().next_power_of_two().min(16) } else { 4 };
        let offset = parameter.map_or(bytes.len().next_multiple_of(alignment), |parameter| parameter.offset as usize);
        bytes.resize(bytes.len().max(offset + value.len()), 0);
        bytes[offset..][..value.len()].copy_from_slice(&value);
        places.push(offset..offset + value.len());
    }
    let expected = kernel.described.map_or(0, |kernel| kernel.kernarg_size as usize);
    if parameters.is_none() && bytes.is_empty() && expected > 0 {
        return Err(format!("the kernel takes {expected} bytes of arguments, but the launch gives none"));
    }
    Ok(Packed { bytes, places, dynamic_lds: (lds_end - u64::from(fixed_lds)).try_into().unwrap_or(u32::MAX) })
}
