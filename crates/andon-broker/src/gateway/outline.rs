//! Parses a request body, once, into the parts that a provider acts on.
//!
//! The body is forwarded as it came, so the provider's parser must not be able to read it in
//! another way. Parsers differ on which of two equal keys wins, some ignore case, and Gemini takes
//! `snake_case` and `camelCase` alike. So keys that [`fold`] to the same word are an error.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Bounds the outline's memory, which for tiny values is many times their size on the wire.
const VALUES: usize = 250_000;
/// No check needs more of a string than its start.
pub const STRING_START: usize = 256;

/// Fields that hold prose, a schema or a tool's data, where any key may appear and means nothing.
const OPAQUE: [&str; 16] = [
    "args",
    "arguments",
    "clientmetadata",
    "description",
    "inputexamples",
    "inputschema",
    "instructions",
    "metadata",
    "outputschema",
    "parameters",
    "parametersjsonschema",
    "response",
    "responsejsonschema",
    "responseschema",
    "schema",
    "text",
];

/// The body with opaque fields as null and long strings cut short.
pub fn parse(body: &[u8]) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_slice(body);
    let outline = Outliner { top: true, left: &Cell::new(VALUES) }.deserialize(&mut parser)?;
    parser.end()?;
    Ok(outline)
}

/// A key in lower case and without underscores.
pub fn fold(key: &str) -> String {
    let mut folded = key.to_ascii_lowercase();
    folded.retain(|c| c != '_');
    folded
}

#[derive(Clone, Copy)]
struct Outliner<'a> {
    top: bool,
    left: &'a Cell<usize>,
}

impl Outliner<'_> {
    fn inner(self) -> Self {
        Self { top: false, ..self }
    }

    fn count<E: de::Error>(self) -> Result<(), E> {
        let left = self.left.get().checked_sub(1);
        self.left.set(left.ok_or_else(|| E::custom(format!("more than {VALUES} values")))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Outliner<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Outliner<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text[..text.floor_char_boundary(STRING_START)].into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.inner())? {
            self.count()?;
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        let mut words = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            self.count()?;
            // Go's parser, for one, takes the long s for an s.
            if !key.is_ascii() || key.len() > STRING_START {
                return Err(de::Error::custom("a key is too long or not ASCII"));
            }
            let word = fold(&key);
            // At the top, `input` is a conversation. Below, it is the arguments of a tool call.
            let value = if OPAQUE.contains(&word.as_str()) || (word == "input" && !self.top) {
                access.next_value::<IgnoredAny>().map(|_| Value::Null)?
            } else {
                access.next_value_seed(self.inner())?
            };
            words.push(word);
            fields.insert(key, value);
        }
        words.sort_unstable();
        match words.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(de::Error::custom(format!("the key `{}` appears twice", pair[0]))),
            None => Ok(fields.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_could_be_read_in_two_ways_or_fill_the_memory_is_an_error() {
        let crowded = format!("[{}0]", "0,".repeat(VALUES));
        let deep = "[".repeat(100_000);
        for (body, error) in [
            (r#"{"tools": [{"type": "web_search"}], "tools": []}"#, "twice"),
            (r#"{"tools": [{"type": "web_search", "typ\u0065": "function"}]}"#, "twice"),
            (r#"{"model": "cheap", "Model": "dear"}"#, "twice"),
            (r#"{"generationConfig": {}, "generation_config": {}}"#, "twice"),
            (r#"{"toolſ": []}"#, "ASCII"),
            (r#"{"model": "m"} {"tools": []}"#, "trailing"),
            (&crowded, "values"),
            (&deep, "recursion"),
        ] {
            let found = parse(body.as_bytes()).unwrap_err().to_string();
            assert!(found.contains(error), "{found}");
        }
    }
}
