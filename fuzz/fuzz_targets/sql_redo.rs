//! Rows with any `SQL_REDO`, in any order, through grouping, undo, scanning and encoding.
#![no_main]

use redotap::model::Scn;
use redotap::redo::Batch;

libfuzzer_sys::fuzz_target!(init: redotap_fuzz::seed(), |input: &[u8]| {
    let mut batch = Batch::default();
    if redotap_fuzz::unpack(input).try_for_each(|row| batch.push(&row, false)).is_ok() {
        let _ = redotap_fuzz::pipeline().process(&batch, Scn(0));
    }
});
