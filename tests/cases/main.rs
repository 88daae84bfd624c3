//! Tests of what redotap reads and writes. None needs a service; `README.md` describes the data files.

mod avro;
mod binary;
mod command_line;
mod ddl;
mod mock_registry;
mod recordings;
mod registry;
mod settings;

use std::path::{Path, PathBuf};

fn case_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)
}

/// Runs `check` on each file of a folder whose name ends so, and reports all failures together.
fn check_files(folder: &str, suffix: &str, check: impl Fn(&Path) -> Vec<String>) {
    let mut paths: Vec<_> = case_path(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} holds no cases");
    let describe = |path: &PathBuf| {
        let name = path.file_name().unwrap().display().to_string();
        check(path).into_iter().map(move |failure| format!("{name}: {failure}"))
    };
    let failures: Vec<_> = paths.iter().flat_map(describe).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
