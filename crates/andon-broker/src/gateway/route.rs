//! The model paths. What goes to the provider is rebuilt from the parts that were recognised.

use andon_core::config::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Messages,
    Responses,
    Chat,
    Gemini,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Route {
    pub protocol: Protocol,
    /// Counting tokens costs nothing, and is not a turn.
    pub metered: bool,
    /// Gemini names its model in the path.
    pub model: Option<String>,
    /// What follows the protocol's version, with the query.
    pub target: String,
}

impl Route {
    /// `path` is what follows `/PROVIDER/`.
    pub fn parse(api: Api, path: &str, query: Option<&str>) -> Option<Self> {
        let (version, path) = path.split_once('/')?;
        let mut model = None;
        let (protocol, metered) = match (api, version, path) {
            (Api::Anthropic, "v1", "messages") => (Protocol::Messages, true),
            (Api::Anthropic, "v1", "messages/count_tokens") => (Protocol::Messages, false),
            (Api::Openai, "v1", "responses" | "responses/compact") => (Protocol::Responses, true),
            (Api::Openai, "v1", "responses/input_tokens") => (Protocol::Responses, false),
            (Api::Openai, "v1", "chat/completions") => (Protocol::Chat, true),
            (Api::Gemini, "v1" | "v1beta", _) => {
                let (name, method) = path.strip_prefix("models/")?.split_once(':')?;
                let plain = |b: u8| b.is_ascii_alphanumeric() || b"._-".contains(&b);
                if !name.bytes().all(plain) {
                    return None;
                }
                model = Some(name.to_owned());
                match method {
                    "generateContent" | "streamGenerateContent" => (Protocol::Gemini, true),
                    "countTokens" => (Protocol::Gemini, false),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let kept = if api == Api::Gemini { "alt=sse" } else { "beta=true" };
        let has_it = query.is_some_and(|query| query.split('&').any(|pair| pair == kept));
        let target = if has_it { format!("{path}?{kept}") } else { path.to_owned() };
        Some(Self { protocol, metered, model, target })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_but_a_model_path_of_the_providers_protocol_has_no_route() {
        for (api, path) in [
            (Api::Anthropic, "v1/files"),
            (Api::Anthropic, "v1/messages/batches"),
            (Api::Anthropic, "v1/messages/"),
            (Api::Anthropic, "v1/messages/../files"),
            (Api::Anthropic, "v1//messages"),
            (Api::Anthropic, "v1/%6dessages"),
            (Api::Anthropic, "v1/responses"),
            (Api::Openai, "v1/responses/resp_1/cancel"),
            (Api::Openai, "../responses"),
            (Api::Gemini, "v1beta/cachedContents"),
            (Api::Gemini, "v1beta/models/m:batchGenerateContent"),
            (Api::Gemini, "v1beta/models/../files/f:generateContent"),
            (Api::Gemini, "v1beta/models/..%2Ffiles:generateContent"),
            (Api::Gemini, "v1beta/models/..\\files:generateContent"),
            (Api::Gemini, "v1beta/models/m:generateContent/x"),
        ] {
            assert_eq!(Route::parse(api, path, None), None, "{path}");
        }
    }
}
