//! `redotap migrate`, as far as it needs no service.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use redotap_rig::{Outcome, Process, binary};
use tempfile::TempDir;

const BASE: &str = "
connector.class=io.debezium.connector.oracle.OracleConnector
topic.prefix=shop
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
";

fn migrate(files: &[(&str, &str)], options: &[&str]) -> (Outcome, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(binary());
    (Process::spawn(command.current_dir(&folder).args(["migrate", files[0].0]).args(options)).wait(), folder)
}

#[test]
fn settings_are_carried_over_or_listed_and_no_secret_is_shown() {
    let worker = "bootstrap.servers=kafka:9092\nplugin.path=/plugins\nproducer.sasl.jaas.config=secret\n\
        key.converter=io.confluent.connect.avro.AvroConverter\nkey.converter.schema.registry.url=http://a:8081,http://b\n\
        value.converter=io.confluent.connect.avro.AvroConverter\nvalue.converter.schema.registry.url=http://a:8081,http://b";
    let connector = r#"{"name": "shop", "config": {
        "connector.class": "io.debezium.connector.oracle.OracleConnector", "tasks.max": 1, "topic.prefix": "shop",
        "database.hostname": "db", "database.dbname": "ORCL", "database.pdb.name": "sales",
        "database.user": "c##dbz", "database.password": "secret", "log.mining.strategy": "hybrid",
        "schema.include.list": "SHOP,HR", "table.include.list": ".*\\.ORDERS, shop.ITEM.*", "table.exclude.list": "SHOP.ITEM_(A|B)",
        "column.exclude.list": "SHOP\\.ORDERS\\.PHOTO", "column.mask.with.4.chars": "SHOP.ORDERS.CARD",
        "column.mask.hash.SHA-256.with.salt.secret": "SHOP.ORDERS.MAIL", "column.truncate.to.9.chars": "SHOP.ORDERS.NOTE",
        "message.key.columns": "HR.ORDERS:B,A", "skipped.operations": "d,t", "log.mining.username.exclude.list": "BATCH",
        "decimal.handling.mode": "string", "time.precision.mode": "connect", "lob.enabled": true,
        "heartbeat.interval.ms": "10000", "provide.transaction.metadata": "true", "tombstones.on.delete": "false",
        "topic.creation.default.partitions": "6", "topic.creation.default.cleanup.policy": "compact",
        "transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.regex": "([^.]+)\\.([^.]+)\\.(.*)", "transforms.route.replacement": "$1_cdc.$3",
        "signal.data.collection": "X", "made.up": "1"
    }}"#;
    let (outcome, folder) = migrate(&[("connector.json", connector), ("worker", worker)], &["--worker", "worker"]);
    let expected = toml::toml! {
        [oracle]
        connect = "db:1521/ORCL"
        user = "c##dbz"
        password = "secret"
        pdbs = ["SALES"]
        dictionary = "online"
        [capture]
        include = ["HR.ORDERS", "SHOP.ITEM*", "SHOP.ORDERS"]
        exclude = ["SHOP.ITEM_A", "SHOP.ITEM_B"]
        truncate = "skip"
        [events]
        types = "debezium"
        format = "avro"
        decimals = "string"
        times = "connect"
        transactions = true
        heartbeat = "10000ms"
        skip_operations = ["delete"]
        skip_users = ["BATCH"]
        [tables."SHOP.ORDERS"]
        exclude_columns = ["PHOTO"]
        masks = { CARD = { stars = 4 }, MAIL = { hash = "secret" }, NOTE = { truncate = 9 } }
        [tables."HR.ORDERS"]
        key = ["B", "A"]
        [kafka]
        bootstrap = "kafka:9092"
        topic_prefix = "shop"
        topic_template = "shop_cdc.{table}"
        tombstones = false
        partitions = 6
        topic_config = { "cleanup.policy" = "compact" }
        [registry]
        url = "http://a:8081"
    };
    let (printed, file) = (outcome.success(), folder.path().join("redotap.toml"));
    assert_eq!(fs::read_to_string(&file).unwrap().parse::<toml::Table>().unwrap(), expected);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let listed = Vec::from_iter(
        printed.lines().filter(|line| !line.is_empty()).map(|line| line.split(':').next().unwrap().trim()),
    );
    assert_eq!(
        listed.join("|"),
        "Wrote redotap.toml.|Not carried over, and consumers would notice|column.mask.hash.SHA-256.with.salt.*|\
         Not carried over, and worth a look|legacy.decimal.handling.strategy|include.schema.changes|\
         made.up|producer.override.sasl.jaas.config|\
         signal.data.collection|Not carried over, and not needed|tasks.max|Next"
    );
    assert!(!printed.contains("secret"));
}

#[test]
fn what_would_lose_rows_show_columns_or_surprise_consumers_is_refused() {
    let offset = r#"{"scn": "1"}"#;
    for (more, offset, cause) in [
        ("", r#"{"scn": "1", "snapshot": "INITIAL", "snapshot_completed": false}"#, "not finished a snapshot"),
        ("transforms=unwrap\ntransforms.unwrap.type=ExtractNewRecordState", offset, "--accept-differences"),
        ("key.converter=org.apache.kafka.connect.storage.StringConverter", offset, "--accept-differences"),
        ("column.mask.with.4.chars=SHOP\\\\..*\\\\.CARD", offset, "write out the names"),
        ("column.mask.hash.v2.SHA-256.with.salt.secret=.*MAIL", offset, "`column.mask.hash.v2.SHA-256` holds"),
        ("column.include.list=SHOP.ORDERS.ID", offset, "names no column of *.*"),
        ("table.include.list=SHOP.T[0-9]+", offset, "write out the names"),
        ("connector.class=io.debezium.connector.mysql.MySqlConnector", offset, "not Debezium's OracleConnector"),
        ("value.converter=", offset, "--worker"),
    ] {
        let (outcome, _) =
            migrate(&[("connector", &format!("{BASE}{more}")), ("offset", offset)], &["--offset", "offset"]);
        outcome.assert_fails(2, cause);
    }
}

#[test]
fn older_spellings_are_understood() {
    let old = "database.url=jdbc:oracle:thin:@db:1522:XE\ntable.whitelist=A.T\ncolumn.blacklist=A.T.SECRET";
    let (outcome, folder) = migrate(&[("connector", &format!("{BASE}{old}"))], &[]);
    outcome.success();
    let config = redotap_rig::config(&fs::read_to_string(folder.path().join("redotap.toml")).unwrap()).unwrap();
    assert!(config.oracle.connect.ends_with("(HOST=db)(PORT=1522))(CONNECT_DATA=(SID=XE)))"));
    assert_eq!(config.capture.include, ["A.T".parse().unwrap()]);
    assert_eq!(config.tables["A.T"].exclude_columns, ["SECRET"]);
}

#[test]
fn a_configuration_that_exists_is_left_as_it_is() {
    let (outcome, folder) = migrate(&[("connector", BASE), ("redotap.toml", "# mine")], &[]);
    assert!(outcome.success().contains("exists, and is used as it is"));
    assert_eq!(fs::read_to_string(folder.path().join("redotap.toml")).unwrap(), "# mine");
}
