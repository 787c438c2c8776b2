//! Checks a line's syntax and finds its wanted values. This code runs for every record, on all threads.
//!
//! A line whose whole layout is known is left to `layouts`. Another mostly has some runs of keys in common with earlier
//! ones. So the scanner remembers the text that last followed each key's value, such as `,"status":`, and where that
//! comes again it has no key to parse or look up. A prediction only ever saves work: what is found in a line does not
//! depend on the lines before it.

use jiter::Jiter;

use super::layouts::Layouts;
use super::lead::{self, WINDOW};
use super::selection::{Handling, Object, Selection};
use super::token::{Shape, Token, past_white_space, plain_key};
use crate::base::cpu::with_best_instructions;
use crate::record::Span;

/// One thread's state for scanning lines.
pub struct Scanner<'a> {
    selection: &'a Selection,
    layouts: Layouts,
    /// By slot, what followed it last.
    predictions: Vec<Prediction>,
    /// By slot, the value of its key in the object that is being scanned. Only the slots of links are ever read.
    members: Vec<Token>,
    /// By inner object, the offset in this line of the container whose values `members` already has, if any.
    scanned: Vec<Option<u32>>,
    /// The wanted values of the last line.
    pub values: Vec<Token>,
    /// The last line's members whose keys were not expected, if the selection lists them.
    pub others: Vec<Member>,
    tape: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Member {
    /// The text from the brace or the value before the key, to the colon after it.
    lead: Span,
    pub value: Token,
}

/// The text that leads up to a member's value, and what is known of its key.
#[derive(Clone, Copy)]
struct Prediction {
    text: [u8; WINDOW],
    /// The length of the text. One that is greater than `WINDOW` matches nothing.
    len: usize,
    handling: Handling,
}

