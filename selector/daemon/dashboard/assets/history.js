// The "What changed?" section: traffic, grades and spend over time, and the changes beside them.

const PATTERNS = ["", "/", ".", "\\", "x", ""]; // so that no series is identified by its colour alone
const NAMED_SERIES = 5;
const MARKS = { arm: ["▲", "New arm"], change: ["◆", "Detected"], rest: ["●", "Rest"], settings: ["■", "By you"] };
const UNITS = [[604800, "week"], [86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];
const FIRST_ROWS = 8;

// The busiest arms and the sum of the rest, each with [sessions, grades, sum, dollars] for every bucket.
function seriesOf(course) {
  const filled = (rows) => {
    const buckets = Array.from({ length: course.buckets }, () => [0, 0, 0, 0]);
    for (const [place, ...figures] of rows) figures.forEach((figure, n) => (buckets[place][n] += figure));
    return buckets;
  };
  const arms = Object.entries(course.arms).sort(([, a], [, b]) => sum(b.map((row) => row[1])) - sum(a.map((row) => row[1])));
  // In the order of their names, so that colours do not swap as one overtakes another.
  const named = arms.slice(0, NAMED_SERIES).sort(([a], [b]) => a.localeCompare(b));
  const series = named.map(([name, rows], n) => ({ name, n, buckets: filled(rows) }));
  const rest = arms.slice(NAMED_SERIES);
  if (rest.length) {
    const name = rest.length === 1 ? rest[0][0] : `${rest.length} others`;
    series.push({ name, n: NAMED_SERIES, buckets: filled(rest.flatMap(([, rows]) => rows)) });
  }
  return [series, filled(arms.flatMap(([, rows]) => rows))];
}

function showCourse(view) {
  const { overview } = view;
  const course = overview[view.span];
  const [series, totals] = seriesOf(course);
  byId("span-field").hidden = overview.whole.width <= overview.week.width;
  byId("course-figure").hidden = !series.length;
  const marks = overview.marks.map((mark) => h("li", {}, when(mark.at), h("b", {}, MARKS[mark.kind].join(" ")), h("span", {}, mark.text)));
  const none = overview.status.sessions ? "Its grades came in a snapshot, which has no history." : "There has been no session yet.";
  show("marks", !series.length && quiet(view.span === "whole" ? none : "There was no session in this period."), marks.length > 0 && h("div", { class: "card" },
    h("h3", {}, "Changes"), h("ul", { class: "marks" }, marks.slice(0, FIRST_ROWS)),
    marks.length > FIRST_ROWS && fold("marks", "Earlier ones", h("ul", { class: "marks" }, marks.slice(FIRST_ROWS)))));
  if (!series.length) return;

  const [size, unit] = UNITS.find(([seconds]) => course.width >= seconds);
  const step = course.width === size ? `one ${unit}` : counted(course.width / size, unit);
  byId("course-note").textContent = `Each bar is ${step}, in UTC${view.context ? ", over all contexts" : ""}.`;
  show("legend", h("ul", { class: "legend" }, series.map(({ name, n }) => h("li", {}, h("span", { class: `swatch series${n}` }), name))));
  const at = (place) => (course.start + place * course.width) * 1000;
  const priced = totals.some((bucket) => bucket[3] > 0);
  const rows = totals.flatMap(([sessions, grades, total, spend], place) => (sessions || grades
    ? [[moment(at(place)), whole(sessions), grades ? grade(total / grades) : "–", priced ? dollars(spend) : "–"]] : []));
  const counts = overview.status.kind === "many-of" ? "Arms used" : "Sessions";
  show("course-table", fold("course", "As a table", table("Over time", ["From", counts, "Mean grade", "Spend"], rows.reverse())));
  plotCourse(series, totals, at, priced, overview.marks);
}

function plotCourse(series, totals, at, priced, allMarks) {
  const x = totals.map((_, place) => new Date(at(place + 0.5)).toISOString().slice(0, 23));
  const bars = (yaxis, height, said) => series.map(({ name, n, buckets }) => ({
    type: "bar", x, yaxis, width: at(0.92) - at(0), y: buckets.map(height), hoverinfo: "text",
    hovertext: buckets.map((bucket, place) => `${label(name)}<br>${moment(at(place))}<br>${said(bucket)}`),
    marker: {
      color: colour(`series${n}`), line: { width: 0 },
      pattern: { shape: PATTERNS[n], size: 6, solidity: 0.15, fillmode: "overlay", fgcolor: colour("card"), fgopacity: 0.7 },
    },
  }));
  const gradeLine = {
    x, yaxis: "y2", mode: "lines+markers", connectgaps: true, y: totals.map(([, grades, total]) => (grades ? total / grades : null)),
    line: { color: colour("text"), width: 1.5 }, marker: { size: 4 }, hovertemplate: "%{x}<br>mean grade %{y:.2f}<extra></extra>",
  };
  const marks = allMarks.filter((mark) => at(0) <= Date.parse(mark.at) && Date.parse(mark.at) <= at(1.2 * totals.length + 1));
  // At least this much of the scale shows, so that a wobble does not look like a fall.
  const means = gradeLine.y.filter((mean) => mean !== null);
  const gradeRange = means.length ? [Math.max(Math.min(...means) - 0.1, -0.03), Math.min(Math.max(...means) + 0.1, 1.03)] : [0, 1];
  const end = Math.max(at(totals.length), ...marks.map((mark) => Date.parse(mark.at)));
  const [top, middle] = priced ? [[0.58, 1], [0.29, 0.53]] : [[0.44, 1], [0, 0.38]];
  plot("course", "Share of traffic by arm, mean grade and spend over time. A table of the figures follows.", [
    ...bars("y", (bucket, place) => bucket[0] / (totals[place][0] || 1), (bucket) => counted(bucket[0], "session")),
    gradeLine,
    ...(priced ? bars("y3", (bucket) => bucket[3], (bucket) => dollars(bucket[3])) : []),
  ], {
    height: priced ? 500 : 380,
    barmode: "stack",
    hovermode: "closest",
    margin: { l: 8, r: 12, t: 22, b: 8 },
    xaxis: axis({ type: "date", range: [moment(at(0)), moment(end)], anchor: priced ? "y3" : "y2", showgrid: false, tickangle: 0, nticks: Math.floor(byId("course").clientWidth / 110) }),
    yaxis: axis({ domain: top, title: "Share of traffic", tickformat: ".0%", range: [0, 1] }),
    yaxis2: axis({ domain: middle, title: "Mean grade", nticks: 4, range: gradeRange }),
    yaxis3: axis({ domain: [0, 0.24], title: "Spend", tickprefix: "$", nticks: 4, visible: priced }),
    shapes: marks.map((mark) => ({
      type: "line", x0: moment(mark.at), x1: moment(mark.at), yref: "paper", y0: 0, y1: 1, line: { color: colour("text"), width: 1, dash: "dot" },
    })),
    annotations: marks.map((mark) => ({
      x: moment(mark.at), y: 1, yref: "paper", yanchor: "bottom", showarrow: false, text: MARKS[mark.kind][0],
      font: { color: colour("text") }, hovertext: label(clipped(mark.text, 90)),
    })),
  });
}
