//! AMD's listing style in both directions. The encodings in `listing.lst` are those of llvm-mc 22.

mod common;

use common::wavesmith;

const LISTING: &str = include_str!("listing.lst");

fn listed_code() -> Vec<u8> {
    let words = LISTING.lines().filter_map(|line| line.split_once("// ")).flat_map(|(_, code)| code.split(' ').skip(1));
    words.flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes()).collect()
}

#[test]
fn a_listing_assembles_to_its_encodings_and_is_listed_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.lst"), LISTING).unwrap();
    wavesmith("as in.lst --raw -o code.bin").in_folder(folder.path()).succeeds();
    assert_eq!(std::fs::read(folder.path().join("code.bin")).unwrap(), listed_code());

    let printed = wavesmith("dis code.bin --raw --listing --mcpu gfx803").in_folder(folder.path()).succeeds().stdout;
    assert_eq!(printed.split_whitespace().collect::<Vec<_>>(), LISTING.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn any_bytes_survive_a_listing() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for target in ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"] {
        // Sparse words are far likelier to be instructions.
        let word = |_| (random.u32(..) & (random.u32(..) & random.u32(..) | 0xfe00_0000)).to_le_bytes();
        let code: Vec<u8> = (0..4000).flat_map(word).collect();
        std::fs::write(folder.path().join("code.bin"), &code).unwrap();
        wavesmith("dis code.bin --raw --listing -o out.lst --mcpu").arg(target).in_folder(folder.path()).succeeds();
        wavesmith("as out.lst --raw -o again.bin").in_folder(folder.path()).succeeds();
        assert!(std::fs::read(folder.path().join("again.bin")).unwrap() == code, "{target}");
    }
}

#[test]
fn a_listing_for_another_generation_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.lst"), LISTING).unwrap();
    let outcome = wavesmith("as in.lst --mcpu gfx900 --raw -o code.bin").in_folder(folder.path()).exits(1);
    assert!(outcome.stderr.starts_with("in.lst:2:8: error: the source is for VI"), "{}", outcome.stderr);
}
