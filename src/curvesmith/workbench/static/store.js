// The state is the `fit` command's arguments: { data, model, options: { flag: [values] } }.
// It never changes in place, so undo is a list of earlier ones.
import { same } from "./dom.js";

const MOST_UNDONE = 200;
const KEY = `curvesmith${location.pathname}`;
const listeners = [];

// All of this outlasts a reload. `good` is the last state that could be fitted.
export const store = {
  state: null, good: null, past: [], future: [], tab: "results", style: "text", open: {},
  ...JSON.parse(sessionStorage.getItem(KEY)),
};
let typingIn = null;

export const onChange = (listener) => listeners.push(listener);
addEventListener("pagehide", () => sessionStorage.setItem(KEY, JSON.stringify(store)));
addEventListener("focusout", () => (typingIn = null));

function announce(state) {
  store.state = state;
  listeners.forEach((listener) => listener());
}

// A run of keystrokes in one `field` is undone as one.
export function change(state, field = null) {
  if (same(state, store.state)) return;
  if (store.state && (!field || field !== typingIn)) {
    store.past = [...store.past.slice(1 - MOST_UNDONE), store.state];
  }
  [typingIn, store.future] = [field, []];
  announce(state);
}

export function withOptions(state, changes) {
  const entries = Object.entries({ ...state.options, ...changes });
  return { ...state, options: Object.fromEntries(entries.filter(([, values]) => values.length)) };
}

export const option = (flag) => store.state.options[flag] ?? [];
export const setOptions = (changes, field) => change(withOptions(store.state, changes), field);

function travel(from, to) {
  if (!from.length) return;
  to.push(store.state);
  typingIn = null;
  announce(from.pop());
}

export const undo = () => travel(store.past, store.future);
export const redo = () => travel(store.future, store.past);

// --exclude holds numbers and ranges, as in 3,20-25.
function excludedRanges() {
  const parts = option("--exclude").flatMap((text) => text.split(","));
  const ends = parts.map((part) => part.split(/[-:]/).map(Number));
  return ends.map(([first, last = first]) => [first, last]).filter(([first, last]) => first <= last);
}

export const isExcluded = (row) => excludedRanges().some(([first, last]) => first <= row && row <= last);

export function toggleRow(row) {
  const ranges = excludedRanges().flatMap(([first, last]) =>
    row < first || last < row ? [[first, last]] : [[first, row - 1], [row + 1, last]],
  );
  if (!isExcluded(row)) ranges.push([row, row]);
  const text = ranges
    .filter(([first, last]) => first <= last)
    .sort(([one], [other]) => one - other)
    .map(([first, last]) => (first === last ? first : `${first}-${last}`))
    .join(",");
  setOptions({ "--exclude": text ? [text] : [] });
}
