// The words: the equation, the tabs under it, copying and downloads.
// The HTML that is inserted here comes from the report's templates, which escape users' text.
import { call, oneAtATime } from "./api.js";
import { byId, h, toast } from "./dom.js";
import * as sheet from "./sheet.js";
import { change, option, store, withOptions } from "./store.js";

const COPIED_MILLISECONDS = 1500;
const tabs = [...document.querySelectorAll("[role=tab]")];
const nextComparison = oneAtATime();
let [words, origin, compared] = [null, "given", null];

export function build(styles) {
  byId("style").append(...Object.entries(styles).map(([style, name]) => new Option(name, style)));
  byId("style").value = store.style;
}

export function setOrigin(described) {
  ({ origin } = described);
  byId("needs-data").hidden = origin === "given";
}

// With no words, there is no fit to speak of.
export function show(reply) {
  words = reply;
  byId("equation").hidden = !words;
  byId("verdict").innerHTML = words?.verdict ?? "";
  byId("results").innerHTML = words?.tables ?? "";
  if (words?.sentence) byId("results").prepend(h("p", { className: "sentence broad" }, words.sentence));
  if (words?.equations.length && words.warning) byId("results").prepend(h("p", { className: "warning broad" }, words.warning));
  for (const id of ["command", "python"]) byId(id).textContent = words?.[id] ?? "";
  for (const button of byId("downloads").children) {
    const { kind } = button.dataset;
    button.disabled = kind === "data" ? origin === "given" : !words?.downloads.includes(kind);
  }
  showEquations();
}

function showEquations() {
  const lines = (words?.equations ?? []).map((each) =>
    h("span", { "data-group": each.group }, `${each[store.style]}`));
  byId("equations").replaceChildren(...lines.flatMap((line, at) => (at ? ["\n", line] : line)));
  byId("equations").dataset.remark = lines.length ? (store.style === "excel" ? words.cells : "") : words?.warning ?? "";
  byId("style").hidden = byId("style").nextElementSibling.hidden = !lines.length;
}

byId("style").onchange = ({ target }) => {
  store.style = target.value;
  showEquations();
};

export function showTab(name = store.tab) {
  store.tab = byId(`tab-${name}`).hidden ? "results" : name;
  for (const tab of tabs) {
    const isShown = tab.id === `tab-${store.tab}`;
    Object.assign(tab, { ariaSelected: isShown, tabIndex: isShown ? 0 : -1 });
    byId(tab.getAttribute("aria-controls")).hidden = !isShown;
  }
  if (store.tab === "data") sheet.refresh();
  if (store.tab === "compare") compare();
}

for (const tab of tabs) {
  tab.onclick = () => showTab(tab.getAttribute("aria-controls"));
  tab.onkeydown = ({ key }) => {
    const shown = tabs.filter((each) => !each.hidden);
    const way = { ArrowRight: 1, ArrowLeft: -1 }[key];
    const next = way && shown.at((shown.indexOf(tab) + way) % shown.length);
    next?.focus();
    next?.click();
  };
}

async function compare() {
  const [panel, state] = [byId("compare"), store.state];
  const { "--fix": _, ...options } = state.options;
  // Taking a model from the ranking changes nothing in it.
  const isListed = compared?.models.includes(state.model);
  const key = JSON.stringify([state.data, options]);
  if (compared?.key === key && isListed) return markChoice();
  compared = null;
  panel.ariaBusy = true;
  const signal = nextComparison();
  const reply = await call("compare", state, signal);
  if (signal.aborted || reply.superseded) return;
  panel.ariaBusy = false;
  if (reply.error) return panel.replaceChildren(h("p", { className: "warning broad" }, reply.error));
  const choices = new Map(Object.entries(reply.choices));
  compared = { key, models: [state.model, ...[...choices.values()].map((each) => each.model)] };
  panel.innerHTML = reply.tables;
  if (option("--by").length) panel.prepend(h("p", { className: "remark broad" }, "The groups' rows are ranked together."));
  for (const cell of panel.querySelectorAll("section:first-of-type [data-label=Model]")) {
    const { model, fix } = choices.get(cell.textContent);
    const onclick = () => change(withOptions({ ...store.state, model }, { "--fix": fix }));
    cell.replaceChildren(h("button", { type: "button", className: "choice", onclick, value: [model, ...fix] }, cell.textContent));
  }
  markChoice();
}

function markChoice() {
  const current = String([store.state.model, ...option("--fix")]);
  for (const button of document.querySelectorAll("button.choice")) button.ariaPressed = button.value === current;
}

for (const button of document.querySelectorAll("[data-copies]")) {
  button.onclick = async () => {
    const code = byId(button.dataset.copies);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // The browser refused the clipboard, but the text can be made ready for Ctrl-C.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), COPIED_MILLISECONDS);
  };
}

for (const button of document.querySelectorAll("[data-kind]")) {
  button.onclick = async () => {
    byId("downloads").hidePopover();
    toast("Preparing the file…");
    // What is on screen is the last state that could be fitted.
    const reply = await call("download", { state: words ? store.good : store.state, kind: button.dataset.kind });
    toast(reply.error ?? `Downloaded ${reply.name}.`);
    if (reply.error) return;
    const href = URL.createObjectURL(reply.file);
    h("a", { href, download: reply.name }).click();
    URL.revokeObjectURL(href);
  };
}
