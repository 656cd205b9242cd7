//! How sessions are judged.

use std::cell::OnceCell;
use std::path::PathBuf;

use clap::builder::{BoolValueParser, TypedValueParser};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use sessift::{
    BUILT_IN_RULES, BuiltInRule, Choice, Corpus, Error, Filter, Needs, Observer, Result, Selection, Setting, Unit,
    Warning, WarningKind,
};

use super::inputs::Inputs;
use super::{any_of, flags};
use crate::cli::console::Console;

const COUNT_HINT: &str = "write NAME=SQL, or one of the counts that `sessift columns` lists";

#[derive(Args)]
#[command(next_help_heading = "Filter")]
pub struct Judge {
    #[arg(long, value_name = "NAME-OR-FILE", help = profile_help("$SESSIFT_PROFILE; else full-cycle for swarm-tools and Polly, and all for the rest"))]
    pub profile: Option<String>,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
#[command(next_help_heading = "Filter")]
pub struct Overrides {
    #[command(flatten)]
    rules: RuleFlags,
    /// A rule of your own over the sessions columns, such as 'violations = 0' (repeatable)
    #[arg(long = "where", value_name = "SQL")]
    conditions: Vec<String>,
    /// Add the column count_NAME: the events that meet a condition. git_history, answer_access, test_edits and destructive need none (repeatable)
    #[arg(long = "count", value_name = "NAME=SQL")]
    counts: Vec<String>,
    /// Add the column measure_NAME: an aggregate over the events, such as "min(seq) FILTER (WHERE action = 'edit')" (repeatable)
    #[arg(long = "measure", value_name = "NAME=SQL")]
    measures: Vec<String>,
    /// Whom --max-per-task and --exclude-near-duplicates keep: the first by these columns. A - in front sorts downwards
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', allow_hyphen_values = true)]
    prefer: Vec<String>,
    /// Drop those whose task or other id is listed in this file, or whose prompt shares a long run of words with a text in it
    #[arg(long, value_name = "FILE")]
    exclude_overlap: Option<PathBuf>,
    // A filter that has read that file. It may be a pipe, which cannot be read again for a second filter.
    #[arg(skip)]
    benchmark: OnceCell<Filter>,
    /// The seed of --max-per-task, of --sample, and of a dataset's --steps [default: 0]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Judge each session, or each coordinator together with everything that belongs to it
    #[arg(long, value_parser = any_of::<Unit>(), default_value = "session")]
    unit: Unit,
    /// Count a finished worker whose type or task names a review as a review, labelled as inferred
    #[arg(long)]
    infer_reviews: bool,
}

pub fn profile_help(default: &str) -> String {
    format!(
        "A built-in profile (see `sessift profiles`) or a TOML file; the other flags override it [default: {default}]"
    )
}

/// A profile file with no `extends` starts from `full-cycle`, which passes nothing but swarms.
fn warn_of_missing_base(profile: &str, filter: &Filter, corpus: &Corpus) -> Result<()> {
    let requiring = |filter: Filter, rule| filter.set(rule, Setting::Switch(true));
    let has_its_rules =
        ["requireWorkerSpawn", "requireReview"].into_iter().try_fold(filter.clone(), requiring)? == *filter;
    if has_its_rules && Filter::profile(profile).is_err() && corpus.default_filter()? != Filter::default() {
        let message = format!(
            "{profile} has the rules of `full-cycle`, which are for orchestrators; start it with the line extends = \"all\""
        );
        Console.warned(&Warning::general(WarningKind::Doubt, message));
    }
    Ok(())
}

impl Judge {
    /// The profile of the flag or else of the environment.
    pub fn named_profile(&self) -> Option<String> {
        self.profile.clone().or_else(|| std::env::var("SESSIFT_PROFILE").ok().filter(|name| !name.is_empty()))
    }

    pub fn filter(&self) -> Result<Filter> {
        self.overrides.over(self.named_profile().as_deref().map_or(Ok(Filter::default()), Filter::load)?)
    }

    /// For a command that takes every session unless its own flags say otherwise.
    pub fn filter_from_all(&self) -> Result<Filter> {
        self.overrides.over(Filter::load(self.profile.as_deref().unwrap_or("all"))?)
    }

    /// The filter is resolved first, so that a mistake in it shows before any capture is read.
    pub fn open(&self, inputs: &Inputs, question: Needs) -> Result<(Filter, Corpus)> {
        let filter = self.filter()?;
        let corpus = inputs.read(Needs::from(&filter).and(question))?;
        match self.named_profile() {
            Some(name) => warn_of_missing_base(&name, &filter, &corpus).map(|()| (filter, corpus)),
            None => Ok((self.overrides.over(corpus.default_filter()?)?, corpus)),
        }
    }

