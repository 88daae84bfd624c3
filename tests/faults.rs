use redotap_rig::*;
use redotap_sim::*;
#[test]
fn smoke() {
    let mode = std::env::var("MODE").unwrap_or_default();
    let mut failed = 0;
    for seed in seeds(0..10) {
        let r = std::panic::catch_unwind(|| {
            let mut o = Options { seed, ..Options::default() };
            let mut w = WorkloadOptions::default();
            let mut s = "";
            if mode.contains('e') {
                w = WorkloadOptions::everything();
            }
            if mode.contains('n') {
                w.lobs = false;
                w.xml = false;
                w.extended_strings = false;
                w.lob_edits = false;
                w.column_defaults = false;
            }
            if mode.contains('d') {
                w.column_ddl = false;
                w.table_ddl = false;
                w.truncates = false;
                w.column_defaults = false;
            }
            if mode.contains('k') {
                o.logging = Logging::PrimaryKey;
            }
            if mode.contains('o') {
                s = "oracle.dictionary = 'online'";
            }
            if mode.contains('r') {
                o.threads = 2;
                o.topology = Topology::cdb(&["P1", "P2"]);
            }
            let mut rig = Rig::new(o, s);
            let mut workload = Workload::new(&rig.db, seed, w);
            rig.start();
            if mode.contains('c') {
                rig.db.chaos(0.02);
            }
            for i in 0..20 {
                for _ in 0..20 {
                    workload.step();
                    if mode.contains('s') {
                        rig.catch_up();
                    }
                }
                if i % 5 == 4 {
                    rig.restart();
                }
            }
            workload.finish();
            rig.db.chaos(0.0);
            rig.assert_exact()
        });
        match r {
            Ok(n) => eprint!("{seed}:{n} "),
            Err(_) => {
                failed += 1;
                eprintln!("^ seed {seed}")
            }
        }
    }
    assert_eq!(failed, 0);
}
