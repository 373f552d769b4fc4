//! Where packages come from, in a form that can be compared and shown.

/// A place without credentials, query or revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub address: String,
    /// Some lock files spell out the registry of every package, the usual one too.
    pub may_be_usual: bool,
}

impl Source {
    pub fn new(written: &str) -> Self {
        let written = without_credentials(written.trim());
        let mut address = written.split(['?', '#']).next().unwrap_or_default();
        for tool in ["git+", "registry+", "sparse+"] {
            address = address.strip_prefix(tool).unwrap_or(address);
        }
        // pip writes a revision as `repository@revision`.
        if written.starts_with("git+") {
            let mut marks = address.match_indices('@').map(|(at, _)| &address[..at]);
            address = marks.find(|before| !before.ends_with('/')).unwrap_or(address);
        }
        let address = address.trim_end_matches('/').trim_end_matches(".git");
        Self { address: address.to_owned(), may_be_usual: false }
    }

    pub fn registry(written: &str) -> Self {
        Self { may_be_usual: true, ..Self::new(written) }
    }

    /// A part of the address that the file has word for word.
    pub fn as_written(&self) -> &str {
        self.address.split_once("://").map_or(&self.address, |(_, rest)| rest)
    }
}

fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    // A password with a slash in it makes no valid URL, but is still a secret.
    let is_cut_short = !scheme.is_empty()
        && !authority.contains('@')
        && authority.split_once(':').is_some_and(|(_, port)| !is_port(port));
    let start = rest.find('@').filter(|_| is_cut_short).unwrap_or(0);
    let end = rest[start..].split('/').next().and_then(|it| it.rfind('@')).map(|at| start + at);
    format!("{scheme}{}", &rest[end.map_or(0, |at| at + 1)..])
}

/// A command without the user, the password and the query of each URL in it.
pub fn redact(command: &str) -> String {
    let mut shown = String::new();
    for word in command.split_inclusive(char::is_whitespace) {
        let Some((before, _)) = word.split_once("://") else {
            shown.push_str(word);
            continue;
        };
        shown.push_str(before);
        for rest in word.trim_end().split("://").skip(1) {
            let url = without_credentials(&format!("://{rest}"));
            let (address, query) = url.split_once('?').unzip();
            shown.push_str(address.unwrap_or(&url));
            if query.is_some() {
                shown.push_str("?…");
                break;
            }
        }
        shown.push_str(&word[word.trim_end().len()..]);
    }
    shown
}
