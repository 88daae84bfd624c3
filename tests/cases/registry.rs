//! The schema registry's client, and the built-in registry.

use std::sync::Arc;

use redotap::config;
use redotap::error::{Error, Reaction, Result};
use redotap::registry::{BuiltIn, Registered, Registry};
use serde_json::{Value, json};

use crate::binary::PRIVATE;
use crate::case_path;
use crate::mock_registry::MockRegistry;

const SCHEMA: &str = r#"{"type":"record","name":"Key","fields":[{"name":"ID","type":"long"}]}"#;

fn id(id: i32) -> (u16, Value) {
    (200, json!({"id": id}))
}

fn refusal(status: u16) -> (u16, Value) {
    (status, json!({"message": "the reason"}))
}

fn connect(url: &str, settings: config::Registry) -> Result<Registry> {
    Registry::new(&config::Registry { url: Some(url.parse().unwrap()), ..settings }, Arc::default())
}

fn client(mock: &MockRegistry) -> Registry {
    connect(&mock.url, config::Registry::default()).unwrap()
}

fn register(registry: &Registry) -> Result<i32> {
    registry.register("t-key", SCHEMA.into()).map(|registered| registered.id)
}

#[track_caller]
fn assert_error(error: Error, reaction: Reaction, part: &str) {
    let message = error.to_string();
    assert!(error.reaction() == reaction && message.contains(part) && !message.contains(PRIVATE), "{error:?}");
}

#[test]
fn a_schema_is_looked_up_before_it_is_registered() {
    let mock = MockRegistry::plain(&[id(4), refusal(404), id(5)]);
    let registry = connect(&format!("{}/apis/ccompat/", mock.url), config::Registry::default()).unwrap();
    assert_eq!(register(&registry).unwrap(), 4);
    assert_eq!(mock.calls(), ["POST /apis/ccompat/subjects/t-key"]);
    assert_eq!(register(&registry).unwrap(), 5);
    let [_, request] = &mock.requests()[..] else { panic!("expected two requests") };
    assert_eq!(request.call, "POST /apis/ccompat/subjects/t-key/versions");
    assert_eq!((&request.body, &request.authorization), (&json!({"schema": SCHEMA}), &None));
}

#[test]
fn without_auto_register_an_unknown_schema_stops_and_is_shown() {
    let mock = MockRegistry::plain(&[refusal(404), id(5)]);
    let registry = connect(&mock.url, config::Registry { auto_register: false, ..Default::default() }).unwrap();
    assert_error(register(&registry).unwrap_err(), Reaction::Stop, SCHEMA);
    assert_eq!(mock.calls(), ["POST /subjects/t-key"]);
    assert_eq!(register(&registry).unwrap(), 5);
}

#[test]
fn a_user_and_password_go_as_basic_authentication() {
    let mock = MockRegistry::plain(&[id(1)]);
    let settings = config::Registry { user: Some("app".into()), password: Some("open".into()), ..Default::default() };
    register(&connect(&mock.url, settings).unwrap()).unwrap();
    assert_eq!(mock.requests()[0].authorization.as_deref(), Some("Basic YXBwOm9wZW4="));
}

#[test]
fn a_token_file_is_read_for_each_request() {
    let (mock, file) = (MockRegistry::plain(&[id(1)]), tempfile::NamedTempFile::new().unwrap());
    let settings = config::Registry { token_file: Some(file.path().into()), ..Default::default() };
    let registry = connect(&mock.url, settings).unwrap();
    for (content, header) in [("first\n", "Bearer first"), ("\u{feff}second\r\n", "Bearer second")] {
        std::fs::write(&file, content).unwrap();
        register(&registry).unwrap();
        assert_eq!(mock.requests()[0].authorization.as_deref(), Some(header));
    }
    std::fs::write(&file, format!("{PRIVATE}\n{PRIVATE}")).unwrap();
    assert_error(register(&registry).unwrap_err(), Reaction::Stop, "token");
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let mock = MockRegistry::secure(&[id(9)]);
    let trusting = |url, file| connect(url, config::Registry { ca_file: Some(case_path(file)), ..Default::default() });
    assert_error(register(&client(&mock)).unwrap_err(), Reaction::Retry, "certificate");
    assert!(mock.calls().is_empty());
    assert_eq!(register(&trusting(&mock.url, "tls/ca.pem").unwrap()).unwrap(), 9);
    assert_error(trusting(&mock.url, "main.rs").err().unwrap(), Reaction::Stop, "no certificate");
}

