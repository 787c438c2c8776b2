//! Which values of a line are wanted, as keys to look for in its objects.

use foldhash::HashMap;

use super::MAX_DEPTH;

/// The number of slots that an object has for keys that are not looked for.
const SPARE_SLOTS: usize = 32;

/// What the dots in the name of a wanted value mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dots {
    /// They are part of the one key.
    InKey,
    /// Each of them ends a key.
    BetweenKeys,
    /// Each may be either.
    Either,
}

/// The keys that lead to the wanted values.
///
/// A *slot* is an index into a scanner's tables. Each object has one for its start, one for each of its keys, and spare
/// ones.
pub struct Selection {
    /// The first is the line's own object.
    pub objects: Vec<Object>,
    pub slots: usize,
    /// The number of wanted values.
    pub values: usize,
}

/// The objects that one prefix of a path leads to. Since a key may hold dots, `a.b` may be reached in one step or two.
#[derive(Default)]
pub struct Object {
    /// The slot of the object's start. The spare slots follow it.
    pub start: usize,
    keys: HashMap<Vec<u8>, Key>,
    /// The keys that lead to a wanted value. The longest come first, which gives them precedence.
    pub links: Vec<Key>,
    /// Whether the members whose keys are not expected are to be listed.
    lists_others: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Key {
    pub slot: usize,
    /// The index of the wanted value that this key holds.
    pub value: Option<usize>,
    /// The index of the object in which to look further.
    pub object: Option<usize>,
    is_expected: bool,
}

/// What a scanner does with a member's value.
#[derive(Clone, Copy, Default)]
pub struct Handling {
    pub slot: usize,
    /// The index of the object in which to look further.
    pub object: Option<usize>,
    /// Whether to list the member among those that were not expected.
    pub is_listed: bool,
}

impl Selection {
    /// `wanted` has the names of the values, which differ, and what their dots mean. `expected` has the keys that
    /// lines are known to have. With `lists_others`, a scanner lists each line's other members.
    pub fn new<'a>(
        wanted: impl IntoIterator<Item = (&'a str, Dots)>,
        expected: impl IntoIterator<Item = &'a str>,
        lists_others: bool,
    ) -> Self {
        let mut selection = Self { objects: vec![Object { lists_others, ..Object::default() }], slots: 0, values: 0 };
        for name in expected {
            selection.key(0, name).is_expected = true;
        }
        let mut by_prefix = HashMap::default();
        for (name, dots) in wanted {
            let dots = if name.matches('.').count() <= MAX_DEPTH { dots } else { Dots::InKey };
            selection.add(name, dots, &mut by_prefix);
        }
        for object in &mut selection.objects {
            object.start = selection.slots;
            selection.slots += 1 + SPARE_SLOTS;
            let mut keys = Vec::from_iter(&mut object.keys);
            keys.sort_unstable_by_key(|(name, _)| (std::cmp::Reverse(name.len()), *name));
            for (_, key) in keys {
                key.slot = selection.slots;
                selection.slots += 1;
                object.links.extend((key.value.is_some() || key.object.is_some()).then_some(*key));
            }
        }
        selection
    }

    /// Adds the next wanted value, under every way of dividing its path into keys.
    fn add<'a>(&mut self, name: &'a str, dots: Dots, by_prefix: &mut HashMap<&'a str, usize>) {
        // The objects on the way, each with the offset in `name` of what is left to find in it.
        let mut above = vec![(0, 0)];
        for (dot, _) in name.match_indices('.').filter(|_| dots != Dots::InKey) {
            let inner = *by_prefix.entry(&name[..dot]).or_insert_with(|| {
                self.objects.push(Object::default());
                self.objects.len() - 1
            });
            for &(object, start) in &above {
                self.key(object, &name[start..dot]).object = Some(inner);
            }
            if dots == Dots::BetweenKeys {
                above.clear();
            }
            above.push((inner, dot + 1));
        }
        for (object, start) in above {
            self.key(object, &name[start..]).value = Some(self.values);
        }
        self.values += 1;
    }

    fn key(&mut self, object: usize, name: &str) -> &mut Key {
        self.objects[object].keys.entry(name.into()).or_default()
    }
}

impl Object {
    /// Returns what to do with the value of the key `name`, which is the object's member number `ordinal`.
    pub fn look_up(&self, name: &[u8], ordinal: usize) -> Handling {
        let spare = Key { slot: self.start + 1 + ordinal % SPARE_SLOTS, ..Key::default() };
        let key = self.keys.get(name).unwrap_or(&spare);
        Handling { slot: key.slot, object: key.object, is_listed: self.lists_others && !key.is_expected }
    }
}
