"""`sessift view`, driven in headless Chromium on a phone and on a laptop."""

import os
import subprocess

import pytest
from conftest import SAMPLES, sessift_json, write_lines
from playwright.sync_api import expect

RUNS = SAMPLES / "runs"
HOSTILE = "</pre></textarea></script><img src=x onerror=window.attacked=true>{{ 7*7 }}"
KEY = "ghp_" + "aB3dE5fG7hI9jK1lM2nO4pQ6rS8tU0vW1xY2"


@pytest.fixture
def serve(tmp_path):
    """Starts a server in a scratch folder, and gives its process and its address."""
    started = []

    def start(*arguments):
        command = [os.environ["SESSIFT"], "view", *map(str, arguments), "--no-open", "--quiet"]
        started.append(subprocess.Popen(command, env={"TMPDIR": str(tmp_path)}, cwd=tmp_path, stdout=subprocess.PIPE))
        return started[-1], started[-1].stdout.readline().decode().strip()

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.fixture(params=[390, 1280])
def page(request, browser):
    """No page may throw, break its security policy or ask another host for anything."""
    context, faults = browser.new_context(viewport={"width": request.param, "height": 800}), []
    context.on("request", lambda made: made.url.startswith("http://127.0.0.1:") or faults.append(made.url))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield context.new_page()
    context.close()
    assert faults == []


def passed(*flags):
    return sessift_json("filter", RUNS, *flags)["passed"]


def expect_passing(page, count):
    expect(page.locator("#outcome")).to_contain_text(f"{count} of 192 sessions")
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def rate(page, key):
    session = page.get_attribute("#session", "data-session")
    page.keyboard.press(key)
    expect(page.locator("#session")).not_to_have_attribute("data-session", session)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return session.split(":", 1)[1]


def test_a_rule_is_typed_dragged_moved_switched_off_and_saved(page, serve, tmp_path):
    page.goto(serve(RUNS, "--where", "success")[1])
    page.keyboard.press("a")
    page.keyboard.type("tool_cals <= 2")
    rule = page.locator("#rules > li").nth(1)
    expect(rule).to_contain_text("did you mean tool_calls")
    expect_passing(page, passed("--where=success"))

    rule.locator("textarea").fill("tool_calls <= 2")
    expect_passing(page, passed("--where=success", "--where=tool_calls <= 2"))
    rule.get_by_role("slider").press("ArrowLeft")
    tuned = ["--where=success", "--where=tool_calls <= 1"]
    expect_passing(page, passed(*tuned))
    assert passed(*tuned) < passed("--where=success", "--where=tool_calls <= 2") and fits(page)

    rule.locator("[data-act=up]").click()
    expect(page.locator(".effect").first).to_contain_text(f"{passed(tuned[1])} left")
    page.reload()
    assert page.locator("textarea").first.input_value() == "tool_calls <= 1"
    page.click("#save")
    expect(page.locator("#notice")).to_contain_text("Saved")
    assert passed("--profile", tmp_path / "profile.toml") == passed(*tuned)

    page.get_by_role("checkbox").nth(1).uncheck()
    expect_passing(page, passed(tuned[1]))
    expect(page.locator("#results")).to_contain_text(f"last change, {passed(tuned[1]) - passed(*tuned)} more pass")
    page.go_back()
    expect_passing(page, passed(*tuned))


def test_every_number_opens_that_many_sessions(page, serve):
    page.goto(serve(RUNS, "--profile", "solved")[1] + "?rule=&sql=tool_calls<3&rule=maxPerTask&sql=2")
    links = page.locator("main a[href*='sessions?']").evaluate_all("all => all.map(a => [a.href, a.textContent])")
    numbers = [(address, text) for address, text in links if text.isdigit()]
    assert len(numbers) >= 7
    for address, text in numbers:
        page.goto(address)
        assert page.inner_text("h1").startswith(f"{text} session") and fits(page)


def test_a_list_is_searched_sorted_and_paged_and_a_session_opens_with_its_evidence(page, serve):
    page.goto(serve(RUNS, "--where", "tool_calls < 3")[1] + "sessions")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".paging")).to_contain_text("Page 2 of 4")
    # A page's text shows before its script has run, which is what listens to keys.
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("TEST_3 pass\n")
    expect(page.locator("h1")).to_contain_text("8 sessions holding")
    page.get_by_role("link", name="Tool calls").click()
    page.locator("tbody a").first.click()
    most = max(row["tool_calls"] for row in sessift_json("sessions", RUNS, "--matching", "task = 'fix/3'"))
    expect(page.locator(".transcript > .call.marked")).to_have_count(most)
    assert "Dropped by tool_calls < 3" in page.inner_text(".facts") and fits(page)

    page.get_by_role("link", name="Tasks").click()
    expect(page.locator("a.cell")).to_have_count(192)
    page.get_by_role("link", name="compare").first.click()
    expect(page.locator(".sides .transcript")).to_have_count(2)
    assert fits(page)


