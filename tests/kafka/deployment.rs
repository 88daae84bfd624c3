//! The shipped binary, between the simulator and a real broker.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use redotap_rig::{Process, Published, Rig, Site, assert_history};
use redotap_sim::{Database, Options, Workload};

use crate::cluster::{Broker, fresh_prefix};

pub const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(40))";

pub struct Deployment {
    site: Site,
    pub broker: Arc<Broker>,
    pub prefix: String,
}

impl Deployment {
    /// On the shared broker, with a default database. `settings` is TOML.
    pub fn new(settings: &str) -> Self {
        Self::on(Broker::shared(), Options::default(), settings)
    }

    /// It takes no snapshot unless `capture.snapshot` is set anew.
    pub fn on(broker: Arc<Broker>, options: Options, settings: &str) -> Self {
        let (mut site, prefix) = (Site::new(&Database::new(options), settings), fresh_prefix());
        site.set("kafka.bootstrap", broker.address()).set("kafka.topic_prefix", &prefix);
        site.set("capture.snapshot", "never").set("oracle.poll_interval", "10ms");
        Self { site, broker, prefix }
    }

    /// Runs statements, each ended by a semicolon, in a new session of APP.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        Rig::run_in(&self.db.application("APP", &self.db.containers()[0]), statements);
    }

    #[track_caller]
    pub fn insert_order(&self, id: u32) {
        self.sql(&format!("INSERT INTO orders VALUES ({id}, 'order {id}'); COMMIT"));
    }

    pub fn topic(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.prefix)
    }

    pub fn published(&self) -> Published {
        Published::decode(&self.broker.records(&self.prefix))
    }

    /// The ID of each event's row.
    pub fn order_ids(&self) -> Vec<u32> {
        let rows = self.published().events.into_iter().filter_map(|event| event.after);
        rows.map(|row| row["ID"].as_ref().unwrap().parse().unwrap()).collect()
    }

    /// Catches up, and checks the topics against all that was ever committed. Returns the number of events.
    #[track_caller]
    pub fn assert_exact(&self, connector: &mut Process) -> usize {
        connector.catch_up(&self.db);
        let published = self.published();
        assert_history(&self.db, &published, "APP", 0);
        assert!(!published.events.is_empty());
        published.events.len()
    }
}

impl Deref for Deployment {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl DerefMut for Deployment {
    fn deref_mut(&mut self) -> &mut Site {
        &mut self.site
    }
}

/// Keeps the database busy until `action` returns, and then ends the workload's transactions.
pub fn under_load<T>(workload: &mut Workload, action: impl FnOnce() -> T) -> T {
    let (trigger, stop) = redotap::shutdown::Shutdown::new();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while !stop.interrupts(Duration::from_millis(5)) {
                workload.step();
            }
            workload.finish();
        });
        let _keeps_it_going = trigger;
        action()
    })
}
