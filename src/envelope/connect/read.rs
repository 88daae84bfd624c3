//! From JSON back to Avro. Numbers are read from their text, so none is rounded on the way.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::from_str;
use serde_json::value::RawValue;

use super::{Kind, Node};
use crate::envelope::avro;

impl Node {
    /// `None` unless the JSON has just the fields and types of this schema.
    pub fn write_avro(&self, json: &RawValue, out: &mut Vec<u8>) -> Option<()> {
        let text = json.get();
        match self.null_branch {
            Some(branch) if text == "null" => {
                avro::long(branch, out);
                return Some(());
            }
            Some(branch) => avro::long(1 - branch, out),
            None => {}
        }
        let float = || {
            text.strip_prefix('"')
                .and_then(|quoted| quoted.strip_suffix('"'))
                .filter(|name| name.ends_with(['y', 'N']))
                .unwrap_or(text)
        };
        match &self.kind {
            Kind::Integer(_) => avro::long(text.parse().ok()?, out),
            Kind::Float => out.extend(float().parse::<f32>().ok()?.to_le_bytes()),
            Kind::Double => out.extend(float().parse::<f64>().ok()?.to_le_bytes()),
            Kind::Boolean => out.push(text.parse::<bool>().ok()?.into()),
            Kind::String => avro::bytes(from_str::<String>(text).ok()?.as_bytes(), out),
            Kind::Bytes => avro::bytes(&STANDARD.decode(from_str::<&str>(text).ok()?).ok()?, out),
            Kind::Struct(fields) => {
                let members: HashMap<String, &RawValue> = from_str(text).ok()?;
                (members.len() == fields.len()).then_some(())?;
                fields.iter().try_for_each(|(name, field)| field.write_avro(members.get(name)?, out))?;
            }
            Kind::Array(item) => {
                let items: Vec<&RawValue> = from_str(text).ok()?;
                avro::long(items.len() as i64, out);
                items.iter().try_for_each(|json| item.write_avro(json, out))?;
                out.extend((!items.is_empty()).then_some(0));
            }
        }
        Some(())
    }
}