def test_ratings_survive_a_kill_and_a_second_tab_and_the_command_line_reads_them(page, serve, tmp_path):
    process, address = serve(RUNS, "--where", "success")
    page.goto(address + "rate")
    assert "Dropped by" not in page.content() and "Passes" not in page.content()
    page.keyboard.press("n")
    page.keyboard.type('=good, "really"\n')
    given = {rate(page, "g"): True}
    expect(page.get_by_role("status")).to_contain_text("The filter")

    other = page.context.new_page()
    other.goto(address + "rate")
    rate(other, "s")
    given[rate(other, "b")] = False
    given[rate(page, "b")] = False
    process.kill()
    process.wait()
    page.keyboard.press("g")
    expect(page.locator("#notice")).to_contain_text("Not saved")

    page.goto(serve(RUNS, "--where", "success")[1] + "rate")
    given[rate(page, "g")] = True
    page.get_by_role("link", name="Filter").click()
    expect(page.locator("#results")).to_contain_text("4 ratings")
    rows = sessift_json("sessions", RUNS, "--labels", tmp_path / "ratings.csv", "--matching", "label_good IS NOT NULL")
    assert {row["session_id"]: row["label_good"] for row in rows} == given and len(given) == 4
    assert [row["label_note"] for row in rows if row["label_note"]] == ['\'=good, "really"']
    assert sum(row["label_sample_weight"] for row in rows) == pytest.approx(192, abs=0.01)


def test_no_key_rates_a_session_that_is_not_on_the_screen(page, serve, tmp_path):
    page.goto(serve(RUNS)[1] + "rate")
    held = []
    page.route("**/rate?last=*", lambda route: held.append(route))
    with page.expect_request("**/rate?last=*"):
        page.keyboard.press("g")
    page.keyboard.type("bna big bug")
    held[0].continue_()
    expect(page.get_by_role("status")).to_contain_text("You rated")
    assert page.get_by_label("Note").input_value() == "a big bug"
    page.keyboard.press("Escape")
    page.keyboard.type("looks bad")
    assert len((tmp_path / "ratings.csv").read_text().splitlines()) == 2 and len(held) == 1


def test_a_note_stays_when_the_reasoning_is_shown(page, serve, tmp_path):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "<think>Quietly.</think>Done."}]
    write_lines(tmp_path / "rows.jsonl", [{"messages": messages}])
    page.goto(serve("rows.jsonl")[1] + "rate")
    page.keyboard.press("n")
    page.keyboard.type("too short\n")
    page.keyboard.press("r")
    expect(page.locator(".transcript")).to_contain_text("Quietly.")
    expect(page.get_by_label("Note")).to_have_value("too short")


def test_captured_text_stays_text_and_credentials_are_masked(page, serve, tmp_path):
    messages = [{"role": role, "content": f"{HOSTILE} {KEY}"} for role in ("user", "assistant")]
    rows = [{"id": f"{number} {KEY} {HOSTILE}", "task_id": HOSTILE, "messages": messages} for number in range(2)]
    write_lines(tmp_path / "in/rows.jsonl", rows)
    page.goto(serve("in", "--where", f"task <> '{HOSTILE}'")[1])
    assert page.locator("textarea").input_value() == f"task <> '{HOSTILE}'"
    for link in ["Sessions", "Tasks", "compare", "onerror", "Rate"]:
        page.get_by_role("link", name=link).first.click()
        page.wait_for_load_state()
        assert HOSTILE in page.inner_text("main") and KEY not in page.content() + page.url
        assert page.locator("img").count() == 0 and page.evaluate("window.attacked") is None
    rate(page, "g")
    assert KEY not in (tmp_path / "ratings.csv").read_text()
    labelled = sessift_json("sessions", tmp_path / "in", "--labels", tmp_path / "ratings.csv")
    assert sorted(str(row["label_good"]) for row in labelled) == ["None", "True"]


def test_stopping_it_leaves_nothing_behind(serve, tmp_path):
    process, _ = serve(RUNS)
    assert list(tmp_path.iterdir())
    process.terminate()
    assert process.wait() == 0 and not list(tmp_path.iterdir())