#[test]
fn a_client_certificate_needs_its_key() {
    let mock = MockRegistry::secure(&[id(9)]);
    let settings = config::Registry { cert_file: Some(case_path("tls/server.pem")), ..Default::default() };
    assert_error(connect(&mock.url, settings).err().unwrap(), Reaction::Stop, "key_file");
}

#[test]
fn passing_faults_are_retried() {
    let mock = MockRegistry::plain(&[refusal(500), refusal(503), refusal(429), id(3), refusal(502)]);
    assert_eq!(register(&client(&mock)).unwrap(), 3);
    assert_eq!(mock.calls().len(), 4);
    assert_error(register(&client(&mock)).unwrap_err(), Reaction::Retry, "502");
}

#[test]
fn refusals_stop_at_once() {
    for (status, part) in [(401, "credentials"), (403, "credentials"), (409, "another `topic`"), (422, "the reason")] {
        let mock = MockRegistry::plain(&[refusal(404), refusal(status)]);
        let registry = connect(&mock.url, config::Registry { token: Some(PRIVATE.into()), ..Default::default() });
        assert_error(register(&registry.unwrap()).unwrap_err(), Reaction::Stop, part);
        assert_eq!(mock.calls().len(), 2);
    }
}

#[test]
fn another_kind_of_server_is_named_as_such() {
    for answer in [(200, json!("welcome")), (200, json!({"id": 1u64 << 40})), refusal(404)] {
        let error = register(&client(&MockRegistry::plain(&[answer]))).unwrap_err();
        assert_error(error, Reaction::Stop, "`registry.url`");
    }
}

#[test]
fn a_switch_of_registry_must_keep_the_meaning_of_each_id() {
    let record =
        |name: &str, kind: Value| json!({"type": "record", "name": "Key", "fields": [{"name": name, "type": kind}]});
    let decimal = |scale: u8| json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale});
    let stored = Registered { id: 7, schema: record("ID", decimal(2)).to_string() };
    let confirm = |answer| client(&MockRegistry::plain(&[answer])).confirm(&stored, "the old one");
    let holding = |schema: Value| (200, json!({"schema": format!("{schema:#}")}));

    confirm(holding(record("ID", decimal(2)))).unwrap();
    for other in [record("ID", decimal(3)), record("NO", decimal(2)), record("ID", json!("bytes"))] {
        assert_error(confirm(holding(other)).unwrap_err(), Reaction::Stop, "id 7");
    }
    assert_error(confirm(refusal(404)).unwrap_err(), Reaction::Stop, "the old one");

    let built_in = Registry::BuiltIn(Arc::default());
    assert_error(built_in.confirm(&stored, "the old one").unwrap_err(), Reaction::Stop, "id 7");
    built_in.confirm(&Registered { id: BuiltIn::id_of(&stored.schema), ..stored }, "the old one").unwrap();
}

#[test]
fn the_built_in_registry_refuses_a_second_meaning_for_an_id() {
    let registry = Registry::BuiltIn(Arc::default());
    let id = register(&registry).unwrap();
    assert_eq!(registry.schema(id).unwrap().as_deref(), Some(SCHEMA));
    let clash = registry.remember("other", &Registered { id, schema: "\"long\"".into() });
    assert_error(clash.unwrap_err(), Reaction::Stop, "two schemas");
}
