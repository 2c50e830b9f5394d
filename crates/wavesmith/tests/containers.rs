//! Code objects inside other files, which these tests put together from the formats' descriptions.

mod common;

use std::fs;

use common::wavesmith;
use object::write::elf::{FileHeader, SectionHeader, Writer};
use object::{Endianness, elf};
use rmpv::Value;
use tempfile::TempDir;
use wavesmith::{ErrorKind, Module, Options};

const TARGETS: [&str; 2] = ["gfx900:xnack-", "gfx1100"];

fn code_object(target: &str) -> Vec<u8> {
    let source = format!(
        "on_{0}: s_endpgm\n.rodata\n.amdhsa_kernel on_{0}\n.amdhsa_next_free_vgpr 100\n.amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel",
        &target[..6]
    );
    Module::assemble(&source, &Options::new().target(target.parse().unwrap())).unwrap().to_bytes().unwrap()
}

fn bundle() -> Vec<u8> {
    let devices = TARGETS.map(|target| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), code_object(target)));
    let (mut table, mut bodies) = ([&b"__CLANG_OFFLOAD_BUNDLE__"[..], &3u64.to_le_bytes()].concat(), Vec::new());
    for (name, body) in [("host-x86_64-unknown-linux-gnu-".into(), Vec::new())].into_iter().chain(devices) {
        table
            .extend([4096 + bodies.len(), body.len(), name.len()].into_iter().flat_map(|it| (it as u64).to_le_bytes()));
        table.extend(name.as_bytes());
        bodies.extend(body);
    }
    table.resize(4096, 0);
    [table, bodies].concat()
}

fn compressed(version: u16, is_zstd: bool) -> Vec<u8> {
    let (plain, width) = (bundle(), if version == 3 { 8 } else { 4 });
    let body = match is_zstd {
        true => ruzstd::encoding::compress_to_vec(&*plain, ruzstd::encoding::CompressionLevel::Fastest),
        false => miniz_oxide::deflate::compress_to_vec_zlib(&plain, 6),
    };
    let sizes = [16 + 2 * width + body.len(), plain.len()].map(|size| (size as u64).to_le_bytes()[..width].to_vec());
    let start = [&b"CCOB"[..], &version.to_le_bytes(), &u16::from(is_zstd).to_le_bytes()].concat();
    [start, sizes[usize::from(version == 1)..].concat(), vec![0; 8], body].concat()
}

fn map<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Map(members.map(|(key, value)| (key.into(), value)).into())
}

fn packed(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

/// Each code object is given by its library and its target.
fn kpack(contents: &[(&str, &str)], is_zstd: bool) -> Vec<u8> {
    let mut body = if is_zstd { (contents.len() as u32).to_le_bytes().to_vec() } else { Vec::new() };
    let (mut listed, mut blobs) = (Vec::new(), Vec::new());
    for (ordinal, &(library, target)) in contents.iter().enumerate() {
        let plain = code_object(target);
        let facts = map([("type", "hsaco".into()), ("ordinal", ordinal.into()), ("original_size", plain.len().into())]);
        listed.push((format!("{library}#{ordinal}").into(), map([(target, facts)])));
        blobs.push(map([("offset", (64 + body.len()).into()), ("size", plain.len().into())]));
        if is_zstd {
            let frame = ruzstd::encoding::compress_to_vec(&*plain, ruzstd::encoding::CompressionLevel::Fastest);
            body.extend([&(frame.len() as u32).to_le_bytes()[..], &frame].concat());
        } else {
            body.extend(plain);
        }
    }
    let table = map([
        ("compression_scheme", if is_zstd { "zstd-per-kernel" } else { "none" }.into()),
        if is_zstd { ("zstd_offset", 64.into()) } else { ("blobs", blobs.into()) },
        ("toc", Value::Map(listed)),
    ]);
    [&b"KPAK\x01\0\0\0"[..], &(64 + body.len() as u64).to_le_bytes(), &[0; 48], &body, &packed(&table)].concat()
}

/// An x86-64 object with one section.
fn host(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    let (name, _, sh_offset) = (
        writer.add_section_name(name.as_bytes()),
        writer.reserve_section_index(),
        writer.reserve(data.len() as u64, 1),
    );
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab().unwrap();
    writer.reserve_section_headers();
    let (os_abi, e_flags) = (elf::ELFOSABI_NONE, elf::FileFlags(0));
    let header =
        FileHeader { os_abi, abi_version: 0, e_type: elf::ET_REL, e_machine: elf::EM_X86_64, e_entry: 0, e_flags };
    writer.write_file_header(&header).unwrap();
    writer.write(data);
    writer.write_shstrtab();
    writer.write_null_section_header();
    let (sh_name, sh_type, sh_flags, sh_size) =
        (writer.section_name_offset(Some(name)), elf::SHT_PROGBITS, elf::SHF_ALLOC, data.len() as u64);
    let (sh_addr, sh_link, sh_info, sh_addralign, sh_entsize) = Default::default();
    writer.write_section_header(&SectionHeader {
        sh_name,
        sh_type,
        sh_flags,
        sh_addr,
        sh_offset,
        sh_size,
        sh_link,
        sh_info,
        sh_addralign,
        sh_entsize,
    });
    writer.write_shstrtab_section_header();
    bytes
}

fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let entry = |member: &Vec<u8>| {
        let header = format!("{:48}{:<10}`\n", "member.o/", member.len());
        [header.as_bytes(), member, &b"\n"[..member.len() % 2]].concat()
    };
    b"!<arch>\n".iter().copied().chain(members.iter().flat_map(entry)).collect()
}

