//! What each address does.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::Environment;
use oxhttp::model::StatusCode;
use serde::Deserialize;

use super::pages::{self, Page};
use super::ratings::{Given, Ratings};
use super::state::State;
use super::workbench::Workbench;
use super::{ViewOptions, queue};
use crate::analysis::filter::built_in::EXCLUDE_OVERLAP;
use crate::analysis::{Filter, Selection};
use crate::corpus::Corpus;
use crate::error::{Error, ErrorKind, Result};
use crate::files::replace_file;
use crate::report::html::timeline;
use crate::report::{masked, printable};
use crate::wording::shell_word;

const PROFILE_HEADER: &str = "# Saved by sessift view.\n";

pub struct Site {
    /// Absent once it is closed, which removes the corpus's temporary files.
    workbench: Mutex<Option<Arc<Workbench>>>,
    templates: Environment<'static>,
    options: ViewOptions,
    /// The rules that it started with or last saved, as TOML. Only a saved profile of those is written over.
    own_rules: Mutex<String>,
}

pub struct Reply {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: String,
}

impl Reply {
    pub fn text(status: StatusCode, text: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: masked(text).into() }
    }

    fn html(status: StatusCode, body: String) -> Self {
        Self { status, content_type: "text/html; charset=utf-8", body }
    }
}

/// What the page posts when a session is rated.
#[derive(Deserialize)]
struct Posted {
    session: String,
    good: Option<bool>,
    note: String,
    is_drawn: bool,
}

impl Site {
    pub fn new(corpus: Corpus, selection: Selection, filter: Filter, options: ViewOptions) -> Result<Self> {
        options.check()?;
        let own_rules = rules_of(&filter)?.into();
        let workbench = Mutex::new(Some(Workbench::new(corpus, selection, filter)?.into()));
        Ok(Self { workbench, templates: pages::templates()?, options, own_rules })
    }

    pub fn close(&self) {
        self.workbench.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// The page holds no lock on an archive, so it opens one again that an export has changed.
    fn workbench(&self) -> Result<Arc<Workbench>> {
        let mut held = self.workbench.lock().unwrap_or_else(PoisonError::into_inner);
        let workbench = held.as_mut().ok_or_else(|| Error::input("sessift view has stopped"))?;
        if let Some(reopened) = workbench.reopened_if_outdated()? {
            *workbench = reopened.into();
        }
        Ok(workbench.clone())
    }

    pub fn get(&self, name: &str, query: &str) -> Reply {
        if name == "view.js" {
            let body = [timeline::SCRIPT, include_str!("templates/view.js")].concat();
            return Reply { status: StatusCode::OK, content_type: "text/javascript; charset=utf-8", body };
        }
        let Some(draw) = pages::named(name) else { return Reply::text(StatusCode::NOT_FOUND, "there is no such page") };
        let drawn = self.with_page(query, |page| match draw(page) {
            Ok(html) => Ok(Reply::html(StatusCode::OK, html)),
            Err(error) => Ok(Reply::html(status_of(&error), page.about_error(&error)?)),
        });
        drawn.unwrap_or_else(|error| Reply::text(status_of(&error), &error.with_its_hint()))
    }

    pub fn post(&self, name: &str, query: &str, body: &[u8]) -> Reply {
        let done = match name {
            "rating" => self.with_page(query, |page| self.rate(page, body)),
            "profile" => self.with_page(query, |page| self.save_profile(page)),
            _ => return Reply::text(StatusCode::NOT_FOUND, "there is nothing to post to here"),
        };
        done.map_or_else(
            |error| Reply::text(status_of(&error), &error.with_its_hint()),
            |it| Reply::text(StatusCode::OK, &it),
        )
    }

    fn with_page<T>(&self, query: &str, act: impl FnOnce(&Page) -> Result<T>) -> Result<T> {
        let workbench = self.workbench()?;
        let state = State::parse(query, &workbench.first_draft);
        let (judged, fates) = workbench.judge(state.rules())?;
        act(&Page { workbench: &workbench, templates: &self.templates, options: &self.options, state, judged, fates })
    }

    fn rate(&self, page: &Page, body: &[u8]) -> Result<String> {
        let Posted { session, good, note, is_drawn } =
            serde_json::from_slice(body).map_err(|error| Error::usage(format!("this is no rating: {error}")))?;
        let row = page.judged.row_of(&session)?;
        let stratum = is_drawn.then(|| queue::stratum_of(&page.judged, row));
        Ratings::save(&self.options.ratings, &page.judged.key(row)?, Given { good, note, stratum })?;
        Ok(format!("Saved to {}.", self.options.ratings.display()))
    }

    fn save_profile(&self, page: &Page) -> Result<String> {
        if page.mistakes() > 0 {
            return Err(Error::usage("a rule has a mistake").with_hint("mend it or switch it off, and save again"));
        }
        let path = &self.options.profile;
        let mut own_rules = self.own_rules.lock().unwrap_or_else(PoisonError::into_inner);
        let is_own = |text: &str| text.starts_with(PROFILE_HEADER) && text.splitn(3, '\n').nth(2) == Some(&own_rules);
        match fs::read_to_string(path) {
            Ok(text) if is_own(&text) => {}
            Err(error) if error.kind() == NotFound => {}
            _ => {
                return Err(Error::usage(format!(
                    "{} has other rules, and this page did not write it",
                    path.display()
                ))
                .with_hint(
                    "move it and save again, or start sessift view with it as --profile, or with --save-as FILE",
                ));
            }
        }
        let rules = rules_of(&page.judged.filter)?;
        // A profile has no unit and no selection.
        let flags = self.options.command_flags.iter().map(|flag| format!(" {flag}")).collect::<String>();
        let usage = format!("Use it with --profile {}{flags}", shell_word(&path.to_string_lossy()));
        replace_file(path, format!("{PROFILE_HEADER}# {}\n{rules}", printable(&usage)).as_bytes())?;
        *own_rules = rules;
        Ok(format!("Saved. {usage}"))
    }
}

fn rules_of(filter: &Filter) -> Result<String> {
    let mut table = filter.to_table();
    // A profile names its benchmark relative to itself.
    if let Some(benchmark) = &filter.benchmark {
        table[EXCLUDE_OVERLAP] = std::path::absolute(&benchmark.path)?.to_string_lossy().as_ref().into();
    }
    Ok(table.to_string())
}

fn status_of(error: &Error) -> StatusCode {
    match error.kind() {
        ErrorKind::Usage | ErrorKind::Input => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
