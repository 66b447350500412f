// Every change of the state is sent to be fitted, and only the newest answer is shown.
import { call, oneAtATime } from "./api.js";
import { byId, h, same, toast } from "./dom.js";
import * as form from "./form.js";
import * as opening from "./opening.js";
import * as results from "./results.js";
import * as stage from "./stage.js";
import { change, onChange, redo, store, undo } from "./store.js";

const [formula, models, bench] = ["formula", "models", "bench"].map(byId);
const nextTurn = oneAtATime();
let [catalogue, described, shown] = [[], null, null];

const pick = (state, test) => Object.entries(state?.options ?? {}).filter(([flag]) => test.test(flag));
// While these stay the same, a mistake elsewhere leaves the last good curve in place.
const subject = (state) => state && [state.data, pick(state, /^(-x|-y|--by)$/)];
const solving = (state) => pick(state, /^--(solver|rate|epochs|batch|seed|grid)$/);

async function refresh(state = store.state) {
  const signal = nextTurn();
  const isStale = (reply) => signal.aborted || reply.superseded;
  bench.ariaBusy = true;
  showState();
  describe(state);
  const reply = await call("picture", state, signal);
  if (isStale(reply)) return;
  if (!reply.error) {
    stage.show(reply, { plays: !same(solving(state), solving(shown)) });
    shown = store.good = state;
    showProblem({});
    // So that nothing of the last answer is read or copied beside the new curve.
    bench.classList.add("wordless");
  }
  const words = reply.error ? reply : await call("words", state, signal);
  if (isStale(words)) return;
  if (!words.error) {
    results.show(words);
    form.update({ used: words.columns, parameters: words.parameters });
  } else {
    showProblem(words);
    if (!reply.error || !same(subject(state), subject(shown))) {
      if (reply.error) stage.show(reply);
      results.show((shown = store.good = null));
    }
    if (words.parameters) form.update({ parameters: words.parameters });
  }
  bench.classList.remove("wordless");
  bench.classList.toggle("behind", Boolean(words.error && shown));
  bench.ariaBusy = false;
  results.showTab();
}

// The columns depend on the data and on how they are read.
async function describe(state) {
  const key = [state.data, Object.entries(state.options).filter(([flag]) => readingFlags.includes(flag))];
  if (same(described, (described = key))) return;
  const reply = await call("describe", state);
  if (reply.error || !same(described, key)) return;
  byId("name").textContent = reply.name;
  document.title = `${reply.name} · curvesmith`;
  results.setOrigin(reply);
  form.update({ columns: reply.columns });
}

function showState() {
  const { model } = store.state;
  if (formula.value !== model) formula.value = model;
  const named = catalogue.find((each) => each.name === model.trim().toLowerCase().replace(/:\d+/, ":N"));
  models.value = named?.model ?? "";
  const isTypable = named && !/\.\.\.|…/.test(named.formula);
  const spelled = named && (isTypable
    ? h("button", { type: "button", className: "link", title: "Edit this formula", onclick: () => setModel(named.formula) }, named.formula)
    : h("code", {}, named.formula));
  byId("hint").replaceChildren(...(named ? [spelled, ` ${named.purpose}`] : ["Any name that is not a column is fitted. No starting values are needed."]));
  byId("undo").disabled = !store.past.length;
  byId("redo").disabled = !store.future.length;
  form.update({ used: {} });
}

function showProblem({ error = "", at }) {
  byId("problem").textContent = error;
  byId("hint").hidden = Boolean(error);
  formula.ariaInvalid = at !== undefined;
  // The server counts whole characters, in the formula without its outer spaces.
  const letters = [...formula.value];
  const place = at + formula.value.length - formula.value.trimStart().length;
  const parts = at === undefined ? [] : [letters.slice(0, place).join(""), h("mark", {}, letters[place] ?? " ")];
  byId("mirror").replaceChildren(...parts, ...(parts.length ? [letters.slice(place + 1).join("")] : []));
  byId("mirror").scrollLeft = formula.scrollLeft;
}

function setModel(model) {
  change({ ...store.state, model });
}

formula.oninput = () => {
  byId("mirror").replaceChildren();
  change({ ...store.state, model: formula.value }, formula);
};
formula.onscroll = () => (byId("mirror").scrollLeft = formula.scrollLeft);
models.onchange = () => models.value && setModel(models.value);
[byId("undo").onclick, byId("redo").onclick] = [undo, redo];

addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  // A cell's text is not yet part of the state, so there the browser's own undo serves.
  if (event.target.dataset.isDirty === "true" || bench.hidden) return;
  event.preventDefault();
  // A field is not written over while it has the focus.
  const field = document.activeElement;
  field.blur();
  (event.shiftKey ? redo : undo)();
  field.focus();
});

const start = await call("start");
const readingFlags = start.reading ?? [];
if (start.error) {
  toast(start.error);
} else {
  catalogue = start.models;
  models.append(new Option("Pick a model", ""), ...catalogue.map(({ name, model }) => new Option(name, model)));
  form.build(start.sections);
  results.build(start.styles);
  opening.build(start.examples);
  onChange(refresh);
  opening.showWelcome(!store.state && !start.state);
  if (store.state) {
    const { state, good } = store;
    shown = good;
    if (good && !same(good, state)) await refresh(good);
    refresh();
  } else if (start.state) {
    opening.begin(start.state);
  }
}
