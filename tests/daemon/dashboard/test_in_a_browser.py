"""The page in a real Chromium. Any error in its console, a breach of its policy among them, fails the test."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from selector import Selector
from selector.service.creation import init
from tests.daemon.dashboard.pages import HOSTILE, write_sorted_benchmark
from tests.support import ARMS, SELECTOR, needs, wait_until

pytestmark = [pytest.mark.long, needs("chromium"), pytest.mark.xdist_group("browser")]
expect.set_options(timeout=30_000)

CONTRASTS = """() => {
  const paint = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const rgba = (css) => {
    paint.clearRect(0, 0, 1, 1);
    paint.fillStyle = css;
    paint.fillRect(0, 0, 1, 1);
    return [...paint.getImageData(0, 0, 1, 1).data];
  };
  const light = (colour) =>
    [0.2126, 0.7152, 0.0722].reduce((all, part, n) => all + part * ((colour[n] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
  const behind = (each) => {
    const own = rgba(getComputedStyle(each).backgroundColor);
    return own[3] ? own : behind(each.parentElement);
  };
  const worded = [...document.querySelectorAll("body :not(svg *, script)")].filter((each) => each.checkVisibility()
    && [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
  return worded.map((each) => {
    const pair = [light(rgba(getComputedStyle(each).color)), light(behind(each))];
    return Math.max(...pair) / Math.min(...pair);
  });
}"""


# The texts of a chart that overprint another or stick out of it, and the other texts that are cut or overflow.
UNREADABLE = """() => {
  const frame = document.getElementById("frontier").getBoundingClientRect();
  const boxes = [...document.querySelectorAll("#frontier :is(.xtick, .ytick, .annotation) text")]
    .map((each) => [each.textContent, each.getBoundingClientRect()]);
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const isBad = ([, box]) => box.left < frame.left || box.right > frame.right || boxes.some(([, b]) => meet(box, b));
  const cut = [...document.querySelectorAll(".tile, .tile *:not(svg, svg *), tbody th, .fix")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1);
  return [...boxes.filter(isBad).map(([text]) => text), ...cut.map((each) => each.textContent)];
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def link(shown):
    with subprocess.Popen([*SELECTOR, "--state", shown, "dashboard"], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


@pytest.fixture(scope="module")
def tab(browser):
    """A new tab spends seconds on compiling Plotly. One that loads the page again has it compiled already."""
    page = browser.new_page()
    page.clock.install()  # it runs as usual, and a test can put it forward
    return page


@pytest.fixture
def visit(browser, tab, link):
    """Loads a page afresh: in the shared tab if it is the shared server's, and else in a tab of its own."""
    troubles = []

    def open_page(address, errors_expected=False, width=1280, scheme="light", charts=False, shows="main"):
        home = address.partition("?")[0]
        page = tab if link.startswith(home) else ends.enter_context(browser.new_page())
        listeners = {
            "request": lambda request: request.url.startswith(home) or troubles.append(request.url),
            "pageerror": lambda error: troubles.append(error),
            "console": lambda message: errors_expected or message.type != "error" or troubles.append(message.text),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
            ends.callback(page.remove_listener, event, listener)
        ends.callback(page.goto, "about:blank")
        if page is not tab:
            page.clock.install()
        if not charts:  # they take most of the time
            page.route("**/plotly.js?*", lambda route: route.fulfill(body="", content_type="text/javascript"))
            ends.callback(page.unroute_all, behavior="ignoreErrors")
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.goto(address)
        expect(page.locator(shows)).to_be_visible()
        return page

    with ExitStack() as ends:
        yield open_page
    assert not troubles


def test_it_answers_its_questions_in_order(visit, link, shown):
    page, status = visit(link, charts=True), Selector.open(shown).status()
    expect(page.locator("h2")).to_have_text(
        [
            "How is it going?",
            "Is anything wrong?",
            "Which arm is best?",
            "How are tasks going?",
            "What is it costing?",
            "What changed?",
        ]
    )
    expect(page.locator("#health")).to_contain_text(Selector.open(shown).plateau().evidence)
    expect(page.locator(".lead b")).to_have_text(max(status.arms, key=lambda arm: status.arms[arm].p_best))
    expect(page.locator(".density")).to_have_count(len(status.arms))
    expect(page.locator(".grid thead th")).to_have_count(4)
    expect(page.locator(".tile .figure").first).to_have_text(f"${sum(arm.spend for arm in status.arms.values()):,.2f}")
    priced, ladder = sum(arm.cost is not None for arm in status.arms.values()), status.ladders[0].plan
    expect(page.locator("#frontier .point")).to_have_count(priced + len(ladder.steps) - 1)
    expect(page.locator("#frontier .annotation").first).to_have_text("1 Ladder of 3")
    expect(page.locator("#frontier-list tbody tr").first).to_contain_text(f"${ladder.cost:.2f}")
    expect(page.locator(".ladder b")).to_have_text([step.arm for step in ladder.steps])
    expect(page.locator("#summary dd")).to_contain_text([line.text for line in Selector.open(shown).summary().lines])
    expect(page.locator("#summary")).to_contain_text("saved (90% range")
    expect(page.locator("#course .annotation")).to_contain_text(["▲"])
    expect(page.locator("#marks")).to_contain_text("added anvil:sim-next")


def test_a_keyboard_filters_by_context_opens_a_decision_and_switches_bandits(visit, link, shown):
    page = visit(link)

    def tab_to(selector):
        for _ in range(30):
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#context")
    page.keyboard.press("ArrowDown")
    there = Selector.open(shown).status({"category": "code"}).arms
    expect(page.locator(".lead b")).to_have_text(max(there, key=lambda arm: there[arm].p_best))
    assert set(page.locator(".decision > .quiet").all_text_contents()) == {"category=code"}
    tab_to("#decisions summary")
    page.keyboard.press("Enter")
    expect(page.locator("details[open] .story")).to_contain_text("was picked")
    page.locator("#bandit").press("e")
    expect(page.locator("#arms")).to_contain_text("No session has been graded yet")


@pytest.mark.parametrize(
    ("bandit", "width", "scheme"),
    [
        ("", 360, "dark"),
        ("empty", 1280, "light"),
        ("hostile", 360, "light"),
        ("many", 360, "light"),
        ("many", 1280, "dark"),
    ],
)
def test_each_state_fits_its_width_and_can_be_read(visit, link, bandit, width, scheme):
    page = visit(f"{link}&bandit={bandit}", width=width, scheme=scheme, charts=bandit != "empty")
    if bandit != "empty":
        expect(page.locator("#frontier .xtick text").first).to_be_visible()
    if bandit == "many":
        page.get_by_role("button", name="Show all 79 arms").click()
        expect(page.locator(".density")).to_have_count(79)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(UNREADABLE) == []
    assert min(page.evaluate(CONTRASTS)) >= 4.5
    assert not [word for word in ("NaN", "undefined", "null", "Infinity") if word in page.inner_text("main")]


@pytest.mark.parametrize("as_file", [False, True])
def test_names_contexts_and_notes_stay_text_in_the_page_and_in_a_report(visit, link, shown, cli, tmp_path, as_file):
    cli("--state", shown, "--bandit", "hostile", "report", "-o", tmp_path / "r.html")
    page = visit((tmp_path / "r.html").as_uri() if as_file else f"{link}&bandit=hostile", charts=True)
    for part in ("#health", "#arms", "#context", "#legend", "#decisions"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator(".notice.bad .fix").first).to_contain_text("--bandit hostile rebuild --decay per-arm --apply")
    page.locator("#course .main-svg").first.wait_for()
    page.evaluate("Plotly.Fx.hover('course', [{curveNumber: 2, pointNumber: 0}])")
    expect(page.locator("#course .hovertext")).to_contain_text(HOSTILE)
    assert not page.locator("img").count()


def test_the_verdict_says_what_it_compared_and_badges_say_what_is_done(visit, link, shown):
    page = visit(f"{link}&bandit=thrifty")
    expect(page.locator(".lead")).to_contain_text("With cost and metrics weighed in")
    assert Selector.open(shown, bandit="thrifty").plateau().targets
    expect(page.locator("#arms .badge")).to_have_count(0)
    page.select_option("#context", label="task = rare")
    expect(page.locator(".lead")).to_contain_text("Of the 4 arms that may run in this context")


def test_costs_are_told_truly_when_tiny_shared_or_of_no_graded_session(visit, link):
    page = visit(f"{link}&bandit=thrifty", charts=True)
    ticks = page.locator("#frontier .xtick text")
    expect(page.locator("#frontier .annotation")).to_have_count(3)
    assert len(set(ticks.all_text_contents())) == ticks.count() > 1
    page.select_option("#bandit", "lessons")
    expect(page.locator(".tile", has_text="$0.50")).to_contain_text("An arm's share of a session")
    expect(page.locator("#course-table")).to_contain_text("Arms used")
    expect(ticks).to_contain_text(["$0.50"])
    page.select_option("#bandit", "ungraded")
    expect(page.locator("#cost")).to_have_text("Last 7 days$4.00Includes voided sessions")


def test_estimated_and_prepaid_costs_are_marked(visit, link):
    cost = visit(f"{link}&bandit=planned").locator("#cost")
    expect(cost).to_contain_text("$0.75 is estimated from tokens")
    expect(cost).to_contain_text("The pool plan is prepaid")


def test_grades_from_a_snapshot_are_not_called_no_sessions(visit, link, shown, cli, tmp_path):
    (tmp_path / "old.json").write_text(cli("--state", shown, "export").out)
    cli("--state", shown, "--bandit", "taken-over", "init", "--arm", "anvil:sim-large")
    cli("--state", shown, "--bandit", "taken-over", "import", tmp_path / "old.json")
    expect(visit(f"{link}&bandit=taken-over").locator("#marks")).to_contain_text("came in a snapshot")


def test_it_updates_by_itself_through_a_url_and_says_when_it_cannot(visit, launch, served):
    link, process = launch("--url", served.daemon.url, "dashboard", SELECTOR_TOKEN=served.token("agent"))
    page = visit(link, errors_expected=True)
    expect(page.locator("#bandit")).to_have_value(served.name)
    Selector.open(bandit=served.name).observe(ARMS[1], 1)
    page.clock.fast_forward(3000)
    expect(page.locator(".lead b")).to_have_text(ARMS[1])
    process.terminate()
    process.wait()
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def paste(line, folder, **env):
    """Run a copied command in a shell of its own."""
    done = subprocess.run(line, shell=True, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refresh_until(page, locator, text):
    """Put the page's clock forward until it shows the text. The server keeps an answer for a moment."""
    wait_until(
        lambda: page.clock.fast_forward(3000) or page.wait_for_timeout(150) or text in locator.inner_text(), text
    )


def test_a_copied_fix_acts_on_the_bandit_shown_from_any_folder(launch, visit, cli, on_path, tmp_path, monkeypatch):
    root = tmp_path / "my bandits"
    for name in (None, "night", "day"):
        init(root, name, {"arms": ARMS, "decay": "global"})
    monkeypatch.chdir(tmp_path)
    link, _ = launch("--state", root.name, "dashboard", SELECTOR_BANDIT="night")
    report = cli("--state", root.name, "--bandit", "day", "report", "-o", "-").out
    (tmp_path / "report.html").write_text(re.sub(r'(?s)(type="text/plain">).*', r"\1</script>", report))  # no charts

    def fixed_by(page):
        paste(page.locator(".notice.bad .fix code").first.text_content(), "/", SELECTOR_BANDIT="night")
        scopes = {name: Selector.open(root, bandit=name).status().decay.scope for name in (None, "night", "day")}
        return {name for name, scope in scopes.items() if scope == "per-arm"}

    assert fixed_by(visit((tmp_path / "report.html").as_uri())) == {"day"}
    page = visit(f"{link}&bandit=")
    assert fixed_by(page) == {"day", None}
    page.goto(link)
    assert fixed_by(page) == {"day", None, "night"}


def test_the_fix_for_missing_grades_runs_as_it_is_copied(visit, link, shown, cli):
    init(shown, "unheard", {"arms": ARMS})
    with Selector.open(shown, bandit="unheard") as selector:
        first, *_ = [selector.select().id for _ in range(65)]
    copied = visit(f"{link}&bandit=unheard").locator(".notice", has_text="missing rewards").locator("code").first
    assert f"{first}  " in cli(*copied.text_content().split()[1:]).out


def test_an_imported_category_has_its_own_figures_and_a_fix_for_what_decay_erased(visit, link, shown, cli, tmp_path):
    init(shown, "sorted", {"arms": ["lab:model-2"], "decay": {"rate": 0.95}})
    place = "--state", shown, "--bandit", "sorted"
    told = cli(*place, "import", write_sorted_benchmark(tmp_path / "rows.csv"), "--add-arms").out
    page = visit(f"{link}&bandit=sorted")
    page.select_option("#context", label="category = first")
    page.reload()
    expect(page.locator("#context option:checked")).to_have_text("category = first")
    notice = page.locator("#arms .notice")
    expect(notice).to_contain_text("Decay has erased grades in category = first")
    expect(page.locator("#arms .badge", has_text="erased")).to_have_count(3)
    expect(page.locator(".tile", has_text="A session in category = first")).to_contain_text("$7.00")
    expect(page.locator(".arms tr", has_text="model-9").locator("[data-label=Cost]")).to_have_text("$9.00")

    fix = notice.locator("code").text_content()
    assert "category=first keeps" in told
    assert told.endswith(f"fix: {fix}\n")
    cli(*fix.split()[1:])
    refresh_until(page, page.locator("#arms"), "10 of 16")
    expect(notice).to_have_count(0)
    expect(page.locator(".arms .name")).to_have_text(["lab:model-10", "lab:model-9", "lab:model-2"])
    expect(page.locator("[data-label='Own mean']")).to_have_text(["0.62", "0.55", "0.12"])
    expect(page.locator("#frontier-list tbody td:nth-child(2)")).to_have_text(["$10.00", "$9.00", "$2.00"])


@pytest.mark.parametrize("width", [360, 1280])
def test_each_point_of_a_crowded_frontier_is_named_and_listed(visit, link, shown, width):
    name = f"crowded-{width}"
    arms = {f"openhands-subagents:claude-opus-4.{n}": 0.01 * 1.25**n for n in range(43)}
    init(shown, name, {"arms": list(arms), "policy": "thompson", "budget": {"monthly": 1_250_000}})
    with Selector.open(shown, bandit=name) as selector:
        for n, (arm, cost) in enumerate(arms.items()):
            selector.observe(arm, n / 43 if n % 3 == 0 else 0, cost=cost * 1000 ** (n == 42))
    best = list(arms)[::-3]
    page = visit(f"{link}&bandit={name}", width=width, charts=True)
    labels = [f"{n} {arm}" if width > 360 else str(n) for n, arm in enumerate(best, 1)]
    expect(page.locator("#frontier .annotation")).to_have_text(labels)
    expect(page.locator("#frontier-list .name")).to_have_text(best)
    assert page.locator("#frontier .xtick text").count() > 2
    assert page.evaluate(UNREADABLE) == []


def test_in_a_context_the_best_arm_is_one_that_would_be_picked_there(visit, link, shown):
    fallen, second, third = ARMS
    page = visit(f"{link}&bandit=fallen")
    expect(page.locator(".arms tr", has_text=fallen)).to_contain_text("dropped")
    for kind, best in (("docs", second), ("rare", third)):
        page.select_option("#context", label=f"kind = {kind}")
        expect(page.locator(".lead b")).to_have_text(best)
        assert Selector.open(shown, bandit="fallen").status({"kind": kind}).arms[best].chance > 0.5
    expect(page.locator(".arms tbody tr").last).to_contain_text(f"{second}barredbarred from kind=rare")
    Selector.open(shown, bandit="fallen").block(third, "1h")
    refresh_until(page, page.locator(".lead"), f"The next pick there most likely goes to {fallen} (100%)")


def test_when_no_session_can_start_it_says_why_and_changes_have_their_amounts(visit, link):
    page = visit(f"{link}&bandit=spent")
    first = page.locator("#health .notice").first
    expect(first).to_contain_text("No session can startThe monthly budget of $3.00 is spent")
    expect(page.locator(".tile", has_text="budget")).to_contain_text("$2.00 of $3.00And $2.00 expected of sessions")
    expect(page.locator("#marks")).to_contain_text("budget.monthly changed from $10.00 to $3.00")
    expect(page.locator(".notice.good")).to_have_count(0)
    page.select_option("#bandit", "resting")
    expect(first).to_contain_text(re.compile(r"No session can startNo arm is available until .*out of quota"))
    expect(page.locator(".notice.good")).to_have_count(0)
    expect(page.locator("#arms .badge")).to_have_text(["resting"] * 3)
    expect(page.locator("#marks li")).to_contain_text([f"{arm} rests until" for arm in reversed(ARMS)])
    expect(page).to_have_title("No session can start · resting · selector")


def test_a_stopped_daemon_marks_the_page_out_of_date_until_it_goes_on(state, start_daemon, launch, visit):
    daemon = start_daemon(state)
    link, process = launch("--timeout", "3600", "dashboard")
    page = visit(link, errors_expected=True)
    header, tick = page.locator("header"), page.locator(".notice.good .sign")
    expect(tick).to_be_visible()
    daemon.process.send_signal(signal.SIGSTOP)
    refresh_until(page, header, "This page is out of date")
    expect(tick).to_be_hidden()
    daemon.process.send_signal(signal.SIGCONT)
    expect(tick).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    daemon.process.send_signal(signal.SIGSTOP)
    refresh_until(page, header, "This page is out of date")
    process.terminate()
    assert process.wait(timeout=30) == 0


def test_decisions_go_on_around_an_open_one_and_after_it_is_closed(visit, link, shown):
    init(shown, "busy", {"arms": ARMS})
    with Selector.open(shown, bandit="busy") as selector:
        selector.select(id="read")
        page = visit(f"{link}&bandit=busy")
        decisions, story = page.locator("#decisions"), page.locator("details[open] > .story")
        page.click("#decisions summary")
        selector.reward("read", 0.75)
        selector.select({"n": "second"})
        refresh_until(page, decisions, "n=second")
        expect(story).to_contain_text("Its grade of 0.75")
        for number in range(32):
            selector.select({"n": number})
        refresh_until(page, decisions, "n=31")
        expect(story).to_be_visible()
        expect(story).to_contain_text("no longer among the latest")
        page.click("details[open] > summary")
        selector.select({"n": "last"})
        refresh_until(page, decisions, "n=last")
        expect(decisions).not_to_contain_text("Session read")


def test_each_arm_of_a_many_of_decision_has_one_chance_and_its_reason(visit, link, shown):
    page = visit(f"{link}&bandit=paired")
    page.click("#decisions summary")
    decision = Selector.open(shown, bandit="paired").explain("pair").session.decision
    assert decision.probabilities[decision.arms[1]] < 0.6  # with no arm forced, it would be over 99%
    for arm in decision.arms:
        chance = f"{decision.probabilities[arm]:.1%}"
        expect(page.locator(".story tr", has=page.locator(f"th:text-is('{arm}')")).locator("td")).to_have_text(chance)
        said = page.locator(".story p", has_text=re.compile(f"^{arm} was picked"))
        reason = "forced by" if arm == "c" else f"probability of {chance} .* it expects a grade"
        expect(said).to_contain_text(re.compile(reason))


def test_a_damaged_or_removed_bandit_hides_no_other(state, launch, visit):
    for name in ("gone", "sound"):
        init(state, name, {"arms": ARMS})
    Selector.open(state).observe(ARMS[0], 1)
    (state / "ledger.db").write_bytes(b"not a ledger" * 1000)
    link, _ = launch("dashboard")
    page = visit(link, errors_expected=True, shows="#trouble")
    expect(page.get_by_role("alert")).to_contain_text(
        f"`SELECTOR_BANDIT= selector --state {state} recover --from json`"
    )
    page.select_option("#bandit", "gone")
    expect(page.locator("main")).to_be_visible()
    shutil.rmtree(state / "gone")
    refresh_until(page, page.locator("header"), "There is no bandit in")
    expect(page.locator("#bandit option")).to_have_text(["(default)", "sound", "gone (missing)"])
    page.select_option("#bandit", "sound")
    expect(page.locator(".notice.good")).to_contain_text("The audit finds nothing")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_tasks_are_counted_where_they_end(visit, link):
    page = visit(f"{link}&bandit=climbed")
    ends = page.locator(".endings tbody td:nth-child(2)")
    expect(page.locator(".ladder b")).to_have_text(ARMS[:2])
    expect(ends).to_have_text(["2", "1", "2"])
    expect(page.locator("#tasks")).to_contain_text("last 5 tasks, 60% were solved. Their graded attempts cost $1.30")
    expect(page.locator("#tasks")).to_contain_text("1 after rung 1, 1 after rung 2")
    page.select_option("#context", label="kind = hard")
    expect(ends).to_have_text(["0", "1", "2"])
    page.select_option("#bandit", "thrifty")
    expect(page.locator(".lead")).to_contain_text("With cost")
    expect(page.locator("#tasks-section")).to_be_hidden()


def test_the_text_is_on_screen_before_the_charts_are_asked_for(visit, link):
    page, held = visit(link), []
    page.wait_for_selector("script[src^=plotly]", state="attached")
    page.route("**/view?*", lambda route: held.append(route))
    page.reload()
    expect(page.locator("header")).to_contain_text("Loading…")
    expect(page.locator("script[src^=plotly]")).to_have_count(0)
    wait_until(lambda: page.wait_for_timeout(20) or held, "the page asks for its figures")
    held[0].continue_()
    expect(page.locator(".lead")).to_be_visible()
    expect(page.locator("script[src^=plotly]")).to_have_count(1)
