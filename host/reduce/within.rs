//! `--within`: orders the records of each key, as Hadoop's secondary sort does.
//!
//! A record is then sorted by a longer key: its own, the fields of `--within`, and last its partition. Each part is
//! encoded so that its bytes sort as its values do, and so that no value's encoding starts with another's.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use super::{Reducer, key};
use crate::base::Result;
use crate::base::decimal::{self, Decimal};
use crate::base::value::Type;
use crate::record::{Dialect, Field, FieldList, Locator, Notation, Position, Records, Row, Schemas, Span};

// The first byte of a value's encoding. A descending value has all of its bytes inverted, and a null is 0 or `NULL`.
const MINUS_INFINITY: u8 = 1;
const NEGATIVE: u8 = 2;
const ZERO: u8 = 3;
const POSITIVE: u8 = 4;
/// Also that of a float's `Infinity` and `NaN`, which sort as their texts do.
const TEXT: u8 = 5;
pub const NULL: u8 = 0xff;

/// A field with its direction. The manifest records it as it is typed, such as `time desc`.
#[derive(Clone, Debug)]
pub struct SortField {
    pub field: Field,
    order: Order,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Order {
    is_descending: bool,
    has_nulls_first: bool,
}

/// A list such as `day,time desc,3-5,#6 nulls first`.
#[derive(Clone, Debug)]
pub struct SortList(pub Vec<SortField>);

impl FromStr for SortList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in text.split(',').map(str::trim) {
            let mut rest = item;
            let has_nulls_first = !strip_words(&mut rest, "nulls last") && strip_words(&mut rest, "nulls first");
            let is_descending = !strip_words(&mut rest, "asc") && strip_words(&mut rest, "desc");
            let fields = match rest.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
                Some(name) => vec![Field::Column(name.replace("\"\"", "\""))],
                None => {
                    let number = rest.strip_prefix('#').filter(|number| number.parse::<i32>().is_ok());
                    number.unwrap_or(rest).parse::<FieldList>()?.0
                }
            };
            let order = Order { is_descending, has_nulls_first };
            list.extend(fields.into_iter().map(|field| SortField { field, order }));
        }
        Ok(Self(list))
    }
}

/// Removes `words`, in any letter case, from the end of `text`. Returns whether they were there, after something else.
fn strip_words(text: &mut &str, words: &str) -> bool {
    let rest = words.rsplit(' ').try_fold(*text, |text, word| {
        let (rest, last) = text.rsplit_once(char::is_whitespace)?;
        last.eq_ignore_ascii_case(word).then_some(rest.trim_end())
    });
    *text = rest.unwrap_or(text);
    rest.is_some()
}

impl Display for SortField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.order.is_descending { " desc" } else { "" };
        write!(formatter, "{}{direction}{}", self.field, if self.order.has_nulls_first { " nulls first" } else { "" })
    }
}

impl Serialize for SortField {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The fields of `--within`, each with its type and its order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Within(Vec<(Locator, Option<Type>, Order)>);

impl Within {
    /// Returns `None` if there are no fields.
    pub fn new(fields: &[SortField], schemas: &Schemas) -> Result<Option<Self>> {
        let resolve = |SortField { field, order }: &SortField| {
            schemas.locate_with_type(field).map(|locator| (locator, schemas.type_of(&locator), *order))
        };
        let fields: Vec<_> = fields.iter().map(resolve).collect::<Result<_>>()?;
        Ok((!fields.is_empty()).then_some(Self(fields)))
    }

