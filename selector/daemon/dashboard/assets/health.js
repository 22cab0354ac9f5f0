// The "Is anything wrong?" section: audit findings, the plateau state, and paused arms.

const PHASES = {
  learning: ["Learning", "plain"],
  converged: ["Converged", "good"],
  plateau: ["Plateau", "warn"],
  declining: ["Declining", "bad"],
};
const FIRST_NOTICES = 5;
const SIGNS = { good: "✓", plain: "…", warn: "!", bad: "✕" };

function notice(tone, title, ...content) {
  return h("div", { class: `notice ${tone}` },
    h("span", { class: "sign", "aria-hidden": true }, SIGNS[tone]), h("div", {}, h("h3", {}, title), content));
}

function findingNotice(finding, view) {
  const fault = finding.severity === "fault";
  const subject = finding.arm ?? finding.harness;
  const title = `${fault ? "Fault" : "Note"}: ${finding.check.replaceAll("-", " ")}${subject ? ` on ${subject}` : ""}`;
  return notice(fault ? "bad" : "warn", title, h("p", {}, finding.message), fix(finding.fix, view));
}

// Whether a session could go to the arm now, in some context.
function canRun(name, status) {
  const arm = status.arms[name];
  return !status.stopped && arm.state === "active" && !arm.resting && !arm.barred;
}

function plateauNotice(plateau, view) {
  const { status } = view.overview;
  const [title, tone] = PHASES[plateau.state];
  const targets = plateau.targets.filter((name) => canRun(name, status));
  const action = targets.length > 0 && (plateau.exploring
    ? h("p", {}, `Automatic exploration will try ${counted(targets.length, "arm")}.`)
    : fix(`selector explore ${shellWord(targets[0])}`, view));
  return notice(status.stopped && tone === "good" ? "plain" : tone, title, h("p", {}, plateau.evidence), action);
}

function stoppedNotice(why, where = "") {
  return notice("bad", `No session can start${where}`, h("p", {}, capitalised(why)));
}

function restNotice(rest, view) {
  const who = rest.kind === "arm" ? rest.name : `The ${rest.kind} ${rest.name}`;
  const how = rest.until ? ["Until ", when(rest.until), " UTC"] : "It gets one probe at a time";
  return notice("warn", `${who} is resting`, h("p", {}, how, ` (${rest.reason}).`),
    fix(`selector arms unblock ${shellWord(rest.name)}`, view));
}

function showHealth(view) {
  const { report, plateau, status, warnings } = view.overview;
  const allWarnings = [...warnings, ...status.warnings];
  const notices = [
    ...(status.stopped ? [stoppedNotice(status.stopped)] : []),
    ...report.findings.map((finding) => findingNotice(finding, view)),
    ...allWarnings.map((text) => notice("warn", "Warning", h("p", {}, withAddresses(text, view)))),
    ...status.resting.map((rest) => restNotice(rest, view)),
  ];
  const sound = !report.findings.length && !status.stopped && notice("good", "The audit finds nothing",
    h("p", {}, `${counted(status.sessions, "session")} graded, ${whole(status.pending)} pending.`));
  const silenced = report.silenced.map(({ finding, reason, until }) =>
    quiet(`Silenced until ${moment(until)}: ${finding.check}${finding.arm ? ` on ${finding.arm}` : ""} (${reason}).`));
  const later = notices.slice(FIRST_NOTICES);
  show("health",
    h("div", { class: "notices" }, sound, notices.slice(0, FIRST_NOTICES), plateauNotice(plateau, view)),
    later.length > 0 && fold("notices", `${later.length} more`, h("div", { class: "notices" }, later)),
    silenced);
}

function showSummary(view) {
  const { summary } = view.overview;
  byId("summary-section").hidden = !summary; // an older daemon sends none
  if (!summary) return;
  const statements = (topic) => summary.lines.filter((line) => line.topic === topic)
    .map((line) => h("dd", {}, line.text, line.command && fix(line.command, view)));
  const topics = [...new Set(summary.lines.map((line) => line.topic))];
  show("summary", h("dl", { class: "card summary" }, topics.map((topic) => [h("dt", {}, capitalised(topic)), statements(topic)])),
    summary.warnings.map((warning) => quiet(capitalised(withAddresses(warning, view)))));
}
