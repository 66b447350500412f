// Scenes, as the server sends them, drawn by Plotly.
const LIGHT = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1b2229"];
const DARK = ["#5fb4ec", "#ff9448", "#3ecfa0", "#e8a0c8", "#f0c24b", "#a5dcfa", "#e7ebef"];
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-left", "cross"];
const SIGNS = "●■▲◆▼◀✚";
const CONFIG = { displayModeBar: false, responsive: true, showTips: false, typesetMath: false };
const RESIDUAL_SHARE = 0.2;
const [CROWD, CROWD_LAYERS] = [300, 4];
export const darkness = matchMedia("(prefers-color-scheme: dark)");

export function theme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["paper", "line", "edge", "ink", "soft"];
  const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
  return { ...colours, series: darkness.matches ? DARK : LIGHT };
}

// Plotly reads some tags in any text.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function axisLayout({ label, type, ticks, range }, pixels, colours) {
  const isFewDecades = range[1] - range[0] < 1.7;
  return {
    title: { text: literal(clipped(label, Math.max(pixels / 7, 12))), standoff: 8, font: { size: 13, color: colours.ink } },
    type, range: [...range], automargin: true, zeroline: false, showline: true, exponentformat: "power", minexponent: 5,
    linecolor: colours.edge, gridcolor: `${colours.line}88`, ticks: "outside", ticklen: 4, tickcolor: colours.edge,
    nticks: Math.max(Math.round(pixels / 70), 4), minorloglabels: "complete",
    ...(type === "log" && { tickformat: "~g" }),
    ...(type === "log" && !isFewDecades && { dtick: Math.ceil((range[1] - range[0]) / Math.max(pixels / 45, 3)) }),
    ...(ticks.length && { tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => literal(clipped(text, 20))) }),
  };
}

function layoutOf(element, { x, y }, colours) {
  return {
    xaxis: axisLayout(x, element.clientWidth - 60, colours),
    yaxis: axisLayout(y, element.clientHeight - 50, colours),
    margin: { l: 56, r: 10, t: 8, b: 42 },
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colours.soft },
    paper_bgcolor: "#0000", plot_bgcolor: "#0000", showlegend: false, hovermode: "closest", hoverdistance: 12,
    hoverlabel: { bgcolor: colours.ink, bordercolor: colours.ink, font: { color: colours.paper } },
    // On a touch screen, dragging has to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: JSON.stringify([x, y.label, y.type]),
  };
}

export const line = (dots, color, width = 2.2, dash = "solid") => ({
  x: dots.x, y: dots.y, mode: "lines", line: { color, width, dash }, hoverinfo: "skip",
});
export const spots = (dots, marker) => ({ x: dots.x, y: dots.y, mode: "markers", marker, hoverinfo: "skip" });

// Points that stand for rows, which a click leaves out or takes back.
function rows(dots, marker, advice, { places, values } = dots) {
  const place = places.length === dots.x.length ? "Row %{customdata[0]}<br>" : "";
  return {
    ...spots(dots, marker),
    hoverinfo: undefined,
    customdata: dots.x.map((_, at) => [place ? places[at] : null, values?.[at]]),
    hovertemplate: `${place}${values ? "%{customdata[1]:.6~g}" : "%{x}"}, %{y:.6~g}${place && `<br>${advice}`}<extra></extra>`,
  };
}

const markColour = (mark, colours) => colours.series[mark.isInversion ? 2 : 1];
const markTraces = (mark, color, colours) => [
  line(mark.span, color, 2),
  spots(mark.at, { color, symbol: "diamond", size: 11, line: { color: colours.paper, width: 1.5 } }),
];

function seriesTraces(scene, series, place, colours) {
  const { points, curve, measured: [from, to], sigma, label } = series;
  const color = colours.series[place];
  const crowding = Math.log10(Math.max(scene.series.reduce((sum, each) => sum + each.points.x.length, 0) / 40, 1));
  const marker = {
    color: label ? color : colours.ink, symbol: SYMBOLS[label ? place : 0],
    size: Math.max(7.5 - 2.3 * crowding, 3.5), opacity: Math.max(0.9 - 0.25 * crowding, 0.4),
  };
  const hollow = { ...marker, symbol: `${marker.symbol}-open`, size: 9, opacity: 1, line: { width: 1.4 } };
  const bars = sigma && { error_y: { array: sigma, color: label ? color : colours.edge, thickness: 1.2, width: 3 } };
  const inside = { x: curve.x.slice(from, to), y: curve.y.slice(from, to) };
  const dots = { ...rows(points, marker, "Click to leave it out"), ...bars };
  const curves = scene.x.type === "linear" && curve.x.length <= scene.x.ticks.length
    ? [spots(curve, { color, symbol: "line-ew-open", size: 28, line: { width: 2.5 } })]
    : [to - from < curve.x.length && line(curve, color, 2, "dot"), line(inside, color)];
  return {
    main: [...(crowding > 0.7 ? [dots, ...curves] : [...curves, dots]), rows(series.excluded, hollow, "Click to take it back")],
    marks: series.marks.flatMap((mark) => markTraces(mark, color, colours)),
    residuals: { ...rows(series.residuals, marker, "Click to leave it out", points), yaxis: "y2" },
  };
}

const bandColour = (place, colours) => colours.series[0] + (darkness.matches ? ["55", "26"] : ["40", "1a"])[place];

