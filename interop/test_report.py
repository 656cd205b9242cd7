"""The HTML pages, driven in headless Chromium on a phone and on a laptop."""

import json
import shlex

import pytest
from conftest import REPOSITORY, SAMPLES, sessift, spawn_line, write_lines

import sessift as module

HOSTILE_ID = "</script><img src=x onerror=window.attacked=true>"
SHOWN = "#sessions tbody tr:visible"
LONG_RULES = [f"events + worker_spawns + worker_spawns + worker_spawns + events > {least}" for least in (2, 12)]
WHERE = [f"--where={rule}" for rule in LONG_RULES]
CONTRAST = ["contrast", "run = 'baseline'", "run = 'candidate'"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Gives the address of a command's page, which is made once."""
    folder, addresses = tmp_path_factory.mktemp("pages"), {}

    def address_of(*command):
        if command not in addresses:
            file = folder / f"{len(addresses)}.html"
            file.write_text(sessift(*command, "--format", "html"))
            addresses[command] = file.as_uri()
        return addresses[command]

    return address_of


@pytest.fixture(params=[390, 1280])
def visit(request, browser, written):
    """Opens a command's page. No page may load anything or throw."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("request", lambda made: made.is_navigation_request() or faults.append(made.url))
    page.on("pageerror", lambda error: faults.append(error))

    def open_page(*command):
        page.goto(written(*command))
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my captures")
    write_lines(folder / "hostile.jsonl", [spawn_line(HOSTILE_ID, 0, {})])
    (folder / "settings.json").write_text('{"theme": "dark"}')
    return "audit", SAMPLES / "audit102", folder


@pytest.fixture(scope="module")
def transcripts(tmp_path_factory):
    """Synthetic. In `s2` three calls fail, each with a long output, and in the others fewer."""
    folder = tmp_path_factory.mktemp("transcripts")
    for number, (request, errors) in enumerate([("Tidy the docs", 0), ("Fix the cart", 1), ("Move the database", 3)]):
        said = [("user", request)]
        for call in range(3):
            output = "\n".join(f"line {line}" for line in range(300))
            said += [
                ("assistant", [{"type": "tool_use", "id": f"c{call}", "name": "Bash", "input": {"command": "pytest"}}]),
                (
                    "user",
                    [{"type": "tool_result", "tool_use_id": f"c{call}", "content": output, "is_error": call < errors}],
                ),
            ]
        records = [
            {"type": kind, "uuid": f"u{number}-{index}", "sessionId": f"s{number}", "message": {"content": content}}
            for index, (kind, content) in enumerate(said)
        ]
        write_lines(folder / f"s{number}.jsonl", records)
    return folder


def status(page):
    return page.inner_text("#sessions [role=status]")


def is_on_screen(locator):
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.left + 4, box.top + 8)) && box.right <= innerWidth;
    }""")


def test_each_bar_cell_and_near_miss_lists_its_sessions(visit, audit):
    page = visit(*audit)
    assert page.locator(SHOWN).count() == 103
    for bar, sessions in [("d1", 20), ("r2", 3), ("p010", 17), ("e0", 71), ("k0", 32), ("n2", 5)]:
        page.click(f"[data-tag={bar}]")
        assert page.locator(SHOWN).count() == sessions, bar
    # Every count on the page is what its own choice then shows.
    assert page.evaluate("""() => [...document.querySelectorAll(".bar")].every((bar) => {
        bar.click();
        return document.querySelectorAll("#sessions tbody tr:not([hidden])").length === Number(bar.dataset.count);
    })""")
    assert "requireReview off: 8 would pass" in page.inner_text("#relaxation")
    assert page.locator("#sizes [data-count='0']").count() > 0
    assert "Fails alone" not in page.content() and "Fails only" not in page.content()


def test_an_opened_row_points_at_its_lines_and_captured_text_stays_text(visit, audit):
    page = visit(*audit)
    page.fill("input[type=search]", "4aa1d6")
    page.locator(SHOWN).locator("td").last.click()
    verdict = page.locator(SHOWN).inner_text()
    assert "FAIL requireReview" in verdict and "ses_4aa1d6e57ffeGfXIoIMNhTQ9JI.jsonl:1-" in verdict
    page.fill("input[type=search]", "onerror")
    assert page.locator(f"{SHOWN} summary").inner_text() == HOSTILE_ID
    assert page.locator("img").count() == 0 and page.evaluate("window.attacked") is None


