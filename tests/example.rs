//! `examples/redotap.toml` is the reference of the settings, so it must name each and show true defaults.

use redotap_rig::config;
use toml::{Table, Value};

const EXAMPLE: &str = include_str!("../examples/redotap.toml");

/// The file with those of its commented settings switched on that `keep` picks by the comments above them.
fn uncommented(keep: impl Fn(&str) -> bool) -> String {
    let (mut comment, mut heading, mut text) = (String::new(), String::new(), String::new());
    for line in EXAMPLE.lines() {
        let bare = line.strip_prefix("# ").unwrap_or(line);
        if bare.starts_with('[') {
            heading = std::mem::take(&mut comment);
        }
        if bare.is_empty() || bare.parse::<Table>().is_err() {
            comment = bare.into();
        } else if bare == line || keep(&format!("{heading} {comment} {bare}")) {
            text += &format!("{bare}\n");
        }
    }
    text
}

/// A section's settings, from the error for one that it does not have.
fn settings_of(section: &str) -> Vec<String> {
    let error = config(&format!("[{section}]\nunheard_of = 1")).unwrap_err().to_string();
    let (_, names) = error.split_once("expected").unwrap_or_else(|| panic!("{error}"));
    names.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn it_names_every_setting() {
    let text = uncommented(|_| true);
    config(&text).unwrap().require_oracle().unwrap();
    let example: Table = text.parse().unwrap();
    let error = config("unheard_of = 1").unwrap_err().to_string();
    for section in error.split_once("expected").unwrap().1.split('`').skip(1).step_by(2) {
        let (path, shown) = match section {
            "tables" => ("tables.'A.B'", &example[section]["SHOP.ORDERS"]),
            _ => (section, example.get(section).unwrap_or(&Value::Boolean(false))),
        };
        let missing: Vec<_> = settings_of(path).into_iter().filter(|name| shown.get(name).is_none()).collect();
        assert!(missing.is_empty(), "[{section}] lacks {missing:?}");
    }
}

#[test]
fn what_is_not_marked_as_an_example_is_the_default() {
    let [plain, with_defaults] =
        [uncommented(|_| false), uncommented(|context| !context.to_lowercase().contains("example"))];
    assert!(with_defaults.lines().count() > plain.lines().count() + 20);
    assert_eq!(format!("{:#?}", config(&with_defaults).unwrap()), format!("{:#?}", config(&plain).unwrap()));
}
