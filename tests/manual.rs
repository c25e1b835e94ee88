//! The manual quotes only code that the tests compile, and links only to what exists.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let wanted =
        |path: &Path| extensions.iter().any(|extension| path.extension() == Some(extension.as_ref()));
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path, extensions)
            } else {
                Vec::from_iter(wanted(&path).then_some(path))
            }
        })
        .collect()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files("docs".as_ref(), &["md"]).into_iter().chain(["README.md".into()]);
    paths.map(|path| (path.clone(), read_to_string(path).unwrap()))
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn every_c_and_cpp_sample_is_part_of_a_compiled_file() {
    let sources = ["examples", "tests"].iter().flat_map(|folder| files(folder.as_ref(), &["c", "cpp", "h"]));
    let sources: Vec<_> = sources.map(|path| without_spaces(&read_to_string(path).unwrap())).collect();
    let mut samples = 0;
    for (path, page) in pages() {
        for block in page.split("```").skip(1).step_by(2) {
            if let Some(("c" | "cpp", sample)) = block.split_once('\n') {
                let quoted = without_spaces(sample);
                assert!(
                    sources.iter().any(|source| source.contains(&quoted)),
                    "{path:?} has uncompiled code:\n{sample}"
                );
                samples += 1;
            }
        }
    }
    assert!(samples > 0);
}

#[test]
fn every_relative_link_has_a_file() {
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for target in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(
                target.contains("://") || path.with_file_name(target).exists(),
                "{path:?} links to {target}"
            );
        }
    }
}
