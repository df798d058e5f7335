"use strict";

// Draws each `Chart` of parts.py with BokehJS, once it is about to scroll into view.
Bokeh.logger.set_level("warn");
const theme = getComputedStyle(document.body);
const colour = (name) => theme.getPropertyValue(`--${name}`).trim();
const field = (name) => ({ field: name });
const source = (data) => new Bokeh.ColumnDataSource({ data });
const numbers = (values) => values.map((value) => value ?? NaN);

// Each mark returns the renderer that its tips belong to.
const marks = {
  bars(plot, { x, y, color }) {
    plot.y_range.start = 0;
    const bins = source({ left: x.slice(0, -1), right: x.slice(1), top: y });
    const sides = { left: field("left"), right: field("right"), top: field("top"), bottom: 0 };
    return plot.quad({ ...sides, source: bins, fill_color: color, fill_alpha: 0.7, line_color: "white" });
  },
  steps: (plot, { x, y, color }) => plot.step({ x, y: [...y, y.at(-1)], mode: "after", color, line_width: 1.6 }),
  rule: (plot, { x, y, color }) => plot.line({ x, y, color, line_width: 1.2, line_dash: [4, 4] }),
  line(plot, { x, y, color }) {
    plot.line({ x, y, color, line_width: 1.8 });
    return plot.scatter({ x, y, color, size: 4 });
  },
  dots(plot, { x, y, color }) {
    const crowded = x.length > 300;
    return plot.scatter({ x, y, fill_color: color, line_color: null, size: crowded ? 4 : 8, fill_alpha: crowded ? 0.35 : 0.8 });
  },
  cells(plot, { x, y, color, shades, texts }) {
    plot.xgrid.visible = plot.ygrid.visible = false;
    plot.x_range.range_padding = 0;
    if (!shades.length) {
      plot.xaxis.visible = false;
      return plot.rect({ x, y, width: 1, height: 0.72, color });
    }
    const fill_color = shades.map((shade) => colour(shade < 0 ? "red" : "blue"));
    const fill_alpha = shades.map((shade) => 0.04 + 0.76 * Math.abs(shade));
    const cells = source({ x, y, fill_color, fill_alpha });
    const place = { x: field("x"), y: field("y") };
    const fill = { fill_color: field("fill_color"), fill_alpha: field("fill_alpha") };
    const renderer = plot.rect({ ...place, ...fill, source: cells, width: 1, height: 1, line_color: "white" });
    if (texts.length) {
      const font = { text_font_size: "11px", text_color: colour("ink"), text_align: "center", text_baseline: "middle" };
      plot.text({ ...place, ...font, text: field("text"), source: source({ x, y, text: texts }) });
    }
    return renderer;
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

function styleAxes(plot, chart) {
  for (const axis of [...plot.below, ...plot.left]) {
    axis.setv({
      axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 0,
      major_label_text_color: colour("muted"), major_label_text_font: theme.fontFamily, major_label_text_font_size: "11px",
    });
    axis.ticker.desired_num_ticks = chart.height < 200 ? 4 : 5;
    if (axis.formatter instanceof Bokeh.BasicTickFormatter) axis.formatter.setv({ power_limit_high: 9, power_limit_low: -5 });
  }
  plot.xgrid.visible = false;
  plot.ygrid.grid_line_color = "#f0efea";
  if (chart.x_names.length) {
    nameTicks(plot.below[0], chart.x_names);
    if (chart.x_names.join("").length > 40) plot.below[0].major_label_orientation = 0.8;
    plot.x_range.range_padding = 0.4;
  }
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
    tools: [], toolbar_location: null, outline_line_color: null, min_border_left: 34, min_border_right: 14,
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
