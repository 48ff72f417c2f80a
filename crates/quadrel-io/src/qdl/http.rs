//! Reads a file on a web server by range requests.
//!
//! Nothing here has to notice a file that changes: the checksums, which lead back to the header, do.

use std::io::{self, ErrorKind, Read};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::header::Prelude;
use super::store::{Medium, Store, Writer};
use crate::error::InFile;
use crate::{Error, Result};

/// The first request brings this much, which holds any usual header.
const HEAD_BYTES: u64 = 16 << 10;
/// The end of a file holds the top of the index and the coarsest nodes, so it comes in one piece.
const TAIL_BYTES: u64 = 128 << 10;

/// How long to go on trying.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// The longest wait for a connection, or for the next byte.
    pub silence: Duration,
    /// Failed attempts in a row, none bringing a byte, after which to give up.
    pub attempts: u32,
    /// The pause before the third attempt; each later one is twice as long.
    pub pause: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { silence: Duration::from_secs(15), attempts: 5, pause: Duration::from_millis(200) }
    }
}

pub(super) fn open(address: &str, patience: Patience) -> Result<Store> {
    let name = without_secrets(address);
    let uri: Uri = address.parse().or(Err("the address is not valid")).in_file(&name)?;
    let server = Server { agent: agent(&uri, patience), uri, patience };
    let found = server.retry(|| {
        let mut response = server.request(0, HEAD_BYTES)?;
        let Some(part) = Part::of(&response)? else { return download(response, &name) };
        part.require(0, part.total)?;
        // What a broken connection leaves out is asked for when it is read.
        let mut head = Vec::new();
        let _ = response.body_mut().as_reader().take(part.total.min(HEAD_BYTES)).read_to_end(&mut head);
        Ok(Found::Head(head, part.total))
    });
    Ok(match found.in_file(&name)? {
        Found::Head(head, len) => Store::new(name, Remote { server, len, head, tail: Mutex::default() }, len),
        Found::Whole(store) => Store { name, downloaded: true, ..store },
    })
}

/// An address for messages: passwords and signed queries do not belong in logs.
fn without_secrets(address: &str) -> PathBuf {
    let address = address.split(['?', '#']).next().unwrap_or(address);
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..]).into()
}

#[allow(
    deprecated,
    reason = "the other provider, aws-lc, would take longer to compile than all of this crate"
)]
fn agent(uri: &Uri, patience: Patience) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .https_only(uri.scheme_str() == Some("https"))
        .user_agent(concat!("quadrel/", env!("CARGO_PKG_VERSION")))
        // Ranges must count the file's own bytes.
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .input_buffer_size(64 << 10)
        .output_buffer_size(16 << 10)
        .timeout_resolve(Some(patience.silence))
        .timeout_connect(Some(patience.silence))
        .timeout_per_read(Some(patience.silence))
        .timeout_per_write(Some(patience.silence));
    // A proxy's loopback is not ours.
    let host = uri.host().unwrap_or("").trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if is_local { config.proxy(None) } else { config }.build().new_agent()
}

enum Found {
    /// The first bytes, and the file's length.
    Head(Vec<u8>, u64),
    Whole(Store),
}

/// Keeps the answer of a server that sends the whole file whatever is asked.
fn download(response: Response<Body>, name: &Path) -> Result<Found, Failure> {
    let lasting =
        |error: Error| Failure::Lasting(io::Error::other(format!("cannot keep the download: {error}")));
    let mut writer = Writer::temporary().map_err(lasting)?;
    let (mut body, mut piece, mut len) = (response.into_body().into_reader(), Vec::new(), HEAD_BYTES);
    let mut expected = None;
    loop {
        piece.clear();
        body.by_ref().take(len).read_to_end(&mut piece).map_err(Failure::dropped)?;
        writer.append(&piece).map_err(lasting)?;
        // What is no terrain file, or runs on past its end, is left to opening to describe.
        expected = expected.or_else(|| Prelude::parse(&piece).ok().map(|prelude| prelude.file_len));
        if piece.is_empty() || expected.is_none_or(|expected| writer.len > expected) {
            let store = writer.store().map_err(lasting)?;
            return Ok(Found::Whole(Store { name: name.to_owned(), ..store }));
        }
        len = 1 << 20;
    }
}

enum Failure {
    /// Worth another attempt.
    Passing(io::Error),
    /// The connection ended, but only after some of the bytes.
    Partial,
    Lasting(io::Error),
}

impl Failure {
    fn dropped(error: io::Error) -> Self {
        Self::Passing(io::Error::other(format!("the connection broke: {error}")))
    }

    fn lasting(problem: impl Into<String>) -> Self {
        Self::Lasting(io::Error::other(problem.into()))
    }

    /// The store words this as a file that has changed, as it does for one on disk that shrank.
    fn changed() -> Self {
        Self::Lasting(ErrorKind::UnexpectedEof.into())
    }
}

struct Server {
    agent: Agent,
    uri: Uri,
    patience: Patience,
}

