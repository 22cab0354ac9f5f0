// The "Which arm is best?" section: the ranked arms, and the grid of harnesses and models.

const FIRST_ARMS = 10;

// Returns the arms for the chosen context, best first.
function ranked({ overview, context }) {
  const slices = context && new Map([...Object.entries(context.arms), ...Object.entries(context.untried)]);
  const rows = Object.entries(overview.status.arms).flatMap(([name, arm]) => {
    if (slices && !slices.has(name)) return [];
    const shown = { ...arm, ...slices?.get(name) };
    return [{ ...shown, name, expected: shown.belief?.mean ?? shown.mean, reach: shown.belief?.interval ?? shown.interval }];
  });
  const out = (row) => (row.state === "retired" ? 2 : Number(Boolean(row.barred)));
  const worth = (row) => row.belief?.worth ?? row.mean;
  const leader = rows.reduce((best, row) => (row.p_best > best.p_best ? row : best), rows[0]);
  return rows.sort((a, b) => out(a) - out(b) || (b === leader) - (a === leader) || worth(b) - worth(a));
}

// Returns the Beta distribution to draw: the arm's own, or one with the mean and interval of the policy's belief.
function shapeOf(row) {
  if (!row.belief) return row;
  const mean = Math.min(Math.max(row.expected, 0.01), 0.99);
  const deviation = Math.max((mean - row.reach[0]) / 1.341, (row.reach[1] - mean) / 2.326, 0.001);
  const size = Math.max((mean * (1 - mean)) / deviation ** 2 - 1, 2);
  return { alpha: size * mean, beta: size * (1 - mean), mean };
}

function density(row) {
  const { alpha, beta, mean } = shapeOf(row);
  const spread = Math.sqrt((mean * (1 - mean)) / (alpha + beta + 1));
  const outline = (low, high) => Array.from({ length: 41 }, (_, n) => low + ((high - low) * n) / 40);
  const logHeight = (x) => (alpha - 1) * Math.log(x) + (beta - 1) * Math.log(1 - x);
  const within = (x) => Math.min(Math.max(x, 0.002), 0.998);
  const points = outline(within(mean - 4.5 * spread), within(mean + 4.5 * spread));
  const peak = Math.max(...points.map(logHeight));
  const tall = Math.min(26, 4 + 1.6 / spread); // a vague posterior lies flat
  const area = (xs, kind) => svg("polygon", {
    class: kind,
    points: [[xs[0], 0], ...xs.map((x) => [x, tall * Math.exp(logHeight(x) - peak)]), [xs.at(-1), 0]]
      .map(([x, y]) => `${(x * 100).toFixed(2)},${(28 - y).toFixed(1)}`).join(" "),
  });
  const line = (x1, x2, y1, y2, kind) => svg("line", { x1: x1 * 100, x2: x2 * 100, y1, y2, class: kind });
  const said = `Expected grade ${grade(row.expected)}, 90% interval ${row.reach.map(grade).join(" to ")}`;
  return svg("svg", { class: "density", viewBox: "0 0 100 38", preserveAspectRatio: "none", role: "img", "aria-label": said },
    svg("title", {}, said),
    [0, 0.25, 0.5, 0.75, 1].map((x) => line(x, x, 0, 38, "rule")),
    area(points, "tails"), area(outline(...row.reach.map(within)), "bulk"),
    line(...row.reach, 33, 33, "reach"), line(row.expected, row.expected, 33, 33, "point"));
}

function meter(share) {
  const width = Math.min(Math.max(share, 0), 1) * 100;
  return svg("svg", { class: "meter", "aria-hidden": true }, svg("rect", { width: `${width.toFixed(1)}%`, height: "100%" }));
}

// The decayed mean of the arm's own grades, with no prior and nothing borrowed.
const ownMean = (row) => (row.evidence > 1e-9 ? grade(Math.max(row.alpha - row.prior[0], 0) / row.evidence) : "–");

function armRow(row, { plateau, status }) {
  const cell = (label, kind, ...content) => h("td", { "data-label": label, class: kind }, content);
  const isWanted = row.ordered > 0 || (plateau.exploring && plateau.targets.includes(row.name));
  const badges = [
    row.state === "retired" && badge("retired"),
    row.resting && badge("resting", "warn"),
    status.changes.some((change) => change.arm === row.name && !change.recovered) && badge("dropped", "bad"),
    row.barred && badge("barred", "bad"),
    row.erased && badge("erased", "warn"),
    isWanted && !row.barred && canRun(row.name, status) && badge("exploring"),
  ];
  const kept = row.evidence < 9.5 && row.evidence < row.rewards - 0.5 ? row.evidence.toFixed(1) : whole(row.evidence);
  return [
    [h("span", { class: "name" }, row.name), badges, row.barred && h("small", {}, row.barred)],
    cell("", "shape", density(row)),
    cell("Grade", "", h("b", {}, grade(row.expected)), h("small", {}, row.reach.map(grade).join("–"))),
    cell("Own mean", "", ownMean(row)),
    cell("P(best)", "", row.state === "retired" || row.barred ? "–" : [percent(row.p_best), meter(row.p_best)]),
    cell("Effective grades", "", `${kept} of ${whole(row.rewards)}`, meter(row.evidence / (row.rewards || 1))),
    cell("Cost", "", row.cost === null ? "–" : dollars(row.cost)),
  ];
}

// The best arm is not always the one picked: it may rest, or give way to a budget or to another's trial.
function nextPick(leader, rivals, { context, overview: { status } }) {
  const picked = rivals.reduce((best, row) => (row.chance > best.chance ? row : best));
  const rest = leader.resting ? ` It is ${leader.resting}.` : "";
  if (status.kind !== "one-of" || !picked.chance || picked.chance - leader.chance < 0.01) return rest;
  return `${rest} The next pick ${context ? "there" : "with no context"} most likely goes to ${picked.name} (${percent(picked.chance)}).`;
}

