//! The topics of transactions and heartbeats.

use redotap_rig::KafkaFault;
use serde_json::json;

use crate::{ORDERS, TOPIC, records, rig, values};

#[test]
fn a_transaction_is_marked_and_counted_once_even_when_a_restart_cuts_it() {
    let settings = "kafka.transaction_size = '4 KiB'\n[events]\nformat = 'json'\ntransactions = true";
    let mut rig = rig(settings).with(&format!("{ORDERS}; CREATE TABLE items (id NUMBER(9) PRIMARY KEY)"));
    rig.catch_up();
    rig.stop();
    rig.sql(
        "INSERT INTO orders SELECT LEVEL, 'n' FROM DUAL CONNECT BY LEVEL <= 60; INSERT INTO items VALUES (1);
        DELETE FROM orders WHERE id <= 40; COMMIT",
    );
    rig.kafka.inject(KafkaFault::SendFails, 50);
    rig.kafka.inject(KafkaFault::CommitReplyLost, 12);
    rig.start();
    let (events, markers) = (values(&mut rig, TOPIC), values(&mut rig, "redotap.transaction"));
    assert_eq!(rig.kafka.pending_faults(), 0);

    let (id, time) = (&events[0]["source"]["txId"], &events[0]["source"]["commit_ts_ms"]);
    let tables = [("ORCL.APP.ORDERS", 100), ("ORCL.APP.ITEMS", 1)];
    let tables = tables.map(|(table, events)| json!({"data_collection": table, "event_count": events}));
    assert_eq!(
        markers,
        [
            json!({"status": "BEGIN", "id": id, "event_count": null, "data_collections": null, "ts_ms": time}),
            json!({"status": "END", "id": id, "event_count": 101, "data_collections": tables, "ts_ms": time}),
        ]
    );
    let blocks = (1..=100).map(|n| json!({"id": id, "total_order": n + i32::from(n > 60), "data_collection_order": n}));
    assert_eq!(Vec::from_iter(events.iter().map(|event| event["transaction"].clone())), Vec::from_iter(blocks));
}

#[test]
fn heartbeats_come_while_the_database_is_idle_and_the_registry_serves_their_schema() {
    let mut rig = rig("events.heartbeat = '5ms'").with(ORDERS);
    rig.wait_until("there are heartbeats", |rig| records(rig, "__debezium-heartbeat.redotap").len() >= 3);
    rig.stop();
    let (last, standby) = (records(&rig, "__debezium-heartbeat.redotap").pop().unwrap(), rig.connector());
    standby.load_schemas().unwrap();
    let [key, value] = [last.key, last.value].map(|message| {
        let (id, avro) = redotap::envelope::split_header(message.as_ref().unwrap()).unwrap();
        redotap::envelope::decode(&apache_avro::Schema::parse_str(&standby.built_in.schema(id).unwrap()).unwrap(), avro)
            .unwrap()
    });
    assert_eq!(key, json!({"serverName": "redotap"}));
    assert!(value["ts_ms"].as_i64().unwrap() > 1_700_000_000_000);
}
