//! Findings that a change keeps on purpose. A reason takes one to a person, and only that
//! person's waiver takes it through the merge.

use andon_core::finding::Finding;
use andon_core::text::clip;
use andon_core::verdict::Verdict;
use andon_sensors::Sensor;
use anyhow::Result;

use super::Run;

/// Who may give a reason for a finding.
#[derive(Clone, Copy)]
pub(super) enum Defence<'a> {
    /// The job that made the change, once the finding has gone back to it or no attempt is left.
    Agent {
        verdict: Option<&'a Verdict>,
        is_last: bool,
    },
    /// The change was not made by a station, so there is no agent to send it back to.
    Person,
    WaiversOnly,
}

impl Run<'_> {
    /// Gives each waivable finding its reason, if it has one. The others are about to go back.
    pub(super) fn excuse(&mut self, findings: &mut [Finding], defence: Defence<'_>) -> Result<()> {
        let mut waivable = findings
            .iter_mut()
            .filter(|finding| finding.stops() && Sensor::can_waive(&finding.kind))
            .peekable();
        let mut signed = Vec::new();
        for (name, content) in self.ticket.signed.iter().filter(|_| waivable.peek().is_some()) {
            signed.push((
                name.clone(),
                String::from_utf8_lossy(&self.factory.home.store.artifact(content)?).into_owned(),
            ));
        }
        for finding in waivable {
            let told = self.ticket.contested.get(&finding.id);
            let earlier = told.cloned().flatten();
            let in_signed = || {
                let (artifact, _) = signed.iter().find(|(_, text)| names(text, finding))?;
                Some(format!("the signed `{artifact}` names it"))
            };
            finding.reason = match defence {
                _ if self.ticket.has_waived(finding) => {
                    earlier.or_else(|| Some("a person waived it".to_owned()))
                }
                Defence::WaiversOnly => None,
                Defence::Person => {
                    earlier.or_else(|| Some("it is in a person's own commit".to_owned()))
                }
                Defence::Agent { verdict, is_last } => {
                    let given = verdict
                        .filter(|_| told.is_some() || is_last)
                        .and_then(|verdict| verdict.reason_for(&finding.id));
                    earlier
                        .or_else(in_signed)
                        .or_else(|| given.map(|reason| clip(reason, 1000).into_owned()))
                }
            };
            self.ticket.contested.insert(finding.id.clone(), finding.reason.clone());
        }
        Ok(())
    }
}

/// Whether a text names what the finding's message quotes first, such as its test, or else its file.
fn names(text: &str, finding: &Finding) -> bool {
    let is_part_of_word = |c: char| c.is_alphanumeric() || c == '_';
    let subject = finding.message.split('`').nth(1).or(finding.path.as_deref());
    subject.filter(|subject| subject.len() > 3).is_some_and(|subject| {
        text.match_indices(subject).any(|(at, _)| {
            !text[..at].ends_with(is_part_of_word)
                && !text[at + subject.len()..].starts_with(is_part_of_word)
        })
    })
}
