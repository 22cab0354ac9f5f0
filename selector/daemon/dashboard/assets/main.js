// The page's controls and its refresh loop. A standalone report has its data built in, and makes no requests.

const REFRESH_MS = 3000;
const SILENCE_MS = 5000; // with no answer for this long, the page says so, and goes on waiting
const start = JSON.parse(byId("start").textContent);
const query = new URLSearchParams(location.search);
const live = !start.overview;
const view = {
  bandit: (live ? query.get("bandit") : null) ?? start.bandit,
  bandits: start.bandits ?? [],
  command: start.command,
  overview: start.overview,
  contextName: query.get("context") ?? "",
  span: query.get("span") === "week" ? "week" : "whole",
  allArms: false,
  paused: false,
};
let chartsRequested = false;

function offer(id, choices, chosen) {
  byId(`${id}-field`).hidden = choices.length < 2;
  const select = byId(id);
  if (select.drawn !== JSON.stringify(choices)) {
    select.drawn = JSON.stringify(choices);
    select.replaceChildren(...choices.map(([value, text]) => h("option", { value }, text)));
  }
  if (select.value !== chosen) select.value = chosen;
}

function offerBandits(bandits) {
  view.bandits = bandits;
  const choices = bandits.map((name) => [name, name || "(default)"]);
  if (!bandits.includes(view.bandit)) choices.push([view.bandit, `${view.bandit || "(default)"} (missing)`]);
  offer("bandit", choices, view.bandit);
}

function redraw(choices) {
  Object.assign(view, choices);
  const { overview } = view;
  document.querySelector("main").hidden = !overview;
  if (!overview) return;
  const contexts = new Map(overview.contexts.map((each) => [`${encodeURIComponent(each.key)}=${each.value}`, each]));
  view.context = contexts.get(view.contextName);
  offer("context", [["", "All"], ...[...contexts].map(([name, each]) => [name, contextLabel(each)])], view.context ? view.contextName : "");
  if (overview.whole.width <= overview.week.width) view.span = "whole";
  byId("span").value = view.span;
  const named = !live && view.bandit ? `${view.bandit}, as` : "As";
  byId("pulse").replaceChildren(`${named} of `, when(overview.report.at), " UTC");
  showTitle();
  showSummary(view);
  showHealth(view);
  showArms(view, redraw);
  showTasks(view);
  showCost(view);
  showCourse(view);
  showDecisions(view);
  loadCharts();
}

function showTitle() {
  const faults = view.overview?.report.findings.filter((finding) => finding.severity === "fault").length;
  const news = view.stale ? ["Out of date"] : [view.overview?.status.stopped && "No session can start", faults && counted(faults, "fault")];
  document.title = [...news, view.bandit, "selector"].filter(Boolean).join(" · ");
}

// Plotly takes seconds to compile, and nothing is painted meanwhile, so it waits until the text is on screen.
function loadCharts() {
  if (chartsRequested) return;
  chartsRequested = true;
  const load = () => {
    const script = live ? h("script", { src: `plotly.js?${new URLSearchParams({ token: query.get("token") })}` }) : h("script", {}, byId("plotly-text").textContent);
    script.addEventListener("load", () => redraw());
    script.addEventListener("error", () => (chartsRequested = false));
    document.body.append(script);
    if (!live) redraw();
  };
  const afterPaint = () => requestAnimationFrame(() => setTimeout(load));
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", afterPaint);
  else afterPaint();
}

// The choices go in the address, so that a reload or a link keeps them.
function choose(choices, remembered) {
  for (const [name, value] of Object.entries(remembered)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  history.replaceState(null, "", `?${query}`);
  redraw(choices);
}

function showTrouble(trouble) {
  view.stale = Boolean(trouble && view.overview);
  document.body.classList.toggle("stale", view.stale);
  const text = trouble ? `${view.stale ? "This page is out of date. " : ""}${capitalised(trouble)}` : "";
  byId("trouble").hidden = !trouble;
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  if (!view.overview) byId("pulse").textContent = trouble ? "" : "Loading…";
  showTitle();
}

async function fetchView(bandit) {
  try {
    const response = await fetch(`view?${new URLSearchParams({ token: query.get("token"), bandit })}`);
    return await response.json();
  } catch {
    return { detail: "The dashboard's server does not answer. If it was restarted, open the new link that it printed." };
  }
}

// Each switch of bandit starts a loop of its own, so that one which hangs does not hold up the next.
async function refreshLoop(turn) {
  const isCurrent = () => turn === view.turn;
  if (!isCurrent()) return;
  if (view.overview && (view.paused || document.hidden)) return void setTimeout(refreshLoop, REFRESH_MS, turn);
  const silent = () => isCurrent() && byId("trouble").hidden && showTrouble("The bandit has not answered yet. It may be busy, or its daemon stopped or hung.");
  const alarm = setTimeout(silent, SILENCE_MS);
  const { bandits, overview, detail } = await fetchView(view.bandit);
  clearTimeout(alarm);
  if (!isCurrent()) return;
  setTimeout(refreshLoop, REFRESH_MS, turn);
  if (bandits) offerBandits(bandits);
  if (overview) redraw({ overview });
  showTrouble(overview ? null : withAddresses(detail, view));
}

function startRefreshing() {
  showTrouble(null);
  refreshLoop((view.turn = Symbol()));
}

byId("context").addEventListener("change", ({ target }) => choose({ contextName: target.value }, { context: target.value || null }));
byId("span").addEventListener("change", ({ target }) => choose({ span: target.value }, { span: target.value }));
byId("bandit").addEventListener("change", ({ target }) => {
  choose({ bandit: target.value, overview: null, contextName: "" }, { bandit: target.value, context: null });
  startRefreshing();
});
byId("pause").addEventListener("click", ({ target }) => {
  view.paused = !view.paused;
  target.setAttribute("aria-pressed", view.paused);
});
addEventListener("resize", () => redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());

byId("banner").hidden = !start.banner;
byId("banner").textContent = start.banner ?? "";
byId("pause").hidden = !live;
if (live) startRefreshing();
else redraw();
