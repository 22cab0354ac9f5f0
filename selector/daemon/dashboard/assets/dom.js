"use strict";
// DOM and formatting helpers. Text is only inserted as text nodes, so no name can become markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.addEventListener("click", value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Replaces a part only if it changed, and keeps what the reader had open, focused or scrolled in it.
function show(id, ...children) {
  const part = byId(id);
  const fresh = h("div", {}, children);
  if (part.drawn === fresh.innerHTML) return;
  part.drawn = fresh.innerHTML;
  const keyed = (root) => new Map([...root.querySelectorAll("[data-key]")].map((each) => [each.dataset.key, each]));
  const old = [...keyed(part)].map(([key, each]) => [key, each.open, each.scrollLeft, each === document.activeElement]);
  part.replaceChildren(...fresh.childNodes);
  const now = keyed(part);
  for (const [key, open, scrolled, focused] of old) {
    const each = now.get(key);
    if (!each) continue;
    if (open) each.open = true;
    if (scrolled) each.scrollLeft = scrolled;
    if (focused) each.focus({ preventScroll: true });
  }
}

function fold(key, summary, ...content) {
  return h("details", { "data-key": key }, h("summary", { "data-key": `${key} summary` }, summary), content);
}

function table(label, headers, rows, kind = "") {
  const head = h("tr", {}, headers.map((text) => h("th", { scope: "col" }, text)));
  const body = rows.map(([first, ...rest]) =>
    h("tr", {}, h("th", { scope: "row" }, first), rest.map((cell) => (cell instanceof HTMLTableCellElement ? cell : h("td", {}, cell)))));
  return h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label, "data-key": label },
    h("table", { class: kind }, h("thead", {}, head), h("tbody", {}, body)));
}

// A narrow column then breaks an arm's name after its harness, and not in the middle of a word.
const breakable = (name) => name.split(/(?<=:)/).map((part, n) => [n > 0 && h("wbr"), part]);
const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
const quiet = (...text) => h("p", { class: "quiet" }, text);
const whole = (value) => Math.round(value).toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const grade = (value) => value.toFixed(2);
const sum = (values) => values.reduce((total, value) => total + value, 0);

function percent(probability) {
  if (probability > 0 && probability < 0.005) return "<1%";
  return probability < 1 && probability >= 0.995 ? ">99%" : `${Math.round(probability * 100)}%`;
}

function dollars(amount) {
  const digits = amount >= 1000 ? 0 : amount > 0 && amount < 0.01 ? 4 : 2;
  return `$${amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

const contextLabel = ({ key, value }) => `${key} = ${value}`;
const inContext = ({ context }) => (context ? ` in ${contextLabel(context)}` : "");

const moment = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const when = (time) => h("time", { datetime: time }, moment(time));
