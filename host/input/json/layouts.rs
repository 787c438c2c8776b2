//! Finds a line's wanted values without parsing its keys, if an earlier line had the same layout.
//!
//! A line's *layout* is its text without its values, such as `{"a":_,"b":{"c":_}}`. Most logs have only a few. A line is
//! valid if it has the layout of a valid line and each of its values is valid, and its wanted values are then in the same
//! places. So this only ever saves work: what is found in a line does not depend on the lines before it.

use super::lead::Lead;
use super::token::{Shape, Token, past_white_space};
use crate::base::cpu::with_best_instructions;
use crate::record::Span;

/// Of the lines that have no known layout, one in so many is learnt. That bounds the cost where all of them differ.
const LEARNING_INTERVAL: u32 = 64;
/// All is forgotten rather than take more memory than this, or have more alternatives at one place in a line.
const MAX_MEMORY: usize = 1 << 20;
const MAX_ALTERNATIVES: usize = 8;
/// The most levels of objects in a layout, and of containers in a value within those. Together they are below the depth
/// at which jiter refuses a value.
const MAX_LEVELS: usize = 64;

/// One thread's known layouts, as a tree in which they share the steps that they start with.
pub struct Layouts {
    /// Whether paths lead into the line's objects. Those are then a part of the layout, and otherwise they are values.
    has_paths: bool,
    /// The first is the root.
    steps: Vec<Step>,
    /// The values of the current line, after an empty one at its start. There is room for those of any known layout.
    tokens: Vec<Token>,
    misses: u32,
    /// At least the bytes that the steps take.
    memory: usize,
}

/// The text before a value, or after the last.
struct Step {
    lead: Lead,
    /// The index of the step after the value, or `NONE` if the line ends here.
    next: usize,
    /// The index of the step to try instead of this one, or `NONE`.
    alternative: usize,
    /// At the end of a line, each wanted value's index in `Layouts::tokens`. It is `NONE` if the value is not there.
    places: Vec<usize>,
    /// At the end of a line, the wanted values that are a part of the layout.
    objects: Vec<Object>,
}

const NONE: usize = usize::MAX;

struct Object {
    /// Its index among the wanted values.
    value: usize,
    /// Its start and its end, each as the index of a token and a number of bytes after that.
    edges: [(usize, u32); 2],
}

impl Layouts {
    pub fn new(has_paths: bool) -> Self {
        Self { has_paths, steps: Vec::new(), tokens: Vec::new(), misses: 0, memory: 0 }
    }

    /// Fills `values` and returns true, if the line has a known layout. It must be as `Scanner::scan` asks.
    #[inline(always)]
    pub fn find(&mut self, bytes: &[u8], line: Span, values: &mut [Token]) -> bool {
        // The caller has chosen the instructions too, but in a function of its own this loop gets all the registers.
        let last = with_best_instructions(
            #[inline(always)]
            || self.read_tokens(bytes, line),
        );
        let Some(Step { places, objects, .. }) = last.map(|last| &self.steps[last]) else { return false };
        let tokens = self.tokens.as_slice();
        for (value, &place) in values.iter_mut().zip(places) {
            *value = *tokens.get(place).unwrap_or(&Token::MISSING);
        }
        for Object { value, edges } in objects {
            let [start, end] = edges.map(|(index, distance)| tokens[index].span.end + distance);
            values[*value] = Token { span: Span { start, end }, shape: Shape::Container };
        }
        true
    }

    /// Follows the steps that the line matches, and returns the index of the last if it reaches the line's end.
    #[inline(always)]
    fn read_tokens(&mut self, bytes: &[u8], line: Span) -> Option<usize> {
        let (steps, mut tokens) = (self.steps.as_slice(), self.tokens.iter_mut());
        let (mut index, mut at) = (0, line.start as usize);
        tokens.next()?.span.end = line.start;
        loop {
            let step = steps.get(index)?;
            let start = at + step.lead.len();
            if step.lead.starts(bytes.get(at..)?) {
                if step.next == NONE {
                    if start == line.end as usize {
                        return Some(index);
                    }
                } else if let Some(token) = Token::read_plain(bytes, start) {
                    // This is not joined with the next case, so that the usual token stays in registers.
                    *tokens.next()? = token;
                    (index, at) = (step.next, token.span.end as usize);
                    continue;
                } else if let Some(token) = read_unusual(bytes, start, line.end as usize, self.has_paths) {
                    *tokens.next()? = token;
                    (index, at) = (step.next, token.span.end as usize);
                    continue;
                }
            }
            index = step.alternative;
        }
    }

    /// Is told of a valid line that `find` did not know, with the `values` that it has, and may learn its layout.
    #[inline]
    pub fn add(&mut self, bytes: &[u8], line: Span, values: &[Token]) {
        if self.misses.is_multiple_of(LEARNING_INTERVAL) && line.len() < MAX_MEMORY {
            self.learn(bytes, line, values);
        }
        self.misses = self.misses.wrapping_add(1);
    }

