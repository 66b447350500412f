// The Data tab: a page of cells, with a spare row and column to type into.
import { call, oneAtATime } from "./api.js";
import { byId, h, same, toast } from "./dom.js";
import { change, isExcluded, store, toggleRow } from "./store.js";

const NAMES = -1;
const SPARE_ROWS = 3;
const [sheet, nextTurn] = [byId("sheet"), oneAtATime()];
let [page, first, shape, edits] = [null, 0, null, Promise.resolve()];
// Cells whose edits the server has not yet confirmed. A page from before them must not undo them.
let pending = 0;
let wantsFocus = false;

export function rewind(andFocus) {
  [first, wantsFocus] = [0, andFocus];
}

export async function refresh() {
  const reply = await call("cells", { state: store.state, first }, nextTurn());
  if (reply.superseded || pending) return;
  if (reply.error) {
    [shape, byId("extent").textContent] = [null, reply.error];
    return sheet.replaceChildren();
  }
  ({ first } = page = reply);
  const last = first + page.places.length;
  const rows = page.isWhole && last === page.height ? page.places.length + SPARE_ROWS : page.places.length;
  const columns = page.names.length + (page.isWhole && page.names.length === page.width);
  if (!same(shape, (shape = [first, rows, columns]))) rebuild(rows, columns);
  for (const input of sheet.querySelectorAll("[data-column]")) {
    const [row, column] = placeOf(input);
    input.dataset.saved = (row === NAMES ? page.names[column] : page.columns[column]?.[row - first]) ?? "";
    input.readOnly = !page.isWhole;
    if (input.dataset.isDirty !== "true") input.value = input.dataset.saved;
  }
  sheet.querySelectorAll("tbody tr").forEach((line, at) => {
    const [box, number] = line.cells[0].firstChild.children;
    const place = page.places[at];
    Object.assign(box, { hidden: !place, checked: !isExcluded(place), ariaLabel: `Use row ${place}`, onchange: () => toggleRow(place) });
    number.textContent = place ?? "";
    line.classList.toggle("left-out", isExcluded(place));
  });
  showExtent(last);
  if (wantsFocus) cellAt(0, 0)?.focus();
  wantsFocus = false;
}

function showExtent(last) {
  const count = (number) => number.toLocaleString("en");
  const isPaged = page.height > page.pageRows;
  byId("extent").textContent = [
    isPaged ? `${count(first + 1)} to ${count(last)} of ${page.isWhole ? "" : "the first "}${count(page.height)} rows.` : `${page.height} rows.`,
    page.width > page.names.length && `The first ${page.names.length} of ${count(page.width)} columns.`,
    page.isWhole ? "Edit or paste into any cell. Your own file is never changed." : "This table is too large to edit here.",
  ].filter(Boolean).join(" ");
  Object.assign(byId("earlier"), { hidden: !isPaged, disabled: first === 0 });
  Object.assign(byId("later"), { hidden: !isPaged, disabled: last === page.height });
}

const placeOf = (input) => [Number(input.dataset.row), Number(input.dataset.column)];
const cellAt = (row, column) => sheet.querySelector(`[data-row="${row}"][data-column="${column}"]`);

function rebuild(rows, columns) {
  const focused = sheet.contains(document.activeElement) && document.activeElement.dataset.row && document.activeElement;
  const draft = focused && { value: focused.value, isDirty: focused.dataset.isDirty };
  if (focused) focused.dataset.isDirty = false;
  const cells = (row, tag) => Array.from({ length: columns }, (_, column) => h(tag, {}, h("input", {
    "data-row": row, "data-column": column, autocomplete: "off", spellcheck: false,
    // One stop for Tab, from which the arrow keys reach the rest.
    tabIndex: row === first && column === 0 ? 0 : -1,
    placeholder: row === NAMES && column === page.width ? "new column" : "",
    "aria-label": row === NAMES ? `Name of column ${column + 1}` : `Column ${column + 1}, data row ${row + 1}`,
  })));
  const lines = Array.from({ length: rows }, (_, at) => h("tr", {},
    h("th", { scope: "row" }, h("label", {}, h("input", { type: "checkbox", tabIndex: -1 }), h("span"))), cells(first + at, "td")));
  sheet.replaceChildren(h("table", {}, h("thead", {}, h("tr", {}, h("th", {}, "Row"), cells(NAMES, "th"))), h("tbody", {}, lines)));
  const again = focused && cellAt(...placeOf(focused));
  if (!again) return;
  [again.value, again.dataset.isDirty] = [draft.value, draft.isDirty];
  again.focus();
}

// One at a time, since each edit is to the data that the one before it made.
function edit(changes) {
  pending += 1;
  edits = edits.then(async () => {
    const reply = await call("edit", { state: store.state, edits: changes });
    pending -= 1;
    if (reply.error) toast(reply.error);
    else change(reply.state);
    if (reply.error) refresh();
  });
}

function commit(input) {
  if (input.dataset.isDirty !== "true") return;
  input.dataset.isDirty = false;
  if (input.value !== input.dataset.saved) edit([[...placeOf(input), input.value]]);
}

sheet.addEventListener("input", ({ target }) => target.dataset.row && (target.dataset.isDirty = true));
sheet.addEventListener("focusout", ({ target }) => commit(target));

sheet.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const [row, column] = target.dataset.row ? placeOf(target) : [first + target.closest("tr").sectionRowIndex, -1];
  const [atStart, atEnd] = [target.selectionStart === 0, column < 0 || target.selectionEnd === target.value.length];
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], Enter: [1, 0], ArrowLeft: atStart && [0, -1], ArrowRight: atEnd && [0, 1] };
  if (key === "Escape" && column >= 0) [target.value, target.dataset.isDirty] = [target.dataset.saved, false];
  const move = key === "Tab" && !event.shiftKey && column >= 0 && target.dataset.isDirty === "true" ? [0, 1] : moves[key];
  if (!move) return;
  const wanted = row === NAMES && move[0] > 0 ? first : row + move[0] < first ? NAMES : row + move[0];
  const box = sheet.querySelector("tbody").rows[wanted - first]?.querySelector("[type=checkbox]");
  const next = column + move[1] < 0 ? box : cellAt(wanted, column + move[1]);
  if (next || key !== "Tab") event.preventDefault();
  commit(target);
  next?.focus();
  next?.select();
});

sheet.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
  if (!event.target.dataset.row || !/[\t\n]/.test(text)) return;
  event.preventDefault();
  event.target.dataset.isDirty = false;
  const [row, column] = placeOf(event.target);
  edit(text.split(/\r?\n/).flatMap((line, down) => line.split("\t").map((cell, across) => [row + down, column + across, cell])));
});

for (const [id, way] of [["earlier", -1], ["later", 1]]) {
  byId(id).onclick = () => {
    first = Math.max(first + way * page.pageRows, 0);
    refresh();
  };
}
