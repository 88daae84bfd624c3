//! Taking over from Debezium's Oracle connector, and handing back to it.

mod last_transaction;
mod offset;
mod patterns;
mod properties;
mod settings;
mod tables;
mod takeover;

pub use offset::{Handover, export};
pub use properties::Properties;
pub use settings::{Remark, Translation, Weight};
pub use takeover::take_over;
