//! Works out which decimal mark a computed text has, so that a cast reads it as it would read the text's source.

use crate::expr::eval::{Mark, Node};
use crate::expr::syntax::Syntax;
use crate::expr::values::Kind;

/// Returns the mark of the text that `syntax` makes of `operands`, or `None` for a column, which has its own.
pub fn of_result(syntax: &Syntax, operands: &[Node]) -> Option<Mark> {
    let all = operands.iter();
    Some(match syntax {
        Syntax::Column(_) | Syntax::Position(_) => return None,
        Syntax::Text(text) if text.contains('.') => Mark::Point,
        Syntax::Concat => joined(all),
        Syntax::Case { has_subject } => chosen(results(&operands[usize::from(*has_subject)..])),
        Syntax::Call { name, .. } => match name.as_str() {
            "concat" | "concat_ws" => joined(all),
            "replace" | "regexp_replace" | "lpad" | "rpad" => joined(all.step_by(2).take(2)),
            "coalesce" | "ifnull" | "greatest" | "least" => chosen(all),
            "if" => chosen(results(operands)),
            "strftime" => Mark::Point,
            _ => joined(all.take(1)),
        },
        _ => joined(all.take(1)),
    })
}

/// Returns the results among the conditions and results of a `case`, which end with that of its `else`.
fn results(operands: &[Node]) -> impl Iterator<Item = &Node> {
    operands.chunks(2).filter_map(<[Node]>::last)
}

/// Returns the mark of a text that is made of all `parts`. A point that the expression itself puts there, as in
/// `replace(price, ',', '.')`, is a decimal point.
fn joined<'n>(parts: impl Iterator<Item = &'n Node>) -> Mark {
    parts.map(as_text).max().unwrap_or(Mark::None)
}

/// Returns the mark of a text that is one of `choices`. The record's wins, since that reads a point too, and rejects
/// the number if the point is ambiguous.
fn chosen<'n>(choices: impl Iterator<Item = &'n Node>) -> Mark {
    choices.map(as_text).max_by_key(|&mark| (mark != Mark::Point && mark != Mark::None, mark)).unwrap_or(Mark::None)
}

fn as_text(node: &Node) -> Mark {
    match node.kind {
        Kind::Text | Kind::Untyped => node.mark,
        Kind::Null | Kind::Bool | Kind::Int(_) => Mark::None,
        _ => Mark::Point,
    }
}
