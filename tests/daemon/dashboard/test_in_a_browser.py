"""The page in a real Chromium. Any error in its console, a breach of its policy among them, fails the test."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from selector import Selector
from tests.daemon.dashboard.pages import HOSTILE
from tests.support import ARMS, SELECTOR, needs

pytestmark = [needs("chromium"), pytest.mark.xdist_group("browser")]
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
    return browser.new_page()


@pytest.fixture
def visit(browser, tab, link):
    """Loads a page afresh: in the shared tab if it is the shared server's, and else in a tab of its own."""
    troubles = []

    def open_page(address, errors_expected=False, width=1280, scheme="light"):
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
            page.clock.install()  # it runs as usual, and a test can put it forward
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.goto(address)
        expect(page.locator("main")).to_be_visible()
        return page

    with ExitStack() as ends:
        yield open_page
    assert not troubles


def test_it_answers_its_four_questions_in_order(visit, link, shown):
    page, status = visit(link), Selector.open(shown).status()
    expect(page.locator("h2")).to_have_text(
        ["Is anything wrong?", "Which arm is best?", "What is it costing?", "What changed?"]
    )
    expect(page.locator("#health")).to_contain_text(Selector.open(shown).plateau().evidence)
    expect(page.locator(".lead b")).to_have_text(max(status.arms, key=lambda arm: status.arms[arm].p_best))
    expect(page.locator(".density")).to_have_count(len(status.arms))
    expect(page.locator(".grid thead th")).to_have_count(4)
    expect(page.locator(".tile .figure").first).to_have_text(f"${sum(arm.spend for arm in status.arms.values()):,.2f}")
    expect(page.locator("#frontier .point")).to_have_count(sum(arm.cost is not None for arm in status.arms.values()))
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
    arms = Selector.open(shown).status().arms.values()
    expect(page.locator(".density")).to_have_count(sum("category=code" in arm.contexts for arm in arms))
    assert set(page.locator(".decision > .quiet").all_text_contents()) == {"category=code"}
    tab_to("#decisions summary")
    page.keyboard.press("Enter")
    expect(page.locator("details[open] .story")).to_contain_text("was picked")
    page.locator("#bandit").press("ArrowDown")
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
    page = visit(f"{link}&bandit={bandit}", width=width, scheme=scheme)
    if bandit == "many":
        page.get_by_role("button", name="Show all 79 arms").click()
        expect(page.locator(".density")).to_have_count(79)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert min(page.evaluate(CONTRASTS)) >= 4.5
    assert not [word for word in ("NaN", "undefined", "null", "Infinity") if word in page.inner_text("main")]


@pytest.mark.parametrize("as_file", [False, True])
def test_names_contexts_and_notes_stay_text_in_the_page_and_in_a_report(visit, link, shown, cli, tmp_path, as_file):
    cli("--state", shown, "--bandit", "hostile", "report", "-o", tmp_path / "r.html")
    page = visit((tmp_path / "r.html").as_uri() if as_file else f"{link}&bandit=hostile")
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
    expect(page.locator(".lead")).to_contain_text("Of the 2 arms with grades in this context")
    page.select_option("#context", label="task = alone")
    expect(page.locator(".lead")).to_contain_text(f"{ARMS[0]} has no rival")


def test_costs_are_told_truly_when_tiny_shared_or_of_no_graded_session(visit, link):
    page = visit(f"{link}&bandit=thrifty")
    ticks = page.locator("#frontier .xtick")
    expect(page.locator("#frontier .annotation")).to_have_count(3)
    assert len(set(ticks.all_text_contents())) == ticks.count() > 1
    page.select_option("#bandit", "lessons")
    expect(page.locator(".tile", has_text="$0.50")).to_contain_text("An arm's share of a session")
    expect(page.locator("#course-table")).to_contain_text("Arms used")
    expect(ticks.first).to_have_text("$0.00")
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
