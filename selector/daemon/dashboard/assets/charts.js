// Plotly charts in the page's colours, and the "What is it costing?" section.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly reads a few tags in its labels, and %{...} in its templates.
const label = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function axis({ title, ...more }) {
  if (title) more.title = { text: title, standoff: 10, font: { size: 12 } };
  return { fixedrange: true, gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true, ...more };
}

function plot(id, summary, traces, layout) {
  const chart = byId(id);
  chart.setAttribute("aria-label", summary);
  const themed = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    showlegend: false,
    dragmode: false,
    width: chart.clientWidth,
    ...layout,
  };
  const drawn = JSON.stringify([traces, themed]);
  if (!window.Plotly || chart.drawn === drawn) return;
  chart.drawn = drawn;
  Plotly.react(chart, traces, themed, { displayModeBar: false });
}

function tile(title, value, note) {
  return h("div", { class: "card tile" }, h("h3", {}, title), h("p", { class: "figure" }, value), note);
}

function showCost(view) {
  const { status, week } = view.overview;
  const arms = Object.values(status.arms);
  const spend = sum(arms.map((arm) => arm.spend));
  const estimated = sum(arms.map((arm) => arm.spend_estimated));
  const prepaid = status.pools.filter((pool) => pool.prepaid);
  const uncosted = sum(arms.map((arm) => arm.uncosted));
  const costed = sum(arms.map((arm) => arm.rewards)) - uncosted;
  const spentIn = (course) => sum(Object.values(course.arms).flat().map((row) => row[4]));
  const priced = costed > 0 || spentIn(view.overview.whole) > 0;
  // Arms that are active at once split a session's cost.
  const unit = status.kind === "many-of" ? "An arm's share of a session" : "A session";
  const resets = (time) => quiet("Resets ", when(time), " UTC");
  const tiles = [
    costed > 0 && [
      tile("Graded sessions", dollars(spend), quiet(uncosted ? `${counted(uncosted, "grade")} came with no cost` : "All came with a cost")),
      tile(unit, dollars(spend / costed), quiet("On average")),
    ],
    priced && tile("Last 7 days", dollars(spentIn(week)), quiet("Includes voided sessions")),
    status.budgets.map((budget) => tile(`The ${budget.period} budget`, `${dollars(budget.spent)} of ${dollars(budget.limit)}`,
      [meter(budget.spent / (budget.limit || 1)), resets(budget.resets)])),
    status.pools.flatMap((pool) => Object.entries(pool.allowed).map(([what, most]) =>
      tile(`Pool ${pool.name}, ${what}`, `${whole(pool.used[what])} of ${whole(most)}`, [meter(pool.used[what] / (most || 1)), resets(pool.resets)]))),
  ];
  show("cost", h("div", { class: "tiles" }, tiles),
    estimated > 0 && quiet(`Of the graded sessions' cost, ${dollars(estimated)} is estimated from tokens.`),
    prepaid.map((pool) => quiet(`The pool ${pool.name} is prepaid, so its costs count toward no budget.`)),
    !priced && quiet("No cost has been reported. ", h("code", {}, "selector run"), " sends it, and so does ", h("code", {}, "reward --cost"), "."));
  showFrontier(ranked(view).filter((row) => row.cost !== null && row.state === "active" && !row.barred), unit);
}

function showFrontier(rows, unit) {
  byId("frontier-figure").hidden = rows.length < 2;
  if (rows.length < 2) return;
  const best = [];
  for (const row of [...rows].sort((a, b) => a.cost - b.cost || b.expected - a.expected)) {
    if (!best.length || row.expected > best.at(-1).expected) best.push(row);
  }
  const costs = rows.map((row) => row.cost);
  const wide = Math.min(...costs) > 0 && Math.max(...costs) > 20 * Math.min(...costs);
  const along = (cost) => (wide ? Math.log10(cost) : cost);
  const [left, right] = [Math.min(...costs), Math.max(...costs)].map(along);
  const [low, high] = [Math.min(...rows.map((row) => row.reach[0])), Math.max(...rows.map((row) => row.reach[1]))];
  const points = (some, more) => ({
    x: some.map((row) => row.cost),
    y: some.map((row) => row.expected),
    hovertext: some.map((row) => `${label(row.name)}<br>${grade(row.expected)} at ${dollars(row.cost)}`),
    hoverinfo: "text",
    ...more,
  });
  const errorBars = {
    array: best.map((row) => row.reach[1] - row.expected), arrayminus: best.map((row) => row.expected - row.reach[0]),
    color: colour("series0"), thickness: 1, width: 0,
  };
  // From the best down, a point is named only where the name before it leaves room.
  const pixels = (row) => (0.75 * byId("frontier").clientWidth * along(row.cost)) / (right - left || 1);
  const crowds = (above, row) => above.expected - row.expected < (high - low) / 14
    && pixels(above) - pixels(row) < 8 * clipped(above.name, 28).length + 8 * clipped(row.name, 28).length;
  const named = best.reduceRight((kept, row) => (kept.length && crowds(kept.at(-1), row) ? kept : [...kept, row]), []);
  const centsSuffice = wide ? Math.min(...costs) >= 0.01 : right - left >= 0.1 || right === left;
  const annotations = named.map((row) => {
    const onLeft = along(row.cost) > (left + right) / 2;
    return {
      x: along(row.cost), y: row.expected, text: label(clipped(row.name, 28)), showarrow: false, font: { color: colour("text") },
      xanchor: onLeft ? "right" : "left", xshift: onLeft ? -7 : 7, yshift: onLeft ? 10 : -10,
    };
  });
  plot("frontier", `The frontier: ${best.map((row) => `${row.name}, ${grade(row.expected)} at ${dollars(row.cost)}`).join("; ")}`, [
    points(rows.filter((row) => !best.includes(row)), { mode: "markers", marker: { symbol: "circle-open", size: 8, color: colour("quiet") } }),
    points(best, { mode: "lines+markers", marker: { size: 10, color: colour("series0") }, line: { color: colour("series0") }, error_y: errorBars }),
  ], {
    height: 320,
    annotations,
    xaxis: axis({
      title: `Cost of ${unit.toLowerCase()}`, tickformat: centsSuffice ? "$,.2f" : "$,.6~f", rangemode: "nonnegative",
      type: wide ? "log" : "linear", dtick: wide ? "D2" : null,
    }),
    yaxis: axis({ title: "Expected grade" }),
  });
}