function bandTraces(scene, colours) {
  const { x } = scene.series[0].curve;
  return scene.bands.flatMap(({ ends: [low, high] }, place) => {
    const fillcolor = bandColour(place, colours);
    if (x.length <= scene.x.ticks.length) {
      return x.map((at, level) => line({ x: [at, at], y: [low[level], high[level]] }, fillcolor, 28));
    }
    const drawn = x.map((_, at) => at).filter((at) => low[at] !== null && high[at] !== null);
    const along = (values, back = values) => [...drawn.map((at) => values[at]), ...drawn.map((at) => back[at]).reverse()];
    return { ...line({ x: along(x), y: along(low, high) }, fillcolor, 0), fill: "toself", fillcolor };
  });
}

// A browser is slow to draw an element for each of a crowd's points. So they become the round caps
// of a few paths, which darken where they overlap, and their trace stays only to be pointed at.
function crowdAsShapes(trace) {
  const { x, y, marker, yaxis: yref = "y" } = trace;
  const paths = Array(CROWD_LAYERS).fill("");
  x.forEach((along, at) => {
    const spot = `${String(along).replace(" ", "_")},${y[at]}`;
    if (along !== null && y[at] !== null) paths[at % CROWD_LAYERS] += `M${spot}L${spot}`;
  });
  trace.mode = "none";
  const look = { type: "path", yref, layer: "below", opacity: marker.opacity, line: { color: marker.color, width: marker.size } };
  return paths.filter(Boolean).map((path) => ({ ...look, path }));
}

// `more` are traces to draw on top.
export function drawScene(element, scene, { more = [], title = "", y = scene.y } = {}) {
  const colours = theme();
  const layout = layoutOf(element, { x: scene.x, y }, colours);
  const parts = scene.series.map((series, place) => seriesTraces(scene, series, place, colours));
  const traces = [
    ...bandTraces(scene, colours),
    scene.reference && { ...line({ x: [0, 1], y: Array(2).fill(scene.reference[1]) }, colours.edge, 1.2, "dash"), xaxis: "x2" },
    ...scene.components.map((peak) => line(peak, colours.series[3], 1.4, "dash")),
    ...parts.flatMap((part) => part.main),
    spots(scene.shares, { color: colours.series[3], symbol: "square", size: 8 }),
    ...parts.flatMap((part) => part.marks),
    ...scene.marks.flatMap((mark) => markTraces(mark, markColour(mark, colours), colours)),
  ];
  if (scene.reference) layout.xaxis2 = { overlaying: "x", range: [0, 1], visible: false, fixedrange: true };
  if (title) {
    layout.title = { text: literal(clipped(title, element.clientWidth / 7)), font: { size: 12, color: colours.ink } };
    Object.assign(layout.margin, { t: 26, l: 40, b: 26 });
    layout.xaxis.title = layout.yaxis.title = undefined;
  }
  const misses = parts.flatMap((part) => part.residuals.y);
  if (misses.length && !title) {
    const reach = 1.2 * (misses.reduce((most, each) => Math.max(most, Math.abs(each)), 0) || 1);
    const axis = { label: scene.labels.residuals.split("\n").at(-1), type: "linear", ticks: [], range: [-reach, reach] };
    const zero = { zeroline: true, zerolinecolor: colours.edge, showgrid: false, nticks: 5 };
    layout.yaxis2 = { ...axisLayout(axis, 90, colours), ...zero, domain: [0, RESIDUAL_SHARE] };
    Object.assign(layout.yaxis, { domain: [RESIDUAL_SHARE + 0.04, 1] });
    layout.xaxis.anchor = "y2";
    traces.push(...parts.map((part) => part.residuals));
  }
  const crowds = traces.filter((trace) => trace?.customdata && trace.marker.opacity < 1);
  const isCrowded = scene.series.reduce((sum, each) => sum + each.points.x.length, 0) > (title ? CROWD / 10 : CROWD);
  layout.shapes = isCrowded ? crowds.flatMap(crowdAsShapes) : [];
  return Plotly.react(element, [...traces.filter((trace) => trace?.x?.length), ...more], layout, CONFIG);
}

export function drawLandscape(element, land, more) {
  const colours = theme();
  const joined = (key) => land.rings.flatMap((ring) => [...ring[key], null]);
  const traces = [
    line({ x: joined("x"), y: joined("y") }, `${colours.edge}99`, 1),
    line(land.searched, colours.series[3], 1.8, "dash"),
    ...land.paths.map((path, place) => line(path, colours.series[place], 1.5)),
    spots(land.optimum, { color: colours.ink, symbol: "cross-thin-open", size: 12, line: { width: 1.8 } }),
  ];
  const layout = layoutOf(element, land, colours);
  layout.xaxis.showgrid = layout.yaxis.showgrid = false;
  return Plotly.react(element, [...traces, ...more], layout, CONFIG);
}

// What a legend lists: [sign, colour, label].
export function legendOf(scene) {
  const colours = theme();
  const own = scene.series.flatMap(({ label, points, curve, marks }, place) => {
    const colour = colours.series[place];
    if (label) return [[points.x.length ? SIGNS[place] : "━", colour, [label, ...marks.map((mark) => mark.label)].slice(0, 3).join(" · ")]];
    return [points.x.length && ["●", colours.ink, scene.labels.points], curve.x.length && ["━", colour, scene.labels.curve]];
  });
  return [
    ...own,
    scene.series.some((series) => series.excluded.x.length) && ["○", colours.ink, "left out"],
    scene.shares.x.length && ["■", colours.series[3], "observed share"],
    scene.components.length && ["╌", colours.series[3], "peaks"],
    scene.reference && ["╌", colours.edge, scene.reference[0]],
    ...scene.bands.map(({ label }, place) => ["█", bandColour(place, colours), label]),
    ...scene.marks.slice(0, 4).map((mark) => ["◆", markColour(mark, colours), mark.label]),
  ].filter(Boolean);
}