    /// True if the user has chosen no profile and no rule.
    pub fn is_default(&self) -> bool {
        let Overrides { rules, conditions, exclude_overlap, .. } = &self.overrides;
        self.named_profile().is_none() && rules.0.is_empty() && conditions.is_empty() && exclude_overlap.is_none()
    }

    pub fn flags(&self) -> Vec<String> {
        let Overrides {
            rules,
            conditions,
            counts,
            measures,
            prefer,
            exclude_overlap,
            seed,
            unit: _,
            infer_reviews: _,
            benchmark: _,
        } = &self.overrides;
        let (mut thresholds, mut switches) = (Vec::new(), Vec::new());
        for (rule, setting) in &rules.0 {
            match setting {
                Setting::Threshold(least) => thresholds.extend(flags(rule.flag(), [least])),
                Setting::Share(share) => switches.push(format!("--{}={share}", rule.flag())),
                Setting::Switch(true) => switches.push(format!("--{}", rule.flag())),
                _ => switches.push(format!("--{}=false", rule.flag())),
            }
        }
        let overlap = flags("exclude-overlap", exclude_overlap.iter().map(|path| path.display()));
        let defined = [flags("count", counts), flags("measure", measures)].concat();
        let own = [defined, flags("where", conditions), overlap, flags("prefer", prefer), flags("seed", seed)].concat();
        [flags("profile", &self.profile), thresholds, own, self.overrides.unit_flags(), switches].concat()
    }
}

impl Overrides {
    pub fn over(&self, mut filter: Filter) -> Result<Filter> {
        for (rule, setting) in &self.rules.0 {
            filter = filter.set(rule.name(), *setting)?;
        }
        for count in &self.counts {
            filter = match count.split_once('=') {
                Some((name, condition)) => filter.count(name, condition)?,
                None => filter.named_count(count).map_err(|error| error.with_hint(COUNT_HINT))?,
            };
        }
        for measure in &self.measures {
            let (name, sql) = measure.split_once('=').ok_or_else(|| {
                Error::usage(format!("--measure `{measure}` has no name")).with_hint("write NAME=SQL")
            })?;
            filter = filter.measure(name, sql)?;
        }
        if !self.prefer.is_empty() {
            if !filter.can_prefer() {
                return Err(Error::usage("--prefer says whom a rule keeps, and no such rule is on")
                    .with_hint("add --max-per-task N or --exclude-near-duplicates"));
            }
            filter = filter.prefer(&self.prefer);
        }
        if let Some(file) = &self.exclude_overlap {
            filter = match self.benchmark.get() {
                Some(first) => filter.exclude_overlap_like(first),
                None => filter.exclude_overlap(file)?,
            };
            self.benchmark.get_or_init(|| filter.clone());
        }
        filter = self.seed.into_iter().fold(filter, Filter::seed);
        self.conditions.iter().try_fold(filter, |filter, condition| filter.rule(condition, condition))
    }

    pub fn unit_flags(&self) -> Vec<String> {
        let unit = flags("unit", (self.unit != Unit::Session).then(|| self.unit.name()));
        unit.into_iter().chain(self.infer_reviews.then(|| "--infer-reviews".into())).collect()
    }

    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.unit = self.unit;
        selection.infer_reviews = self.infer_reviews;
        selection
    }
}

/// The built-in rules whose flags were given. The flags are made from the rules' own definitions.
struct RuleFlags(Vec<(&'static BuiltInRule, Setting)>);

impl Args for RuleFlags {
    fn augment_args(command: Command) -> Command {
        command.args(BUILT_IN_RULES.iter().map(|rule| {
            let flag = Arg::new(rule.name()).long(rule.flag()).help(rule.help());
            if rule.has_threshold() {
                return flag.value_name("N").value_parser(value_parser!(u32));
            }
            let flag = match rule.has_share() {
                true => flag.value_name("SHARE").value_parser(switch_or_share),
                false => flag
                    .value_name("BOOL")
                    .value_parser(BoolValueParser::new().map(Setting::Switch))
                    .hide_possible_values(true),
            };
            flag.num_args(0..=1).require_equals(true).default_missing_value("true")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn switch_or_share(text: &str) -> Result<Setting, &'static str> {
    let share = || text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).map(Setting::Share);
    text.parse().ok().map(Setting::Switch).or_else(share).ok_or("give a share from 0 to 1, such as 0.9")
}

impl FromArgMatches for RuleFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let setting = |rule: &BuiltInRule| match rule.has_threshold() {
            true => matches.get_one(rule.name()).copied().map(Setting::Threshold),
            false => matches.get_one(rule.name()).copied(),
        };
        Ok(Self(BUILT_IN_RULES.iter().filter_map(|rule| Some((rule, setting(rule)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
