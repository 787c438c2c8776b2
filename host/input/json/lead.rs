//! The text that leads up to a value, such as `,"status":`, in a form that is quick to compare with a line.

use wide::u8x16;

/// The number of bytes that are compared at once.
pub const WINDOW: usize = 32;

pub struct Lead {
    /// The start of `text`, padded with zeros.
    window: [u8; WINDOW],
    text: Box<[u8]>,
}

impl Lead {
    pub fn new(text: &[u8]) -> Self {
        Self { window: window_of(text), text: text.into() }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Whether `text` starts with this.
    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> bool {
        match common_len(&self.window, text) {
            Some(common) if common < WINDOW => common >= self.len(),
            _ => self.starts_slowly(text),
        }
    }

    #[cold]
    fn starts_slowly(&self, text: &[u8]) -> bool {
        text.starts_with(&self.text)
    }
}

/// Returns the start of `text`, padded with zeros.
#[inline]
pub fn window_of(text: &[u8]) -> [u8; WINDOW] {
    let (mut window, len) = ([0; _], text.len().min(WINDOW));
    window[..len].copy_from_slice(&text[..len]);
    window
}

/// Returns how many bytes of `window` start `text`, or `None` if that is shorter than a window.
#[inline(always)]
pub fn common_len(window: &[u8; WINDOW], text: &[u8]) -> Option<usize> {
    let (ours, theirs) = (window.as_chunks::<16>().0, text.first_chunk::<WINDOW>()?.as_chunks::<16>().0);
    let half = |index: usize| u8x16::from_array(ours[index]).simd_eq(u8x16::from_array(theirs[index])).to_bitmask();
    Some((half(0) | half(1) << 16).trailing_ones() as usize)
}
