//! `sessift view`: a local web page on which to tune a filter, read the sessions and rate them.
//!
//! `server` takes a request, `state` reads its address, `workbench` judges, and `pages` fills the templates.

mod pages;
mod queue;
mod ratings;
mod server;
mod site;
mod state;
mod workbench;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::{Filter, Selection};
use crate::corpus::Corpus;
use crate::error::{Error, ErrorKind, Result};
use site::Site;

/// Where a [`Viewer`] listens and writes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ViewOptions {
    /// The CSV that ratings are saved to. It need not exist yet.
    pub ratings: PathBuf,
    /// The file that the filter is saved to, as a profile.
    pub profile: PathBuf,
    /// The port on loopback. With 0 it takes a free one.
    pub port: u16,
    /// The flags that make the command line read and select alike, for the commands that the page gives.
    pub command_flags: Vec<String>,
}

impl Default for ViewOptions {
    fn default() -> Self {
        Self { ratings: "ratings.csv".into(), profile: "profile.toml".into(), port: 0, command_flags: Vec::new() }
    }
}

impl ViewOptions {
    /// Fails unless the ratings can be read and saved, which is best known before a corpus is.
    pub fn check(&self) -> Result<()> {
        ratings::check(&self.ratings)
    }
}

/// The page, served on loopback until this is dropped. Its port stays taken until the process ends.
pub struct Viewer {
    site: Arc<Site>,
    socket: SocketAddr,
    token: String,
}

impl Viewer {
    /// Serves a corpus, which is best opened with [`Needs::everything`](crate::Needs::everything). `filter` is where
    /// the editing starts.
    pub fn start(corpus: Corpus, selection: Selection, filter: Filter, options: ViewOptions) -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| Error::wrapping(ErrorKind::Compute, error))?;
        let (token, port) = (hex::encode(secret), options.port);
        let site = Arc::new(Site::new(corpus, selection, filter, options)?);
        Ok(Self { socket: server::listen(port, token.clone(), site.clone())?, site, token })
    }

    /// The address to open. Whoever has it can read the sessions.
    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.socket, self.token)
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.site.close();
    }
}
