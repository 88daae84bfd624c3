//! The commands as a user meets them, with good and damaged recordings.

use serde_json::{Value, json};

use crate::binary::{Outcome, PRIVATE, json_lines, redotap};

const CREATE: &str = "create table t (id number primary key, v varchar2(9))";

fn row(scn: u64, code: u16, sql: &str) -> String {
    let row = json!({
        "SCN": scn, "XID": "0100130001000000", "OPERATION_CODE": code, "SEG_OWNER": "APP", "TABLE_NAME": "T",
        "ROW_ID": "AAASsMAAMAAACHrAAA", "SQL_REDO": sql,
    });
    format!("{row}\n")
}

fn insert(scn: u64, values: &str) -> String {
    row(scn, 1, &format!(r#"insert into "APP"."T"("ID","V") values ({values})"#))
}

/// Four lines that give one change.
pub fn recording() -> String {
    [row(1, 5, CREATE), row(2, 7, ""), insert(3, "'1','å😀'"), row(4, 7, "")].concat()
}

fn replay(content: impl AsRef<[u8]>) -> Outcome {
    redotap(&["replay", "rows.jsonl"]).file("rows.jsonl", content).run()
}

fn new_rows(outcome: &Outcome) -> Vec<Value> {
    outcome.changes().iter().map(|change| change["after"].clone()).collect()
}

fn only_row() -> [Value; 1] {
    [json!({"ID": "1", "V": "å😀"})]
}

#[test]
fn every_command_describes_itself_in_its_help() {
    let mut pending = vec![vec![]];
    let mut seen = vec![];
    while let Some(path) = pending.pop() {
        let arguments: Vec<&str> = path.iter().map(String::as_str).chain(["--help"]).collect();
        let help = redotap(&arguments).run().succeeded().stdout;
        assert!(help.contains("\n\nUsage: redotap"), "{path:?} has no description:\n{help}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        pending
            .extend(names.filter(|name| !["", "help"].contains(name)).map(|name| [&path[..], &[name.into()]].concat()));
        seen.push(path.join(" "));
    }
    for command in ["run", "check", "replay", "record", "tail", "offsets skip"] {
        assert!(seen.contains(&command.into()), "{command} is not among {seen:?}");
    }
}

#[test]
fn wrong_usage_exits_with_two() {
    for arguments in [&[][..], &["replay"], &["relay"], &["replay", "-", "--log-format", "xml"]] {
        let outcome = redotap(arguments).run();
        assert!(outcome.status == Some(2) && outcome.stderr.contains("--help"), "{}", outcome.stderr);
    }
    redotap(&["replay", "absent.jsonl"]).run().failed(2, &["absent.jsonl", "No such file"]);
}

#[test]
fn replay_prints_changes_and_ddl_from_a_file_or_standard_input() {
    for outcome in [replay(recording()), redotap(&["replay", "-"]).stdin(recording()).run()] {
        let outcome = outcome.succeeded();
        assert_eq!(json_lines(&outcome.stdout)[0]["ddl"], CREATE);
        assert_eq!((new_rows(&outcome), &*outcome.stderr), (only_row().into(), ""));
    }
}

#[test]
fn a_dry_run_prints_one_line_of_counts() {
    let outcome =
        redotap(&["replay", "--dry-run", "-"]).stdin(recording() + &insert(5, "'2','open'")).run().succeeded();
    let [summary] = &json_lines(&outcome.stdout)[..] else { panic!("{}", outcome.stdout) };
    assert_eq!((&summary["events"], &summary["open_transactions"]), (&json!(1), &json!(1)));
}

#[test]
fn a_recording_reads_the_same_however_it_was_saved() {
    let text = recording();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let spellings = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        format!("\n{}", text.replace('\n', "  \n\n")),
        text.trim_end().into(),
        text.replace("SQL_REDO", "sql_redo").replace("SCN", "Scn"),
        text.replace(r#""SCN":3"#, r#""SCN":"3","SQL_UNDO":null,"NOTES":[{}]"#),
    ];
    for content in spellings.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(new_rows(&replay(content).succeeded()), only_row());
    }
}

#[test]
fn a_damaged_line_is_named_after_the_changes_before_it() {
    let good = insert(5, &format!("'2','{PRIVATE}'"));
    for (line, cause) in [
        (good[..good.len() - 5].into(), "not a row in JSON"),
        (format!("\"{PRIVATE}\"\n"), "not a row in JSON"),
        (good.replace(":5", &format!(":[\"{PRIVATE}\"]")), "not a row in JSON"),
        (good.replace(":5", &format!(":{}", "[".repeat(100_000))), "not a row in JSON"),
        (good.replace("\"SCN\":5", &format!("\"NOTES\":{}", "[".repeat(100_000))), "not a row in JSON"),
        (good.replace("\"SCN\":5,", ""), "SCN is missing"),
        (good.replace(":5", ":-5"), "SCN cannot be `-5`"),
        (good.replace(":5", ":1e19"), "SCN cannot be"),
        (good.replace("0100130001000000", "1.19.1"), "XID cannot be"),
        (good.replace(":5", ":5,\"CSF\":1"), "ends inside a statement"),
        (insert(5, &format!("'2','{PRIVATE}")) + &row(6, 7, ""), "SQL_REDO cannot be read"),
        (insert(5, &format!("'x{PRIVATE}','a'")) + &row(6, 7, ""), "column ID cannot be read as NUMBER"),
        (insert(5, &format!("{},'a'", "/* JSON */ ".repeat(100_000))) + &row(6, 7, ""), "SQL_REDO cannot be read"),
        (insert(5, "TO_DATE('1') || TO_DATE('.5') || TO_DATE('.5'),'a'") + &row(6, 7, ""), "SQL_REDO cannot be read"),
        (row(5, 5, &format!("alter table t add {}", "(".repeat(100_000))) + &row(6, 7, ""), "definition of APP.T"),
    ] {
        let outcome = replay(recording() + &line).failed(1, &["rows.jsonl:5: ", cause]);
        assert_eq!(new_rows(&outcome), only_row());
    }
}

#[test]
fn a_statement_that_lacks_its_last_piece_is_refused() {
    let unfinished = insert(5, "'2','a'").replace(":5", ":5,\"CSF\":1");
    replay(recording() + &unfinished + &row(6, 7, "")).failed(1, &["rows.jsonl:6: ", "lacks its last piece"]);
}

#[test]
fn lines_and_statements_have_a_limit() {
    replay(vec![b'x'; 65 << 20]).failed(1, &["rows.jsonl:1: ", "longer than 64 MiB"]);
    let piece = row(1, 1, &"x".repeat(1 << 20)).replace("{", "{\"CSF\":1,");
    replay(piece.repeat(40)).failed(1, &["longer than 32 MiB"]);
}

#[test]
fn logs_and_errors_come_as_json_on_request() {
    let outcome = redotap(&["replay", "--dry-run", "-"]).variable("REDOTAP_LOG_FORMAT", "json");
    let outcome = outcome.stdin(recording() + "{").run();
    let lines = json_lines(&outcome.stderr);
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["table"] == "APP.T"), "{lines:?}");
    let last = lines.last().unwrap();
    assert_eq!((outcome.status, &last["level"], &last["stage"]), (Some(1), &json!("ERROR"), &json!("redo")));
}
