//! The list of functions, with their arguments and results.

use md5::Md5;
use sha2::Sha256;

use super::Binder;
use super::coercion::Parameter::{self, Bytes, Float, Int, Text};
use super::patterns::RegexUse;
use crate::base::units::show_count;
use crate::base::{Result, nearest, quote};
use crate::expr::eval::{Node, Op, Outcome, Workspace};
use crate::expr::functions::{encoding, text, time};
use crate::expr::syntax::{AGGREGATES, Comparison, Expression, Syntax, Tree};
use crate::expr::values::{Datum, Kind, Rounding};
use crate::record::Span;

const ANY: usize = usize::MAX;

#[derive(Clone, Copy)]
enum Binding {
    /// The function has fixed types, and is null if an argument is.
    Plain(&'static [Parameter], Kind, for<'a> fn(&mut Workspace<'a>, &[Datum<'a>]) -> Outcome<'a>),
    /// The function takes up to so many arguments, and works out its own types.
    Special(usize, fn(&mut Binder, Vec<Node>, Span) -> Result<Node>),
    Regex(usize, RegexUse),
    Round(usize, Rounding),
    /// The function gives the part of a time that has its name.
    Part,
}

use Binding::{Part, Plain, Regex, Round, Special};

/// Each function's names, the fewest arguments that it takes, and how it is bound.
const FUNCTIONS: &[(&[&str], usize, Binding)] = &[
    (&["lower", "lcase"], 1, Plain(&[Text], Kind::Text, text::lower)),
    (&["upper", "ucase"], 1, Plain(&[Text], Kind::Text, text::upper)),
    (&["length", "len"], 1, Plain(&[Text], Kind::BIGINT, text::length)),
    (&["trim"], 1, Plain(&[Text, Text], Kind::Text, text::trim::<true, true>)),
    (&["ltrim"], 1, Plain(&[Text, Text], Kind::Text, text::trim::<true, false>)),
    (&["rtrim"], 1, Plain(&[Text, Text], Kind::Text, text::trim::<false, true>)),
    (&["substr", "substring"], 2, Plain(&[Text, Int, Int], Kind::Text, text::substr)),
    (&["left"], 2, Plain(&[Text, Int], Kind::Text, text::left)),
    (&["right"], 2, Plain(&[Text, Int], Kind::Text, text::right)),
    (&["replace"], 3, Plain(&[Text, Text, Text], Kind::Text, text::replace)),
    (&["split_part"], 3, Plain(&[Text, Text, Int], Kind::Text, text::split_part)),
    (&["starts_with"], 2, Plain(&[Text, Text], Kind::Bool, text::starts_with)),
    (&["ends_with"], 2, Plain(&[Text, Text], Kind::Bool, text::ends_with)),
    (&["contains"], 2, Plain(&[Text, Text], Kind::Bool, text::contains)),
    (&["strpos", "instr"], 2, Plain(&[Text, Text], Kind::BIGINT, text::strpos)),
    (&["lpad"], 3, Plain(&[Text, Int, Text], Kind::Text, text::pad::<true>)),
    (&["rpad"], 3, Plain(&[Text, Int, Text], Kind::Text, text::pad::<false>)),
    (&["repeat"], 2, Plain(&[Text, Int], Kind::Text, text::repeat)),
    (&["chr"], 1, Plain(&[Int], Kind::Text, text::chr)),
    (&["concat"], 1, Special(ANY, |binder, operands, place| binder.join(Some(""), operands, place))),
    (&["concat_ws"], 2, Special(ANY, |binder, operands, place| binder.join(None, operands, place))),
    (&["md5"], 1, Plain(&[Bytes], Kind::Text, encoding::hash::<Md5>)),
    (&["sha256"], 1, Plain(&[Bytes], Kind::Text, encoding::hash::<Sha256>)),
    (&["url_decode"], 1, Plain(&[Text], Kind::Text, encoding::url_decode)),
    (&["url_encode"], 1, Plain(&[Text], Kind::Text, encoding::url_encode)),
    (&["regexp_matches"], 2, Regex(3, RegexUse::Matches)),
    (&["regexp_full_match"], 2, Regex(3, RegexUse::FullMatch)),
    (&["regexp_extract"], 2, Regex(4, RegexUse::Extract)),
    (&["regexp_replace"], 3, Regex(4, RegexUse::Replace)),
    (&["round"], 1, Round(2, Rounding::Nearest)),
    (&["floor"], 1, Round(1, Rounding::Floor)),
    (&["ceil", "ceiling"], 1, Round(1, Rounding::Ceiling)),
    (&["trunc"], 1, Round(1, Rounding::TowardZero)),
    (&["abs"], 1, Special(1, |binder, mut operands, place| binder.abs(operands.remove(0), place))),
    (&["sqrt"], 1, Plain(&[Float], Kind::Float, |_, it| Ok(Datum::Float(it[0].float().sqrt())))),
    (
        &["pow", "power"],
        2,
        Plain(&[Float, Float], Kind::Float, |_, it| Ok(Datum::Float(it[0].float().powf(it[1].float())))),
    ),
    (&["coalesce"], 1, Special(ANY, |binder, operands, place| binder.coalesce(operands, place))),
    (&["ifnull"], 2, Special(2, |binder, operands, place| binder.coalesce(operands, place))),
    (&["nullif"], 2, Special(2, |binder, operands, place| binder.null_if(operands, place))),
    (&["if"], 3, Special(3, |binder, operands, place| binder.case(operands, false, place))),
    (&["greatest"], 1, Special(ANY, |binder, operands, place| binder.extreme(Comparison::Greater, operands, place))),
    (&["least"], 1, Special(ANY, |binder, operands, place| binder.extreme(Comparison::Less, operands, place))),
    (&["try"], 1, Special(1, |binder, operands, place| binder.tried(operands, place))),
    (&["typeof"], 1, Special(1, |_, operands, place| Ok(type_name(operands[0].kind, place)))),
    (&["now", "current_timestamp"], 0, Special(0, |binder, _, place| binder.now(Kind::Timestamp, place))),
    (&["current_date", "today"], 0, Special(0, |binder, _, place| binder.now(Kind::Date, place))),
    (&["strftime"], 2, Special(2, |binder, operands, place| binder.strftime(operands, place))),
    (&["strptime"], 2, Special(2, |binder, operands, place| binder.strptime(operands, false, place))),
    (&["try_strptime"], 2, Special(2, |binder, operands, place| binder.strptime(operands, true, place))),
    (&["date_trunc"], 2, Special(2, |binder, operands, place| binder.date_trunc(operands, place))),
    (&["date_part"], 2, Special(2, |binder, operands, place| binder.named_part(operands, place))),
    (&["epoch", "year", "quarter", "month", "week", "day", "hour", "minute", "second"], 1, Part),
    (&["dayofweek", "isodow", "dayofyear", "isoyear"], 1, Part),
    (&["epoch_ms"], 1, Special(1, |binder, mut operands, place| binder.epoch_ms(operands.remove(0), place))),
    (&["to_timestamp"], 1, Plain(&[Float], Kind::Timestamp, time::to_timestamp)),
];