def test_the_session_with_most_errors_and_what_it_was_about(visit, transcripts):
    page = visit("audit", transcripts, "--profile", "spawning")
    assert "Spawns" not in page.inner_text("#sessions thead")
    page.click("#sessions th:has-text('Tool errors')")
    first = page.locator(SHOWN).first
    assert first.inner_text().startswith("Move the database")
    first.locator("summary").click()
    assert all(words in first.inner_text() for words in ["FAIL requireWorkerSpawn", "Findings", "Timeline"])
    assert first.locator(".steps .trouble").count() == 3
    assert "requireReview drops" not in page.content() and "unknown against" not in page.content()


def test_show_folds_long_output(visit, transcripts):
    page = visit("show", "s2", transcripts)
    assert "Move the database" in page.inner_text(".person") and "line 150" not in page.inner_text("#timeline")
    page.locator("#timeline summary").last.click()
    assert "line 150" in page.inner_text("#timeline")


def test_show_jumps_from_failure_to_failure(visit, transcripts):
    page = visit("show", "s2", transcripts)
    for key, failure in [("j", 1), ("j", 2), ("k", 1)]:
        page.keyboard.press(key)
        assert page.evaluate("document.activeElement.id") == f"step-failure-{failure}"


def test_an_audit_of_runs_varies_its_own_rules_and_lists_what_it_loses(visit):
    page = visit("audit", SAMPLES / "runs", "--where", "tool_calls > 2", "--against", "success")
    assert page.locator("#sweep").count() == 0 and page.inner_text("#filter") == "Filter: tool_calls > 2"
    assert all(page.locator(f"{plot} .bar").count() > 1 for plot in ["#what-ifs", "#trade-offs", "#lost-tasks"])
    for bar in page.locator(".bar").all():
        bar.dispatch_event("click")
        assert page.locator(SHOWN).count() == int(bar.get_attribute("data-count"))


def test_the_search_covers_a_card_which_can_be_closed_and_a_link_skips_to_the_list(visit, transcripts):
    page = visit("audit", transcripts)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#sessions h2:focus").count() == 1
    page.fill("input[type=search]", "validation_failed")
    assert page.locator(SHOWN).count() == 1
    page.locator(SHOWN).locator("summary").click()
    page.get_by_role("button", name="Close").click()
    assert page.locator("details[open]").count() == 0


def test_long_rules_leave_room_and_stay_apart(visit, audit):
    page = visit(*audit, "--profile", "all", *WHERE)
    assert all(rule in page.inner_text("#funnel") and rule in page.inner_text("#sweep") for rule in LONG_RULES)
    assert "stay on in every cell" in page.inner_text("#sweep")
    labels = page.locator("#upset .bar > :first-child").all_inner_texts()
    assert len(set(labels)) == len(labels) == 3
    page.click("[data-tag=d1]")
    session, verdict = page.locator(SHOWN).first.locator("td").all()[:2]
    assert session.bounding_box()["width"] > 250
    assert verdict.inner_text() == "rule 2" and is_on_screen(verdict)


@pytest.mark.parametrize(
    "command",
    [
        ["audit", SAMPLES / "audit102", *WHERE],
        ["audit", SAMPLES / "runs", "--profile", "clean", "--against", "success"],
        ["stats", SAMPLES / "runs", "--by", "run"],
        [*CONTRAST, SAMPLES / "runs"],
        ["sweep", SAMPLES / "runs", "--vary", "tool_calls", "--against", "success"],
        ["inspect", SAMPLES / "polly"],
        ["show", "fix-login", SAMPLES / "polly"],
    ],
)
def test_every_page_fits_is_legible_and_names_its_input(visit, command):
    page = visit(*command)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    smallest = page.evaluate("""() => Math.min(...[...document.querySelectorAll("main *")]
        .filter((element) => element.checkVisibility() && element.textContent.trim())
        .map((element) => parseFloat(getComputedStyle(element).fontSize) * (element.getScreenCTM?.().a ?? 1)))""")
    assert smallest >= 11
    assert str(SAMPLES) in page.inner_text("#inputs")


def test_it_names_what_was_skipped_and_its_commands_run_as_pasted(visit, audit):
    page = visit(*audit)
    assert "settings.json" in page.inner_text("#inputs")
    assert "settings.json" in page.locator("p.fail", has_text="Incomplete").inner_text()
    assert "INPUT" not in page.content()
    commands = [text for text in page.locator("code").all_text_contents() if text.startswith("sessift ")]
    of_diagnosis = [command for command in commands if not command.startswith("sessift show")]
    of_hostile = [command for command in commands if "onerror" in command]
    assert len(of_diagnosis) > 1 and len(of_hostile) == 1
    for command in of_diagnosis + of_hostile:
        assert sessift(*shlex.split(command)[1:])


