//! Operators and built-in functions.

use jiff::SignedDuration;

use crate::error::{OraError, Result, fail, raise};
use crate::value::{Mask, Nls, Number, Type, Value};

#[derive(Debug)]
pub(crate) struct Function {
    name: &'static str,
    arguments: (usize, usize),
    /// `None` is the type of the first argument.
    result: Option<Type>,
}

const NVARCHAR: Type = Type::Text { length: 16_383, in_chars: true, padded: false, national: true };

const fn function(name: &'static str, fewest: usize, most: usize, result: Option<Type>) -> Function {
    Function { name, arguments: (fewest, most), result }
}

static FUNCTIONS: &[Function] = &[
    function("+", 2, 2, None),
    function("-", 2, 2, None),
    function("*", 2, 2, None),
    function("||", 2, 2, Some(Type::VARCHAR)),
    function("MOD", 2, 2, Some(Type::NUMBER)),
    function("NVL", 2, 2, None),
    function("COALESCE", 2, 3, None),
    function("UPPER", 1, 1, None),
    function("LOWER", 1, 1, None),
    function("TRIM", 1, 1, None),
    function("LENGTH", 1, 1, Some(Type::NUMBER)),
    function("GETLENGTH", 1, 1, Some(Type::NUMBER)),
    function("SUBSTR", 2, 3, None),
    function("RPAD", 2, 3, Some(Type::VARCHAR)),
    function("TO_CHAR", 1, 2, Some(Type::VARCHAR)),
    function("RAWTOHEX", 1, 1, Some(Type::VARCHAR)),
    function("ROWIDTOCHAR", 1, 1, Some(Type::varchar(18))),
    function("CHARTOROWID", 1, 1, Some(Type::Rowid)),
    function("TO_NCHAR", 1, 1, Some(NVARCHAR)),
    function("UNISTR", 1, 1, Some(NVARCHAR)),
    function("HEXTORAW", 1, 1, Some(Type::Raw(2000))),
    function("TO_NUMBER", 1, 1, Some(Type::NUMBER)),
    function("TO_BINARY_FLOAT", 1, 1, Some(Type::BinaryFloat)),
    function("TO_BINARY_DOUBLE", 1, 1, Some(Type::BinaryDouble)),
    function("TO_DATE", 1, 2, Some(Type::Date)),
    function("TO_TIMESTAMP", 1, 2, Some(Type::Timestamp(9))),
    function("TO_TIMESTAMP_TZ", 1, 2, Some(Type::TimestampTz(9))),
    function("TO_YMINTERVAL", 1, 1, Some(Type::YearToMonth(9))),
    function("TO_DSINTERVAL", 1, 1, Some(Type::DayToSecond(9, 9))),
    function("SYS_EXTRACT_UTC", 1, 1, Some(Type::Timestamp(9))),
    function("TO_CLOB", 1, 1, Some(Type::Clob)),
    function("XMLTYPE", 1, 1, Some(Type::Xml { as_clob: false })),
    function("EMPTY_CLOB", 0, 0, Some(Type::Clob)),
    function("EMPTY_BLOB", 0, 0, Some(Type::Blob)),
];

