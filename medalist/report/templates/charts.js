"use strict";

// Draws each `Chart` of parts.py with BokehJS, once it is about to scroll into view.
Bokeh.logger.set_level("warn");
const theme = getComputedStyle(document.body);
const colour = (name) => theme.getPropertyValue(`--${name}`).trim();
const field = (name) => ({ field: name });
const source = (data) => new Bokeh.ColumnDataSource({ data });
const numbers = (values) => values.map((value) => value ?? NaN);

// An unseen strip behind each mark, so that its tip shows anywhere above or below it.
function strips(plot, edges) {
  const sides = source({ x0: edges.slice(0, -1), x1: edges.slice(1) });
  return plot.vstrip({ x0: field("x0"), x1: field("x1"), source: sides, fill_alpha: 0, line_color: null });
}

// Each mark returns the renderer that its tips belong to.
const marks = {
  bars(plot, { x, y, color }) {
    plot.y_range.start = 0;
    const bins = source({ left: x.slice(0, -1), right: x.slice(1), top: y });
    const sides = { left: field("left"), right: field("right"), top: field("top"), bottom: 0 };
    plot.quad({ ...sides, source: bins, fill_color: color, fill_alpha: 0.7, line_color: "white" });
    return strips(plot, x);
  },
  steps: (plot, { x, y, color }) => plot.step({ x, y: [...y, y.at(-1)], mode: "after", color, line_width: 1.6 }),
  rule: (plot, { x, y, color }) => plot.line({ x, y, color, line_width: 1.2, line_dash: [4, 4] }),
  line(plot, { x, y, color }) {
    plot.line({ x, y, color, line_width: 1.8 });
    plot.scatter({ x, y, color, size: x.length > 80 ? 2.5 : 4 });
    const margin = (x.at(-1) - x[0]) / 100;
    return strips(plot, [x[0] - margin, ...x.slice(1).map((next, i) => (x[i] + next) / 2), x.at(-1) + margin]);
  },
  dots(plot, { x, y, color }) {
    const crowded = x.length > 300;
    return plot.scatter({ x, y, fill_color: color, line_color: null, size: crowded ? 4 : 8, fill_alpha: crowded ? 0.35 : 0.8 });
  },
  cells(plot, { x, y, color }) {
    plot.xaxis.visible = plot.ygrid.visible = false;
    plot.x_range.range_padding = 0;
    return plot.rect({ x, y, width: 1, height: 0.72, color });
  },
};

// Tips are built as text nodes: Bokeh's own templates would read `@name` and HTML in them.
function addTips(plot, renderer, tips) {
  const tooltips = (_, { index }) => {
    const tip = document.createElement("div");
    tip.className = "tip";
    tip.style.whiteSpace = "pre-line";
    tip.textContent = tips[index];
    return tip;
  };
  plot.add_tools(new Bokeh.HoverTool({ renderers: [renderer], tooltips }));
}

// A formatter's output is drawn as it is, whereas label overrides are parsed for formulas.
function nameTicks(axis, names) {
  axis.ticker = new Bokeh.FixedTicker({ ticks: names.map((_, position) => position) });
  axis.formatter = new Bokeh.CustomJSTickFormatter({ args: { names }, code: "return names[tick]" });
}

// 25K for 25000, but a year stays 2024.
const SHORT_NUMBER = `
  const largest = Math.max(...ticks.map(Math.abs)), step = Math.abs(ticks.at(-1) - ticks.at(-2)) || largest;
  const notation = largest >= 1e15 || largest < 1e-4 ? "scientific" : largest >= 1e4 && step > largest / 1e3 ? "compact" : "standard";
  return tick ? tick.toLocaleString("en", { notation, maximumSignificantDigits: 10, useGrouping: largest >= 1e4 }) : "0";`;

function styleAxes(plot, chart) {
  for (const axis of [...plot.below, ...plot.left]) {
    axis.setv({
      axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 0,
      major_label_policy: new Bokeh.NoOverlap(),
      major_label_text_color: colour("muted"), major_label_text_font: theme.fontFamily, major_label_text_font_size: "11px",
    });
    axis.ticker.desired_num_ticks = chart.height < 200 ? 4 : 5;
    if (!(axis instanceof Bokeh.DatetimeAxis)) axis.formatter = new Bokeh.CustomJSTickFormatter({ code: SHORT_NUMBER });
  }
  plot.xgrid.visible = false;
  plot.ygrid.grid_line_color = "#f0efea";
  if (chart.y_names.length) {
    nameTicks(plot.left[0], chart.y_names);
    plot.y_range.setv({ flipped: true, range_padding: 0 });
  }
}

async function draw(element) {
  const chart = JSON.parse(element.firstElementChild.textContent);
  const plot = Bokeh.Plotting.figure({
    height: chart.height, sizing_mode: "stretch_width", x_axis_type: chart.x_scale,
    ...(chart.x_range.length ? { x_range: chart.x_range } : {}),
    tools: [], toolbar_location: null, outline_line_color: null, min_border_left: 34, min_border_right: 26,
  });
  styleAxes(plot, chart);
  for (const layer of chart.layers) {
    const data = { ...layer, x: numbers(layer.x), y: numbers(layer.y), color: colour(layer.colour) };
    const renderer = marks[layer.mark](plot, data);
    if (layer.tips.length) addTips(plot, renderer, layer.tips);
  }
  await Bokeh.Plotting.show(plot, element);
  element.classList.add("drawn");
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      watcher.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);
document.querySelectorAll(".chart").forEach((element) => watcher.observe(element));