def test_the_keyboard(visit, audit):
    page = visit(*audit)
    for key, name, sessions in [("Space", "20 dropped by requireWorkerSpawn", 20), ("Enter", "103 in all", 103)]:
        page.get_by_role("button", name=name).focus()
        page.keyboard.press(key)
        assert page.locator(SHOWN).count() == sessions
        assert page.locator("#sessions h2:focus").count() == 1
    page.locator(SHOWN).nth(60).locator("summary").focus()
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        assert is_on_screen(page.locator("summary:focus"))


def test_the_url_keeps_the_state(visit, audit):
    page = visit(*audit)
    page.evaluate("document.querySelector('#sessions .tall').scrollTop = 900")
    page.click("[data-tag=d0]")
    assert page.evaluate("document.querySelector('#sessions .tall').scrollTop") == 0
    page.click("[data-tag=d2]")
    page.locator("input[type=search]").press_sequentially("4aa1")
    page.reload()
    assert (page.input_value("input[type=search]"), page.locator(SHOWN).count()) == ("4aa1", 1)
    page.go_back()
    page.wait_for_function("() => document.querySelector('input').value === ''")
    assert page.locator(SHOWN).count() == 5
    page.click("text=Show all")
    page.click("#sessions th:has-text('Events')")
    assert page.locator(SHOWN).first.inner_text().startswith("ses_4b86f0867ffe")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """100,000 sessions. The last was left by a test, and every tenth has three events."""
    folder = tmp_path_factory.mktemp("many")
    ids = [f"{number}{'<' * 200}" for number in range(99_999)] + ["test-last"]
    lines = [spawn_line(id, second, {}) for number, id in enumerate(ids) for second in range(1 if number % 10 else 3)]
    write_lines(folder / "many.jsonl", lines)
    return folder


def test_a_large_corpus_stays_small_and_counts_truly(visit, many):
    page = visit("audit", many)
    assert len(page.content().encode()) < 10_000_000 and "of the 100,000 sessions" in page.inner_text("#sessions > p")
    page.click("[data-tag=d0]")
    assert status(page).startswith(
        f"90,000 sessions dropped by minEvents. This page has {page.locator(SHOWN).count():,}"
    )
    assert page.inner_text("#list-command") == f"sessift sessions {many} --dropped-by minEvents"
    assert "test-last" in " ".join(page.locator(".item").all_inner_texts())
    page.fill("input[type=search]", "test-last")
    assert page.locator(SHOWN).count() == 1


def test_it_reads_without_scripts(browser, written, audit):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(written(*audit))
    assert page.inner_text("h1").startswith("3 of 103 sessions")
    assert page.locator("#funnel i:visible").count() == 7 and page.locator(SHOWN).count() == 103
    page.locator("summary").first.click()
    assert "pass minEvents" in page.locator(SHOWN).first.inner_text()


def test_a_report_works_inside_a_notebook(browser):
    page = browser.new_page()
    page.set_content(module.open(REPOSITORY / "data-samples/audit102").audit(profile="full-cycle")._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("[data-tag=d1]").click()
    assert frame.locator(SHOWN).count() == 20


@pytest.mark.parametrize("command", [["stats", "--by", "run"], CONTRAST])
def test_scores_are_drawn_and_each_square_opens_its_session(browser, tmp_path, command):
    log = json.loads((SAMPLES / "runs/baseline.json").read_text())
    messages = [{"role": "user", "content": HOSTILE_ID}]
    log["samples"].append({"id": "a" + HOSTILE_ID, "messages": messages, "scores": {"tests": {"value": "C"}}})
    (tmp_path / "baseline.json").write_text(json.dumps(log))
    runs = [tmp_path / "baseline.json", SAMPLES / "runs/candidate.json"]
    report = tmp_path / "scores.html"
    report.write_text(sessift(*command, *runs, "--format", "html"))
    page = browser.new_context(java_script_enabled=False, viewport={"width": 380, "height": 800}).new_page()
    page.goto(report.as_uri())
    assert page.locator("#intervals .track").count() >= 2
    assert (page.locator("#pass-at-k polyline").count(), page.locator("#score-and-cost circle").count()) == (2, 2)
    assert page.locator("button.cell").count() == 193 and page.locator("img").count() == 0

    page.locator("tr:has(td:text-is('fix/3')) button").last.click()
    card = page.locator("[popover]:visible").inner_text()
    assert "Make test_3 pass." in card and "sessift show candidate-03-4" in card
    assert page.locator("[popover]:visible .steps li").count() > 2
    page.locator("[popover]:visible").get_by_role("button", name="Close").click()
    assert page.locator("[popover]:visible").count() == 0
