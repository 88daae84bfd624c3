//! Any bytes as a recording, as `redotap replay` would read them.
#![no_main]

use redotap::capture::recording;
use redotap::model::Scn;

libfuzzer_sys::fuzz_target!(init: redotap_fuzz::seed(), |input: &[u8]| {
    let (mut reader, mut pipeline) = (recording::read(input, String::new()), redotap_fuzz::pipeline());
    while let Ok(Some(batch)) = reader.next_batch()
        && pipeline.process(&batch, Scn(0)).is_ok()
    {}
});
