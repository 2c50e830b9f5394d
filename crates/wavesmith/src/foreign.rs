//! Names the inputs that people may take for ones that we read, and says what to do with each.

use wavesmith_diagnostics::Diagnostic;

use crate::{Error, ErrorKind};

const COMPILE: &str = "compile it first, as with `clang -target amdgcn-amd-amdhsa -mcpu=GPU`";
const FOR_NVIDIA: &str = "wavesmith reads code for AMD GPUs only";
const SHADER: &str = "Radeon GPU Analyzer can compile it to a listing, which wavesmith reads";
const UNPACK: &str = "unpack it first";

/// How each kind of binary file starts, what it is, and advice.
const BINARY: [(&[u8], &str, &str); 14] = [
    (b"BC\xc0\xde", "LLVM bitcode", COMPILE),
    (b"\xde\xc0\x17\x0b", "LLVM bitcode", COMPILE),
    (b"\x03\x02\x23\x07", "SPIR-V", SHADER),
    (b"\x07\x23\x02\x03", "SPIR-V", SHADER),
    (b"DXBC", "a DirectX shader", SHADER),
    (b"\x50\xed\x55\xba", "a CUDA fat binary", FOR_NVIDIA),
    (b"\xcf\xfa\xed\xfe", "a Mach-O file", "give the code object itself, or a program for Linux or Windows"),
    (b"\x93NUMPY", "a numpy array", "a buffer goes after `--arg in:`"),
    (b"!<thin>\n", "a thin archive", "give one of the objects that it names"),
    (b"\x1f\x8b", "compressed with gzip", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"BZh9", "compressed with bzip2", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
];

/// What a line of each kind of text can start with, what the text then is, and advice.
const TEXT: [(&[&str], &str, &str); 7] = [
    (&["target triple =", "target datalayout =", "define "], "LLVM IR", COMPILE),
    (
        &[".amd", ".amdcl2", ".gallium", ".rocm", ".rawcode", ".gpu", ".kernel"],
        "in CLRX's syntax",
        "assemble it with `clrxasm`; wavesmith reads LLVM's syntax, and the code objects that `.rocm` gives",
    ),
    (&[".target sm_", ".address_size", ".visible .entry"], "PTX", FOR_NVIDIA),
    (&["OpCapability"], "SPIR-V assembly", SHADER),
    (&["il_cs_", "il_ps_", "il_vs_"], "AMD IL", "wavesmith reads machine code and HSAIL"),
    (&["module &", "prog kernel &"], "HSAIL", "its name must end in `.hsail`"),
    (
        &["__global__", "__kernel", "kernel void", "extern \"C\"", "template <", "template<", "int main("],
        "source for a compiler",
        "compile it first; `wavesmith exec` runs a HIP program, and `wavesmith run` its kernels",
    ),
];

fn refusal(name: &str, what: &str, help: &str) -> Error {
    let message = format!("{name}: this is {what}, which wavesmith does not read as assembly or as a code object");
    Error::new(ErrorKind::Input, [Diagnostic::error(message).with_help(help)])
}

/// Refuses a file that starts as some other binary format does.
pub(crate) fn refuse_binary(name: &str, bytes: &[u8]) -> Result<(), Error> {
    match BINARY.iter().find(|(magic, ..)| bytes.starts_with(magic)) {
        Some((_, what, help)) => Err(refusal(name, what, help)),
        None => Ok(()),
    }
}

/// A better error for a text that has failed to assemble, if a line that it failed on is of another language.
pub(crate) fn explain_text(name: &str, text: &str, diagnostics: &[Diagnostic]) -> Option<Error> {
    let spans = diagnostics.iter().filter_map(|it| it.span.as_ref()).filter(|span| span.source().name() == name);
    // Without a target, reading stops at the first line that looks like an instruction.
    let stopped_early = diagnostics.len() == 1 && diagnostics[0].message.contains("target is not known");
    let failed: Vec<_> = spans.map(|span| span.position().line).collect();
    let lines = (1..).zip(text.lines()).filter(|(number, _)| stopped_early || failed.contains(number));
    lines.map(|(_, line)| line.trim_start()).find_map(|line| {
        // A directive must be the whole word.
        let starts = |start: &&str| match line.strip_prefix(start) {
            Some(rest) if start.starts_with('.') && !start.ends_with('_') => {
                rest.chars().next().is_none_or(char::is_whitespace)
            }
            rest => rest.is_some(),
        };
        let (_, what, help) = TEXT.iter().find(|(starts_of_lines, ..)| starts_of_lines.iter().any(starts))?;
        Some(refusal(name, what, help))
    })
}
