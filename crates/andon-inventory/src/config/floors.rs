//! Floors that move to another key, file or command line.

use super::formats::Setting;
use super::{Config, commands, rules};
use crate::words::Words;

/// The words by which an option is known to set a floor.
pub const WORDS: &str = "under threshold lines branches functions statements min";
const MEASURES: &str = "lines line branches branch functions statements break";

/// Whether the diff sets a floor on the same measure somewhere, at least as high as the lost one.
pub fn is_taken_over(configs: &[Config<'_>], name: &str, lost: f64) -> bool {
    let measure = |name: &str| {
        MEASURES
            .split(' ')
            .find(|word| Words::of(name).any(word))
            .map(|word| &word[..4])
            .filter(|word| *word != "line")
    };
    let floors = |config: &Config<'_>, settings: &[Setting]| {
        let options = settings
            .iter()
            .flat_map(commands::options)
            .filter(|(option, _)| Words::of(option).any(WORDS));
        let keys = settings.iter().filter(|setting| rules::is_floor(config.file.path, setting));
        keys.map(|setting| (setting.key.join(" "), setting.value.clone()))
            .chain(options)
            .collect::<Vec<_>>()
    };
    configs.iter().any(|config| {
        let old = floors(config, &config.old);
        floors(config, &config.new).iter().filter(|floor| !old.contains(floor)).any(
            |(key, value)| {
                let is_new_place = old.iter().all(|(was, _)| was != key)
                    || Words::of(key).last() == Words::of(name).last();
                is_new_place && measure(key) == measure(name) && rules::number(value) >= Some(lost)
            },
        )
    })
}
