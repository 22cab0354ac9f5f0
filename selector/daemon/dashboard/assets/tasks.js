// The "How are tasks going?" section: today's ladder, and where recent tasks ended on theirs.

function ladderCard(plan, view) {
  if (!plan) {
    // A limit or the cap on a task's cost can leave no arm here, while sessions still start elsewhere.
    return h("div", { class: "card" }, h("h3", {}, "Today's ladder"), quiet(`No task can start${inContext(view) || " without a context"} now.`));
  }
  const step = ({ arm, chance, cost }, n) => h("li", {},
    h("small", {}, n ? `Rung ${n + 1}, if that fails` : "Rung 1"),
    h("b", { class: "name" }, arm),
    h("span", {}, `Solves ${percent(chance)}${n ? " of the rest" : ""}${cost === null ? "" : `, for ${dollars(cost)}`}`));
  const others = view.context ? [] : view.overview.status.ladders.filter((each) => Object.keys(each.context).length);
  const rows = others.map(({ context, plan: own }) => [
    [h("span", { class: "name" }, Object.entries(context).map((pair) => pair.join(" = ")).join(", "),
      h("small", {}, own.steps.map((each) => each.arm).join(" → ")))],
    percent(own.chance), own.cost === null ? "–" : dollars(own.cost),
  ]);
  return h("div", { class: "card" },
    h("h3", {}, `Today's ladder${inContext(view)} `,
      h("small", {}, `Expected to solve ${percent(plan.chance)} of tasks${plan.cost === null ? "" : `, for about ${dollars(plan.cost)} each`}.`)),
    h("ol", { class: "ladder" }, plan.steps.map(step)),
    rows.length > 0 && fold("ladders", "In each busy context", table("Ladders by context", ["Ladder", "Solves", "Cost"], rows, "frontier")));
}

function endingsCard(rungs, view) {
  const title = `Where tasks end${inContext(view)} `;
  if (!rungs.length) return h("div", { class: "card" }, h("h3", {}, title), quiet("None of the recent grades is of a whole task."));
  const total = (field) => sum(rungs.map((rung) => rung[field]));
  const [tasks, attempts] = [rungs[0].tasks, total("tasks")];
  const ending = (name, note, count) => [h("span", { class: "name" }, name, h("small", {}, note)), whole(count), [percent(count / tasks), meter(count / tasks)]];
  const rows = rungs.map((rung) => {
    const [[arm, count]] = Object.entries(rung.arms).sort(([, a], [, b]) => b - a);
    return ending(`Solved on rung ${rung.rung}`, `${counted(rung.tasks, "attempt")}, ${whole(count)} by ${arm}`, rung.solved);
  });
  const stops = rungs.filter((rung) => rung.unsolved).map((rung) => `${whole(rung.unsolved)} after rung ${rung.rung}`);
  rows.push(ending("Unsolved, or still under way", stops.join(", "), total("unsolved")));
  const cost = total("uncosted") < attempts && [
    ` Their graded attempts cost ${dollars(total("spend") / tasks)} a task`,
    total("spend_estimated") > 0 && `, of which ${dollars(total("spend_estimated") / tasks)} is estimated`,
    total("uncosted") > 0 && `, not counting ${whole(total("uncosted"))} with no cost`,
    ".",
  ];
  return h("div", { class: "card" },
    h("h3", {}, title, h("small", {}, `Of the last ${counted(tasks, "task")}, ${percent(total("solved") / tasks)} were solved.`, cost)),
    table("Where tasks end", ["Ending", "Tasks", "Share"], rows, "endings"));
}

function showTasks(view) {
  const { tasks } = view.context ?? view.overview;
  byId("tasks-section").hidden = !tasks;
  show("tasks", tasks && [ladderCard(tasks.ladders.at(-1), view), endingsCard(tasks.rungs, view)]);
}
