// The pictures: the fit, and beside it a teaching solver's run.
import { darkness, drawLandscape, drawScene, legendOf, line, spots, theme } from "./chart.js";
import { byId, h, toast } from "./dom.js";
import { isExcluded, option, toggleRow, undo } from "./store.js";

const plots = byId("plots");
const player = stepPlayer(drawStep);
let [shown, picture, steps, picked] = [null, null, null, -1];

export function show(reply, { plays = false } = {}) {
  [picture, steps] = [reply.picture ?? { scenes: [], titles: [], caption: "" }, reply.steps];
  shown = reply;
  player.pause();
  byId("pictures").classList.toggle("teaching", Boolean(steps));
  plots.classList.toggle("panels", picture.scenes.length > 1);
  for (const id of ["loss", "landscape", "player", "tab-steps"]) byId(id).hidden = !steps;
  while (plots.children.length > picture.scenes.length) {
    Plotly.purge(plots.lastChild);
    plots.lastChild.remove();
  }
  while (plots.children.length < picture.scenes.length) plots.append(h("div"));
  byId("title").textContent = reply.title ?? "";
  showLegend();
  if (!steps) return drawFit();
  byId("steps").innerHTML = steps.table;
  byId("landscape").ariaLabel = steps.landscape.caption;
  player.load(steps.rules, Infinity);
  if (plays && !matchMedia("(prefers-reduced-motion: reduce)").matches) player.start();
}

function showLegend() {
  const [scene] = picture.scenes;
  const ofLoss = steps ? legendOf(steps.loss).filter(([, , label]) => label !== "mean loss") : [];
  const ofSteps = steps?.runs.length === 1 ? [["━", movingColour(), "this step"], ...ofLoss] : ofLoss;
  const entries = [...(picture.scenes.length === 1 ? legendOf(scene) : []), ...ofSteps];
  byId("legend").replaceChildren(...entries.map(([sign, colour, label]) =>
    h("li", {}, h("span", { style: `color: ${colour}`, "aria-hidden": true }, sign), label)));
  const axes = picture.titles.length ? `${scene.y.label} against ${scene.x.label}` : "";
  const thinned = picture.scenes.some((each) => each.isThinned) ? "some of the points are drawn" : "";
  byId("caption").textContent = [axes, picture.caption, thinned, steps?.landscape.caption].filter(Boolean).join(" · ");
}

function drawFit(more = []) {
  const { scenes, titles } = picture;
  const ends = scenes.flatMap((scene) => scene.y.range);
  scenes.forEach((scene, place) => {
    const element = plots.children[place];
    const isNew = !element.data;
    const y = { ...scene.y, range: [Math.min(...ends), Math.max(...ends)] };
    drawScene(element, scene, { more, title: titles[place], y });
    if (isNew) element.on("plotly_click", ({ points: [point] }) => toggle(point.customdata?.[0]));
  });
}

// Where rates are compared, each has a colour of its own already.
const movingColour = () => (steps.runs.length > 1 ? theme().ink : theme().series[1]);

function drawStep(step) {
  const color = movingColour();
  const marker = ({ x, y }) => spots({ x: [x[step]], y: [y[step]] }, { color, size: 11, line: { color: theme().paper, width: 1.5 } });
  drawFit(steps.runs.map((frames, place) => {
    const own = steps.runs.length > 1 ? theme().series[place] : color;
    return steps.isCurve ? line(frames[step], own, 2.6) : spots(frames[step], { color: own, size: 5 });
  }));
  drawScene(byId("loss"), steps.loss, { more: [marker(steps.losses)] });
  drawLandscape(byId("landscape"), steps.landscape, [marker(steps.places)]);
}

function toggle(row) {
  if (!row) return;
  const isHollow = picture.scenes.some((scene) => scene.series.some((each) => each.excluded.places.includes(row)));
  if (isHollow && !isExcluded(row) && option("--where").length) {
    return toast(`Row ${row} fails the test under “Only rows where”. Change that to use it.`);
  }
  toggleRow(row);
  toast(`Row ${row} is ${isExcluded(row) ? "left out" : "back in"}.`, { label: "Undo", run: () => (undo(), toast("")) });
}

// Every point that stands for a row, from left to right in each panel.
function pointsInOrder() {
  return [...plots.children].flatMap((element) =>
    element.data
      .flatMap((trace, curveNumber) => trace.yaxis ? [] : (trace.customdata ?? []).map(([row], pointNumber) =>
        ({ element, curveNumber, pointNumber, row, x: trace.x[pointNumber] })))
      .filter((point) => point.row && point.x !== null)
      .sort((one, other) => (one.x > other.x) - (one.x < other.x) || one.row - other.row));
}

plots.addEventListener("keydown", (event) => {
  const points = pointsInOrder();
  const moves = { ArrowRight: picked + 1, ArrowLeft: picked - 1, Home: 0, End: points.length - 1 };
  if (!points.length || !(event.key in moves || event.key === "Enter")) return;
  event.preventDefault();
  if (event.key === "Enter") return toggle(points[picked]?.row);
  picked = Math.max(0, Math.min(moves[event.key], points.length - 1));
  const { element, curveNumber, pointNumber, row } = points[picked];
  Plotly.Fx.hover(element, [{ curveNumber, pointNumber }]);
  toast(`Row ${row}. Enter ${isExcluded(row) ? "takes it back" : "leaves it out"}.`);
});

darkness.addEventListener("change", () => shown && show(shown));
