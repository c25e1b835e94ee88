//! The commands that look at the machine: `cache` and `doctor`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use devreg::cache::entry::CacheEntry;
use devreg::cache::{Folder, Trust};

use crate::support::{Scratch, cubin};

const FOREIGN: [&str; 3] = ["0123.entry", "lock", "notes.tmp"];

/// A cache in `dir` with the entries "tag 0" to "tag 2", the last being the oldest, among other files.
fn filled() -> (Scratch, Folder) {
    let scratch = Scratch::new();
    let folder = Folder::within(&scratch.path("dir"), Trust::User);
    for number in 0..3 {
        let label = format!("tag {number}\x1b");
        folder
            .publish(&CacheEntry {
                digest: &[number; 32],
                label: label.as_bytes(),
                key: b"",
                image: &cubin(),
            })
            .unwrap();
    }
    for (hours, name) in (1..).zip(scratch.names(folder.path())) {
        let file = File::open(folder.path().join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours)).unwrap();
    }
    FOREIGN.iter().for_each(|name| scratch.write(folder.path().join(name), b"mine"));
    scratch.write("dir/weights.bin", b"mine");
    (scratch, folder)
}

#[test]
fn list_shows_the_most_recently_used_first() {
    let (scratch, _) = filled();
    let out = scratch.run("DEVREG_CACHE_DIR=dir devreg cache list").ok();
    let lines: Vec<_> = out.lines().collect();
    assert!(lines[3].ends_with(r#"4834  3 hours ago     sm_90a  "tag 2\u{1b}""#), "{out}");
    assert!(lines[4].ends_with("3 entries, 14502 bytes"), "{out}");
}

#[test]
fn prune_removes_the_damaged_the_abandoned_and_the_oldest() {
    let (scratch, folder) = filled();
    scratch.write(folder.path().join(&folder.entries().unwrap()[0].name), b"torn");
    scratch.run("devreg cache list --dir dir").complains(0, &["warning", "is damaged"]);
    let abandoned = format!("dir/*/. && touch -d yesterday {:032x}-{:08x}-{:016x}.tmp", 1, 2, 3);
    scratch
        .run(&format!("(cd {abandoned}); devreg cache prune --dir dir --max-size 5K"))
        .prints(&["removed 3 files"]);
    scratch.run("devreg cache --dir dir list").prints(&["tag 1", "1 entry,"]);
    scratch.run("DEVREG_CACHE_MAX_SIZE=0 devreg cache prune --dir dir").prints(&["removed 1 file,"]);
    assert_eq!(scratch.names(folder.path()), FOREIGN);
}

#[test]
fn clear_touches_only_devregs_own_files() {
    let (scratch, folder) = filled();
    scratch.run("devreg cache clear --dir dir").prints(&["removed 3 files"]);
    assert_eq!(scratch.names(folder.path()), FOREIGN);
    assert_eq!(scratch.read("dir/weights.bin"), b"mine");
}

#[test]
fn a_link_to_another_folder_is_not_cleared() {
    let (scratch, folder) = filled();
    scratch
        .run("mkdir other; ln -sr dir/devreg-* other; devreg cache clear --dir other")
        .complains(1, &["link"]);
    assert_eq!(folder.entries().unwrap().len(), 3);
}

#[test]
fn an_absent_cache_is_empty_and_one_that_is_off_is_bad_usage() {
    let scratch = Scratch::new();
    scratch
        .run("for action in list prune clear; do devreg cache $action --dir absent; done")
        .prints(&["0 entries", "0 files"]);
    assert!(scratch.names("").is_empty());
    scratch.run("devreg cache list").prints(&["default/devreg-", "0 entries"]);
    scratch.run("DEVREG_CACHE_DIR= devreg cache clear").complains(2, &["DEVREG_CACHE_DIR"]);
    scratch.run("devreg cache prune --dir absent --max-size 1,5G").complains(2, &["give a size"]);
}

#[test]
fn doctor_says_what_to_do_on_a_bare_machine_and_exits_0() {
    Scratch::new().run("DEVREG_CACHE_DIR= devreg doctor").prints(&[
        "driver     not found",
        "no-driver.so",
        "NVRTC      not found",
        "pip install",
        "set DEVREG_CACHE_DIR",
    ]);
}

#[test]
fn doctor_describes_the_cache_and_its_faults() {
    let (scratch, _) = filled();
    let doctor = |settings| scratch.run(&format!("{settings} devreg doctor"));
    doctor("DEVREG_CACHE_DIR=dir").prints(&["3 entries, 14502 of 1073741824 bytes", "set DEVREG_CACHE_TAG"]);
    doctor("DEVREG_CACHE_DIR=dir DEVREG_CACHE_TAG=v1").prints(&["cache tag  \"v1\""]);
    doctor("DEVREG_CACHE_DIR=dir DEVREG_CACHE_MAX_SIZE=lots").prints(&["unusable", "\"lots\""]);
    doctor("DEVREG_CACHE_DIR=/proc/absent").prints(&["nothing can be stored"]);
    doctor("chmod 775 dir/*/; DEVREG_CACHE_DIR=dir").prints(&["unusable", "open to other users"]);
}