function verdict(rows, view) {
  const { context, overview } = view;
  if (!overview.status.sessions) {
    return h("div", { class: "lead" }, h("p", {}, "No session has been graded yet."), !overview.status.stopped && fix("selector select", view));
  }
  const rivals = rows.filter((row) => row.state === "active" && !row.barred).sort((a, b) => b.p_best - a.p_best);
  const [leader, second] = rivals;
  const lead = (...words) => h("p", { class: "lead" }, words);
  if (!leader) return lead(context ? "Every arm is barred from this context." : "Every arm is barred by a guardrail.");
  if (context && !second) {
    return lead(h("b", {}, leader.name), ` is the only arm that may run in this context. Its grade is about ${grade(leader.expected)}.`, nextPick(leader, rivals, view));
  }
  const weighed = rivals.some((row) => row.belief && row.belief.worth !== row.belief.mean);
  const terms = [
    (context ?? overview).tasks && "for a single attempt",
    context && `of the ${rivals.length} arms that may run in this context`,
    weighed && "with cost and metrics weighed in",
  ].filter(Boolean).map((term) => `${term}, `).join("");
  const sure = leader.p_best >= 0.9 ? "is the best" : leader.p_best >= 0.5 ? "is probably the best" : "leads, but not clearly";
  const rival = second && second.p_best >= 0.05 ? ` Next is ${second.name}, at ${percent(second.p_best)}.` : "";
  return lead(capitalised(terms), h("b", {}, leader.name),
    ` ${sure}: its probability of being best is ${percent(leader.p_best)}, and its grade about ${grade(leader.expected)}.${rival}`,
    nextPick(leader, rivals, view));
}

function contextNotices(rows, view) {
  const { context, overview } = view;
  const erased = rows.filter((row) => row.erased);
  const notices = [
    context.stopped && !overview.status.stopped && stoppedNotice(context.stopped, inContext(view)),
    erased.length > 0 && notice("warn", `Decay has erased grades${inContext(view)}`,
      h("p", {}, `Of the ${whole(sum(erased.map((row) => row.rewards)))} grades of ${counted(erased.length, "arm")} here, it has left`
        + ` ${sum(erased.map((row) => row.evidence)).toFixed(1)}, so what is expected of them follows their own mean very little.`
        + " A slower decay brings the grades back."),
      fix(context.fix, view)),
  ].filter(Boolean);
  return notices.length > 0 && h("div", { class: "notices" }, notices);
}

function showArms(view, redraw) {
  const rows = ranked(view);
  const { status } = view.overview;
  const shown = view.allArms || rows.length <= FIRST_ARMS + 2 ? rows : rows.slice(0, FIRST_ARMS);
  const axis = h("span", { class: "axis" }, ["0", "Grade", "1"].map((text) => h("span", {}, text)));
  const headers = ["Arm", axis, "Expected", "Own mean", "P(best)", "Effective grades"];
  if (rows.some((row) => row.cost !== null)) headers.push("Cost");
  const toggle = () => redraw({ allArms: !view.allArms });
  const decay = status.decay.scope === "none" ? "no decay" : `${status.decay.scope} decay ${status.decay.rate ?? status.decay.half_life}`;
  const shape = rows[0].belief
    ? `what the ${status.policy} policy believes, with what it borrows from other arms`
    : "the arm's own posterior";
  show("arms",
    verdict(rows, view),
    view.context && contextNotices(rows, view),
    h("div", { class: "card" },
      table("Arms", headers, shown.map((row) => armRow(row, view.overview).slice(0, headers.length)), "arms"),
      rows.length > FIRST_ARMS + 2 && h("button", { type: "button", onclick: toggle, "data-key": "all" },
        view.allArms ? `Show the first ${FIRST_ARMS}` : `Show all ${rows.length} arms`),
      quiet(`The shape is ${shape}; the bar is its 90% interval. Own mean is that of the arm's own grades, and effective grades`
        + ` their effective sample size, both under ${decay}.`)));
  showGrid(rows);
}

function showGrid(rows) {
  const cells = rows.filter((row) => row.name.includes(":") && row.state !== "retired").map((row) => {
    const colon = row.name.indexOf(":");
    return { ...row, harness: row.name.slice(0, colon), model: row.name.slice(colon + 1) };
  });
  const [harnesses, models] = ["harness", "model"].map((part) => [...new Set(cells.map((cell) => cell[part]))]);
  if (harnesses.length < 2 || models.length < 2 || !cells.some((cell) => cell.rewards)) return show("grid");
  const named = new Map(cells.map((cell) => [cell.name, cell]));
  const known = cells.filter((cell) => cell.rewards).map((cell) => cell.expected);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const shade = (cell) => {
    if (!cell) return h("td", { class: "absent" });
    if (!cell.rewards) return h("td", { class: "untried", title: `${cell.name}: no grades yet` }, "?");
    const step = Math.round((4 * (cell.expected - low)) / (high - low || 1));
    return h("td", { class: `shade${step}`, title: `${cell.name}: ${counted(cell.rewards, "grade")}` }, grade(cell.expected));
  };
  const body = models.map((model) => [model, ...harnesses.map((harness) => shade(named.get(`${harness}:${model}`)))]);
  show("grid", h("figure", { class: "card" },
    h("figcaption", {}, "Harness × model ", h("small", {}, "Expected grade; a stronger colour is better. An arm with no grades has a question mark.")),
    table("Harness by model", ["Model", ...harnesses], body, "grid")));
}