    /// Appends the sort key of `row`, whose own key is `key`, to `records.bytes`. The error is the position of a field
    /// that the row lacks.
    pub fn sort_key(
        &self,
        key: Span,
        row: &Row,
        reducer: &Reducer,
        records: &mut Records,
        out: &mut Vec<u8>,
    ) -> Result<Span, Position> {
        out.clear();
        push_terminated(records.get(key), out);
        let decimal_comma = row.dialect.has(Dialect::DECIMAL_COMMA);
        let notation = Notation { decimal_comma, is_stated: reducer.is_mark_stated, is_plain: false };
        for (field, kind, order) in &self.0 {
            let value = records.locate(row, field).ok_or(field.primary)?;
            if value.is_null() || is_absent(records.get(value), *kind) {
                out.push(if order.has_nulls_first { 0 } else { NULL });
                continue;
            }
            push_ordered(records.get(value), *kind, notation, order.is_descending, out);
        }
        out.extend(key::partition(records.get(key), reducer.reducers).to_be_bytes());
        Ok(records.store(out))
    }
}

/// Returns the start of a sort key that all the records of its key share, and that no other key's records start with.
pub fn key_part(sort_key: &[u8]) -> &[u8] {
    let terminator = sort_key.windows(2).position(|pair| pair == [0, 0]);
    terminator.map_or(sort_key, |start| &sort_key[..start + 2])
}

/// Finds the partition of a sort key.
#[derive(Clone, Copy)]
pub struct Partitioner {
    pub reducers: u16,
    /// Whether the sort keys were made by `Within`, and so end with their partition.
    pub is_within: bool,
}

impl Partitioner {
    #[inline]
    pub fn of(self, sort_key: &[u8]) -> u16 {
        match sort_key.last_chunk() {
            Some(&partition) if self.is_within => u16::from_be_bytes(partition),
            _ => key::partition(sort_key, self.reducers),
        }
    }
}

/// Whether `text` is an untyped field that holds no value, because it is blank or a lone `-`.
#[inline]
pub fn is_absent(text: &[u8], kind: Option<Type>) -> bool {
    kind.is_none() && matches!(decimal::trim(text), b"" | b"-")
}

/// Appends a value that is not null. Its first byte is neither zero nor `NULL`.
pub fn push_ordered(text: &[u8], kind: Option<Type>, notation: Notation, is_descending: bool, out: &mut Vec<u8>) {
    let start = out.len();
    push_value(text, kind, notation, out);
    if is_descending {
        invert(&mut out[start..]);
    }
}

pub fn push_value(text: &[u8], kind: Option<Type>, notation: Notation, out: &mut Vec<u8>) {
    let mut buffer = [0; _];
    let number = match kind {
        None => notation.number_in(text, &mut buffer),
        Some(kind) => kind.is_number().then(|| Decimal::parse(text, false)).flatten(),
    };
    match (number, kind) {
        (Some(number), _) => push_number(number, out),
        (None, Some(Type::Float)) if text.starts_with(b"-") => out.push(MINUS_INFINITY),
        _ => {
            // Without its `Z`, a whole second sorts before its fractions.
            let is_instant = matches!(kind, Some(Type::Timestamp | Type::TimestampNanos));
            out.push(TEXT);
            push_terminated(text.strip_suffix(b"Z").filter(|_| is_instant).unwrap_or(text), out);
        }
    }
}

/// Appends a number of any length as its sign, the place of its first digit, and its digits in pairs.
fn push_number(number: Decimal, out: &mut Vec<u8>) {
    let Some(leading_zeros) = number.digits().position(|digit| digit > 0) else { return out.push(ZERO) };
    out.push(if number.is_negative { NEGATIVE } else { POSITIVE });
    let start = out.len();
    let place = i64::from(number.exponent) + number.whole.len() as i64 - leading_zeros as i64;
    let short_place = (place + 128).clamp(0, 255) as u8;
    out.push(short_place);
    if matches!(short_place, 0 | 255) {
        out.extend((place ^ i64::MIN).to_be_bytes());
    }
    // A pair is stored as one more than its value, which leaves zero for the end. The first pair is never 00.
    let mut digits = number.digits().skip(leading_zeros);
    while let Some(tens) = digits.next() {
        out.push(1 + 10 * tens + digits.next().unwrap_or(0));
    }
    while out.pop_if(|pair| *pair == 1).is_some() {}
    out.push(0);
    if number.is_negative {
        invert(&mut out[start..]);
    }
}

/// Appends `bytes`, with a 1 after each zero, and then two zeros.
pub fn push_terminated(bytes: &[u8], out: &mut Vec<u8>) {
    for part in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(part);
        out.extend(part.ends_with(&[0]).then_some(1));
    }
    out.extend([0, 0]);
}

/// Turns what `push_terminated` wrote back into its bytes.
pub fn remove_terminator(bytes: &mut Vec<u8>) {
    bytes.truncate(bytes.len().saturating_sub(2));
    let mut follows_zero = false;
    bytes.retain(|&byte| !std::mem::replace(&mut follows_zero, byte == 0));
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