fn type_name(kind: Kind, place: Span) -> Node {
    let name = match kind {
        Kind::Text => "VARCHAR".to_owned(),
        Kind::Timestamp => "TIMESTAMP WITH TIME ZONE".to_owned(),
        Kind::Untyped | Kind::Number => "UNTYPED".to_owned(),
        _ => kind.to_string().to_uppercase(),
    };
    Node::constant(Datum::Bytes(name.as_bytes()), Kind::Text, place)
}

fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().flat_map(|(names, ..)| names.iter().copied())
}

impl Expression {
    /// Refuses an unknown function in an expression over groups, whose aggregates have been replaced. It may be meant
    /// as an aggregate, so its arguments are not to blame.
    pub fn check_functions_of_groups(&self) -> Result<()> {
        let mut pending = vec![&self.tree];
        while let Some(tree) = pending.pop() {
            if let Syntax::Call { name, .. } = &tree.syntax
                && !function_names().any(|known| known == name)
            {
                let near = nearest(name, AGGREGATES.into_iter().chain(function_names()));
                let message =
                    format!("there is no function {}; the aggregates are {}", quote(name), AGGREGATES.join(", "));
                let error = self.source.error(tree.place, message);
                return Err(match (name.as_str(), near) {
                    ("arg_max" | "arg_min" | "max_by" | "min_by" | "first" | "last", _) => error.with_line(
                        "To keep one record of each key, give --reduce distinct with an order, as in \
                         --within 'time desc'.",
                    ),
                    (_, Some(near)) => error.with_line(format_args!("Did you mean {near}?")),
                    (_, None) => error,
                });
            }
            pending.extend(tree.operands.iter().rev());
        }
        Ok(())
    }
}