fn folder_with(bytes: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in"), bytes).unwrap();
    folder
}

#[test]
fn extract_finds_each_code_object_in_every_wrapping() {
    let bare =
        [b"CCOB is only text here".to_vec(), code_object(TARGETS[0]), vec![7; 3], code_object(TARGETS[1])].concat();
    let mut wrappings = vec![(bundle(), 2), (host(".hip_fatbin", &bundle()), 2), (host(".rodata", &bare), 2)];
    for (version, is_zstd) in (1..=3).flat_map(|version| [(version, false), (version, true)]) {
        let twice = [compressed(version, is_zstd), vec![0; 100], compressed(version, is_zstd)].concat();
        wrappings.extend([
            (compressed(version, is_zstd), 2),
            (archive(&[host(".text", b"x"), host(".hip_fatbin", &twice)]), 4),
        ]);
    }
    for (bytes, count) in wrappings {
        let folder = folder_with(&bytes);
        wavesmith("extract in -o parts").in_folder(folder.path()).succeeds();
        assert_eq!(fs::read_dir(folder.path().join("parts")).unwrap().count(), count);
        for (index, target) in TARGETS.into_iter().cycle().take(count).enumerate() {
            assert!(
                fs::read(folder.path().join(format!("parts/{index}.{target}.hsaco"))).unwrap() == code_object(target)
            );
        }
    }
}

#[test]
fn info_shows_all_and_dis_needs_a_choice() {
    let folder = folder_with(&host(".hip_fatbin", &compressed(3, true)));
    let call = |words: &str| wavesmith(words).in_folder(folder.path());
    let info = call("info in").succeeds().stdout;
    assert!(info.starts_with("0: gfx900:xnack-") && info.contains("\n1: gfx1100"), "{info}");
    // 256 VGPRs hold two waves of 100.
    assert!(info.contains("2 waves per SIMD, limited by VGPRs"), "{info}");
    assert!(call("dis in").exits(2).stderr.contains("0 (gfx900:xnack-), 1 (gfx1100)"));
    for choice in ["--mcpu gfx1100", "--index 1", "--kernel on_gfx110"] {
        assert!(call(&format!("dis in {choice}")).succeeds().stdout.contains("amdhsa--gfx1100"));
    }
    assert!(call("dis in --mcpu gfx90a").exits(1).stderr.contains("none of its code objects fits"));
}

#[test]
fn a_file_with_nothing_whole_in_it_is_refused_and_nothing_is_written() {
    let (whole, packed) = (bundle(), compressed(2, false));
    for (bytes, message) in [
        (host(".text", b"__CLANG_OFFLOAD_BUNDLE__"), "no AMD GPU code object"),
        (host(".hip_fatbin", &whole[..whole.len() - 1]), "damaged offload bundle"),
        (packed[..packed.len() - 9].to_vec(), "damaged compressed offload bundle"),
        ((0..9).fold(whole, |inner, _| archive(&[inner])), "nest more than"),
    ] {
        let folder = folder_with(&bytes);
        let stderr = wavesmith("extract in -o parts").in_folder(folder.path()).exits(1).stderr;
        assert!(stderr.contains(message) && !folder.path().join("parts").exists(), "{stderr}");
    }
}

