//! Leaving out operations and users, and what verification and repair make of that.

use redotap::model::TaskKind;
use redotap_rig::Rig;
use serde_json::json;

use crate::{counts, orders, request, rig, steps};

#[test]
fn skipped_deletes_raise_no_alarm_and_no_repair_makes_up_for_them() {
    let mut rig = rig("[events]\nformat = 'json'\nskip_operations = ['delete']").with(&orders(2));
    rig.catch_up();
    rig.sql("DELETE FROM orders WHERE id = 1; UPDATE orders SET note = 'new'; COMMIT");
    let verdict = rig.verify().remove(0);
    assert_eq!(
        (counts(&verdict), verdict.unchecked_because),
        (json!([0, 0, 0, 1]), Some("the settings skip some changes"))
    );
    request(&mut rig, TaskKind::Reload);
    assert_eq!(steps(&mut rig), "r1 r2 u2 r2");

    // What the settings do not explain is still found.
    rig.kafka.forge(crate::records(&rig, crate::TOPIC).remove(1));
    assert_eq!(counts(&rig.verify()[0]), json!([0, 0, 1, 1]));
}

#[test]
fn a_skipped_user_is_left_out_but_for_ddl_and_only_a_reload_publishes_those_rows() {
    for users in ["skip_users = ['batch']", "only_users = ['APP']"] {
        let mut rig = rig(&format!("[events]\nformat = 'json'\n{users}")).with(&orders(1));
        rig.catch_up();
        let batch = rig.db.application("BATCH", &rig.db.containers()[0]);
        Rig::run_in(&batch, "ALTER TABLE app.orders ADD (n NUMBER); INSERT INTO app.orders VALUES (2, 'b', 1); COMMIT");
        rig.sql("INSERT INTO orders VALUES (3, 'a', 1); COMMIT");
        assert_eq!(counts(&rig.verify()[0]), json!([0, 0, 0, 1]));
        request(&mut rig, TaskKind::Correct);
        assert_eq!(steps(&mut rig), "r1 c3");
        request(&mut rig, TaskKind::Reload);
        assert_eq!(steps(&mut rig), "r1 c3 r1 r2 r3");
    }
}

#[test]
fn a_user_that_logminer_does_not_name_is_never_skipped() {
    let recording = include_str!("../cases/recordings/basic-insert-update-delete.jsonl");
    let folder = tempfile::tempdir().unwrap();
    let changes = |user: Option<&str>, users: &str| {
        let named = recording.lines().map(|line| {
            let mut row: serde_json::Value = line.parse().unwrap();
            row["USERNAME"] = user.into();
            format!("{row}\n")
        });
        std::fs::write(folder.path().join("redo"), String::from_iter(named)).unwrap();
        std::fs::write(folder.path().join("settings"), format!("events.{users}")).unwrap();
        let mut replay = std::process::Command::new(redotap_rig::binary());
        replay.current_dir(&folder).args(["replay", "redo", "--config", "settings"]);
        redotap_rig::Process::spawn(&mut replay).wait().json_lines().iter().filter(|line| line["op"] != "ddl").count()
    };
    let all = changes(Some("APP"), "only_users = ['app']");
    assert!(all > 0);
    assert_eq!(changes(Some("OTHER"), "only_users = ['app']"), 0);
    assert_eq!(changes(None, "only_users = ['app']"), all);
    assert_eq!(changes(Some("UNKNOWN"), "skip_users = ['unknown']"), all);
}
