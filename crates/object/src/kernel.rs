//! Kernels: a descriptor joined with what the metadata says of it.

use foldhash::HashMap;
use wavesmith_isa::{Feature, Target};

use crate::descriptor::{KERNARG_SIZE, PRELOAD_LENGTH};
use crate::metadata::Value;
use crate::{Definition, Descriptor, Error, KernelCode, Object, Os, Symbol, SymbolKind};

/// The most bytes of arguments that a kernel may have. This is far above the 4 KiB that runtimes allow.
pub const MAX_KERNARG_SIZE: u32 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    /// The name of its descriptor.
    pub symbol: String,
    /// The object's target, with this kernel's wave size.
    pub target: Target,
    pub descriptor: Descriptor,
    pub descriptor_address: u64,
    pub entry: u64,
    /// The kernel's arguments, or `None` if the metadata does not describe the kernel.
    pub arguments: Option<Vec<Argument>>,
    pub kernarg_size: u32,
    /// The number of VGPRs. It and `sgprs` come from the metadata, or else from the descriptor, which rounds them up.
    pub vgprs: u32,
    pub sgprs: u32,
    pub max_workgroup_size: Option<u32>,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The size of a cluster in workgroups, if the kernel was compiled for clusters of one shape.
    pub cluster_size: Option<[u32; 3]>,
    /// The bits in a global address, if the kernel was compiled from HSAIL, which does not say which arguments are
    /// pointers.
    pub hsail_address_bits: Option<u32>,
    /// Whether Triton compiled it, as far as the debugging information tells.
    pub is_from_triton: bool,
}

impl Kernel {
    /// The key of [`Self::hsail_address_bits`] in a kernel's metadata.
    pub const HSAIL_KEY: &str = "wavesmith.hsail_address_bits";

    /// The bytes of code that hardware skips when it has preloaded the arguments. That code loads them where firmware
    /// cannot.
    pub fn preload_prologue(&self) -> u64 {
        if self.target.has(Feature::PreloadPrologue) && self.descriptor.get(PRELOAD_LENGTH) > 0 { 256 } else { 0 }
    }