impl Server {
    fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T, Failure>) -> io::Result<T> {
        let mut failures = 0;
        loop {
            match attempt() {
                Ok(done) => return Ok(done),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Partial) => failures = 0,
                Err(Failure::Passing(error)) => {
                    failures += 1;
                    if failures >= self.patience.attempts {
                        return Err(io::Error::other(format!("{error} (tried {failures} times)")));
                    }
                    // The first failure is most often an idle connection that the server closed.
                    std::thread::sleep(self.patience.pause * (1 << failures >> 2));
                }
            }
        }
    }

    /// An answer of 200 or 206 to a request for some bytes.
    fn request(&self, offset: u64, len: u64) -> Result<Response<Body>, Failure> {
        let request =
            self.agent.get(&self.uri).header("Range", format!("bytes={offset}-{}", offset + len - 1));
        let response = request.call().map_err(|error| match error {
            // A certificate that is refused comes as invalid data.
            ureq::Error::Io(error) if error.kind() != ErrorKind::InvalidData => {
                Failure::Passing(io::Error::other(error))
            }
            ureq::Error::Timeout(_) => Failure::Passing(io::Error::other("the server does not answer")),
            ureq::Error::ConnectionFailed | ureq::Error::Protocol(_) => {
                Failure::Passing(io::Error::other(error))
            }
            // These would repeat the address, secrets and all.
            ureq::Error::BadUri(_) => Failure::lasting("the address, or one that it leads to, is not valid"),
            ureq::Error::RequireHttpsOnly(_) => Failure::lasting("the server redirects to plain http"),
            error => Failure::lasting(error.to_string()),
        })?;
        let refusal = || io::Error::other(format!("the server answers {}", response.status()));
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            416 if offset == 0 => Err(Failure::lasting("the file is empty")),
            416 => Err(Failure::changed()),
            408 | 429 | 500 | 502..=504 => Err(Failure::Passing(refusal())),
            _ => Err(Failure::Lasting(refusal())),
        }
    }
}

/// What a `Content-Range` says.
struct Part {
    start: u64,
    total: u64,
}

impl Part {
    /// `None` for a whole file.
    fn of(response: &Response<Body>) -> Result<Option<Self>, Failure> {
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        if let Some(encoding) =
            header("Content-Encoding").filter(|name| !name.eq_ignore_ascii_case("identity"))
        {
            return Err(Failure::lasting(format!(
                "the server compresses the file ({encoding}); serve it as it is"
            )));
        }
        let part = || {
            let (range, total) = header("Content-Range")?.strip_prefix("bytes ")?.split_once('/')?;
            Some(Self {
                start: range.split_once('-')?.0.trim().parse().ok()?,
                total: total.trim().parse().ok()?,
            })
        };
        let unclear = || Failure::lasting("the server does not say which bytes it sent, and of how many");
        (response.status() == StatusCode::PARTIAL_CONTENT).then(|| part().ok_or_else(unclear)).transpose()
    }

    fn require(&self, start: u64, total: u64) -> Result<(), Failure> {
        match (self.start == start, self.total == total) {
            (_, false) => Err(Failure::changed()),
            (false, _) => Err(Failure::lasting("the server sent other bytes than were asked for")),
            _ => Ok(()),
        }
    }
}

struct Remote {
    server: Server,
    len: u64,
    head: Vec<u8>,
    /// Empty until it is needed.
    tail: Mutex<Vec<u8>>,
}

impl Remote {
    /// After a broken connection it asks only for what is missing.
    fn fetch(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        self.server.retry(|| {
            let (start, before) = (offset + done as u64, done);
            if done == bytes.len() {
                return Ok(());
            }
            let mut response = self.server.request(start, (bytes.len() - done) as u64)?;
            // A cache that is still filling may send the whole file for a while.
            let ignored =
                || Failure::Passing(io::Error::other("the server no longer sends parts of the file"));
            Part::of(&response)?.ok_or_else(ignored)?.require(start, self.len)?;
            let mut body = response.body_mut().as_reader();
            while done < bytes.len() {
                match body.read(&mut bytes[done..]) {
                    Ok(read @ 1..) => done += read,
                    _ if done > before => return Err(Failure::Partial),
                    ended => {
                        return Err(Failure::dropped(ended.err().unwrap_or(ErrorKind::UnexpectedEof.into())));
                    }
                }
            }
            // Meeting the end of the body frees the connection for the next request.
            let _ = body.read(&mut [0]);
            Ok(())
        })
    }
}

impl Medium for Remote {
    fn fill(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let tail_start = self.len.saturating_sub(TAIL_BYTES);
        if offset + bytes.len() as u64 <= self.head.len() as u64 {
            bytes.copy_from_slice(&self.head[offset as usize..][..bytes.len()]);
        } else if offset >= tail_start {
            let mut tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
            if tail.is_empty() {
                let mut fetched = vec![0; (self.len - tail_start) as usize];
                self.fetch(tail_start, &mut fetched)?;
                *tail = fetched;
            }
            bytes.copy_from_slice(&tail[(offset - tail_start) as usize..][..bytes.len()]);
        } else {
            self.fetch(offset, bytes)?;
        }
        Ok(())
    }

    fn reread_start(&self, bytes: &mut [u8]) -> io::Result<()> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.fetch(0, bytes)
    }
}
