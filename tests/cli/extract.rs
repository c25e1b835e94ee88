//! `devreg extract`

use crate::support::{Scratch, blob, cubin, sample};

#[test]
fn extract_writes_each_image_byte_for_byte() {
    let images = [cubin(), sample("large_sm80_sm90.fatbin"), sample("small_compute70.ptx"), b"odd".to_vec()];
    let entries = images.each_ref().map(|image| (&b"../../key"[..], &image[..]));
    let scratch = Scratch::with(&[("a", &blob(&entries))]);
    scratch
        .run("devreg extract a -o 'new/a folder' && devreg extract a -o 'new/a folder'")
        .prints(&["4 images"]);
    let names = scratch.names("new/a folder");
    assert_eq!(names, ["0000.cubin", "0001.fatbin", "0002.ptx", "0003.bin"]);
    assert_eq!(
        names.iter().map(|name| scratch.read(&format!("new/a folder/{name}"))).collect::<Vec<_>>(),
        images
    );
}

#[test]
fn extract_creates_nothing_for_a_bad_blob() {
    let scratch = Scratch::with(&[("bad", &blob(&[(b"a", b"1"), (b"b", b"2")])[..30]), ("good", &blob(&[]))]);
    scratch.run("devreg extract bad -o out").complains(1, &["entry 1"]);
    scratch.run("devreg extract good -o bad").complains(1, &["cannot create \"bad\""]);
    assert_eq!(scratch.names(""), ["bad", "good"]);
}

#[test]
fn edited_files_and_another_blobs_images_are_moved_aside() {
    let three = blob(&[(b"a", b"1"), (b"b", b"2"), (b"c", b"3")]);
    let scratch = Scratch::with(&[("three", &three), ("one", &blob(&[(b"a", b"1")]))]);
    scratch
        .run("devreg extract three -o out && cd out && rm 0001.bin && touch 0000.sass 2024.bin")
        .prints(&[]);
    scratch.write("out/0000.bin", b"edited");
    scratch.run("devreg extract one -o out").complains(0, &["moved 2 files to \"out/.replaced-1\""]);
    assert_eq!(scratch.names("out"), [".replaced-1", "0000.bin", "0000.sass", "2024.bin"]);
    assert_eq!(scratch.read("out/0000.bin"), b"1");
    assert_eq!(scratch.names("out/.replaced-1"), ["0000.bin", "0002.bin"]);

    scratch.write("out/0000.bin", b"edited again");
    scratch.run("devreg extract one -o out").complains(0, &["moved 1 file to \"out/.replaced-2\""]);
    assert_eq!(scratch.read("out/.replaced-1/0000.bin"), b"edited");
    assert_eq!(scratch.read("out/.replaced-2/0000.bin"), b"edited again");
}

#[test]
fn force_deletes_other_images_and_follows_no_link() {
    let scratch = Scratch::with(&[("one", &blob(&[(b"a", b"1")])), ("mine", b"mine")]);
    scratch.run("mkdir out && ln -s ../mine out/0000.bin && touch out/{0000,0999,1000,1001}.ptx").prints(&[]);
    scratch.run("devreg extract one -o out --force").prints(&["1 image"]);
    assert_eq!(scratch.names("out"), ["0000.bin"]);
    assert_eq!(scratch.read("mine"), b"mine");
}
