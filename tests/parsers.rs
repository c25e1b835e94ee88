//! The fuzz targets' checks on fixed inputs: whatever `./dev check fuzz` has found, and damaged samples.

#[path = "../fuzz/src/lib.rs"]
mod checks;

use std::fs;

fn check_as_everything(bytes: &[u8]) {
    checks::blob(bytes);
    checks::image(bytes);
    checks::name(bytes);
    checks::cache_entry(bytes);
}

#[test]
fn the_samples_and_every_finding_pass_whole_and_damaged() {
    // The second folder exists once there is a finding.
    let files = fs::read_dir("cpp_tests/support/samples")
        .unwrap()
        .chain(fs::read_dir("fuzz/findings").into_iter().flatten());
    for path in files.map(|file| file.unwrap().path()).chain(["tests/cache_version_1.entry".into()]) {
        println!("{}", path.display());
        let mut bytes = fs::read(path).unwrap();
        check_as_everything(&bytes);
        for at in (0..bytes.len()).step_by(bytes.len() / 50 + 1) {
            check_as_everything(&bytes[..at]);
            bytes[at] ^= 0xff;
            check_as_everything(&bytes);
            bytes[at] ^= 0xff;
        }
    }
}
