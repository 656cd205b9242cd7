//! Sends one request to an OpenAI-compatible server. This is the only code in sessift that sends anything.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use tokio::runtime::Runtime;

use super::reply::{NoAnswer, Reply};
use super::request::Request;
use crate::error::{Error, ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(900);
const MOST_RESPONSE_BYTES: usize = 32 << 20;
/// A shorter key is a placeholder, which may well be an ordinary word of a reply.
const SHORTEST_SECRET: usize = 8;

/// An OpenAI-compatible server, and the key for it.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    key: Option<String>,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Endpoint({})", self.host())
    }
}

impl Endpoint {
    /// `url` is the base, such as `http://localhost:8080/v1`.
    ///
    /// The key is `SESSIFT_API_KEY`. Without that it is `OPENAI_API_KEY`, but only for OpenAI itself, for the server
    /// of `OPENAI_BASE_URL`, and for loopback.
    pub fn new(url: &str) -> Result<Self> {
        let parsed = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
        let mut url = parsed.ok_or_else(|| Error::usage("--endpoint is not a URL such as http://localhost:8080/v1"))?;
        let path = match url.path().trim_end_matches('/').trim_end_matches("/chat/completions") {
            "" if !url.path().contains("chat") => "/v1",
            base => base,
        };
        url.set_path(&format!("{path}/chat/completions"));
        let variable =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let of_openai = [Some("https://api.openai.com".into()), variable("OPENAI_BASE_URL")].into_iter().flatten();
        let is_openai = of_openai.filter_map(|base| Url::parse(&base).ok()).any(|base| base.origin() == url.origin());
        let endpoint = Self { url, key: None };
        let key =
            variable("SESSIFT_API_KEY").or(variable("OPENAI_API_KEY").filter(|_| is_openai || endpoint.is_loopback()));
        Ok(Self { key, ..endpoint })
    }

    /// Its scheme, host and port. The rest of a URL can hold a secret.
    pub fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

/// How one try ended.
pub enum Response {
    Replied(Reply),
    /// It may work later: after so long, if the server says.
    Busy(NoAnswer, Option<Duration>),
    /// No connection was made, so nothing was billed.
    Unreachable(String),
    /// It was sent and no response came, so it may have been billed.
    Lost(String),
    /// The server took it and sent something that is no completion, so it may have been billed.
    Garbled(NoAnswer),
    /// This request will never work.
    Rejected(NoAnswer),
    /// No request will.
    Fatal(Error),
}

pub struct Client<'a> {
    pub endpoint: &'a Endpoint,
    http: reqwest::Client,
    runtime: Runtime,
}

impl<'a> Client<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(key) = &endpoint.key {
            let bearer = HeaderValue::try_from(format!("Bearer {key}"));
            let mut bearer = bearer.map_err(|_| Error::usage("the API key holds a character that no key has"))?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let builder = reqwest::Client::builder().default_headers(headers).redirect(Policy::none()).timeout(TIMEOUT);
        let builder =
            builder.connect_timeout(Duration::from_secs(20)).user_agent(concat!("sessift/", env!("CARGO_PKG_VERSION")));
        // What is meant for this machine must not leave it through a proxy.
        let builder = if endpoint.is_loopback() { builder.no_proxy() } else { builder };
        let http = builder.build().map_err(|error| Error::wrapping(ErrorKind::Compute, error))?;
        Ok(Self {
            endpoint,
            http,
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
        })
    }

    pub fn send(&self, request: &Request) -> Response {
        match self.runtime.block_on(self.exchange(request)) {
            Ok((status, wait, body)) => self.sort(request, status, wait, &body),
            Err(error) => {
                let (is_unsent, error) = (error.is_connect(), error.without_url());
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                if is_unsent { Response::Unreachable(cause) } else { Response::Lost(cause) }
            }
        }
    }

    async fn exchange(&self, request: &Request) -> reqwest::Result<(StatusCode, Option<Duration>, String)> {
        let mut response = self.http.post(self.endpoint.url.clone()).body(request.body.clone()).send().await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() < MOST_RESPONSE_BYTES) {
            bytes.extend(chunk);
        }
        let mut body = String::from_utf8_lossy(&bytes).into_owned();
        // Some servers repeat the key in their errors.
        if let Some(key) = self.endpoint.key.as_ref().filter(|key| key.len() >= SHORTEST_SECRET) {
            body = body.replace(key, "[REDACTED:key]");
        }
        Ok((response.status(), wait_asked_for(response.headers()), body))
    }

    fn sort(&self, request: &Request, status: StatusCode, wait: Option<Duration>, body: &str) -> Response {
        let reply = || Reply::of_completion(&request.id, &serde_json::from_str(body).ok()?);
        if let Some(reply) = status.is_success().then(reply).flatten() {
            return Response::Replied(reply);
        }
        let failure = NoAnswer::of_failure(status.as_u16(), body);
        let fatal =
            |hint: &str| Response::Fatal(Error::input(format!("{}: {failure}", self.endpoint.host())).with_hint(hint));
        match status.as_u16() {
            _ if failure == NoAnswer::PromptTooLong => Response::Rejected(failure),
            _ if body.contains("insufficient_quota") => {
                fatal("the account has no quota left, so waiting would not help")
            }
            200..=299 => Response::Garbled(failure),
            300..=399 => fatal("a redirect is not followed, since the key would go with it; give the final URL"),
            401..=403 => fatal("put a key that this server takes in SESSIFT_API_KEY"),
            404 | 405 => fatal("check --model, and that --endpoint is the base URL, such as http://localhost:8080/v1"),
            408 | 409 | 429 | 500.. => Response::Busy(failure, wait),
            _ => Response::Rejected(failure),
        }
    }
}

/// `retry-after-ms`, or else `Retry-After` as seconds or as a date.
fn wait_asked_for(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |name: &str, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let until_date =
        || (DateTime::parse_from_rfc2822(header("retry-after")?).ok()?.to_utc() - Utc::now()).to_std().ok();
    number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_the_path_of_chat_completions_once() {
        for (given, path) in
            [("", "/v1"), ("/v1/", "/v1"), ("/api/v1/chat/completions", "/api/v1"), ("/chat/completions", "")]
        {
            let endpoint = Endpoint::new(&format!("http://localhost:1{given}")).unwrap();
            assert_eq!(endpoint.url.path(), format!("{path}/chat/completions"));
        }
    }
}
