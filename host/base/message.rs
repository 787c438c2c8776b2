//! Quotes users' text in messages, and finds the name that they may have meant.

use super::secret::masked_start;

/// Returns the start of a user's value, in quotes and on one line, without the password of any URL in it.
pub fn quote(value: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 100;
    let (shown, is_cut) = masked_start(value.as_ref(), SHOWN_BYTES);
    format!("{shown:?}{}", if is_cut { "…" } else { "" })
}

/// Returns `message` without anything that `quote` has put into it. All from the first quotation mark to the last is
/// taken out, since a mark in a file's name would upset any pairing of them.
pub(super) fn without_quotations(message: &str) -> String {
    match message.find('"').zip(message.rfind('"')).filter(|(first, last)| first < last) {
        Some((first, last)) => format!("{}…{}", &message[..=first], &message[last..]),
        None => message.to_owned(),
    }
}

/// Returns the one of `names` that `typed` is most likely a misspelling of, if any is near enough.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = typed.chars().count().div_ceil(3);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        // The edit distance takes quadratic time, so it is not worked out for long names.
        let edits = (name.len().max(typed.len()) < 200).then(|| strsim::osa_distance(&typed, &name));
        let is_part = typed.len() > 2 && name.contains(&typed);
        edits.filter(|&edits| edits <= allowed).or(is_part.then_some(allowed + name.len()))
    };
    names.into_iter().filter_map(|name| Some((distance(name)?, name))).min_by_key(|found| found.0).map(|found| found.1)
}
