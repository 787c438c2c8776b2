//! Column types, and reading a field as one.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Text,
    Bytes,
    Int,
    Float,
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Text or bytes: the field as it stands.
    Verbatim,
    Null,
    Int(i64),
    Float(f64),
    Bool(bool),
}

impl Type {
    pub fn is_verbatim(self) -> bool {
        matches!(self, Self::Text | Self::Bytes)
    }

    /// A blank number or truth value is null. The error says what was expected.
    pub(crate) fn read(self, field: &[u8], decimal_comma: bool) -> Result<Value, &'static str> {
        let text = str::from_utf8(field.trim_ascii()).unwrap_or("\u{FFFD}");
        match self {
            Self::Text | Self::Bytes => Ok(Value::Verbatim),
            _ if text.is_empty() => Ok(Value::Null),
            Self::Int => text.parse().map(Value::Int).map_err(|_| "a whole number of 64 bits"),
            Self::Float => {
                let number = if decimal_comma { parse_with_comma(text) } else { text.parse().ok() };
                number.filter(|number| number.is_finite()).map(Value::Float).ok_or("a number")
            }
            Self::Bool if text == "1" || text.eq_ignore_ascii_case("true") => Ok(Value::Bool(true)),
            Self::Bool if text == "0" || text.eq_ignore_ascii_case("false") => Ok(Value::Bool(false)),
            Self::Bool => Err("true, false, 1 or 0"),
        }
    }
}

fn parse_with_comma(text: &str) -> Option<f64> {
    let Some(comma) = text.find(',') else { return text.parse().ok() };
    let mut buffer = [0; 128];
    let copy = buffer.get_mut(..text.len())?;
    copy.copy_from_slice(text.as_bytes());
    copy[comma] = b'.';
    str::from_utf8(copy).ok()?.parse().ok()
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "bytes" => Ok(Self::Bytes),
            "int" => Ok(Self::Int),
            "float" => Ok(Self::Float),
            "bool" => Ok(Self::Bool),
            _ => Err(format!("{text} is no type; the types are text, int, float, bool and bytes")),
        }
    }
}
