// The list of recent decisions.

// As precise as the sentences beside it, so that an arm has one chance and not two.
const chanceOfPick = (probability) => `${(100 * probability).toFixed(1)}%`;

function decisionRow({ session, summary }, isLatest) {
  const { decision, events, standing, id } = session;
  const grades = standing === "graded" && Object.values(events.findLast((event) => event.type === "graded").details.grades);
  const probabilities = Object.entries(decision.probabilities).sort(([, a], [, b]) => b - a);
  const context = Object.entries(decision.context).map((pair) => pair.join("=")).join(", ");
  const line = h("span", { class: "decision" },
    when(events.findLast((event) => event.type === "selected").at),
    h("span", { class: "name" }, decision.arms.join(", "), decision.forced && badge("forced"), decision.rung && badge(`rung ${decision.rung}`)),
    h("span", { class: "quiet" }, context),
    grades ? h("b", {}, grade(sum(grades) / grades.length)) : badge(standing, standing === "pending" ? "" : "warn"));
  const rows = [
    ...probabilities.filter(([arm], n) => n < 5 || decision.arms.includes(arm)).map(([arm, probability]) => [arm, chanceOfPick(probability)]),
    ...Object.entries(session.left_out).slice(0, 5),
  ];
  return fold(`decision ${id}`, line, h("div", { class: "story" },
    h("div", {}, !isLatest && quiet("This is no longer among the latest decisions, so it is not updated."),
      summary.map((sentence) => h("p", {}, sentence)),
      events.map((event) => quiet(when(event.at), ` ${event.type}: ${event.summary}`)), quiet("Session ", h("code", {}, id))),
    table(`Chances of ${id}`, ["Arm", "Chance"], rows)));
}

// The list goes on around a decision that is open, which stays in sight until it is closed.
function showDecisions({ overview, context, bandit }) {
  const part = byId("decisions");
  const keyOf = ({ session }) => `decision ${session.id}`;
  const openKeys = (selector) => new Set([...part.querySelectorAll(selector)].map((each) => each.dataset.key));
  const [open, openOnTop] = [openKeys("details[open]"), openKeys(".card > details[open]")];
  const latest = new Set(overview.decisions.map(keyOf));
  const held = part.bandit === bandit ? part.listed.filter((each) => open.has(keyOf(each)) && !latest.has(keyOf(each))) : [];
  const listed = [...overview.decisions, ...held]
    .filter(({ session }) => !context || session.decision.context[context.key] === context.value);
  Object.assign(part, { bandit, listed });
  const isOnTop = (each, n) => n < FIRST_ROWS || openOnTop.has(keyOf(each));
  const row = (each) => decisionRow(each, latest.has(keyOf(each)));
  const earlier = listed.filter((each, n) => !isOnTop(each, n));
  show("decisions", h("div", { class: "card" }, h("h3", {}, "Recent decisions"),
    !listed.length && quiet(context ? "None of the latest was in this context." : "Nothing has been picked yet."),
    listed.filter(isOnTop).map(row), earlier.length > 0 && fold("decisions", "Earlier ones", earlier.map(row))));
}
