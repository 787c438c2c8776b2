//! Tests that a line gives the same values whether or not its layout is known.

use fastrand::Rng;

use super::layouts::Layouts;
use super::scanner::Scanner;
use super::selection::{Dots, Selection};
use super::token::Token;
use crate::record::Span;

const KEYS: [&str; 8] = ["a", "b", "c", "a.b", "\\u0061", "", "}{\\\"", "a key that is longer than a window of bytes"];
const VALUES: &str = r#"1|-0|2.50|1e3|12345678901234567890|true|null|""|"x"|"é\n"|"a text that is longer than a window"|[]|[1, 2]|[{"b":1}]| 7"#;
const ODD_VALUES: &str = r#"{}|{"b":1}| {"b":{"c":2}}|NaN|[Infinity]|01|1.|tru|"\x"|"a|[1|1}|1,"b":2||"\ud800""#;

/// Returns an object that has `@` in place of each value.
fn random_layout(rng: &mut Rng, depth: usize) -> String {
    let members = (0..rng.usize(..5)).map(|_| {
        let value = if depth > 0 && rng.u8(..3) == 0 { random_layout(rng, depth - 1) } else { "@".to_owned() };
        let (space, keys) = (if rng.u8(..4) == 0 { " " } else { "" }, if rng.bool() { &KEYS[..3] } else { &KEYS });
        format!("{space}\"{}\"{space}:{space}{value}{space}", rng.choice(keys).unwrap())
    });
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

fn random_line(rng: &mut Rng, layout: &str) -> String {
    let mut line = String::new();
    for character in layout.chars() {
        let choices = Vec::from_iter(if rng.u8(..25) == 0 { ODD_VALUES } else { VALUES }.split('|'));
        match character {
            '@' if rng.u8(..200) == 0 => line += &["[", "]"].map(|it| it.repeat(199)).concat(),
            '@' => line += rng.choice(choices).unwrap(),
            _ => line.push(character),
        }
    }
    line + rng.choice(["", "", "", "", "", "", " ", "}", ",{}"]).unwrap()
}

fn described(values: &[Token]) -> Vec<(Span, u32)> {
    values.iter().map(|token| (token.span, token.shape as u32)).collect()
}

#[test]
fn a_known_layout_gives_what_parsing_the_line_gives() {
    let (mut rng, mut known) = (Rng::with_seed(19), 0);
    for round in 0..120 {
        let names = [&["a", "c"][..], &["a.b", "b", "a.b.c"], &["a", "a.b", "b.a"]][round % 3];
        let selection = Selection::new(names.iter().map(|&name| (name, Dots::Either)), [], false);
        let (mut layouts, mut values) = (Layouts::new(selection.objects.len() > 1), vec![Token::MISSING; names.len()]);
        let patterns = Vec::from_iter((0..rng.usize(1..30)).map(|_| random_layout(&mut rng, 2)));
        for _ in 0..150 {
            let layout = rng.choice(&patterns).unwrap();
            let text = random_line(&mut rng, layout);
            let next_lines = "\n{}".repeat(if rng.bool() { 20 } else { 0 });
            let (bytes, line) = (format!("\n{text}{next_lines}").into_bytes(), Span::new(1, 1 + text.len()));
            let mut parser = Scanner::new(&selection);
            let is_valid = parser.scan(&bytes, line);
            if layouts.find(&bytes, line, &mut values) {
                assert!(is_valid && described(&values) == described(&parser.values), "{names:?} in {text}");
                known += 1;
            } else if is_valid {
                layouts.learn(&bytes, line, &parser.values);
            }
        }
    }
    assert!(known > 4000, "only {known} lines had a known layout");
}
