// The other tabs, each built when it is first shown, and the page's start.

const intro = (title, ...text) => h("div", {}, h("h2", {}, title), note(text));
const scrolling = (name, table) => h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name }, table);
const part = (table, kind) =>
  table.total > table.labels.length && ` The ${table.labels.length} largest of ${count(table.total)} ${kind}s are drawn; the CSV file has all.`;

function timeTab() {
  const time = data.time;
  const tile = k => h("button", { class: "card tile", topic: k, onclick: () => openTopic(k), title: time.trend && trendInWords(k) },
    h("span", { class: "row" }, badge(k), labelled(k)),
    h("span", { class: "row apart soft" }, `Peak ${time.peak[k]}`,
      time.trend && h("span", { class: `figure ${time.direction[k]}` }, `${points(time.trend[k][0])} points`)),
    sparkline(time, k));
  const section = (title, direction, score) => {
    const members = sortedBy(numbers.filter(k => (time.direction?.[k] ?? "no clear trend") === direction), score);
    return members.length > 0 && [h("h3", {}, `${title} (${members.length})`), h("div", { class: "tiles" }, members.map(tile))];
  };
  return h("div", { class: "stack" },
    intro(`Topics by ${time.period}, ${time.labels[0]} to ${time.labels.at(-1)}`,
      "A topic is rising or falling if the interval of its straight-line change, in percentage points, excludes zero. ",
      `These intervals hold for all the topics at once, 95 times in 100. ${time.assumption} Each chart has its own scale.`, part(time, time.period)),
    section("Rising", "rising", orders.Rise), section("Falling", "falling", k => -orders.Rise(k)),
    section("No clear trend", "no clear trend", orders.Size));
}

function groupsTab() {
  const groups = data.groups, total = groups.documents.reduce((sum, n) => sum + n), body = h("tbody");
  const overall = groups.mean.map(means => means.reduce((sum, mean, i) => sum + (mean * groups.documents[i]) / total, 1e-9));
  const cell = (k, i) => {
    const lift = Math.max(-1, Math.min(Math.log2(groups.mean[k][i] / overall[k] + 1e-9) / 2, 1));
    const background = `oklch(0.66 0.15 ${lift > 0 ? 255 : 55} / ${(lift > 0 ? 0.75 : -0.25) * lift})`;
    return h("td", { style: { background }, title: describe(groups, k, i) }, (100 * groups.mean[k][i]).toFixed(1));
  };
  const drawRows = score => replace(body, sortedBy(numbers, score).map(k =>
    h("tr", {}, h("th", { scope: "row" }, chip(k)), groups.labels.map((_, i) => cell(k, i)))));
  drawRows(orders.Size);
  const head = h("tr", {}, h("th", {}, ""), groups.labels.map((name, i) =>
    h("th", { scope: "col" }, h("button", { title: `${name}: ${counted(groups.documents[i], "document")}`, onclick: () => drawRows(k => groups.mean[k][i] - overall[k]) },
      h("span", { class: "cut" }, name)))));
  return h("div", { class: "stack" },
    intro("Topics by group", "Mean share of a document, in per cent. Blue is above the topic’s mean and orange below. ",
      "Choose a group to put its own topics first.", part(groups, "group")),
    h("div", { class: "card" }, scrolling("Topics by group",
      h("table", { class: groups.labels.length > 8 ? "heat upright" : "heat" }, h("thead", {}, head), body))));
}

function viewCard({ title, detail, lists, topic }, place, time) {
  const figure = weight => lists.length > 3 ? "" : percent(weight);  // more lists leave no room
  const wordBars = ([name, words]) => h("div", {}, h("h4", {}, name), words.length ? h("ol", { class: "bars brief" }, words.map(([word, weight]) =>
    bar(h("bdi", { class: "cut" }, word), [["behind", 0, weight / largest(words.map(pair => pair[1]))]], figure(weight), `${word}: ${percent(weight, 2)}`))) : note("None"));
  const box = card(topic == null ? title : [title, " ", chip(topic)], detail, h("div", { class: "lists" }, lists.map(wordBars)),
    time && [sparkline(time, place), note(`${time.labels[0]} to ${time.labels.at(-1)}. Peak ${time.peak[place]}.`)]);
  return fill(box, { topic: topic ?? place }, []);
}

// A card with children, as a branch of a tree. A word's size follows its weight, and a branch keeps one colour.
function branch({ detail, lists, topic, children }, hue) {
  const words = lists.flatMap(([, pairs]) => pairs), most = largest(words.map(pair => pair[1]));
  const below = children.length > 0 && h("ul", {}, children.map(child => branch(child, hue ?? child.topic)));
  const toggle = below && h("button", {
    class: "control", "aria-expanded": true, "aria-label": `Topics below topic ${topic}`,
    onclick() {
      below.hidden = !below.hidden;
      replace(fill(toggle, { "aria-expanded": !below.hidden }, []), below.hidden ? `+${children.length}` : "−");
    },
  }, "−");
  return h("li", { topic: hue ?? topic },
    h("div", { class: "card node" },
      h("div", { class: "row apart" }, chip(topic), toggle),
      h("p", { class: "cloud" }, words.map(([word, weight]) =>
        [h("bdi", { style: { fontSize: `${12 + 4 * weight / most}px` }, title: percent(weight, 2) }, word), " "])),
      note(detail)),
    below);
}

