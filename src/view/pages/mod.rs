//! Each page gathers its figures and fills its template. The parts that the static reports have too are theirs.

mod filter;
mod judges;
mod rules;
mod session;
mod sessions;
mod tasks;

use std::sync::Arc;

use foldhash::HashMap;
use minijinja::{Environment, Value, context};

use super::ViewOptions;
use super::ratings::{Rated, Ratings};
use super::server::POLICY;
use super::state::State;
use super::workbench::{Judged, Workbench};
use crate::analysis::filter::draft::Fate;
use crate::error::{Error, Result};
use crate::model::Reading;
use crate::report::html::page;
use crate::wording::{capitalised, counted, grouped, plural, preview};

/// All that one request is about.
pub struct Page<'a> {
    pub workbench: &'a Workbench,
    pub templates: &'a Environment<'static>,
    pub options: &'a ViewOptions,
    pub state: State<'a>,
    pub judged: Arc<Judged>,
    /// One for each rule of the state.
    pub fates: Vec<Fate>,
}

pub fn named(name: &str) -> Option<fn(&Page) -> Result<String>> {
    Some(match name {
        "" => filter::draw,
        "sessions" => sessions::draw,
        "session" => session::draw,
        "rate" => session::draw_next_to_rate,
        "compare" => session::draw_side_by_side,
        "tasks" => tasks::draw,
        _ => return None,
    })
}

pub fn templates() -> Result<Environment<'static>> {
    let mut templates = page::templates()?;
    for (name, source) in [
        ("view.html", include_str!("../templates/view.html")),
        ("parts.html", include_str!("../templates/parts.html")),
        ("filter.html", include_str!("../templates/filter.html")),
        ("sessions.html", include_str!("../templates/sessions.html")),
        ("session.html", include_str!("../templates/session.html")),
        ("compare.html", include_str!("../templates/compare.html")),
        ("tasks.html", include_str!("../templates/tasks.html")),
    ] {
        templates.add_template(name, source)?;
    }
    templates.add_global("policy", page::own_code(POLICY));
    templates.add_global("own_style", page::own_code(include_str!("../templates/view.css")));
    Ok(templates)
}

impl Page<'_> {
    pub fn mistakes(&self) -> usize {
        self.fates.iter().filter(|fate| matches!(fate, Fate::Mistaken(_))).count()
    }

    pub fn about_error(&self, error: &Error) -> Result<String> {
        self.render("view.html", "Error", context! { error => error.to_string(), hint => error.hint() })
    }

    fn noun(&self) -> &'static str {
        self.judged.population.unit.noun()
    }

    fn ratings(&self) -> Result<HashMap<usize, Rated>> {
        Ratings::read(&self.options.ratings)?.of(&self.judged)
    }

    fn has_tasks(&self) -> bool {
        self.judged.frame().column("task").is_ok_and(|tasks| tasks.null_count() < tasks.len())
    }

    /// A number that opens its sessions.
    fn count(&self, sessions: u64, choices: &[(&str, &str)]) -> Value {
        context! { text => grouped(sessions), href => (sessions > 0).then(|| self.state.link("sessions", choices)) }
    }

    fn link_to_session(&self, row: usize) -> Value {
        self.state.link("session", &[("id", &self.judged.address(row))])
    }

    /// What a person knows a session by. An attempt's prompt is mostly its benchmark's template.
    fn title_of(&self, row: usize) -> String {
        let known =
            ["task", "first_prompt", "name", "session_id"].into_iter().filter_map(|name| self.judged.text(name, row));
        preview(known.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default(), 110)
    }

    /// The links to the pages before and after this one, of `all` rows in pages of `size`. It returns the first row too.
    fn paging(&self, name: &str, all: usize, size: usize) -> (usize, Value) {
        let last = all.div_ceil(size).max(1);
        let number = self.state.number("page").clamp(1, last);
        let link = |number: usize| self.state.link_changing(name, &[("page", &number.to_string())]);
        let paging = context! {
            text => (last > 1).then(|| format!("Page {} of {}", grouped(number), grouped(last))),
            previous => (number > 1).then(|| link(number - 1)),
            next => (number < last).then(|| link(number + 1)),
        };
        ((number - 1) * size, paging)
    }

    fn render(&self, template: &str, title: &str, content: Value) -> Result<String> {
        let sessions = capitalised(&plural(self.noun()));
        let tabs = [("", "Filter"), ("sessions", &sessions), ("tasks", "Tasks"), ("rate", "Rate")];
        let tabs = tabs.into_iter().filter(|(page, _)| *page != "tasks" || self.has_tasks());
        let tabs =
            tabs.map(|(page, label)| context! { label, href => self.state.link(page, &[]), is_here => label == title });
        let content = context! {
            title,
            tabs => tabs.collect::<Value>(),
            rules_query => self.state.link("", &[]),
            mistakes => (self.mistakes() > 0).then(|| counted(self.mistakes(), "rule")),
            ..content
        };
        let filter = (template != "filter.html").then(|| self.judged.filter.to_string());
        let reading = Reading { filter, ..self.workbench.corpus.reading() };
        page::render(self.templates, template, content, Some(&reading))
    }
}
