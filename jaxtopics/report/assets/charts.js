// Line charts, and prevalence drawn with them.

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
for (const { time } of [data, ...data.views].filter(({ time }) => time?.period === "month")) {
  for (const key of ["labels", "peak"]) time[key] = time[key].map(month => `${MONTHS[month.slice(-2) - 1]} ${month.slice(0, -3)}`);
}

function scale([from, to], [start, end]) {
  return value => (to === from ? (start + end) / 2 : start + ((value - from) / (to - from)) * (end - start));
}

function roundTicks(low, high) {
  const rough = (high - low || 1) / 4, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough), first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

function curves({ xs, values, low, high }, x, y, top) {
  const at = (value, i) => `${x(xs[i]).toFixed(1)},${y(Math.min(value ?? values[i], top)).toFixed(1)}`;
  return [
    low && svg("polygon", { class: "band", points: [...high.map(at), ...low.map(at).reverse()].join(" ") }),
    svg("polyline", { class: "curve", points: values.map(at).join(" ") }),
  ];
}

// The pointer or the arrow keys move a cursor, whose point `series.describe` puts into words.
function lineChart(series, title) {
  const { xs, values, labels } = series, height = 190, ticks = roundTicks(...series.range), top = ticks.at(-1);
  const readout = h("p", { class: "soft", "aria-live": "polite" }), cursor = svg("circle", { class: "cursor", r: 4 });
  const y = scale([ticks[0], top], [height - 24, 8]);
  let x, place = series.start;
  function moveTo(next) {
    place = next ?? place;
    fill(cursor, { cx: x(xs[place]), cy: y(Math.min(values[place], top)) }, []);
    readout.textContent = series.describe(place);
  }
  const chart = svg("svg", {
    class: "chart", height, tabindex: 0, role: "img", "aria-label": `${title}. Arrow keys read the values.`,
    onkeydown: event => moveTo(stepFor(event, place, xs.length)),
    onpointermove(event) {
      const gaps = xs.map(value => Math.abs(x(value) - event.clientX + chart.getBoundingClientRect().left));
      moveTo(gaps.indexOf(Math.min(...gaps)));
    },
  });
  function draw(width) {
    const room = 7 * labels.at(-1).length;
    x = scale([xs[0], xs.at(-1)], [46, width - room / 2 - 4]);
    let last = -Infinity;
    replace(chart,
      ticks.map(tick => [
        svg("line", { class: "grid", x1: 46, x2: x(xs.at(-1)), y1: y(tick), y2: y(tick) }),
        svg("text", { x: 40, y: y(tick) + 4, "text-anchor": "end" }, series.tick(tick)),
      ]),
      xs.map((value, i) => x(value) - last > room + 36
        && svg("text", { x: (last = x(value)), y: height - 6, "text-anchor": "middle" }, labels[i])),
      curves(series, x, y, top), cursor);
    moveTo(place);
  }
  draw(600);
  const box = h("div", {}, chart, readout);
  new ResizeObserver(([{ contentRect }]) => contentRect.width && draw(contentRect.width)).observe(box);
  return box;
}

// Wide intervals of thin periods or groups would otherwise flatten the rest.
function ceiling(table, k) {
  const filled = values => largest(values.filter((_, i) => table.wellFilled[i]));
  return Math.min(Math.max(filled(table.high[k]), filled(table.mean[k])), 1.3 * filled(table.mean[k]));
}

function describe(table, k, i) {
  const interval = table.low[k][i] == null ? "" : ` (${percent(table.low[k][i])} to ${percent(table.high[k][i])})`;
  return `${table.labels[i]}: ${percent(table.mean[k][i])}${interval} of ${counted(table.documents[i], "document")}`;
}

function timeSeries(time, k) {
  return {
    xs: time.starts, labels: time.labels, values: time.mean[k], low: time.low[k], high: time.high[k],
    range: [0, ceiling(time, k)], start: Math.max(time.labels.indexOf(time.peak[k]), 0),
    tick: share => `${count(100 * share, 2)}%`, describe: i => describe(time, k, i),
  };
}

function sparkline(time, k) {
  const series = timeSeries(time, k), top = series.range[1];
  return svg("svg", { class: "chart spark", viewBox: "0 0 240 54", preserveAspectRatio: "none", "aria-hidden": true },
    curves(series, scale([series.xs[0], series.xs.at(-1)], [1, 239]), scale([0, top], [52, 2]), top));
}

function groupBars(k) {
  const groups = data.groups, top = ceiling(groups, k);
  return h("ol", { class: "bars columns" }, sortedBy(groups.labels.keys(), i => groups.mean[k][i]).map(i =>
    bar(h("bdi", { class: "cut" }, groups.labels[i]),
      [["behind", 0, groups.mean[k][i] / top], groups.low[k][i] != null && ["whisker", groups.low[k][i] / top, groups.high[k][i] / top]],
      percent(groups.mean[k][i]), describe(groups, k, i))));
}
