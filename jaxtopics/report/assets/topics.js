// The first tab: the list of topics with its search, and the chosen topic in detail.

const orders = {
  Size: k => topics[k].row.size,
  Number: k => -k,
  Coherence: k => topics[k].row.coherence,
  ...(data.seeds && { Stability: k => topics[k].row.stability }),
  ...(data.time?.trend && { Rise: k => data.time.trend[k][0] }),
};
let chosen = sortedBy(numbers, orders.Size)[0], listed = numbers, foldedWords;

const fold = text => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

// The word itself, or else the commonest that starts with it, or else its longest stem.
function findWord(term) {
  foldedWords ??= data.search.words.map(fold);
  const wanted = fold(term);
  const places = [data.search.words.indexOf(term.toLowerCase()), foldedWords.indexOf(wanted),
    foldedWords.findIndex(word => word.startsWith(wanted)),
    ...[1, 2, 3, 4].map(cut => (wanted.length - cut > 3 ? foldedWords.indexOf(wanted.slice(0, -cut)) : -1))];
  return places.find(place => place >= 0);
}

// Each matching topic's mean share of the words' uses, and a sentence on what was matched.
function search(query) {
  const terms = query.split(/[\s,]+/).map(term => term.replace(/^#/, "")).filter(Boolean), phrase = findWord(terms.join("_"));
  const exact = terms.length > 1 && phrase !== undefined && data.search.words[phrase].includes("_");
  const found = exact ? [phrase] : terms.map(findWord).filter(place => place !== undefined), shares = new Map();
  for (const pairs of found.map(place => data.search.topics[place])) {
    for (let i = 0; i < pairs.length; i += 2) shares.set(pairs[i], (shares.get(pairs[i]) ?? 0) + pairs[i + 1] / 100 / found.length);
  }
  for (const k of numbers) if (fold(names[k]).includes(fold(query)) && !shares.has(k)) shares.set(k, null);
  const words = found.map(place => `“${data.search.words[place]}”`).join(" and ");
  const missing = shares.size ? "Topics with that name." : "No name or indexed word matches. Stop words and rare words are left out.";
  const others = sortedBy(shares.keys(), k => shares.get(k)).filter(k => k >= topics.length);
  const owners = others.map(k => `${data.search.others[k - topics.length]} ${percent(shares.get(k), 0)}`).join(", ");
  for (const k of others) shares.delete(k);
  const inTopics = `Each topic’s share of the uses of ${words}.`;
  return [shares, owners ? `Uses of ${words}: ${owners}.${shares.size ? " The topics below have the rest." : ""}` : found.length ? inTopics : missing];
}

const searchBox = h("input", {
  class: "control", type: "search", placeholder: "Search words", "aria-label": "Search for a word", dir: "auto", oninput: searchAgain,
});
const sorter = h("select", { class: "control", "aria-label": "Sort topics by", onchange: sortAgain },
  Object.keys(orders).map(name => h("option", { value: name }, `By ${name.toLowerCase()}`)));
const searchNote = h("p", { class: "soft", role: "status" });
const list = h("ul", {
  class: "topic-list", role: "listbox", tabindex: 0, "aria-label": "Topics",
  onkeydown: event => choose(listed[stepFor(event, listed.indexOf(chosen), listed.length)] ?? chosen),
});

function searchAgain() {
  drawList();
  if (searchBox.value.trim() && listed.length) choose(listed[0]);
}

function sortAgain() {
  searchBox.value = "";
  drawList();
  choose(listed[0]);
}

function drawList() {
  const query = searchBox.value.trim(), [shares, message] = query ? search(query) : [null, ""];
  const value = shares ? k => shares.get(k) : orders[sorter.value === "Number" ? "Size" : sorter.value];
  const spell = shares ? share => (share == null ? "name" : percent(share, 0))
    : { Coherence: fixed, Stability: fixed, Rise: points }[sorter.value] ?? percent;
  listed = shares ? sortedBy(shares.keys(), k => value(k) ?? 2) : sortedBy(numbers, orders[sorter.value]);
  const top = shares ? 1 : largest(listed.map(value));
  searchNote.textContent = message;
  replace(list, listed.map(k =>
    h("li", { id: `topic-${k}`, role: "option", topic: k, "aria-selected": k === chosen, onclick: () => choose(k) },
      badge(k), labelled(k), h("span", { class: "soft figure" }, spell(value(k))), track(["", 0, Math.max(value(k), 0) / top]))));
  circles.forEach((circle, k) => circle.classList.toggle("dim", shares !== null && !shares.has(k)));
  markChosen();
}

const SIDE = 440, links = svg("g");
const circles = topics.map(({ circle: [x, y, radius] }, k) =>
  svg("g", { topic: k, transform: `translate(${SIDE * x} ${SIDE * y})`, onclick: () => choose(k) },
    svg("title", { "data-label": k }, label(k)),
    svg("circle", { r: SIDE * radius }),
    SIDE * radius > 5.5 && svg("text", { class: "number" }, k),
    topics.length <= 64 && svg("text", { class: "word", "data-caption": k, y: SIDE * radius + 10 }, caption(k))));
const map = svg("svg", { class: "map", viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": "Map of the topics" }, links, circles);

const slider = h("input", {
  type: "range", min: 0, max: topics[0].orders.length - 1, value: 3, oninput: drawWords,
  "aria-label": "Rank words from frequent to distinctive",
});
const wordList = h("ol", { class: "bars", id: "words" });

function drawWords() {
  const { words, probability, share, orders } = topics[chosen], order = orders[slider.value];
  const top = largest(order.map(i => probability[i]));
  const lookUp = word => { searchBox.value = word; drawList(); list.focus(); };
  replace(wordList, order.map(i =>
    bar(h("button", { class: "term cut", onclick: () => lookUp(words[i]) }, words[i]),
      [["behind", 0, probability[i] / top], ["", 0, (share[i] * probability[i]) / top]], percent(probability[i], 2),
      `${percent(probability[i], 2)} of this topic’s tokens. This topic has ${percent(share[i], 0)} of the word’s uses.`)));
}

function example({ id, about, mix, runs }) {
  const passage = h("p", { class: "passage", dir: "auto" }, runs[0]);
  for (let i = 1; i < runs.length; i += 3) {
    const k = runs[i + 1];
    const attributes = { topic: k, class: k === chosen ? "own" : null, title: `Topic ${k}: ${label(k)}`, onclick: () => openTopic(k) };
    passage.append(h("mark", attributes, runs[i]), runs[i + 2]);
  }
  return h("article", { class: "example" }, passage,
    h("div", { class: "row wrap apart" },
      h("div", { class: "row wrap" }, mix.map(([k, share]) => chip(k, percent(share, 0)))),
      note([...about, `id ${id}`].map((part, i) => [i > 0 && " · ", h("bdi", {}, part)]))));
}

function trendInWords(k) {
  const [change, low, high] = data.time.trend[k];
  return `${points(change)} points from ${data.time.labels[0]} to ${data.time.labels.at(-1)} (${points(low)} to ${points(high)})`;
}

const heading = h("section", { class: "card heading" }), nearest = h("div", { class: "row wrap nearest" }), rest = h("div", { class: "stack" });
const detail = h("div", { class: "stack", id: "detail" }, heading,
  h("div", { class: "pair" },
    card("Words", "Length is weight. The solid part is this topic’s share of the word.",
      h("label", { class: "row slider soft" }, "Frequent", slider, "Distinctive"), wordList, nearest),
    card("Map", "Neighbours have similar words. Area is size.", map)),
  rest);

function drawDetail() {
  const k = chosen, { row, neighbours, examples, circle } = topics[k], time = data.time;
  fill(detail, { topic: k }, []);
  replace(heading,
    h("div", { class: "row wrap" }, badge(k),
      h("input", {
        class: "name", value: names[k], placeholder: firstWords(k, 5), dir: "auto", maxlength: 200, title: "Type to name this topic",
        "aria-label": `Name of topic ${k}`, oninput: event => rename(k, event.target.value),
      }),
      h("button", { class: "control", onclick: () => heading.querySelector("input").select() }, "Rename"),
      h("button", { class: "control", onclick: downloadTopics, title: "With your names, for --names" }, "Save topics.csv")),
    h("dl", { class: "facts" }, facts([
      ["of all tokens", percent(row.size)],
      ["coherence", fixed(row.coherence), "NPMI of the ten top words, from −1 to 1. Above 0, they occur together more than by chance."],
      data.seeds && [`stability over ${data.seeds} seeds`, fixed(row.stability), "1 if every seed found just this topic."],
      time && [`peak ${time.period}`, time.peak[k]],
      time?.trend && [time.direction[k], h("span", { class: time.direction[k] }, `${points(time.trend[k][0])} points`), trendInWords(k)],
    ])));
  drawWords();
  replace(nearest, neighbours.length > 0 && note("Nearest:"), neighbours.map(other => chip(other)));
  replace(links, neighbours.map(other => topics[other].circle).map(([x, y]) =>
    svg("line", { x1: SIDE * circle[0], y1: SIDE * circle[1], x2: SIDE * x, y2: SIDE * y })));
  circles.forEach((node, other) => node.classList.toggle("chosen", other === k));
  replace(rest,
    time && card("Over time", `Mean share of a document by ${time.period}, with its 95% interval. ${time.assumption}`, lineChart(timeSeries(time, k), "Prevalence over time")),
    data.groups && card("By group", `Mean share of a document. The line is its 95% interval. ${data.groups.assumption}`, groupBars(k)),
    card("Typical documents", "This topic’s words are highlighted. Others are underlined in their own topic’s colour.",
      examples.length ? examples.map(example) : note("No document uses this topic.")));
}

function choose(k) {
  if (k === chosen) return;
  chosen = k;
  if (!listed.includes(k)) {
    searchBox.value = "";
    drawList();
  }
  markChosen();
  drawDetail();
}

function markChosen() {
  for (const item of list.children) item.setAttribute("aria-selected", item.id === `topic-${chosen}`);
  const item = list.children[listed.indexOf(chosen)];
  list.setAttribute("aria-activedescendant", item?.id ?? "");
  if (item) list.scrollTop = Math.min(Math.max(list.scrollTop, item.offsetTop + item.offsetHeight + 6 - list.clientHeight), item.offsetTop - 6);
}

// From a link anywhere in the page. The link may be gone afterwards, so the focus moves to the list.
function openTopic(k) {
  showTab(0);
  choose(k);
  list.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function topicsTab() {
  drawList();
  drawDetail();
  return h("div", { class: "explorer" },
    h("aside", { class: "card sidebar" }, h("div", { class: "tools" }, searchBox, sorter, searchNote), list), detail);
}
