// The "What is it costing?" section: sums of dollars, budgets and pools.

function tile(title, value, ...notes) {
  return h("div", { class: "card tile" }, h("h3", {}, title), h("p", { class: "figure" }, value), notes);
}

const resets = (time) => quiet("Resets ", when(time), " UTC");

function budgetTile({ period, spent, expected, limit, resets: end }) {
  return tile(`The ${period} budget`, `${dollars(spent)} of ${dollars(limit)}`, meter((spent + expected) / (limit || 1)),
    expected > 0 && quiet(`And ${dollars(expected)} expected of sessions that are pending or gave no cost`), resets(end));
}

function poolTiles(pool) {
  return Object.entries(pool.allowed).map(([what, most]) =>
    tile(`Pool ${pool.name}, ${what}`, `${whole(pool.used[what])} of ${whole(most)}`, meter(pool.used[what] / (most || 1)), resets(pool.resets)));
}

// A context has no sum of its own, only each arm's recent mean.
function contextTile(unit, context) {
  const priced = Object.values(context.arms).filter((arm) => arm.cost !== null);
  const title = `${unit} in ${contextLabel(context)}`;
  if (!priced.length) return tile(title, "–", quiet("No cost is known there"));
  const mean = sum(priced.map((arm) => arm.cost * arm.rewards)) / sum(priced.map((arm) => arm.rewards));
  return tile(title, dollars(mean), quiet("On average, at each arm's recent cost there"));
}

function showCost(view) {
  const { context, overview: { status, week } } = view;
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
  const scope = context ? ", all contexts" : "";
  const tiles = [
    costed > 0 && [
      tile(`Graded sessions${scope}`, dollars(spend), quiet(uncosted ? `${counted(uncosted, "grade")} came with no cost` : "All came with a cost")),
      context ? contextTile(unit, context) : tile(unit, dollars(spend / costed), quiet("On average")),
    ],
    priced && tile(`Last 7 days${scope}`, dollars(spentIn(week)), quiet("Includes voided sessions")),
    status.budgets.map(budgetTile),
    status.pools.map(poolTiles),
  ];
  show("cost", h("div", { class: "tiles" }, tiles),
    estimated > 0 && quiet(`Of the graded sessions' cost, ${dollars(estimated)} is estimated from tokens.`),
    prepaid.map((pool) => quiet(`The pool ${pool.name} is prepaid, so its costs count toward no budget.`)),
    !priced && quiet("No cost has been reported. ", h("code", {}, "selector run"), " sends it, and so does ", h("code", {}, "reward --cost"), "."));
  showFrontier(view, unit);
}