impl<'a> Scanner<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let nothing = Prediction { text: [0; _], len: usize::MAX, handling: Handling::default() };
        Self {
            selection,
            layouts: Layouts::new(selection.objects.len() > 1),
            predictions: vec![nothing; selection.slots],
            members: vec![Token::MISSING; selection.slots],
            scanned: vec![None; selection.objects.len()],
            values: vec![Token::MISSING; selection.values],
            others: Vec::new(),
            tape: Vec::new(),
        }
    }

    /// Fills `values` and `others`, and returns whether the line is one object and nothing else. The line must be valid
    /// UTF-8, and be followed in `bytes` by a line break or by nothing.
    #[inline(always)]
    pub fn scan(&mut self, bytes: &[u8], line: Span) -> bool {
        self.others.clear();
        self.layouts.find(bytes, line, &mut self.values)
            || with_best_instructions(
                #[inline(always)]
                || self.parse(bytes, line),
            )
    }

    #[inline(always)]
    fn parse(&mut self, bytes: &[u8], line: Span) -> bool {
        let root = &self.selection.objects[0];
        self.values.fill(Token::MISSING);
        self.scanned[1..].iter_mut().for_each(|start| *start = None);
        let end = self.read_members::<false>(root, bytes, line);
        let is_valid = end.is_some_and(|end| bytes[end..line.end as usize].iter().all(|it| matches!(it, b' ' | b'\t')));
        // This also empties `members` for the next line.
        self.follow_links(root, bytes);
        if is_valid && self.others.is_empty() {
            self.layouts.add(bytes, line, &self.values);
        }
        is_valid
    }

    /// Fills `members` from the object at the start of `text`, and returns where that ends. Of several members with one
    /// key, the last is kept. With `ONLY_PLAIN`, it gives up at a value that `Token::read_plain` does not know.
    #[inline(always)]
    fn read_members<const ONLY_PLAIN: bool>(&mut self, object: &Object, bytes: &[u8], text: Span) -> Option<usize> {
        let (mut at, end, mut previous) = (text.start as usize, text.end as usize, object.start);
        for ordinal in 0.. {
            let rest = &bytes[at..];
            if ordinal > 0 && rest.first() == Some(&b'}') {
                return Some(at + 1);
            }
            if !self.predictions[previous].matches(rest)
                && let Some(len) = self.read_key(object, &bytes[at..end], ordinal, previous)?
            {
                return Some(at + len);
            }
            let Prediction { len, handling: Handling { slot, object, is_listed }, .. } = self.predictions[previous];
            let value = if ONLY_PLAIN {
                Token::read_plain(bytes, past_white_space(bytes, at + len))?
            } else if let Some(inner) = object
                && let Some(value) = self.read_flat_object(inner, bytes, at + len, end)
            {
                value
            } else {
                Token::read(bytes, at + len, end)?
            };
            if is_listed {
                self.others.push(Member { lead: Span::new(at, at + len), value });
            }
            self.members[slot] = value;
            (at, previous) = (value.span.end as usize, slot);
        }
        None
    }

    /// Checks the value at `at` and finds its members in one pass, if it is an object that holds only plain scalars.
    #[inline(never)]
    fn read_flat_object(&mut self, inner: usize, bytes: &[u8], at: usize, end: usize) -> Option<Token> {
        let (object, at) = (&self.selection.objects[inner], past_white_space(bytes, at));
        self.scanned[inner] = None;
        self.forget_members(object);
        let span = Span::new(at, self.read_members::<true>(object, bytes, Span::new(at, end))?);
        self.scanned[inner] = Some(span.start);
        Some(Token { span, shape: Shape::Container })
    }

    #[inline(always)]
    fn forget_members(&mut self, object: &Object) {
        object.links.iter().for_each(|link| self.members[link.slot] = Token::MISSING);
    }

    /// Parses what `text` starts with. A key becomes the prediction of the slot `previous`. If the object ends instead,
    /// this returns the length up to its end. The outer `None` stands for a syntax error.
    fn read_key(&mut self, object: &Object, text: &[u8], ordinal: usize, previous: usize) -> Option<Option<usize>> {
        let (found, len) = if let Some((name, len)) = plain_lead(text, ordinal) {
            (Some(object.look_up(name, ordinal)), len)
        } else {
            let mut jiter = Jiter::with_tape(text, std::mem::take(&mut self.tape));
            let key = if ordinal == 0 { jiter.next_object() } else { jiter.next_key() };
            let found = (key.ok()?.map(|name| object.look_up(name.as_bytes(), ordinal)), jiter.current_index());
            self.tape = jiter.into_tape();
            found
        };
        let Some(handling) = found else { return Some(Some(len)) };
        self.predictions[previous] = Prediction { text: lead::window_of(&text[..len]), len, handling };
        Some(None)
    }

    /// Moves the wanted values from `members` to `values`, and looks into the objects that paths lead through.
    #[inline(always)]
    fn follow_links(&mut self, object: &Object, bytes: &[u8]) {
        for link in &object.links {
            let member = std::mem::replace(&mut self.members[link.slot], Token::MISSING);
            if let Some(index) = link.value.filter(|&index| self.values[index].span.is_null()) {
                self.values[index] = member;
            }
            if let Some(inner) = link.object.filter(|_| member.is_container()) {
                self.descend(inner, bytes, member.span);
            }
        }
    }

    /// Scans a container that is known to be valid. An array has no members.
    fn descend(&mut self, inner: usize, bytes: &[u8], container: Span) {
        let object = &self.selection.objects[inner];
        if self.scanned[inner].take() != Some(container.start) {
            self.forget_members(object);
            self.read_members::<false>(object, bytes, container);
        }
        self.follow_links(object, bytes);
    }
}

/// Recognises `{"key":`, or `,"key":` after the first member, and returns the key and the length of it all.
#[inline(always)]
fn plain_lead(text: &[u8], ordinal: usize) -> Option<(&[u8], usize)> {
    let rest = text.strip_prefix(if ordinal == 0 { b"{" } else { b"," })?;
    let rest = rest.strip_prefix(b" ").unwrap_or(rest);
    let key = plain_key(rest)?;
    let rest = rest[key.len() + 2..].strip_prefix(b":")?;
    Some((key, text.len() - rest.len()))
}

impl Prediction {
    #[inline(always)]
    fn matches(&self, text: &[u8]) -> bool {
        lead::common_len(&self.text, text).is_some_and(|common| common >= self.len)
    }
}

impl Member {
    /// Calls `visit` with the member's key. `tape` is room to decode it in.
    pub fn with_key<T>(self, bytes: &[u8], tape: &mut Vec<u8>, visit: impl FnOnce(&str) -> T) -> T {
        let lead = &bytes[self.lead.range()];
        let quote = lead.iter().position(|&byte| byte == b'"').unwrap_or_default();
        let mut jiter = Jiter::with_tape(&lead[quote..], std::mem::take(tape));
        let result = visit(jiter.known_str().unwrap_or_default());
        *tape = jiter.into_tape();
        result
    }
}
