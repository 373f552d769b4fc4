//! What tokens cost: the operator's prices over a built-in table.

use std::collections::BTreeMap;
use std::sync::Arc;

use andon_core::config::{Operator, Price};
use andon_core::usage::{Usage, Usd};

/// The higher rates of a call whose prompt is longer than `above` tokens.
#[derive(Clone, Copy)]
struct LongPrompt {
    above: u64,
    input_percent: u128,
    output_percent: u128,
}

const OPENAI_LONG: Option<LongPrompt> =
    Some(LongPrompt { above: 272_000, input_percent: 200, output_percent: 150 });
const GEMINI_LONG: Option<LongPrompt> =
    Some(LongPrompt { above: 200_000, input_percent: 200, output_percent: 150 });
const HAIKU_LONG: Option<LongPrompt> =
    Some(LongPrompt { above: 100_000, input_percent: 500, output_percent: 500 });

/// List prices in dollars for a million tokens: input, output, cache read, cache write.
///
/// They are those of litellm 1.115.1. `claude-opus-5-6` is as Claude Code 2.1.358 prices it.
const BUILT_IN: &[(&str, [f64; 4], Option<LongPrompt>)] = &[
    ("claude-fable-5", [10.0, 50.0, 1.0, 12.5], None),
    ("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5], None),
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0], None),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25], None),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125], HAIKU_LONG),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0], None),
    ("claude-opus-5-6", [4.0, 20.0, 0.2, 5.0], None),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75], None),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75], None),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5], None),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5], None),
    ("gemini-2.5-flash", [0.3, 2.5, 0.03, 0.3], None),
    ("gemini-2.5-flash-lite", [0.1, 0.4, 0.01, 0.1], None),
    ("gemini-2.5-pro", [1.25, 10.0, 0.125, 1.25], GEMINI_LONG),
    ("gemini-3-flash-preview", [0.5, 3.0, 0.05, 0.5], None),
    ("gemini-3.1-flash-lite", [0.25, 1.5, 0.025, 0.25], None),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0], GEMINI_LONG),
    ("gemini-3.1-pro-preview-customtools", [2.0, 12.0, 0.2, 2.0], GEMINI_LONG),
    ("gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5], None),
    ("gemini-3.5-flash-lite", [0.3, 2.5, 0.03, 0.3], None),
    ("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75], None),
    ("gemini-4-carbon", [4.0, 20.0, 0.2, 4.0], None),
    ("gemini-4-hydrogen", [1.5, 7.5, 0.075, 1.5], None),
    ("gemini-4-neon", [3.0, 15.0, 0.15, 3.0], None),
    ("gpt-5", [1.25, 10.0, 0.125, 1.25], None),
    ("gpt-5-mini", [0.25, 2.0, 0.025, 0.25], None),
    ("gpt-5.2", [1.75, 14.0, 0.175, 1.75], None),
    ("gpt-5.3-codex", [1.75, 14.0, 0.175, 1.75], None),
    ("gpt-5.4", [2.5, 15.0, 0.25, 2.5], OPENAI_LONG),
    ("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75], None),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0], OPENAI_LONG),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25], OPENAI_LONG),
    ("gpt-5.6-sol", [5.0, 30.0, 0.5, 6.25], OPENAI_LONG),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5], OPENAI_LONG),
    ("gpt-6-astra", [10.0, 50.0, 1.0, 12.5], OPENAI_LONG),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125], OPENAI_LONG),
    ("gpt-6-sol", [2.0, 10.0, 0.2, 2.5], OPENAI_LONG),
    ("gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5], OPENAI_LONG),
    ("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25], OPENAI_LONG),
    ("gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0], OPENAI_LONG),
    ("gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5], OPENAI_LONG),
    ("gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0], OPENAI_LONG),
];

/// Prices by model name.
#[derive(Clone, Debug, Default)]
pub struct Prices(Arc<BTreeMap<String, Price>>);

impl Prices {
    pub fn new(operator: &Operator) -> Self {
        Self(Arc::new(operator.prices.clone()))
    }

    /// `tokens` with their cost, or marked as unpriced.
    pub(crate) fn charge(&self, model: &str, tokens: Usage) -> Usage {
        let Some((price, long)) = self.find(model) else {
            return Usage { unpriced_tokens: tokens.tokens(), ..tokens };
        };
        let (input, output) = long
            .filter(|long| tokens.tokens().saturating_sub(tokens.output) > long.above)
            .map_or((100, 100), |long| (long.input_percent, long.output_percent));
        let cost = [
            (tokens.input, price.input, input),
            (tokens.cache_read, price.cache_read.unwrap_or(price.input), input),
            (tokens.cache_write, price.cache_write.unwrap_or(price.input), input),
            (tokens.output, price.output, output),
        ]
        .map(|(count, rate, percent)| {
            (u128::from(count) * u128::from(rate.0)).saturating_mul(percent)
        })
        .into_iter()
        .fold(0, u128::saturating_add)
        .div_ceil(100 * 1_000_000);
        Usage { priced_usd: Usd(cost.try_into().unwrap_or(u64::MAX)), ..tokens }
    }

    fn find(&self, model: &str) -> Option<(Price, Option<LongPrompt>)> {
        let bare = model.rsplit('/').next().unwrap_or(model);
        let names = [model, undated(model), bare, undated(bare)];
        let own = names.iter().find_map(|name| self.0.get(*name));
        own.map(|price| (*price, None)).or_else(|| names.into_iter().find_map(built_in))
    }
}

fn built_in(model: &str) -> Option<(Price, Option<LongPrompt>)> {
    let (_, dollars, long) = BUILT_IN.iter().find(|(name, ..)| *name == model)?;
    let [input, output, cache_read, cache_write] = dollars.map(|rate| Usd::try_from(rate).ok());
    Some((Price { input: input?, output: output?, cache_read, cache_write }, *long))
}

/// A model's name without a date or `-latest` at its end.
fn undated(model: &str) -> &str {
    let fits = |(shape, byte): (u8, u8)| shape == byte || (shape == b'#' && byte.is_ascii_digit());
    ["-latest", "-20######", "@20######", "-20##-##-##"]
        .into_iter()
        .find_map(|shape| {
            let (name, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
            shape.bytes().zip(end.bytes()).all(fits).then_some(name)
        })
        .unwrap_or(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: Usage = Usage {
        turns: 1,
        input: 1000,
        cache_read: 2000,
        cache_write: 400,
        output: 100,
        priced_usd: Usd(0),
        unpriced_tokens: 0,
    };

    #[test]
    fn a_name_matches_with_a_date_or_a_vendor_but_never_by_its_start() {
        let sonnet = Some(Usd(6_600_000));
        for (model, cost) in [
            ("claude-sonnet-4-6", sonnet),
            ("claude-sonnet-4-6-20260217", sonnet),
            ("claude-sonnet-4-6-2026-02-17", sonnet),
            ("claude-sonnet-4-6@20260217", sonnet),
            ("anthropic/claude-sonnet-4-6-latest", sonnet),
            ("claude-sonnet-4-60", None),
            ("claude-sonnet-4-6-pro", None),
            ("claude-sonnet-4", None),
            ("claude-sonnet-5-9", None),
            ("my-claude-sonnet-4-6", None),
            ("ééééé", None),
        ] {
            assert_eq!(Prices::default().charge(model, TOKENS).usd(), cost, "{model}");
        }
    }

    #[test]
    fn the_operators_price_wins_and_may_be_zero() {
        let flat = |usd| Price { input: usd, output: usd, cache_read: None, cache_write: None };
        let own = [("gpt-5".into(), flat(Usd::dollars(1))), ("own/llama".into(), flat(Usd(0)))];
        let prices = Prices(Arc::new(own.into()));
        assert_eq!(prices.charge("gpt-5-2025-08-07", TOKENS).usd(), Some(Usd(3_500_000)));
        assert_eq!(prices.charge("own/llama", TOKENS).usd(), Some(Usd(0)));
        assert_eq!(prices.charge("llama", TOKENS).unpriced_tokens, 3500);
    }

    #[test]
    fn a_long_prompt_raises_the_rates_of_the_whole_call() {
        let cost = |input| {
            let tokens = Usage { input, output: 1_000_000, ..Usage::default() };
            Prices::default().charge("gemini-2.5-pro", tokens).priced_usd.to_string()
        };
        assert_eq!([cost(200_000), cost(400_000)], ["$10.25", "$16.00"]);
    }

    #[test]
    fn a_huge_count_does_not_wrap_round_to_cheap() {
        let tokens = Usage { input: u64::MAX, output: u64::MAX, ..Usage::default() };
        assert_eq!(Prices::default().charge("gpt-5.5", tokens).priced_usd, Usd(u64::MAX));
    }
}
