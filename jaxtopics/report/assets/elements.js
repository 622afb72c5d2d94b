"use strict";
// The data, topics' names, and the small elements that every tab uses. Text enters the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const topics = data.topics;
const numbers = topics.map((_, k) => k);
const names = topics.map(topic => topic.row.name);

// A sandboxed frame, or a browser's settings, may deny storage; names then last until the page is closed.
function withStorage(action) {
  try { action(localStorage, `jaxtopics-${data.key}`); } catch { /* see above */ }
}
withStorage((storage, key) => Object.assign(names, JSON.parse(storage.getItem(key))));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "topic") node.style.setProperty("--hue", (255 + 137.508 * value) % 360);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(3)) if (child != null && child !== false) node.append(child);
  return node;
}
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
function replace(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const count = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const fixed = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits).replace("-", "−"));
const points = change => `${change < 0 ? "" : "+"}${fixed(100 * change, 1)}`;
const largest = values => values.reduce((most, value) => Math.max(most, value ?? 0), 1e-9);
const sortedBy = (items, score) => [...items].sort((a, b) => score(b) - score(a));

const firstWords = (k, n = 4) => topics[k].orders[0].slice(0, n).map(word => topics[k].words[word]).join(", ");
const label = k => names[k] || firstWords(k);
const caption = k => [...(names[k] || topics[k].keyword)].slice(0, 14).join("");
const badge = k => h("span", { class: "badge", topic: k }, k);
const labelled = k => h("bdi", { class: "cut", "data-label": k }, label(k));
const note = (...text) => h("p", { class: "soft" }, text);
const card = (title, explanation, ...content) =>
  h("section", { class: "card" }, h("h3", {}, title), explanation && note(explanation), content);
const chip = (k, extra) =>
  h("button", { class: "chip", onclick: () => openTopic(k) },
    badge(k), labelled(k), extra && h("span", { class: "soft figure" }, extra));
const facts = pairs => pairs.filter(Boolean).map(([name, value, meaning]) =>
  h("div", { title: meaning }, h("dt", {}, name), h("dd", {}, value)));

// Each layer is [class, from, to], as shares of the width.
const track = (...layers) => h("span", { class: "track" }, layers.filter(Boolean).map(([kind, from, to]) =>
  h("i", { class: kind, style: { left: percent(Math.min(from, 1)), width: percent(Math.min(to, 1) - Math.min(from, 1)) } })));
const bar = (name, layers, figure, title) =>
  h("li", { title }, name, track(...layers), h("span", { class: "soft figure" }, figure));

function rename(k, name) {
  names[k] = name.trim();
  withStorage((storage, key) => storage.setItem(key, JSON.stringify(names)));
  for (const node of document.querySelectorAll(`[data-label="${k}"]`)) node.textContent = label(k);
  for (const node of document.querySelectorAll(`[data-caption="${k}"]`)) node.textContent = caption(k);
}

function downloadTopics() {
  const cell = value => (typeof value === "string"
    ? `"${value.replace(/^(?=\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"` : value ?? "");
  const rows = [Object.keys(topics[0].row), ...topics.map((topic, k) => Object.values({ ...topic.row, name: names[k] }))];
  const file = new Blob(rows.map(row => `${row.map(cell).join(",")}\n`), { type: "text/csv" });
  h("a", { href: URL.createObjectURL(file), download: "topics.csv" }).click();
}

// The place that an arrow, Home or End key asks for among `length` items, or null for another key.
function stepFor(event, place, length) {
  const target = { ArrowDown: place + 1, ArrowRight: place + 1, ArrowUp: place - 1, ArrowLeft: place - 1, Home: 0, End: length }[event.key];
  if (target === undefined || !length || event.altKey || event.metaKey) return null;
  event.preventDefault();
  return Math.max(0, Math.min(target, length - 1));
}
