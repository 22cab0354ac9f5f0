// The page's controls and its refresh loop. A standalone report has its data built in, and makes no requests.

const REFRESH_MS = 3000;
const start = JSON.parse(byId("start").textContent);
const query = new URLSearchParams(location.search);
const live = !start.overview;
const view = {
  bandit: (live ? query.get("bandit") : null) ?? start.bandit,
  command: start.command ?? "selector",
  overview: start.overview,
  contextName: "",
  span: "whole",
  allArms: false,
  paused: false,
};

function offer(id, choices, chosen) {
  byId(`${id}-field`).hidden = choices.length < 2;
  const select = byId(id);
  if (select.drawn !== JSON.stringify(choices)) {
    select.drawn = JSON.stringify(choices);
    select.replaceChildren(...choices.map(([value, text]) => h("option", { value }, text)));
  }
  if (select.value !== chosen) select.value = chosen;
}

function redraw(choices) {
  Object.assign(view, choices);
  const { overview } = view;
  if (!overview) return;
  const contexts = new Map(overview.contexts.map((each) => [JSON.stringify([each.key, each.value]), each]));
  view.context = contexts.get(view.contextName);
  const names = [...contexts].map(([name, each]) => [name, `${each.key} = ${each.value}`]);
  offer("context", [["", "All"], ...names], view.context ? view.contextName : "");
  if (overview.whole.width <= overview.week.width) view.span = byId("span").value = "whole";
  const faults = overview.report.findings.filter((finding) => finding.severity === "fault").length;
  document.title = [faults && counted(faults, "fault"), view.bandit, "selector"].filter(Boolean).join(" · ");
  const named = !live && view.bandit ? `${view.bandit}, as` : "As";
  byId("pulse").replaceChildren(`${named} of `, when(overview.report.at), " UTC");
  document.querySelector("main").hidden = false;
  showHealth(view);
  showArms(view, redraw);
  showCost(view);
  showCourse(view);
  showDecisions(view);
}

function choose(choices) {
  byId("decisions").outdated = true;
  redraw(choices);
}

async function refresh() {
  const { bandit } = view;
  let trouble = null;
  try {
    const response = await fetch(`view?${new URLSearchParams({ token: query.get("token"), bandit })}`);
    const body = await response.json();
    if (bandit !== view.bandit) return;
    if (response.ok) {
      offer("bandit", body.bandits.map((name) => [name, name || "(default)"]), bandit);
      redraw({ overview: body.overview });
    } else {
      trouble = body.detail;
    }
  } catch {
    trouble = "The dashboard's server does not answer. If it was restarted, open the new link that it printed.";
  }
  byId("trouble").hidden = !trouble;
  const text = trouble ? `${view.overview ? "This page is out of date. " : ""}${trouble}` : "";
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
}

async function refreshLoop() {
  if (!view.overview || !(view.paused || document.hidden)) await refresh();
  setTimeout(refreshLoop, REFRESH_MS);
}

byId("context").addEventListener("change", ({ target }) => choose({ contextName: target.value }));
byId("span").addEventListener("change", ({ target }) => choose({ span: target.value }));
byId("bandit").addEventListener("change", ({ target }) => {
  query.set("bandit", target.value);
  history.replaceState(null, "", `?${query}`);
  document.querySelector("main").hidden = true;
  choose({ bandit: target.value, overview: null, contextName: "" });
  refresh();
});
byId("pause").addEventListener("click", ({ target }) => {
  view.paused = !view.paused;
  target.setAttribute("aria-pressed", view.paused);
});
for (const event of ["load", "resize"]) addEventListener(event, () => redraw()); // Plotly comes last, being large
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());

byId("banner").hidden = !start.banner;
byId("banner").textContent = start.banner ?? "";
byId("pause").hidden = !live;
if (live) refreshLoop();
else redraw();