impl Binder<'_> {
    /// Refuses a call that no arguments could make right, so that this is reported before any mistake in them.
    pub(super) fn check_call(&self, name: &str, is_distinct: bool, call: &Tree) -> Result<()> {
        let (fewest, binding) = self.function(name, call.place)?;
        let most = match binding {
            Plain(parameters, ..) => parameters.len(),
            Special(most, _) | Regex(most, _) | Round(most, _) => most,
            Part => 1,
        };
        let wanted = match most {
            _ if is_distinct => return Err(self.error(call.place, "DISTINCT applies only to an aggregate")),
            _ if (fewest..=most).contains(&call.operands.len()) => return Ok(()),
            ANY => format!("at least {}", show_count(fewest as u64, "argument")),
            _ if most == fewest => show_count(most as u64, "argument"),
            _ => format!("{fewest} to {most} arguments"),
        };
        Err(self.error(call.place, format!("{name} takes {wanted}, and is given {}", call.operands.len())))
    }

    fn function(&self, name: &str, place: Span) -> Result<(usize, Binding)> {
        if let Some(&(_, fewest, binding)) = FUNCTIONS.iter().find(|(names, ..)| names.contains(&name)) {
            return Ok((fewest, binding));
        } else if AGGREGATES.contains(&name) {
            let advice = match name {
                _ if ["--having", "--order-by"].contains(&self.source.flag.as_str()) => {
                    let flag = &self.source.flag;
                    let cause = format!("{name} is an aggregate, which {flag} takes only after a list of aggregates");
                    return Err(self.error(place, cause).with_line(
                        "Give --reduce a list, such as 'count(*) as n'. The result of a one-word reducer is #-1.",
                    ));
                }
                "min" => "use least for the values of one record, or --reduce",
                "max" => "use greatest for the values of one record, or --reduce",
                _ => "use --reduce",
            };
            return Err(
                self.error(place, format!("{name} is an aggregate, and only one record is seen here; {advice}"))
            );
        }
        let near = nearest(name, function_names());
        let advice =
            near.map_or("the manual's page on expressions lists them".to_owned(), |it| format!("did you mean {it}?"));
        let text = self.source.get(place);
        let start = place.start as usize + text.len() - text.trim_start_matches(['(', ' ']).len();
        let name_place = Span::new(start, (start + name.len()).min(place.end as usize));
        Err(self.error(name_place, format!("there is no function {}; {advice}", quote(name))))
    }

    pub(super) fn call(&mut self, name: &str, mut operands: Vec<Node>, place: Span) -> Result<Node> {
        match self.function(name, place)?.1 {
            Plain(parameters, kind, function) => {
                let arguments = operands.into_iter().zip(parameters).map(|(node, wanted)| self.argument(node, *wanted));
                self.apply(Box::new(function), arguments.collect::<Result<_>>()?, kind, place)
            }
            Special(_, bind) => bind(self, operands, place),
            Regex(_, usage) => self.regex(usage, operands, place),
            Round(_, rounding) => self.round(operands, rounding, place),
            Part => self.date_part(name, place, operands.remove(0), place),
        }
    }

    fn tried(&self, operands: Vec<Node>, place: Span) -> Result<Node> {
        let kind = operands[0].kind;
        self.node(Op::Try, operands, kind, place)
    }

    /// Without a `separator`, the first operand is that.
    fn join(&self, separator: Option<&str>, operands: Vec<Node>, place: Span) -> Result<Node> {
        let separator = separator.map(|text| Node::constant(Datum::Bytes(text.as_bytes()), Kind::Text, place));
        let operands = self.convert_all(separator.into_iter().chain(operands).collect(), Kind::Text)?;
        self.node(Op::Join, operands, Kind::Text, place)
    }

    fn named_part(&self, mut operands: Vec<Node>, place: Span) -> Result<Node> {
        let (time, name) = (operands.remove(1), &operands[0]);
        self.date_part(self.constant_text(name, "the part")?.unwrap_or("null"), name.place, time, place)
    }
}
