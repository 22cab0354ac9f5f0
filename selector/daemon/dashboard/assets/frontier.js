// The chart of cost against grade, and the list of the points that it names.

const LABEL_HEIGHT = 17;
const LABEL_GAP = 16;
const FRONTIER_MARGIN = { l: 52, r: 16, t: 10, b: 52, autoexpand: false }; // fixed, so that labels can be placed in pixels

// A ladder has a chance of solving and no grade, so beside one the arms are measured the same way.
function frontierPoints(view, tasks) {
  const rows = ranked(view).filter((row) => row.cost !== null && row.state === "active" && !row.barred);
  if (!tasks) return rows.map(({ name, cost, expected, reach }) => ({ name, cost, value: expected, reach }));
  return rows.map(({ name }) => ({ name, value: tasks.single[name][0], cost: tasks.single[name][1] }));
}

function ladderPoints(tasks) {
  return (tasks?.ladders ?? []).slice(1).map(({ steps, chance, cost }) => ({
    name: `Ladder of ${steps.length}`, arms: steps.map((step) => step.arm), cost, value: chance,
  }));
}

function unbeaten(points) {
  const best = [];
  for (const point of [...points].sort((a, b) => a.cost - b.cost || b.value - a.value)) {
    if (!best.length || point.value > best.at(-1).value) best.push(point);
  }
  return best;
}

function roundCosts(least, most, logarithmic) {
  if (logarithmic) {
    const powers = Array.from({ length: 16 }, (_, n) => 10 ** (n - 7));
    return powers.flatMap((power) => [power, 2 * power, 5 * power]).filter((cost) => least <= cost && cost <= most);
  }
  const power = 10 ** Math.floor(Math.log10((most - least) / 6));
  const step = [1, 2, 5, 10].map((n) => n * power).find((each) => (most - least) / each <= 8);
  const first = Math.ceil(Math.max(least, 0) / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, n) => (first + n) * step);
}

// The cost axis, with `room` pixels to the left of each named point for its label.
function costScale(points, named, width, room) {
  const costs = points.map((point) => point.cost);
  const logarithmic = Math.min(...costs) > 0 && Math.max(...costs) > 8 * Math.min(...costs);
  const along = (cost) => (logarithmic ? Math.log10(cost) : cost);
  const [least, most] = [Math.min(...costs), Math.max(...costs)].map(along);
  const span = most - least || most || 1;
  const right = most + 0.04 * span;
  const left = Math.min(least - 0.04 * span, ...named.map((point) => right - (right - along(point.cost)) / (1 - room(point) / width)));
  const cost = (place) => (logarithmic ? 10 ** place : place);
  const candidates = roundCosts(cost(left), cost(right), logarithmic);
  const digits = logarithmic ? 0 : Math.max(Math.ceil(-Math.log10(candidates[1] - candidates[0]) - 1e-6) || 0, 0);
  const text = (each) => `$${each.toFixed(Math.max(digits, 2, each && logarithmic ? Math.ceil(-Math.log10(each) - 1e-6) : 0))}`;
  const apart = (a, b) => ((along(b) - along(a)) / (right - left)) * width >= 4 * (text(a).length + text(b).length) + 10;
  const ticks = candidates.reduce((kept, each) => (!kept.length || apart(kept.at(-1), each) ? [...kept, each] : kept), []);
  return { along, range: [left, right], tickvals: ticks.map(along), ticktext: ticks.map(text) };
}

// How far up each label moves from its point, so that no two are on one line. The points come lowest first.
function labelLifts(heights, top) {
  const places = [];
  for (const height of heights) places.push(Math.max(height + 8, (places.at(-1) ?? -Infinity) + LABEL_HEIGHT));
  return places.map((place, n) => Math.min(place, top - (places.length - n - 0.5) * LABEL_HEIGHT) - heights[n]);
}

function textWidth(text) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return pen.measureText(text).width;
}

