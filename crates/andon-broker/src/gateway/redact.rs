//! Keeps the real key out of whatever comes back from a provider.

use andon_core::job::PLACEHOLDER_KEY;
use bytes::Bytes;
use memchr::memmem;

use crate::Upstream;

/// A shorter key is a word such as `ollama`, and replacing it would garble the model's own text.
const SHORTEST_SECRET: usize = 12;

/// Text with the key replaced, however short the key is.
pub fn text(upstream: &Upstream, text: &str) -> String {
    upstream.key().map_or_else(|| text.to_owned(), |key| text.replace(&key.secret, PLACEHOLDER_KEY))
}

/// Replaces the key in a stream, even where it straddles two pieces.
pub struct Redactor {
    secret: Option<String>,
    /// An end of the stream so far that could be the start of the key.
    held: Vec<u8>,
}

impl Redactor {
    pub fn new(secret: Option<&str>) -> Self {
        let secret = secret.filter(|secret| secret.len() >= SHORTEST_SECRET);
        Self { secret: secret.map(str::to_owned), held: Vec::new() }
    }

    pub fn pass(&mut self, piece: Bytes) -> Bytes {
        let Some(secret) = self.secret.as_deref().map(str::as_bytes) else { return piece };
        self.held.extend_from_slice(&piece);
        let mut passed = Vec::with_capacity(self.held.len());
        let mut rest = self.held.as_slice();
        while let Some(start) = memmem::find(rest, secret) {
            passed.extend_from_slice(&rest[..start]);
            passed.extend_from_slice(PLACEHOLDER_KEY.as_bytes());
            rest = &rest[start + secret.len()..];
        }
        let doubtful = (1..secret.len()).rev().find(|length| rest.ends_with(&secret[..*length]));
        let (clear, held) = rest.split_at(rest.len() - doubtful.unwrap_or(0));
        passed.extend_from_slice(clear);
        self.held = held.to_vec();
        passed.into()
    }

    /// What was held back, now that the stream has ended well.
    pub fn finish(self) -> Bytes {
        self.held.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEY: &str = "sk-sk-made-up-key";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_key_and_nothing_else_is_replaced_however_the_stream_is_cut_up(
            text in "(sk-sk-made-up-key|sk-|sk-sk-made|s|x|\n){0,12}",
            size in 1..40usize,
        ) {
            let mut redactor = Redactor::new(Some(KEY));
            let mut passed = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                passed.extend(redactor.pass(Bytes::copy_from_slice(piece)));
            }
            passed.extend(redactor.finish());
            prop_assert_eq!(String::from_utf8_lossy(&passed), text.replace(KEY, PLACEHOLDER_KEY));
        }
    }

    #[test]
    fn a_key_that_is_an_ordinary_word_stays_in_the_models_text() {
        assert_eq!(Redactor::new(Some("ollama")).pass("import ollama".into()), "import ollama");
    }
}