    /// Returns `None` if the line's layout is not one that can be used.
    #[cold]
    pub(super) fn learn(&mut self, bytes: &[u8], line: Span, values: &[Token]) -> Option<()> {
        let tokens = self.split(bytes, line)?;
        let ends = tokens[1..].iter().map(|token| token.span.start).chain([line.end]);
        let leads: Vec<_> =
            tokens.iter().zip(ends).map(|(it, end)| &bytes[it.span.end as usize..end as usize]).collect();
        let memory = leads.iter().map(|lead| size_of::<Step>() + lead.len()).sum::<usize>();
        let memory =
            Some(memory + values.len() * size_of::<(usize, Object)>()).filter(|&memory| memory <= MAX_MEMORY)?;
        self.memory += memory;
        let last = (self.memory <= MAX_MEMORY).then(|| self.insert(&leads)).flatten().or_else(|| {
            (self.steps, self.memory) = (Vec::new(), memory);
            self.insert(&leads)
        })?;
        (self.steps[last].places, self.steps[last].objects) = locate(values, &tokens);
        self.tokens.resize(self.tokens.len().max(tokens.len()), Token::MISSING);
        Some(())
    }

    /// Returns what `tokens` would hold for a valid line, unless its layout is one that `find` could not use.
    fn split(&self, bytes: &[u8], line: Span) -> Option<Vec<Token>> {
        let (mut at, end, mut levels) = (line.start as usize, line.end as usize, 0);
        let mut tokens = vec![Token { span: Span::new(at, at), shape: Shape::Missing }];
        while at < end && levels <= MAX_LEVELS {
            if bytes[at] != b'"' {
                levels = levels + usize::from(bytes[at] == b'{') - usize::from(bytes[at] == b'}');
                at += 1;
                continue;
            }
            let colon = past_white_space(bytes, Token::read(bytes, at, end)?.span.end as usize);
            at = past_white_space(bytes, colon + 1);
            if !(self.has_paths && bytes[at] == b'{') {
                tokens.push(read_unusual(bytes, at, end, self.has_paths)?);
                at = tokens.last()?.span.end as usize;
            }
        }
        (at == end).then_some(tokens)
    }

    /// Adds the steps of a layout that are new, and returns the index of its last. Returns `None` if that would make
    /// too many alternatives.
    fn insert(&mut self, leads: &[&[u8]]) -> Option<usize> {
        let (mut first, mut known) = (0, 0);
        while !self.steps.is_empty() {
            let chain =
                std::iter::successors(Some(first), |&it| Some(self.steps[it].alternative).filter(|&it| it != NONE));
            let chain: Vec<_> = chain.collect();
            // Only a layout's last lead ends with a brace or after one, so equal leads both end a line or both do not.
            match chain.iter().find(|&&index| self.steps[index].lead.text() == leads[known]) {
                Some(&last) if known + 1 == leads.len() => return Some(last),
                Some(&same) => (first, known) = (self.steps[same].next, known + 1),
                None if chain.len() == MAX_ALTERNATIVES => return None,
                None => {
                    self.steps[*chain.last()?].alternative = self.steps.len();
                    break;
                }
            }
        }
        for (index, lead) in leads.iter().enumerate().skip(known) {
            let next = if index + 1 < leads.len() { self.steps.len() + 1 } else { NONE };
            self.steps.push(Step {
                lead: Lead::new(lead),
                next,
                alternative: NONE,
                places: Vec::new(),
                objects: Vec::new(),
            });
        }
        Some(self.steps.len() - 1)
    }
}

/// Reads any value, unless it could change what is found around it. It could if paths lead into it, if it makes the
/// objects around it too deep, or if it changes their shape as a number that is not finite does.
#[cold]
fn read_unusual(bytes: &[u8], at: usize, end: usize, has_paths: bool) -> Option<Token> {
    if !has_paths {
        return Token::read(bytes, at, end);
    }
    let token = (bytes.get(past_white_space(bytes, at)) != Some(&b'{')).then(|| Token::read(bytes, at, end))??;
    let openings = || bytes[token.span.range()].iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
    match token.shape {
        Shape::NonFinite | Shape::ContainerWithNonFinite => None,
        Shape::Container if openings() > MAX_LEVELS => None,
        _ => Some(token),
    }
}

/// Returns `Step::places` and `Step::objects` for a line that has these `values` and `tokens`.
fn locate(values: &[Token], tokens: &[Token]) -> (Vec<usize>, Vec<Object>) {
    let after_token = |offset: u32| {
        let index = tokens.partition_point(|token| token.span.end <= offset) - 1;
        (index, offset - tokens[index].span.end)
    };
    let (mut places, mut objects) = (Vec::new(), Vec::new());
    for (value, Token { span, .. }) in values.iter().enumerate() {
        let place = tokens.binary_search_by_key(&span.start, |token| token.span.start);
        if place.is_err() && !span.is_null() {
            objects.push(Object { value, edges: [span.start, span.end].map(after_token) });
        }
        places.push(place.unwrap_or(NONE));
    }
    (places, objects)
}
