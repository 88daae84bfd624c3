//! What each ORA number means for us. This is the only place that decides.

use crate::error::{Error, Reaction, Stage};

#[derive(Clone, Copy)]
enum Class {
    /// Retried for as long as it takes.
    Passing(Reaction),
    /// Retried a few times.
    Suspect(Reaction),
    Fatal,
}

const RESTORE: &str =
    "Restore the log from a backup (RMAN: RESTORE ARCHIVELOG); on RAC, put archives where every instance can read them";
const NEW_START: &str = "The database was reset, replaced or upgraded. Move the position with `redotap offsets set`";
const UNREADABLE_LOG: [u32; 8] = [308, 353, 354, 355, 356, 1284, 1285, 1343];
const GRANT: &str = "Run `redotap check` for the grants that are missing";

fn class(number: u32) -> Option<(Class, &'static str)> {
    use Class::{Fatal, Passing, Suspect};
    use Reaction::{Reconnect, Retry};
    Some(match number {
        310 | 334 | 1368 => (Passing(Retry), "If this is frequent, add redo logs or make them larger"),
        1013 => (Passing(Retry), "If this is frequent, raise `oracle.call_timeout`"),
        1327 => (Passing(Retry), "Another dictionary build or DDL holds the lock"),
        257 => (Passing(Reconnect), "Free space for archived logs, keeping those that redotap still needs"),
        16331 | 1109 => (Passing(Reconnect), "Open the PDB and save its state"),
        4030 | 4036 | 1341 => (Passing(Reconnect), "Lower `oracle.session_memory`, or raise PGA_AGGREGATE_LIMIT"),
        2396 => (Passing(Reconnect), "Lift the idle limit in the user's profile"),
        18 | 20 | 28 | 31 | 1001 | 1012 | 1014 | 1033 | 1034 | 1035 | 1089 | 1090 | 1092 | 1219 | 1507 | 3113
        | 3114 | 3135 | 3156 | 12152 | 12153 | 12170 | 12500 | 12505 | 12514 | 12516 | 12518 | 12519 | 12520
        | 12521 | 12523 | 12526 | 12527 | 12528 | 12535 | 12537 | 12541 | 12543 | 12545 | 12547 | 12560 | 12564
        | 12570 | 12571 | 12757 | 25401 | 25402 | 25408 | 27101 | 28547 | 28865 | 50201 => (Passing(Reconnect), ""),
        1289 | 1290 | 1292 | 1306 => (Suspect(Reconnect), ""),
        _ if number == 1291 || UNREADABLE_LOG.contains(&number) => (Suspect(Retry), RESTORE),
        1371 => {
            (Suspect(Reconnect), "Keep the logs of the last dictionary build, or set `oracle.dictionary = \"online\"`")
        }
        600 | 1280 | 1332 | 1333 => {
            (Suspect(Reconnect), "See Oracle's alert log. Setting `oracle.dictionary` to the other mode may help")
        }
        1017 | 28000 | 28001 => (
            Fatal,
            "Correct `oracle.user` and `oracle.password`. The login is not retried, since that could lock the account",
        ),
        12154 | 12162 | 12262 => (Fatal, "Correct `oracle.connect`, such as db.example.com:1521/ORCL"),
        942 | 1031 | 1045 | 6550 | 41900 => (Fatal, GRANT),
        1325 => (Fatal, "Put the database in ARCHIVELOG mode"),
        1347 => (
            Fatal,
            "Redo was written without supplemental logging. Run `redotap check`, then move the position with `redotap offsets set`",
        ),
        1287 | 1295 | 1296 | 1297 | 1299 | 1324 | 1358 | 1281 => (Fatal, NEW_START),
        1300 => (Fatal, "Connect to the primary database, opened for writing"),
        28759 | 29024 => (Suspect(Reconnect), "Check the path of the wallet, and that it holds the server's authority"),
        65011 => (Fatal, "Correct `oracle.pdbs`"),
        65040 => (Fatal, "Connect to the root's service, or to the PDB's with `oracle.pdbs` left out"),
        1555 | 22924 => (Fatal, "Raise UNDO_RETENTION, or log all columns"),
        904 | 1283 | 1298 | 1302 | 1466 | 1795 | 8180 | 8181 => (Fatal, ""),
        _ => return None,
    })
}

/// Goes by the first number in the error stack that we know, since causes come wrapped in ORA-00604.
pub fn classify(message: &str) -> Error {
    let numbers = || message.split("ORA-").skip(1).filter_map(|rest| rest.get(..5)?.parse::<u32>().ok());
    let known = numbers().find_map(|number| Some((number, class(number)?)));
    let (number, (class, remedy)) =
        known.unwrap_or((numbers().next().unwrap_or(0), (Class::Suspect(Reaction::Reconnect), "")));
    let lines: Vec<_> = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("Help: ") && !line.starts_with("ORA-06512"))
        .collect();
    let message = lines.join("; ");
    let error = match class {
        Class::Passing(reaction) => Stage::Oracle.error(reaction, message),
        Class::Suspect(reaction) => Stage::Oracle.error(reaction, message).with_few_retries(),
        Class::Fatal => Stage::Oracle.stop(message),
    };
    if remedy.is_empty() { error } else { error.with_remedy(remedy) }.with_ora(number)
}

/// A name that resolved before and does not now shows an outage of DNS, and no fault in the settings.
pub fn once_reached(error: Error) -> Error {
    match error.ora() {
        Some(number @ (12154 | 12262)) => Stage::Oracle.error(Reaction::Reconnect, error.message()).with_ora(number),
        _ => error,
    }
}

/// The file is gone or corrupt, and another copy may do.
pub fn is_unreadable_log(error: &Error) -> bool {
    error.ora().is_some_and(|number| UNREADABLE_LOG.contains(&number))
}

/// Oracle can no longer show the past that was asked for.
pub fn is_past_undo(error: &Error) -> bool {
    matches!(error.ora(), Some(1466 | 1555 | 8180 | 8181 | 22924))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_is_a_mistake_until_it_has_been_reached() {
        let error = classify("ORA-12154: TNS:could not resolve the connect identifier specified");
        assert!(!error.is_transient() && once_reached(error).after(1000).is_transient());
        assert!(!once_reached(classify("ORA-01017: invalid username/password")).is_transient());
    }

    #[test]
    fn the_cause_inside_a_stack_decides() {
        let nested = classify(
            "ORA-00604: error occurred at recursive SQL level 1\nORA-04036: PGA memory used exceeds the limit",
        );
        assert_eq!((nested.ora(), nested.after(1000).reaction()), (Some(4036), Reaction::Reconnect));
        assert_eq!(classify("ORA-01017: invalid username/password").reaction(), Reaction::Stop);
        let unknown = classify("ORA-99999: something new");
        assert!(unknown.clone().after(1).is_transient() && !unknown.after(10).is_transient());
    }
}