function showFrontier(view, unit) {
  const planned = (view.context ?? view.overview).tasks;
  const tasks = planned?.ladders.length > 1 && planned.ladders[0].cost !== null ? planned : null;
  const [arms, ladders] = [frontierPoints(view, tasks), ladderPoints(tasks)];
  byId("frontier-figure").hidden = arms.length + ladders.length < 2;
  if (byId("frontier-figure").hidden) return;
  const best = unbeaten(arms);
  const named = [...best, ...ladders].sort((a, b) => b.value - a.value);
  const terms = tasks
    ? { cost: "Expected cost of a task", value: "Chance of solving", format: percent, ticks: ".0%" }
    : { cost: `Cost of ${unit.toLowerCase()}`, value: "Expected grade", format: grade, ticks: "" };
  const unpriced = ranked(view).filter((row) => row.cost === null && row.state === "active" && !row.barred).length;
  show("frontier-title", `Cost against ${tasks ? "tasks solved" : "grade"}${inContext(view)} `, h("small", {},
    "The line joins the arms that no other arm beats on both.",
    tasks && " A diamond is today's ladder, up to that rung. All are the policy's estimates.",
    unpriced > 0 && ` It leaves out ${counted(unpriced, "arm")} with no known cost.`));
  const rows = named.map((point, n) => [
    [h("b", { class: "number" }, n + 1), h("span", { class: "name" }, breakable(point.name), point.arms && h("small", {}, point.arms.join(" → ")))],
    dollars(point.cost), terms.format(point.value),
  ]);
  show("frontier-list", table("The frontier", ["On the frontier", "Cost", terms.value], rows, "frontier"));
  plotFrontier({ arms, best, ladders, named }, terms);
}

function plotFrontier({ arms, best, ladders, named }, terms) {
  const points = [...arms, ...ladders];
  const width = byId("frontier").clientWidth - FRONTIER_MARGIN.l - FRONTIER_MARGIN.r;
  const height = Math.max(270, (named.length + 2) * LABEL_HEIGHT);
  // Where a name would not fit whole, its number in the list stands for it.
  const fitting = named.every((point) => textWidth(point.name) < 0.3 * width);
  const text = (point) => `${named.indexOf(point) + 1}${fitting ? ` ${point.name}` : ""}`;
  const { along, ...scale } = costScale(points, named, width, (point) => textWidth(text(point)) + LABEL_GAP + 8);
  const values = [...points.map((point) => point.value), ...best.flatMap((point) => point.reach ?? [])];
  const [low, high] = [Math.min(...values) - 0.03, Math.max(...values) + 0.04];
  const lifts = labelLifts(named.map((point) => (height * (point.value - low)) / (high - low)).reverse(), height).reverse();
  const trace = (some, more) => ({
    x: some.map((point) => along(point.cost)),
    y: some.map((point) => point.value),
    hovertext: some.map((point) => `${label(point.name)}<br>${terms.format(point.value)} at ${dollars(point.cost)}`),
    hoverinfo: "text",
    mode: "markers",
    ...more,
  });
  const errorBars = best.every((point) => point.reach) && {
    array: best.map((point) => point.reach[1] - point.value), arrayminus: best.map((point) => point.value - point.reach[0]),
    color: colour("series5"), thickness: 1, width: 0,
  };
  plot("frontier", `${terms.cost} against ${terms.value.toLowerCase()}. A table of the frontier follows.`, [
    trace(arms.filter((point) => !best.includes(point)), { marker: { symbol: "circle-open", size: 8, color: colour("quiet") } }),
    trace(best, { mode: "lines+markers", marker: { size: 9, color: colour("series0") }, line: { color: colour("series0") }, error_y: errorBars || {} }),
    trace(ladders, { marker: { symbol: "diamond", size: 12, color: colour("series1") } }),
  ], {
    height: height + FRONTIER_MARGIN.t + FRONTIER_MARGIN.b,
    margin: FRONTIER_MARGIN,
    annotations: named.map((point, n) => ({
      x: along(point.cost), y: point.value, text: label(text(point)), font: { color: colour("text") }, bgcolor: colour("card"), borderpad: 0,
      xanchor: "right", ax: -LABEL_GAP, ay: -lifts[n], arrowhead: 0, arrowwidth: 1, arrowcolor: colour("quiet"), standoff: 5,
    })),
    xaxis: axis({ title: terms.cost, type: "linear", tickangle: 0, ticks: "outside", ticklen: 7, tickcolor: colour("line"), automargin: false, ...scale }),
    yaxis: axis({ title: terms.value, range: [low, high], tickformat: terms.ticks, automargin: false }),
  });
}
