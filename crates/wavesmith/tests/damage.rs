//! Kinds of damaged and hostile input that once got past a reader.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, SHT_SYMTAB, SectionHeader64, Sym64};
use object::read::elf::{FileHeader as _, SectionHeader as _};
use wavesmith::{Checker, Module, Options};

fn gfx900() -> Options {
    Options::new().target("gfx900".parse().unwrap())
}

fn code_object(source: &str) -> Vec<u8> {
    Module::assemble(source, &gfx900()).unwrap().to_bytes().unwrap()
}

fn section_headers(file: &mut [u8]) -> &mut [SectionHeader64<Le>] {
    let header = FileHeader64::<Le>::parse(&*file).unwrap();
    let (start, count) = (header.e_shoff(Le) as usize, header.e_shnum(Le).into());
    object::slice_from_bytes_mut(&mut file[start..], count).unwrap().0
}

#[test]
fn sections_that_overlap_or_lie_on_the_headers_are_not_written() {
    let whole = code_object("s_endpgm\n.rodata\n.zero 64\n.section .more,\"a\"\n.zero 64");
    let first = section_headers(&mut whole.clone())[1].sh_addr(Le);
    for address in [0, first + 8] {
        let mut file = whole.clone();
        section_headers(&mut file)[2].sh_addr.set(Le, address);
        let error = Module::from_bytes(&file, &gfx900()).unwrap().to_bytes().unwrap_err();
        assert!(error.to_string().contains("no room for `.more`"), "{error}");
    }
}

#[test]
fn symbols_cannot_share_a_long_name_without_end() {
    let labels: String = (0..1000).map(|number| format!("label{number}:\n")).collect();
    let mut file = code_object(&format!("{}:\n{labels}s_endpgm", "x".repeat(100_000)));
    let table = section_headers(&mut file).iter().find(|section| section.sh_type(Le) == SHT_SYMTAB).unwrap();
    let (start, size) = table.file_range(Le).unwrap();
    let symbols: &mut [Sym64<Le>] =
        object::slice_from_all_bytes_mut(&mut file[start as usize..][..size as usize]).unwrap();
    let long_name = symbols[1].st_name;
    symbols[1..].iter_mut().for_each(|symbol| symbol.st_name = long_name);
    let error = Module::from_bytes(&file, &gfx900()).unwrap_err();
    assert!(error.to_string().contains("16 times its size"), "{error}");
}

/// Each parameter is a pair of the one before it.
#[test]
fn a_name_that_demangles_without_end_stays_mangled() {
    let pairs: String = ('1'..='9').chain('A'..='Z').map(|part| format!("S_IS{part}_S{part}_E")).collect();
    for (name, shown) in
        [("_Z1f1PIiiES_IS0_S0_E".into(), "f(P<int, int>, "), (format!("_Z1f1PIiiES_IS0_S0_E{pairs}"), "_Z1f")]
    {
        let source = format!(".type {name},@function\n{name}: s_load_dword s0, s[0:1], 0\ns_mov_b32 s1, s0\ns_endpgm");
        let checked = Checker::new().check(&Module::assemble(&source, &gfx900()).unwrap()).unwrap();
        assert!(checked.findings[0].site.function.starts_with(shown));
    }
}

#[test]
fn no_name_holds_a_zero_byte() {
    let uses = [".section .a\0b", ".section \"a\0\"", "\"a\0\":", ".globl \"a\0\"", ".long \"a\0\"", ".set \"a\0\", 1"];
    for source in uses {
        let error = Module::assemble(&format!("s_nop 0\n{source}"), &gfx900()).unwrap_err().to_string();
        assert!(error.contains(":2:") && error.contains("cannot hold a zero byte"), "{source:?}: {error}");
    }
}

#[test]
fn variables_can_come_before_everything_else() {
    let mut file = code_object("s_endpgm\n.data\n.zero 64");
    let data = section_headers(&mut file).iter_mut().find(|section| section.sh_size(Le) == 64).unwrap();
    data.sh_addr.set(Le, 0);
    let module = Module::from_bytes(&file, &gfx900()).unwrap();
    assert_eq!(module.kernel(None).unwrap().launch().run().unwrap().wave_instructions, 1);
}
