//! From Avro to JSON, byte for byte as Jackson writes it, since a key's bytes decide its partition.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Kind, Node};
use crate::envelope::avro::Reader;
use crate::envelope::number;

impl Node {
    /// A header shows decimals as numbers, and a record as their bytes.
    pub fn write_json(&self, avro: &mut Reader, is_header: bool, out: &mut Vec<u8>) -> Option<()> {
        if self.null_branch.is_some() && avro.long() == self.null_branch {
            out.extend_from_slice(b"null");
            return Some(());
        }
        match &self.kind {
            Kind::Integer(_) => out.extend_from_slice(itoa::Buffer::new().format(avro.long()?).as_bytes()),
            Kind::Float => float(f32::from_le_bytes(avro.take(4)?.try_into().ok()?), out)?,
            Kind::Double => float(f64::from_le_bytes(avro.take(8)?.try_into().ok()?), out)?,
            Kind::Boolean => out.extend_from_slice(if avro.take(1)? == [0] { b"false" } else { b"true" }),
            Kind::String => string(str::from_utf8(avro.bytes()?).ok()?, is_header, out)?,
            Kind::Bytes if is_header && let Some(scale) = self.scale() => {
                let mut plain = vec![];
                number::read_any(avro.bytes()?, scale, &mut plain)?;
                out.extend(number::padded(&plain, scale.max(0) as usize)?);
            }
            Kind::Bytes => write!(out, "\"{}\"", STANDARD.encode(avro.bytes()?)).ok()?,
            Kind::Struct(fields) => {
                out.push(b'{');
                for (at, (name, field)) in fields.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    string(name, is_header, out)?;
                    out.push(b':');
                    field.write_json(avro, is_header, out)?;
                }
                out.push(b'}');
            }
            Kind::Array(item) => {
                out.push(b'[');
                let count = avro.long()?;
                for at in 0..count {
                    out.extend((at > 0).then_some(b','));
                    item.write_json(avro, is_header, out)?;
                }
                // Arrays are written in one block.
                (count == 0 || avro.long()? == 0).then(|| out.push(b']'))?;
            }
        }
        Some(())
    }
}

fn string(text: &str, is_header: bool, out: &mut Vec<u8>) -> Option<()> {
    out.push(b'"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", character.escape_default()).ok()?,
            '\u{8}' => out.extend_from_slice(b"\\b"),
            '\u{c}' => out.extend_from_slice(b"\\f"),
            _ if character < ' ' || character > '\u{ffff}' && !is_header => {
                character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04X}")).ok()?
            }
            _ => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    out.push(b'"');
    Some(())
}

/// As Java prints it. What JSON has no number for is a string.
fn float<F: Copy + Display + LowerExp + Into<f64>>(value: F, out: &mut Vec<u8>) -> Option<()> {
    let size = value.into().abs();
    if !size.is_finite() {
        return write!(out, "\"{}\"", value.to_string().replace("inf", "Infinity")).ok();
    }
    let text = if size == 0.0 || (1e-3..1e7).contains(&size) { value.to_string() } else { format!("{value:e}") };
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    write!(out, "{digits}{}{}", if digits.contains('.') { "" } else { ".0" }, exponent.to_uppercase()).ok()
}
