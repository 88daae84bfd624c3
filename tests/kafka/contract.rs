//! A real broker under the contract that the in-memory Kafka is held to.

use redotap::kafka::{Message, Seek, Sink, TopicSpec};
use redotap_rig::{Subject, sink_contract};

use crate::cluster::{Broker, fresh_prefix};

fn subject() -> Subject {
    let prefix = fresh_prefix();
    Subject { topic: format!("{prefix}.topic"), open: Box::new(move || Box::new(Broker::shared().sink(&prefix))) }
}

sink_contract!(subject);

#[test]
fn a_writer_does_not_take_a_foreign_open_transaction_for_the_end() {
    let (broker, topic) = (Broker::shared(), fresh_prefix());
    let [mut stranger, mut writer, mut reader] = [(); 3].map(|()| broker.sink(&fresh_prefix()));
    let message = Message { topic: &topic, partition: 0, key: None, value: Some(b"a"), ..Message::default() };
    let count = |sink: &mut dyn Sink| {
        let mut count = 0;
        let mut each = |_: redotap::kafka::Received| {
            count += 1;
            Ok(true)
        };
        sink.read(&topic, 0, Seek::FIRST, &mut each).map(|_| count)
    };
    writer.ensure(&TopicSpec { name: topic.clone(), partitions: 1, config: Default::default() }).unwrap();
    stranger.fence().and_then(|()| stranger.send(&message)).and_then(|()| stranger.commit()).unwrap();
    // Reading a topic that is not empty sends what is waiting.
    stranger.send(&message).and_then(|()| count(&mut stranger)).unwrap();
    writer.fence().and_then(|()| writer.send(&message)).and_then(|()| writer.commit()).unwrap();

    assert!(count(&mut writer).unwrap_err().message().contains("transaction open"));
    assert_eq!(count(&mut reader).unwrap(), 1);
    stranger.commit().unwrap();
    assert_eq!([count(&mut writer).unwrap(), count(&mut reader).unwrap()], [3, 3]);
}