    /// Refuses a replacement whose arguments lie elsewhere, since a host program has their layout compiled in.
    pub fn check_same_arguments(&self, replacement: &Self) -> Result<(), Error> {
        let layout = |kernel: &Self| {
            let explicit = kernel.arguments.as_ref()?.iter().filter(|argument| !argument.is_hidden());
            Some(explicit.map(|argument| (argument.offset, argument.size)).collect::<Vec<_>>())
        };
        if layout(self).zip(layout(replacement)).is_some_and(|(old, new)| old != new) {
            let message = format!("the patch gives `{}` other arguments than the program passes", self.name);
            return Err(Error::Unsupported(message));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    Value,
    /// A pointer to global memory.
    Buffer,
    /// A pointer to LDS that the launch allocates, with the alignment of what it points at.
    Local {
        alignment: u32,
    },
    /// An argument that the launch fills in. The text is its `.value_kind` without `hidden_`.
    Hidden(String),
    /// An image, sampler, pipe or queue.
    Other(String),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<String>,
    /// Its type in the source language.
    pub type_name: Option<String>,
    pub kind: ArgumentKind,
    pub offset: u32,
    pub size: u32,
}

impl Argument {
    pub fn is_hidden(&self) -> bool {
        matches!(self.kind, ArgumentKind::Hidden(_))
    }
}

impl Object {
    /// Each symbol that names a kernel descriptor or a [`KernelCode`], with the descriptor that it comes to.
    pub fn descriptors(&self) -> impl Iterator<Item = Result<(&Symbol, Descriptor), Error>> {
        self.symbols.iter().filter_map(|symbol| {
            let Definition::At { section, offset } = symbol.definition else { return None };
            let bytes = self.sections[section].data.get(offset as usize..).unwrap_or_default();
            let descriptor = match symbol.kind {
                // Mesa gives this type also to code with no header.
                SymbolKind::Kernel => Some(self.kernel_code(symbol)?.descriptor()),
                _ if symbol.name.ends_with(".kd") => bytes.first_chunk().map(Descriptor::from_bytes),
                _ => return None,
            };
            let cut_short = || Error::Damaged(format!("the descriptor `{}` is cut short", symbol.name));
            Some(descriptor.map(|descriptor| (symbol, descriptor)).ok_or_else(cut_short))
        })
    }

    /// Whether its kernels have a [`KernelCode`] in place of a descriptor.
    pub fn has_kernel_code(&self) -> bool {
        self.os != Os::Hsa || self.version == 2
    }

    /// The header that a symbol names, if it names one. Every header starts with the version 1.
    pub fn kernel_code(&self, symbol: &Symbol) -> Option<KernelCode> {
        let Definition::At { section, offset } = symbol.definition else { return None };
        let bytes =
            self.sections[section].data.get(offset as usize..)?.first_chunk().filter(|_| self.has_kernel_code())?;
        (symbol.kind == SymbolKind::Kernel && bytes.starts_with(&1u32.to_le_bytes()))
            .then(|| KernelCode::from_bytes(bytes))
    }

    /// The kernels of a linked object, in the order of their code.
    pub fn kernels(&self) -> Result<Vec<Kernel>, Error> {
        let described = self.described_kernels()?;
        let described: HashMap<_, _> =
            described.iter().filter_map(|entry| Some((entry[".symbol"].as_str()?, entry))).collect();
        let is_from_triton = self.is_from_triton();
        let kernel = |found: Result<(&Symbol, Descriptor), Error>| {
            let (symbol, descriptor) = found?;
            self.kernel(symbol, descriptor, described.get(symbol.name.as_str()).copied(), is_from_triton)
        };
        let mut kernels = self.descriptors().map(kernel).collect::<Result<Vec<_>, _>>()?;
        // Before linking, descriptors in different sections can have one address.
        kernels.sort_by(|a, b| (a.entry, a.descriptor_address, &a.name).cmp(&(b.entry, b.descriptor_address, &b.name)));
        kernels.dedup_by(|a, b| a.descriptor_address == b.descriptor_address && (self.linked || a.name == b.name));
        Ok(kernels)
    }

    /// Whether DWARF's strings include the name that Triton gives itself as the producer. The metadata has no such mark.
    fn is_from_triton(&self) -> bool {
        let strings = self.sections.iter().find(|section| section.name == ".debug_str");
        strings.is_some_and(|strings| strings.data.split(|&byte| byte == 0).any(|string| string == b"triton"))
    }

    fn kernel(
        &self,
        symbol: &Symbol,
        descriptor: Descriptor,
        entry: Option<&Value>,
        is_from_triton: bool,
    ) -> Result<Kernel, Error> {
        let facts = entry.unwrap_or(&Value::Nil);
        let name = facts[".name"].as_str().unwrap_or(symbol.name.trim_end_matches(".kd"));
        let damaged = || Error::Damaged(format!("the arguments of `{name}` have an impossible size or offset"));
        let listed = facts[".args"].as_array().into_iter().flatten();
        let arguments = listed.map(argument).collect::<Option<Vec<_>>>().ok_or_else(damaged)?;
        let ends = arguments.iter().map(|argument| argument.offset.saturating_add(argument.size));
        let kernarg_size =
            ends.chain(number(&facts[".kernarg_segment_size"])).fold(descriptor.get(KERNARG_SIZE), u32::max);
        if kernarg_size > MAX_KERNARG_SIZE {
            return Err(damaged());
        }
        let descriptor_address = self.value_of(symbol).unwrap_or_default();
        let shape = |key: &str| {
            let axis = |axis: usize| number(&facts[key][axis]).filter(|&size| size > 0);
            Some([axis(0)?, axis(1)?, axis(2)?])
        };
        Ok(Kernel {
            name: name.into(),
            symbol: symbol.name.clone(),
            target: descriptor.specialise(self.target),
            descriptor,
            descriptor_address,
            entry: descriptor_address.wrapping_add_signed(descriptor.entry_offset()),
            arguments: entry.map(|_| arguments),
            kernarg_size,
            vgprs: number(&facts[".vgpr_count"]).unwrap_or(descriptor.vgprs(self.target)),
            sgprs: number(&facts[".sgpr_count"]).unwrap_or(descriptor.sgprs(self.target)),
            max_workgroup_size: number(&facts[".max_flat_workgroup_size"]),
            required_workgroup_size: shape(".reqd_workgroup_size"),
            cluster_size: shape(".cluster_dims"),
            hsail_address_bits: number(&facts[Kernel::HSAIL_KEY]),
            is_from_triton,
        })
    }
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn argument(entry: &Value) -> Option<Argument> {
    let text = |key: &str| entry[key].as_str().map(String::from);
    let kind = match entry[".value_kind"].as_str()? {
        "by_value" => ArgumentKind::Value,
        "global_buffer" => ArgumentKind::Buffer,
        "dynamic_shared_pointer" => ArgumentKind::Local { alignment: number(&entry[".pointee_align"]).unwrap_or(16) },
        kind => kind
            .strip_prefix("hidden_")
            .map_or(ArgumentKind::Other(kind.into()), |rest| ArgumentKind::Hidden(rest.into())),
    };
    Some(Argument {
        name: text(".name"),
        type_name: text(".type_name").or_else(|| text(".value_type")),
        kind,
        offset: number(&entry[".offset"])?,
        size: number(&entry[".size"])?,
    })
}
