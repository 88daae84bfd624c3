//! The topics that mark transactions, and heartbeats.

use std::time::Instant;

use super::{Publisher, now_micros};
use crate::envelope::{Marker, Tally};
use crate::error::Result;
use crate::kafka::routes::MarkerRoute;
use crate::kafka::staging::{Staged, Target};
use crate::kafka::{HistoryRecord, Message, PartTally};

#[derive(Default)]
pub struct Markers {
    pub transactions: Option<MarkerRoute>,
    /// With the time at which the next is due.
    heartbeats: Option<(MarkerRoute, Instant)>,
    /// Of the current transaction.
    tallies: Vec<Tally>,
}

impl Publisher {
    /// Their schemas go into the history before any record that has them.
    pub(super) fn bind_markers(&mut self) -> Result<()> {
        let (events, prefix) = (self.router.config.events.clone(), self.router.config.kafka.topic_prefix.clone());
        if events.transactions {
            let route = self.bind_marker(format!("{prefix}.transaction"), Marker::transaction_schemas())?;
            self.markers.transactions = Some(route);
        }
        if !events.heartbeat.is_zero() {
            let route = self.bind_marker(format!("__debezium-heartbeat.{prefix}"), Marker::heartbeat_schemas())?;
            self.markers.heartbeats = Some((route, Instant::now()));
        }
        self.send_whole()
    }

    fn bind_marker(&mut self, topic: String, schemas: [String; 2]) -> Result<MarkerRoute> {
        let (route, binding) = self.router.bind_marker(topic, schemas, &mut *self.sink)?;
        if binding.is_some() {
            self.stage_history(&HistoryRecord { change: None, binding })?;
        }
        Ok(route)
    }

    /// Goes on counting where an earlier run stopped, if that was inside this transaction.
    pub(super) fn begin_tallies(&mut self) {
        let stored = self.checkpoint.tallies.iter().find(|part| part.xid == self.current.xid);
        self.markers.tallies = stored.map(|part| part.tables.clone()).unwrap_or_default();
    }

    /// Numbers the next record of the transaction, which begins with the first.
    pub(super) fn tally(&mut self, route: usize) {
        if self.markers.tallies.is_empty() {
            self.stage_marker(&Marker::Begin(self.current.xid));
        }
        let (tallies, table) = (&mut self.markers.tallies, &self.routes[route].collection);
        let at = tallies.iter().position(|tally| tally.table == *table).unwrap_or_else(|| {
            tallies.push(Tally { table: table.clone(), events: 0 });
            tallies.len() - 1
        });
        tallies[at].events += 1;
        self.context.order = Some([tallies.iter().map(|tally| tally.events).sum(), tallies[at].events]);
    }

    /// For a position inside the transaction.
    pub(super) fn store_tallies(&mut self) {
        let (xid, tables) = (self.current.xid, self.markers.tallies.clone());
        self.checkpoint.tallies.retain(|part| part.xid != xid);
        self.checkpoint.tallies.extend((!tables.is_empty()).then_some(PartTally { xid, tables }));
    }

    pub(super) fn stage_end(&mut self) {
        let tallies = std::mem::take(&mut self.markers.tallies);
        if !tallies.is_empty() {
            self.stage_marker(&Marker::End(self.current.xid, &tallies));
        }
    }

    fn stage_marker(&mut self, marker: &Marker) {
        if let Some(route) = &self.markers.transactions {
            let [key, value] = route.write(marker, self.current.origin.time_ms, &mut self.staging.bytes);
            self.staging.records.push(Staged { target: Target::Transactions, op: None, key, value, header: None });
        }
    }

    /// It commits with the position, so it shows that the connector can still write.
    pub(super) fn send_heartbeat(&mut self) -> Result<()> {
        let Some((route, due)) = self.markers.heartbeats.as_mut().filter(|(_, due)| *due <= Instant::now()) else {
            return Ok(());
        };
        *due = Instant::now() + self.router.config.events.heartbeat;
        let (marker, mut bytes) = (Marker::Heartbeat(&self.router.config.kafka.topic_prefix), vec![]);
        let [key, value] = route.write(&marker, now_micros() / 1000, &mut bytes).map(|part| &bytes[part]);
        let partition = crate::envelope::partition(key, route.partitions);
        self.sink.send(&Message {
            topic: &route.topic,
            partition,
            key: Some(key),
            value: Some(value),
            ..Message::default()
        })
    }
}
