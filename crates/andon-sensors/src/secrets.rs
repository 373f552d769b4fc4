//! Credentials on added lines. A finding says where one is, and never what.

use std::collections::HashSet;

use andon_core::finding::Finding;

use crate::lines::File;

/// Tokens that their issuers make recognisable: prefixes, the least that follows, and a name.
const TOKENS: &[(&[&str], usize, &str)] = &[
    (&["AKIA", "ASIA"], 16, "an AWS access key"),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 30, "a GitHub token"),
    (&["glpat-", "glrt-", "gldt-"], 20, "a GitLab token"),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 20, "a Slack token"),
    (&["sk-ant-"], 24, "an Anthropic key"),
    (&["sk-"], 32, "a model provider's key"),
    (&["sk_live_", "rk_live_", "whsec_"], 20, "a Stripe key"),
    (&["AIza", "GOCSPX-"], 28, "a Google key"),
    (&["npm_", "pypi-AgE", "dckr_pat_", "rubygems_"], 27, "a registry token"),
    (&["hf_"], 34, "a Hugging Face token"),
    (&["shpat_", "dop_v1_", "dapi", "lin_api_", "hvs.", "glsa_", "SG."], 32, "a service token"),
    (&["AGE-SECRET-KEY-1"], 50, "an age key"),
];
/// Names under which a long random value is a secret.
const NAMES: [&str; 8] =
    ["secret", "password", "passwd", "token", "apikey", "accesskey", "privatekey", "accountkey"];
/// What people write where a secret would go.
const STAND_INS: [&str; 9] = [
    "example",
    "xxxxxx",
    "placeholder",
    "changeme",
    "dummy",
    "redacted",
    "your",
    "sample",
    "******",
];

#[derive(Debug)]
pub(crate) struct Secret {
    line: u32,
    what: &'static str,
    text: String,
}

pub(crate) fn find(lines: &[(u32, &[u8])]) -> Vec<Secret> {
    let mut found = Vec::new();
    for (index, (number, line)) in lines.iter().enumerate() {
        let line = String::from_utf8_lossy(line);
        let next = || {
            lines
                .get(index + 1)
                .map(|(_, next)| String::from_utf8_lossy(next).into_owned())
                .unwrap_or_default()
        };
        let key = line
            .split_once("PRIVATE KEY")
            .filter(|(before, _)| before.contains("-----BEGIN"))
            .and_then(|(_, rest)| {
                // A header alone is code that reads keys. A key has its body, here or below.
                let body = format!("{rest} {}", next());
                words(&body)
                    .map(|(_, word)| word)
                    .find(|word| word.len() >= 40 || word == &"Proc-Type")
                    .map(|word| ("a private key", word.to_owned()))
            });
        let tokens = words(&line)
            .filter_map(|(at, word)| Some((name_of(&line[..at], word)?, word.to_owned())));
        let secrets = key.into_iter().chain(url_password(&line)).chain(tokens);
        let secrets = secrets.filter(|(_, text)| {
            !STAND_INS.iter().any(|stand_in| text.to_lowercase().contains(stand_in))
        });
        found.extend(secrets.map(|(what, text)| Secret { line: *number, what, text }));
    }
    found
}

/// The runs of characters that tokens are made of, each with where it starts.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_-./+".contains(c));
    pieces
        .filter(|word| word.len() >= 9)
        .map(|word| (word.as_ptr().addr() - line.as_ptr().addr(), word))
}

/// What kind of secret a word is, given what stands before it.
fn name_of(before: &str, word: &str) -> Option<&'static str> {
    if word.len() < 16 {
        return None;
    }
    let by_prefix = word.split('/').find_map(|part| {
        TOKENS.iter().find(|(prefixes, least, _)| {
            let rests = prefixes.iter().filter_map(|prefix| part.strip_prefix(prefix));
            rests.into_iter().any(|rest| rest.len() >= *least && !is_words(rest))
        })
    });
    if let Some((_, _, what)) = by_prefix {
        return Some(what);
    }
    if word.contains("hooks.slack.com/services/T") && looks_random(word.rsplit('/').next()?) {
        return Some("a Slack webhook");
    }
    if word.starts_with("eyJ") && word.contains(".eyJ") && word.rsplit('.').next()?.len() >= 40 {
        return Some("a signed web token");
    }
    // Lock files are full of random words, and minified code of long lines.
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(80))..];
    let before = before.trim_end_matches([' ', '"', '\'', '`', '\t']);
    let is_secret_name = |name: &str| {
        let name: String =
            name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
        NAMES.iter().any(|secret| {
            name.strip_suffix("key").unwrap_or(&name).ends_with(secret) || name.ends_with(secret)
        })
    };
    // The name is the last word before the sign, or the one before a type.
    let names = before
        .strip_suffix(['=', ':', '>'])
        .unwrap_or_default()
        .rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let is_named = before.ends_with("Bearer")
        || names
            .filter(|name| !["", "static", "str", "string", "String"].contains(name))
            .take(1)
            .any(is_secret_name);
    (is_named && looks_random(word)).then_some("a value that looks like a secret")
}

/// Whether it is a name made of words, such as `npm_config_user_agent_string_value`.
fn is_words(text: &str) -> bool {
    let is_word = |part: &str| {
        part.len() < 16 && (part.bytes().all(|b| b.is_ascii_alphabetic()) || part.len() < 4)
    };
    text.split(['_', '-', '.']).all(is_word)
        || !text.bytes().any(|b| b.is_ascii_digit()) && text.contains(['_', '-', '.'])
}

