//! What every `Sink` must do. The in-memory Kafka and a real broker are held to the same cases.

use redotap::error::{Reaction, Result};
use redotap::kafka::{Message, Seek, Sink, TopicSpec};

/// Declares a test for each case. The function gives each its own `Subject`.
#[macro_export]
macro_rules! sink_contract {
    ($subject:path) => {
        $crate::sink_contract!($subject:
            a_topic_is_created_once_with_its_settings
            only_committed_records_are_read
            a_fenced_writer_commits_nothing
            an_abandoned_transaction_leaves_nothing
            a_read_starts_and_stops_where_it_is_told
            a_reader_sees_what_is_committed_between_its_reads
            a_record_that_the_topic_refuses_stops_the_writer
        );
    };
    ($subject:path: $($case:ident)*) => {
        $(#[test] fn $case() { $subject().$case() })*
    };
}

pub struct Subject {
    /// One that does not exist yet.
    pub topic: String,
    /// Its sinks fence each other.
    pub open: Box<dyn Fn() -> Box<dyn Sink>>,
}

impl Subject {
    pub fn a_topic_is_created_once_with_its_settings(&self) {
        let mut sink = (self.open)();
        assert!(sink.describe(&self.topic).unwrap().is_none());
        sink.ensure(&self.spec(3, &[("cleanup.policy", "compact"), ("max.message.bytes", "5000")])).unwrap();
        sink.create(&self.spec(1, &[])).unwrap();
        let facts = sink.describe(&self.topic).unwrap().unwrap();
        assert_eq!((facts.partitions, facts.replicas, facts.max_message_bytes()), (3, 1, 5000));
        assert!(facts.is_compacted() && !facts.expires());
    }

    pub fn only_committed_records_are_read(&self) {
        let mut sink = self.writer();
        assert_eq!(self.values(&mut *sink, Seek::FIRST), "");
        self.write(&mut *sink, "ab").unwrap();
        sink.send(&self.message(b"c")).unwrap();
        sink.send(&Message { partition: 1, key: Some(b"key"), value: None, ..self.message(b"") }).unwrap();
        assert_eq!(self.values(&mut *sink, Seek::FIRST), "ab");
        sink.commit().unwrap();
        assert_eq!(self.values(&mut *sink, Seek::FIRST), "abc");

        let mut other_partition = vec![];
        sink.read(&self.topic, 1, Seek::FIRST, &mut |received| {
            other_partition.push((received.partition, received.key.map(Vec::from), received.value.is_some()));
            Ok(true)
        })
        .unwrap();
        assert_eq!(other_partition, [(1, Some(b"key".into()), false)]);
    }

    pub fn a_fenced_writer_commits_nothing(&self) {
        for has_open_transaction in [true, false] {
            let mut old = self.writer();
            let before = self.values(&mut *old, Seek::FIRST);
            self.write(&mut *old, "a").unwrap();
            if has_open_transaction {
                old.send(&self.message(b"x")).unwrap();
                self.values(&mut *old, Seek::FIRST); // so that it has reached the broker
            }
            let mut new = self.writer();
            assert_eq!(self.values(&mut *new, Seek::FIRST), format!("{before}a"));
            let error = self.write(&mut *old, "y").unwrap_err();
            assert_eq!(error.reaction(), Reaction::Fenced, "{error}");
            self.write(&mut *new, "b").unwrap();
            assert_eq!(self.values(&mut *new, Seek::FIRST), format!("{before}ab"));
        }
    }

    pub fn an_abandoned_transaction_leaves_nothing(&self) {
        let mut sink = self.writer();
        self.write(&mut *sink, "a").unwrap();
        sink.send(&self.message(b"x")).unwrap();
        drop(sink);
        assert_eq!(self.values(&mut *(self.open)(), Seek::FIRST), "a");
        assert_eq!(self.values(&mut *self.writer(), Seek::FIRST), "a");
    }

    pub fn a_read_starts_and_stops_where_it_is_told(&self) {
        let mut sink = self.writer();
        self.write(&mut *sink, "abc").and_then(|()| self.write(&mut *sink, "defgh")).unwrap();
        let (mut from, mut pages) = (0, vec![]);
        for _ in 0..4 {
            let page = self.read(&mut *sink, Seek::Offset(from), 3);
            from = page.last().map_or(from, |(offset, _)| offset + 1);
            pages.push(String::from_iter(page.iter().map(|(_, letter)| letter)));
        }
        assert_eq!(pages, ["abc", "def", "gh", ""]);
        assert_eq!(self.values(&mut *sink, Seek::Offset(1)), "bcdefgh");
        assert_eq!(self.values(&mut *sink, Seek::Offset(1000)), "");
        assert_eq!(self.values(&mut *sink, Seek::Last(1000)), "abcdefgh");
        // In Kafka, the end of a transaction takes an offset too.
        assert!(["gh", "fgh"].contains(&&*self.values(&mut *sink, Seek::Last(3))));
    }

    pub fn a_reader_sees_what_is_committed_between_its_reads(&self) {
        let (mut writer, mut reader, mut from) = (self.writer(), (self.open)(), 0);
        for letter in 'a'..='z' {
            self.write(&mut *writer, &letter.to_string()).unwrap();
            let found = self.read(&mut *reader, Seek::Offset(from), usize::MAX);
            assert!(matches!(found[..], [(_, found)] if found == letter), "{found:?} instead of {letter}");
            from = found[0].0 + 1;
            assert_eq!(self.values(&mut *reader, Seek::Offset(from)), "");
        }
    }

    pub fn a_record_that_the_topic_refuses_stops_the_writer(&self) {
        (self.open)().ensure(&self.spec(2, &[("cleanup.policy", "compact"), ("max.message.bytes", "1000")])).unwrap();
        let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(2000).collect();
        for refused in [self.message(b"no key"), Message { key: Some(b"too large"), ..self.message(&noise) }] {
            let mut sink = self.writer();
            let error = sink.send(&refused).and_then(|()| sink.commit()).unwrap_err();
            assert_eq!(error.reaction(), Reaction::Stop, "{error}");
        }
        assert_eq!(self.values(&mut *self.writer(), Seek::FIRST), "");
    }

    fn spec(&self, partitions: i32, config: &[(&str, &str)]) -> TopicSpec {
        let config = config.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        TopicSpec { name: self.topic.clone(), partitions, config }
    }

    fn writer(&self) -> Box<dyn Sink> {
        let mut sink = (self.open)();
        sink.ensure(&self.spec(2, &[])).and_then(|_| sink.fence()).unwrap();
        sink
    }

    fn message<'a>(&'a self, value: &'a [u8]) -> Message<'a> {
        Message { topic: &self.topic, partition: 0, key: None, value: Some(value), ..Message::default() }
    }

    /// One transaction, with a record for each letter.
    fn write(&self, sink: &mut dyn Sink, letters: &str) -> Result<()> {
        letters.as_bytes().chunks(1).try_for_each(|letter| sink.send(&self.message(letter)))?;
        sink.commit()
    }

    fn read(&self, sink: &mut dyn Sink, from: Seek, most: usize) -> Vec<(i64, char)> {
        let mut found = vec![];
        let first = sink.read(&self.topic, 0, from, &mut |received| {
            found.push((received.offset, received.value.unwrap()[0].into()));
            Ok(found.len() < most)
        });
        assert_eq!(first.unwrap(), 0);
        found
    }

    fn values(&self, sink: &mut dyn Sink, from: Seek) -> String {
        self.read(sink, from, usize::MAX).into_iter().map(|(_, letter)| letter).collect()
    }
}
