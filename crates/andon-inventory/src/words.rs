//! Names as words, so that `assertNotEqual`, `assert_not_equal` and `NotEqual` read alike.
//! A list of words is one string with spaces between them.

pub fn among(word: &str, list: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// Whether `text` holds any of the listed fragments.
pub fn mentions(text: &str, list: &str) -> bool {
    list.split(' ').any(|fragment| text.contains(fragment))
}

pub fn starts_with_any(text: &str, list: &str) -> bool {
    list.split(' ').any(|prefix| text.starts_with(prefix))
}

pub fn ends_with_any(text: &str, list: &str) -> bool {
    list.split(' ').any(|suffix| text.ends_with(suffix))
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// The runs of letters, digits and underscores in a text.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The words of a name, in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words(String);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut words = Self(String::with_capacity(name.len() + 4));
        words.push(name);
        words
    }

    pub fn push(&mut self, name: &str) {
        let mut previous = '_';
        let mut letters = name.chars().peekable();
        while let Some(letter) = letters.next() {
            if letter.is_alphanumeric() {
                let ends_acronym = letters.peek().is_some_and(|next| next.is_lowercase());
                let hump = letter.is_uppercase() && (!previous.is_uppercase() || ends_acronym);
                if (hump || !previous.is_alphanumeric()) && !self.0.is_empty() {
                    self.0.push(' ');
                }
                self.0.push(letter.to_ascii_lowercase());
            }
            previous = letter;
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split(' ')
    }

    pub fn any(&self, list: &str) -> bool {
        self.iter().any(|word| among(word, list))
    }

    pub fn all(&self, list: &str) -> bool {
        self.iter().all(|word| word.is_empty() || among(word, list))
    }

    pub fn first(&self) -> &str {
        self.iter().next().unwrap_or_default()
    }

    pub fn last(&self) -> &str {
        self.iter().next_back().unwrap_or_default()
    }

    /// The words with one space between them.
    pub fn phrase(&self) -> &str {
        &self.0
    }
}
