//! HTTP: who may ask, and the headers that keep captured text from acting.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use oxhttp::Server;
use oxhttp::model::header::{CONTENT_TYPE, HOST, ORIGIN};
use oxhttp::model::{Body, HeaderName, HeaderValue, Method, Request, Response, StatusCode};

use super::site::{Reply, Site};
use crate::digest::sha256;
use crate::error::{Error, ErrorKind, Result};
use crate::guard::caught;

/// Bars take their lengths from `style` attributes.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; \
                          form-action 'self'; base-uri 'none'";
const MOST_BODY_BYTES: u64 = 1 << 20;
/// As much as the main thread has, since a rule's SQL nests.
const STACK_BYTES: usize = 8 << 20;

pub fn listen(port: u16, token: String, site: Arc<Site>) -> Result<SocketAddr> {
    let cannot_listen = |error: std::io::Error| {
        Error::new(ErrorKind::Io(error.kind()), format!("cannot listen on port {port}: {error}"))
            .with_hint("give another --port, or none to take a free one")
    };
    // The server cannot tell which free port it was given, so one is found first.
    let socket =
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|it| it.local_addr()).map_err(cannot_listen)?;
    let server = Server::new(move |request| {
        let reply = caught(|| stacker::grow(STACK_BYTES, || answer(request, &token, &site)));
        respond(
            reply.unwrap_or_else(|| Reply::text(StatusCode::INTERNAL_SERVER_ERROR, "sessift cannot draw this page")),
        )
    });
    server.bind(socket).spawn().map_err(cannot_listen)?;
    Ok(socket)
}

fn answer(request: &mut Request<Body>, token: &str, site: &Site) -> Reply {
    let uri = request.uri().clone();
    let page = match admit(request, uri.path(), token) {
        Ok(page) => page,
        Err(reason) => return Reply::text(StatusCode::FORBIDDEN, reason),
    };
    let (query, mut body) = (uri.query().unwrap_or_default(), Vec::new());
    match *request.method() {
        Method::GET => site.get(page, query),
        Method::POST => match request.body_mut().take(MOST_BODY_BYTES + 1).read_to_end(&mut body) {
            Ok(bytes) if bytes as u64 <= MOST_BODY_BYTES => site.post(page, query, &body),
            _ => Reply::text(StatusCode::PAYLOAD_TOO_LARGE, "the request is cut short, or is longer than 1 MB"),
        },
        _ => Reply::text(StatusCode::METHOD_NOT_ALLOWED, "only GET and POST are answered"),
    }
}

/// The page that is asked for, or why the request is refused.
fn admit<'a>(request: &Request<Body>, path: &'a str, token: &str) -> Result<&'a str, &'static str> {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // Another name for this machine is another site's. Any port is fine, since a tunnel has its own.
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost"].contains(&name) {
        return Err("the Host is not 127.0.0.1 or localhost");
    }
    if request.headers().get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Err("the request comes from another site");
    }
    // Digests are compared, so that the time taken tells nothing of the token.
    let parts = path.strip_prefix('/').and_then(|path| path.split_once('/'));
    let admitted = parts.filter(|(given, _)| sha256(given).as_ref() == sha256(token).as_ref());
    admitted.map(|(_, page)| page).ok_or("open the whole address that `sessift view` printed; each start has a new one")
}

fn respond(Reply { status, content_type, body }: Reply) -> Response<Body> {
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("content-security-policy", "frame-ancestors 'none'"),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "origin"),
        ("cache-control", "no-store"),
    ] {
        headers.append(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}