#[test]
fn a_damaged_container_never_panics() {
    let (mut random, options) = (fastrand::Rng::with_seed(3), Options::new().index(0));
    let mut refused = 0;
    for good in
        [bundle(), compressed(1, false), compressed(3, true), archive(&[host(".hip_fatbin", &compressed(2, true))])]
    {
        for _ in 0..300 {
            let mut bytes = good.clone();
            bytes[random.usize(..256)] = random.u8(..);
            refused +=
                usize::from(Module::from_bytes(&bytes, &options).is_err_and(|error| error.kind() == ErrorKind::Input));
        }
    }
    assert!(refused > 300);
}

#[test]
fn a_kpack_archive_is_read_by_itself_or_through_its_library() {
    let reference = map([
        ("kernel_name", "lib/liba.so".into()),
        ("kpack_search_paths", vec![Value::from(".kpack/a_@GFXARCH@.kpack")].into()),
    ]);
    let folder = TempDir::new().unwrap();
    let (library, archives) = (folder.path().join("liba.so"), folder.path().join(".kpack"));
    fs::write(&library, host(".rocm_kpack_ref", &packed(&reference))).unwrap();
    let run = |words: &str| wavesmith(words).in_folder(folder.path());
    assert!(run("info liba.so").exits(1).stderr.contains("were not found: .kpack/a_@GFXARCH@.kpack"));

    fs::create_dir(&archives).unwrap();
    fs::write(
        archives.join("a_gfx1100.kpack"),
        kpack(&[("lib/liba.so.1", "gfx1101"), ("lib/liba.so", "gfx1100")], true),
    )
    .unwrap();
    fs::write(archives.join("a_gfx900.kpack"), kpack(&[("lib/liba.so", TARGETS[0])], false)).unwrap();
    run("extract liba.so -o own").succeeds();
    run("extract .kpack/a_gfx1100.kpack -o all").succeeds();
    assert_eq!(fs::read_dir(folder.path().join("own")).unwrap().count(), 2);
    let extracted = [("own/0.gfx1100", "gfx1100"), ("own/1.gfx900:xnack-", TARGETS[0]), ("all/0.gfx1101", "gfx1101")];
    for (name, target) in extracted {
        assert_eq!(fs::read(folder.path().join(format!("{name}.hsaco"))).unwrap(), code_object(target), "{name}");
    }
    run("check liba.so").succeeds();
    let targets = wavesmith_object::container::hip_targets(&fs::read(&library).unwrap(), &library);
    assert_eq!(targets.iter().map(ToString::to_string).collect::<Vec<_>>(), ["gfx1100", TARGETS[0]]);
}

#[test]
fn a_damaged_kpack_archive_never_panics() {
    for is_zstd in [false, true] {
        let whole = kpack(&[("a", "gfx1100")], is_zstd);
        for at in (0..80).chain(whole.len() - 150..whole.len()) {
            assert!(at < 8 || Module::from_bytes(&whole[..at], &Options::new()).is_err());
            for byte in [0, 0xdd, 0xff] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                _ = Module::from_bytes(&damaged, &Options::new());
            }
        }
    }
}

#[test]
fn a_patch_goes_into_every_wrapping_that_has_room_and_changes_nothing_else() {
    let padded = |bundle: Vec<u8>| host(".hip_fatbin", &[bundle, vec![0; 20_000]].concat());
    let mut wrappings = vec![bundle(), padded(bundle()), archive(&[host(".text", b"x"), padded(bundle())])];
    wrappings.extend([compressed(1, false), compressed(2, true), padded(compressed(3, true))]);
    let source = Module::from_bytes(&code_object(TARGETS[0]), &Options::new()).unwrap().disassemble().unwrap();
    let patch = source.replace("s_endpgm", ".fill 1000, 4, 0xbf800001\ns_endpgm");
    for wrapping in wrappings {
        let folder = folder_with(&wrapping);
        fs::write(folder.path().join("patch.s"), &patch).unwrap();
        wavesmith("patch in patch.s -o out").in_folder(folder.path()).succeeds();
        let modules = Module::load_all(folder.path().join("out"), &Options::new()).unwrap();
        assert_eq!(modules.iter().map(|module| module.text().len()).collect::<Vec<_>>(), [4004, 4]);
        assert_eq!(fs::read(folder.path().join("in")).unwrap(), wrapping);
    }

    let folder = folder_with(&host(".hip_fatbin", &bundle()));
    fs::write(folder.path().join("patch.s"), &patch).unwrap();
    let stderr = wavesmith("patch in patch.s -o out").in_folder(folder.path()).exits(1).stderr;
    assert!(stderr.contains("more bytes") && stderr.contains("only a linked program"), "{stderr}");
    assert!(!folder.path().join("out").exists());
}
