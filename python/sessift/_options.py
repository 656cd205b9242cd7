"""The keyword arguments, and the flags that they stand for.

`min_events=3` is `--min-events 3`. A list repeats its flag, a dict gives NAME=VALUE pairs, and None gives no flag.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, TypedDict

import polars as pl

from sessift._errors import UsageError

AnyPath = str | os.PathLike[str]
Texts = str | Sequence[str]
Regex = str | re.Pattern[str]
Labels = AnyPath | pl.DataFrame | pl.LazyFrame


class Reading(TypedDict, total=False):
    """How captures are parsed, which `open` alone takes."""

    read_as: str
    map: str | Mapping[str, str]
    max_line: str | int
    max_nesting: int
    max_decompressed: str | int


class Extras(TypedDict, total=False):
    """Given to `open`, they hold for every call that does not give its own."""

    source: Texts
    labels: Labels | Sequence[Labels]
    prices: AnyPath
    success: str
    no_redact: bool


class OpenOptions(Reading, Extras, total=False):
    #: For fsspec, such as `{"endpoint_url": ...}` or `{"token": ...}`.
    storage_options: Mapping[str, Any]


class Narrowing(Extras, total=False):
    latest: int
    since: str | date
    until: str | date
    matching: Texts


class Selection(Narrowing, total=False):
    session: Texts


class Switches(TypedDict, total=False):
    """False turns a profile's rule off."""

    exclude_worker_only: bool
    require_worker_spawn: bool
    require_review: bool
    exclude_tests: bool
    require_valid: bool
    exclude_duplicates: bool
    exclude_near_duplicates: bool | float


class Rules(Switches, total=False):
    min_events: int
    max_per_task: int
    where: Texts
    count: Texts | Mapping[str, str]
    measure: Texts | Mapping[str, str]
    prefer: Texts
    exclude_overlap: AnyPath
    seed: int
    unit: Literal["session", "family"]
    infer_reviews: bool


class Filter(Rules, total=False):
    profile: AnyPath


class Scope(Selection, Filter, total=False):
    pass


class CompareOptions(Selection, Rules, total=False):
    pass


class ExplainOptions(Narrowing, Filter, total=False):
    pass


class ShowOptions(Extras, total=False):
    full: bool
    reasoning: bool
    mail: bool


class SessionsOptions(Scope, total=False):
    passed: bool
    dropped_by: str
    fails: str
    near_miss: bool
    not_recorded: bool
    type: str
    has_event: str
    sample: int
    stratify: str
    sort: Texts
    columns: Texts
    limit: int
    scores: bool


class SearchOptions(Scope, total=False):
    ignore_case: bool
    fixed_strings: bool
    limit: int


class AuditOptions(Scope, total=False):
    by: str
    against: str
    scores: bool
    fail_under: float
    strict: bool


class FilterOptions(Scope, total=False):
    force: bool


class Counting(Scope, total=False):
    unscored: Literal["zero", "skip"]


class ContrastOptions(Counting, total=False):
    fail_on: Literal["regression"]
    margin: float


class StatsOptions(Counting, total=False):
    by: Texts
    sort: Texts
    shared_tasks: bool
    rate: str
    truth: str


class TasksOptions(Counting, total=False):
    by: Texts
    sort: Texts


class SweepOptions(Scope, total=False):
    vary: str
    against: str
    range: str | Iterable[int]
    target: int


class InspectOptions(Selection, total=False):
    focus: Literal["harness", "process"]
    check: Texts
    fail_on: Texts
    all: bool


class JudgeOptions(Scope, total=False):
    question: Texts | Mapping[str, str]
    rubric: AnyPath | Sequence[AnyPath]
    endpoint: str
    write_requests: AnyPath
    read_answers: AnyPath | Sequence[AnyPath]
    dry_run: bool
    max_cost: float
    sample: int
    context_tokens: int
    answer_tokens: int
    concurrency: int
    retry_null: bool
    reasoning: bool
    anonymize: bool


class ExportOptions(TypedDict, total=False):
    source: Texts
    prune: bool
    force: bool
    no_redact: bool


class DatasetOptions(Scope, total=False):
    cases: Literal["session", "task", "step"]
    force: bool
    limit: int
    sample: int
    stratify: str
    steps: int
    max_tokens: int
    tokenizer: AnyPath
    truncate: bool
    actions: Literal["recorded", "calls"]
    mask_turns: str | Sequence[str]
    mask_as: Literal["weight", "step_loss_mask", "loss_weight"]
    split: str | Mapping[str, float]
    split_by: str
    one_call_per_turn: bool
    all_pairs: bool
    borrow_prompt: bool
    reasoning: bool
    anonymize: bool
    name: str | Sequence[str]
    keep_name: str | Sequence[str]
    redact: Regex | Sequence[Regex]


#: For any other flag, False is the same as leaving it out.
TAKE_FALSE = {*Switches.__annotations__, "passed"}


def as_flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name == "redact" and isinstance(value, bool):
            raise UsageError("`redact` takes patterns of your own", "no_redact=True leaves credentials unmasked")
        if value is True:
            flags.append(flag)
        elif value is False and name in TAKE_FALSE:
            flags.append(f"{flag}=false")
        elif value is not None and value is not False:
            flags += [f"{flag}={text}" for text in _texts(name, value)]
    return flags


def as_regex(regex: Regex) -> str:
    """A compiled pattern takes its flags along."""
    if isinstance(regex, str):
        return regex
    letters = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
    return "".join(f"(?{letter})" for flag, letter in letters.items() if regex.flags & flag) + regex.pattern


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, Mapping):
        pairs = [f"{key}={item}" for key, item in value.items()]
        # SQL and questions may have commas of its own.
        return pairs if name in ("count", "measure", "question") or not pairs else [",".join(pairs)]
    if isinstance(value, re.Pattern):
        return [as_regex(value)]
    if isinstance(value, datetime | date):
        return [value.isoformat()]
    if isinstance(value, os.PathLike):
        return [os.fsdecode(value)]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [str(value)]
    texts = [text for item in value for text in _texts(name, item)]
    if not texts and name == "session":
        # No flag would select every session.
        raise UsageError("`session` is an empty list", "leave it out to select every session")
    return texts