const viewTab = view => h("div", { class: "stack" }, intro(view.title, view.explanation),
  view.cards.some(each => each.children.length)
    ? h("ul", { class: "tree" }, view.cards.map(each => branch(each)))
    : h("div", { class: view.cards.every(each => each.lists.length < 2) ? "cards narrow" : "cards" },
      view.cards.map((each, place) => viewCard(each, place, view.time))));

function convergence({ name, steps, values, seconds, stop }) {
  const endings = { converged: "It converged", max_steps: "It reached its limit", callback: "It was stopped", interrupted: "It was interrupted" };
  const known = values.filter(value => value != null), range = [Math.min(...known), Math.max(...known)];
  return known.length > 0 && card("Convergence", `The ${name} per token at each step. ${endings[stop] ?? "It ended"} after ${counted(steps.at(-1), "step")}, in ${count(seconds, 1)} s.`,
    lineChart({
      xs: steps, labels: steps.map(String), values: values.map(value => value ?? range[0]), range, start: steps.length - 1,
      tick: value => count(value, 3).replace("-", "−"), describe: i => `Step ${steps[i]}: ${fixed(values[i], 4)}`,
    }, "Convergence"));
}

function modelTab() {
  const held = data.heldOut, columns = ["size", "coherence", ...(data.seeds ? ["stability"] : [])];
  return h("div", { class: "pair" },
    h("div", { class: "stack" },
      data.history && convergence(data.history),
      card("Held-out perplexity", held
        ? `Measured on ${counted(held.documents, "document")} that the model did not train on: half of each one’s tokens give its topics, and the other ${count(held.tokens)} are predicted. Lower is better; a blind guess scores ${count(data.words)}.`
        : "Not measured, because no documents were held out of training.",
        held && h("h2", {}, perplexity)),
      card("Settings", "What it takes to repeat this fit.", data.command && h("pre", {}, data.command),
        h("dl", { class: "settings" }, data.settings.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])))),
    card("Each topic",
      ["Coherence is the NPMI of the ten top words in these documents, from −1 to 1. ", data.seeds
        ? `Stability is the mean overlap, from 0 to 1, with the matching topic of ${counted(data.seeds - 1, "other seed")}.`
        : "For stability, fit several seeds, as with --seeds 3."],
      scrolling("Each topic", h("table", {},
        h("thead", {}, h("tr", {}, h("th", {}, "topic"), columns.map(name => h("th", { class: "figure" }, name)))),
        h("tbody", {}, sortedBy(numbers, orders.Coherence).map(k => h("tr", {}, h("th", { scope: "row" }, chip(k)),
          columns.map(name => h("td", { class: "figure" }, (name === "size" ? percent : fixed)(topics[k].row[name]))))))))));
}

const perplexity = data.heldOut && (data.heldOut.perplexity == null ? "∞" : count(data.heldOut.perplexity));
const tabs = [
  ["Topics", topicsTab], data.time && ["Over time", timeTab], data.groups && ["By group", groupsTab],
  ...data.views.map(view => [view.title, () => viewTab(view)]), ["Model", modelTab],
].filter(Boolean).map(([title, build], place, all) => ({
  build,
  panel: h("div", { id: `panel-${place}`, role: "tabpanel", "aria-labelledby": `tab-${place}` }),
  button: h("button", {
    id: `tab-${place}`, role: "tab", "aria-controls": `panel-${place}`, onclick: () => showTab(place),
    onkeydown(event) {
      const next = stepFor(event, place, all.length);
      if (next !== null) showTab(next).focus();
    },
  }, title),
}));

function showTab(place) {
  tabs.forEach(({ button, panel }, other) => {
    fill(button, { "aria-selected": other === place, tabindex: other === place ? 0 : -1 }, []);
    panel.hidden = other !== place;
  });
  const { button, panel, build } = tabs[place];
  if (!panel.firstChild) panel.append(build());
  return button;
}

replace(document.getElementById("facts"), facts([
  [data.empty ? `documents, ${count(data.empty)} empty` : "documents", count(data.documents)],
  [`topics, ${data.model}`, count(topics.length)], ["words", count(data.words)], ["tokens", count(data.tokens)],
  data.heldOut && ["held-out perplexity", perplexity],
]));
document.getElementById("tabs").before(...data.cautions.map(text => h("p", { class: "caution", role: "note" }, text)));
replace(document.getElementById("tabs"), tabs.map(tab => tab.button));
replace(document.getElementById("main"), tabs.map(tab => tab.panel));
showTab(0);
