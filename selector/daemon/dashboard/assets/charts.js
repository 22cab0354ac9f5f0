// Plotly charts in the page's colours.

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
