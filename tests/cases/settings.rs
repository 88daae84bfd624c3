//! The configuration file and the variables that override it.

use redotap::config::Config;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::binary::{PRIVATE, Redotap, redotap};
use crate::command_line::recording;

fn replay_with(settings: impl AsRef<[u8]>) -> Redotap {
    redotap(&["replay", "--config", "my.toml", "-"]).file("my.toml", settings).stdin(recording())
}

fn load(settings: &str, variables: &[(&str, &str)]) -> Config {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, settings).unwrap();
    Config::load(Some(file.path()), variables.iter().map(|&(name, value)| (name.into(), value.into()))).unwrap()
}

#[test]
fn a_wrong_setting_is_named_with_its_line() {
    for (settings, cause) in [
        ("[kafka]\nbootstrap_servers = 'a'", "unknown setting `bootstrap_servers`"),
        ("\n[Kafka]", "unknown setting `Kafka`"),
        ("[oracle]\ndictionary = 'catalog'", "expected `redo` or `online`"),
        ("[kafka]\npartitions = 0", "nonzero"),
        ("[kafka]\ncommit_interval = 'soon'", "duration"),
        ("[kafka]\ntopic_prefix = 'a b'", "a topic prefix is"),
        ("[kafka]\nproperties = { acks = 1 }", "`acks` itself"),
        ("[capture]\ninclude = ['SHOP\\..*']", "not regular expressions"),
        ("[tables.'A.B']\ntypes = { C = 'bigint' }", "`bigint` is not a type"),
        ("[oracle]\npassword = SECRET", "expected a string"),
        ("[oracle]\npassword = SECRETSECRETSECRET", "expected a string"),
        ("[oracle]\npassword = xSECRET", "quoted"),
        ("[oracle]\npassword = \"SECRET", "expected `\"`"),
        ("[registry]\nurl = 'https://app:SECRET@registry'", "not in the URL"),
        ("[registry]\nurl = 'https://:SECRET@registry'", "not in the URL"),
        ("[registry]\nurl = 'registry:8081'", "expected a URL"),
        (&format!("[capture]\ninclude = {}", "[".repeat(100_000)), "recurs"),
    ] {
        replay_with(settings.replace("SECRET", PRIVATE)).run().failed(2, &["my.toml:2: ", cause]);
    }
}

#[test]
fn two_tables_cannot_share_a_topic() {
    replay_with("tables = { 'A.B'.topic = 't', 'A.C'.topic = 't' }").run().failed(2, &["A.B and A.C", "same `topic`"]);
}

#[test]
fn a_missing_file_or_setting_is_named() {
    redotap(&["run", "--config", "absent.toml"]).run().failed(2, &["absent.toml", "No such file"]);
    redotap(&["run"]).run().failed(2, &["`oracle.connect` is not set", "REDOTAP_ORACLE_CONNECT"]);
    let from_default_file = redotap(&["run"]).file("redotap.toml", "oracle.connect = 'db'");
    from_default_file.run().failed(2, &["`capture.include` is not set"]);
}

#[test]
fn a_missing_client_library_says_where_to_get_it() {
    let settings =
        "oracle = { connect = 'db', client_dir = '.' }\ncapture.include = ['A.*']\nkafka.bootstrap = 'unused'";
    let run = redotap(&["run"]).file("redotap.toml", settings).variable("REDOTAP_ORACLE_PASSWORD", PRIVATE);
    run.run().failed(2, &["client library", "Instant Client", "oracle.client_dir"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "# Keys\n[tables.\"APP.T\"]\nkey = [\"V\"]\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let spellings = [format!("\u{feff}{text}"), text.replace('\n', "\r\n\r\n"), text.to_lowercase()];
    for content in spellings.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(replay_with(content).run().succeeded().changes()[0]["key"], json!({"V": "å😀"}));
    }
}

#[test]
fn a_variable_overrides_the_file_and_a_wrong_one_is_named() {
    let changes = |command: Redotap| command.run().succeeded().changes().len();
    let other_schema = || replay_with("capture.include = ['OTHER.*']");
    assert_eq!(changes(other_schema()), 0);
    assert_eq!(changes(other_schema().variable("REDOTAP_CAPTURE_INCLUDE", "OTHER.*, app.t")), 1);
    for (name, cause) in [("REDOTAP_ORACLE_PASWORD", "unknown setting"), ("REDOTAP_KAFKA_STANDBY", "boolean")] {
        replay_with("").variable(name, PRIVATE).run().failed(2, &[name, cause]);
    }
}

#[test]
fn variables_take_the_type_of_their_setting() {
    let config = load(
        "[kafka]\nbootstrap = 'file'\nproperties.linger.ms = 5",
        &[
            ("REDOTAP_ORACLE_PASSWORD", "007"),
            ("REDOTAP_ORACLE_ARCHIVE_DESTINATIONS", "1, 2"),
            ("REDOTAP_KAFKA_PARTITIONS", "6"),
            ("REDOTAP_KAFKA_TOMBSTONES", "false"),
            ("REDOTAP_KAFKA_PROPERTIES_SASL_USERNAME", "app"),
            ("REDOTAP_KAFKA_PROPERTIES_LINGER_MS", "9"),
            ("REDOTAP_KAFKA_BOOTSTRAP", ""),
            ("REDOTAP_REGISTRY_URL", ""),
            ("REDOTAP_HTTP_SERVICE_HOST", "from Kubernetes"),
        ],
    );
    let (oracle, kafka) = (config.oracle, config.kafka);
    assert_eq!((oracle.password.unwrap().expose_secret(), oracle.archive_destinations), ("007", vec![1, 2]));
    assert_eq!((kafka.partitions.get(), kafka.tombstones, &*kafka.bootstrap), (6, false, "file"));
    let properties: Vec<_> = kafka.properties.iter().map(|(name, value)| (&**name, value.expose_secret())).collect();
    assert_eq!(properties, [("linger.ms", "9"), ("sasl.username", "app")]);
    assert_eq!(config.registry.url, None);
}

#[test]
fn a_secret_in_a_variable_overrides_a_secret_file() {
    let settings = "oracle.password_file = 'a'\nregistry.password_file = 'b'";
    let config = load(settings, &[("REDOTAP_ORACLE_PASSWORD", "new")]);
    assert_eq!((config.oracle.password_file, config.registry.password_file), (None, Some("b".into())));
}