/// Random text changes between digits, small and large letters far more often than names do.
fn looks_random(text: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes =
        text.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    let distinct = text.bytes().collect::<HashSet<u8>>().len();
    text.bytes().any(|byte| byte.is_ascii_digit())
        && changes * 3 >= text.len()
        && distinct >= 10
        && !is_words(text)
}

/// The password in `scheme://user:password@host`, unless the host is one for tests.
fn url_password(line: &str) -> Option<(&'static str, String)> {
    line.split("://").skip(1).find_map(|rest| {
        let (account, host) = rest.split(['/', ' ', '"', '\'', '`']).next()?.rsplit_once('@')?;
        let (password, host) = (account.split_once(':')?.1, host.split(':').next()?);
        let is_real = password.len() >= 8
            && !password.contains(['$', '{', '<', '[', '('])
            && password.contains(|c: char| c.is_ascii_digit());
        let is_local = !host.contains('.')
            || host.starts_with("127.")
            || host
                .split('.')
                .any(|label| ["example", "test", "invalid", "localhost"].contains(&label));
        (is_real && !is_local).then(|| ("a password in a URL", password.to_owned()))
    })
}

/// Adds a finding for each new secret, and takes every secret out of the other findings.
pub(crate) fn report(files: &[File<'_>], findings: &mut Vec<Finding>) {
    let old: HashSet<&str> =
        files.iter().flat_map(|file| &file.old_secrets).map(|secret| &*secret.text).collect();
    let with_secrets: HashSet<&str> = files
        .iter()
        .filter(|file| !file.secrets.is_empty() || !file.old_secrets.is_empty())
        .map(|file| file.path)
        .collect();
    for finding in findings.iter_mut() {
        // An excerpt can start or end in the middle of a secret, where nothing would know it.
        let is_risky = finding.path.as_deref().is_some_and(|path| with_secrets.contains(path));
        for text in [&mut finding.before, &mut finding.after].into_iter().flatten() {
            let is_withheld = is_risky || text.contains("PRIVATE KEY-----");
            *text = if is_withheld {
                "[not shown, for it may hold a secret]".to_owned()
            } else {
                mask(text)
            };
        }
        finding.message = mask(&finding.message);
    }
    for file in files {
        let mut seen = HashSet::new();
        for secret in file
            .secrets
            .iter()
            .filter(|secret| !old.contains(&*secret.text) && seen.insert(&secret.text))
        {
            let message = format!("{} is added here", secret.what);
            let finding =
                Finding::about("secret", &format!("{}\0{}", file.path, secret.text), message);
            findings.push(Finding {
                path: Some(file.path.to_owned()),
                line: Some(secret.line),
                ..finding
            });
        }
    }
}

/// The text without the secrets that can be recognised in it.
pub fn mask(text: &str) -> String {
    let lines: Vec<(u32, &[u8])> = text.lines().map(|line| (0, line.as_bytes())).collect();
    let mut secrets = find(&lines);
    // One may be a part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.text.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(&secret.text, "[secret]"))
}

#[cfg(test)]
mod tests {
    use super::find;

    /// Made up, and put together here so that no scanner takes this file for a leak.
    const RANDOM: &str = "q7Rm2Xv9Lk4Tz8Wb3Nc6Yd1Hf5Gj0PsAe2Ui7Oo";

    fn kind(line: &str) -> Option<&'static str> {
        let text = line.replace("RANDOM", RANDOM).replace("UPPER", &RANDOM[..16].to_uppercase());
        let lines: Vec<(u32, &[u8])> = text.lines().map(|line| (1, line.as_bytes())).collect();
        find(&lines).first().map(|secret| secret.what)
    }

    #[test]
    fn credentials_are_told_from_what_only_resembles_them() {
        let value = Some("a value that looks like a secret");
        for (line, what) in [
            ("const t = 'ghp_RANDOM';", Some("a GitHub token")),
            ("aws_access_key_id=AKIAUPPER", Some("an AWS access key")),
            ("curl -H 'x-api-key: sk-ant-api03-RANDOM'", Some("an Anthropic key")),
            ("git clone https://ghp_RANDOM@git.acme.io/a", Some("a GitHub token")),
            ("DB=postgres://app:s3cr3tpass9@db.acme.io:5432/app", Some("a password in a URL")),
            ("-----BEGIN RSA PRIVATE KEY-----\nMIIRANDOM", Some("a private key")),
            ("  \"clientSecret\": \"RANDOM\",", value),
            ("export AWS_SECRET_ACCESS_KEY=RANDOM", value),
            ("apiKey := \"RANDOM\"", value),
            ("SECRET_KEY = 'RANDOM'", value),
            ("const API_KEY: &'static str = \"RANDOM\";", value),
            ("var apiKey string = \"RANDOM\"", value),
            ("Authorization: Bearer RANDOM", value),
            ("Server=db;Password=UPPER;", value),
            ("if (pem.startsWith('-----BEGIN PRIVATE KEY-----')) {\nreturn parse(pem);", None),
            ("key = \"AKIAIOSFODNN7EXAMPLE\"", None),
            ("token: ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", None),
            ("DB=postgres://app:postgres1@localhost/app", None),
            ("url = f\"https://{user}:{password1}@acme.io\"", None),
            ("const token = await getAccessTokenForUser2(name)", None),
            ("password = os.environ.DATABASE_PASSWORD_V2", None),
            ("\"integrity\": \"sha512-RANDOM\"", None),
            ("process.env.npm_config_user_agent_for_the_current_run", None),
            ("class=\"sk-circle-bounce-animation-delay-variant-2\"", None),
            ("tokenizer = \"RANDOM\"", None),
        ] {
            assert_eq!(kind(line), what, "{line}");
        }
    }
}
