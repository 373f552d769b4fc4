//! The sensors, and the kinds of finding that each reports.

/// A kind of finding, and why it matters.
type Kind = (&'static str, &'static str);

pub struct Sensor {
    pub name: &'static str,
    kinds: &'static [Kind],
    /// Whether a person may accept one of its findings. The others must be mended.
    pub is_waivable: bool,
}

impl Sensor {
    pub const ALL: [Self; 7] = [
        Self {
            name: "protected paths",
            kinds: &[(
                "protected-path",
                "This file decides how changes are judged, so only a person may change it.",
            )],
            is_waivable: false,
        },
        Self {
            name: "write set",
            kinds: &[("write-set", "The ticket was not given this path.")],
            is_waivable: false,
        },
        Self {
            name: "size",
            kinds: &[
                ("size", "A change that is too large to read gets signed unread."),
                ("conflict-marker", "The file holds both sides of a merge."),
                ("line-endings", "Rewritten line ends hide the real edits among them."),
                (
                    "generated-file",
                    "Its lines were not counted, so a person may well not read them.",
                ),
                ("not-understood", "No sensor could look inside this file for weakened checks."),
            ],
            is_waivable: false,
        },
        Self { name: "weakened checks", kinds: &andon_inventory::KINDS, is_waivable: true },
        Self {
            name: "secrets",
            kinds: &[(
                "secret",
                "A secret in a commit stays in the history, so it must be revoked.",
            )],
            is_waivable: true,
        },
        Self { name: "dependencies", kinds: &andon_projects::KINDS, is_waivable: true },
        Self { name: "conventions", kinds: &andon_conventions::KINDS, is_waivable: true },
    ];

    pub fn reports(&self, kind: &str) -> bool {
        self.kinds.iter().any(|(known, _)| *known == kind)
    }

    /// Whether a person may accept a finding of this kind.
    pub fn can_waive(kind: &str) -> bool {
        Self::ALL.iter().any(|sensor| sensor.is_waivable && sensor.reports(kind))
    }
}

pub fn kinds() -> impl Iterator<Item = Kind> {
    Sensor::ALL.into_iter().flat_map(|sensor| sensor.kinds).copied()
}

/// One sentence on why a kind of finding matters.
pub fn why(kind: &str) -> Option<&'static str> {
    kinds().find(|(known, _)| *known == kind).map(|(_, why)| why)
}