impl Function {
    pub fn find(name: &str, arguments: usize) -> Result<&'static Self> {
        match FUNCTIONS.iter().find(|function| function.name == name) {
            Some(function) if (function.arguments.0..=function.arguments.1).contains(&arguments) => Ok(function),
            Some(_) => fail(909, format!("invalid number of arguments to {name}")),
            None => fail(904, format!("\"{name}\": invalid identifier")),
        }
    }

    pub fn result_type(&self, operand: Type) -> Type {
        match (self.name, operand) {
            ("+" | "-" | "*", Type::BinaryFloat | Type::BinaryDouble) | ("+", Type::Date) => operand,
            ("+" | "-" | "*", _) | ("NVL" | "COALESCE", Type::Number { .. }) => Type::NUMBER,
            ("NVL" | "COALESCE", Type::Text { length, .. }) => Type::varchar(length.max(4000)),
            ("TO_CHAR", Type::Text { length, .. }) => Type::varchar(length * 3),
            ("TO_CHAR", _) if !operand.is_lob() && !matches!(operand, Type::Raw(_)) => Type::varchar(75),
            ("RAWTOHEX", Type::Raw(length)) => Type::varchar(2 * length),
            _ => self.result.unwrap_or(operand),
        }
    }

    /// Whether the second argument is a datetime format model.
    pub fn takes_mask(&self, operand: Type) -> bool {
        let kind = if self.name == "TO_CHAR" { operand } else { self.result.unwrap_or(Type::NUMBER) };
        matches!(kind, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) | Type::TimestampLtz(_))
    }

    pub fn apply(
        &self,
        [first, second, third]: [Value; 3],
        operand: Type,
        mask: Option<&Mask>,
        nls: &Nls,
    ) -> Result<Value> {
        let text = |value: &Value| nls.text(value, operand);
        Ok(match self.name {
            "EMPTY_CLOB" => Value::Text("".into()),
            "EMPTY_BLOB" => Value::Raw([].into()),
            "NVL" | "COALESCE" => [first, second, third].into_iter().find(|value| !value.is_null()).unwrap_or_default(),
            "||" => (text(&first) + &text(&second)).into(),
            _ if first.is_null() => Value::Null,
            "+" | "-" | "*" | "MOD" => arithmetic(self.name, first, second, nls)?,
            "UPPER" => text(&first).to_uppercase().into(),
            "LOWER" => text(&first).to_lowercase().into(),
            "TRIM" => text(&first).trim_matches(' ').into(),
            "LENGTH" | "GETLENGTH" => first.length().into(),
            "SUBSTR" => {
                let skipped = second.as_u64().unwrap_or(1).saturating_sub(1) as usize;
                let length = third.as_u64().map_or(usize::MAX, |length| length as usize);
                text(&first).chars().skip(skipped).take(length).collect::<String>().into()
            }
            "RPAD" => {
                let padding = third.as_str().unwrap_or(" ").chars().cycle();
                text(&first)
                    .chars()
                    .chain(padding)
                    .take(second.as_u64().unwrap_or(0) as usize)
                    .collect::<String>()
                    .into()
            }
            "TO_CHAR" => to_char(&first, &second, operand, mask, nls)?.into(),
            "RAWTOHEX" => const_hex::encode_upper(first.bytes().unwrap_or_default()).into(),
            "UNISTR" => unistr(&text(&first))?.into(),
            "SYS_EXTRACT_UTC" => match first {
                Value::Zoned(..) | Value::Local(_) => Value::Timestamp(first.utc().expect("it is a time")),
                _ => return fail(30175, "invalid type given for an argument"),
            },
            "TO_CLOB" => Value::Text(text(&first).into()),
            _ => match first {
                Value::Text(text) => nls.read(&text, self.result_type(operand), mask)?,
                other => nls.store(other, self.result_type(operand))?,
            },
        })
    }
}

fn arithmetic(operator: &str, left: Value, right: Value, nls: &Nls) -> Result<Value> {
    let numeric = |value: Value| match value {
        Value::Text(text) => nls.read(&text, Type::NUMBER, None),
        other => Ok(other),
    };
    let overflow = || OraError::numbered(1426);
    Ok(match (numeric(left)?, operator, numeric(right)?) {
        (_, _, Value::Null) => Value::Null,
        (Value::Number(left), _, Value::Number(right)) => Value::Number(match operator {
            "+" => left + right,
            "-" => left + -right,
            "*" => left * right,
            _ => {
                let (left, right) = left.integer().zip(right.integer()).ok_or_else(overflow)?;
                left.checked_rem(right).unwrap_or(left).into()
            }
        }),
        (Value::Date(left), "-", Value::Date(right)) => {
            let days = left.duration_since(right).as_secs_f64() / 86_400.0;
            Value::Number(Number::parse(&days.to_string()).ok_or_else(overflow)?)
        }
        (Value::Date(date), "+", Value::Number(days)) => {
            let span = SignedDuration::from_secs((days.to_f64() * 86_400.0).round() as i64);
            Value::Date(date.checked_add(span).map_err(|_| overflow())?)
        }
        (left, _, right) => match (left.to_f64(), operator, right.to_f64()) {
            (Some(left), "+", Some(right)) => Value::Double(left + right),
            (Some(left), "-", Some(right)) => Value::Double(left - right),
            (Some(left), "*", Some(right)) => Value::Double(left * right),
            _ => return fail(932, "inconsistent datatypes in arithmetic"),
        },
    })
}

fn to_char(value: &Value, format: &Value, kind: Type, mask: Option<&Mask>, nls: &Nls) -> Result<String> {
    if let Some(mask) = mask {
        mask.require(!matches!(value, Value::Date(_)), matches!(value, Value::Zoned(..) | Value::Local(_)))?;
    } else if let Some(format) = format.as_str() {
        return match (value, format.to_uppercase().as_str()) {
            (Value::Number(number), "TM" | "TM9") => Ok(number.server_text(64)),
            (Value::Number(number), "TME") => Ok(number.scientific()),
            (Value::Text(_), _) => raise(1722),
            _ => fail(1481, "invalid number format model"),
        };
    }
    let mut text = String::with_capacity(48);
    nls.write(&mut text, value, kind, mask);
    Ok(text)
}

fn unistr(escaped: &str) -> Result<String> {
    let mut units = Vec::new();
    let mut rest = escaped;
    while let Some((plain, after)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match after.get(..4).and_then(|hex| u16::from_str_radix(hex, 16).ok()) {
            Some(unit) => (unit, 4),
            None if after.starts_with('\\') => (u16::from(b'\\'), 1),
            None => {
                return fail(30186, "'\\' must be followed by four hexdecimal characters or another '\\'");
            }
        };
        units.push(unit);
        rest = &after[length..];
    }
    units.extend(rest.encode_utf16());
    Ok(String::from_utf16_lossy(&units))
}
