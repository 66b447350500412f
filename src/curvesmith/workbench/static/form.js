// The settings: a field for each of the command's options, as the server describes them.
import { byId, fill, h, same } from "./dom.js";
import { option, setOptions, store } from "./store.js";

const OPEN_AT_FIRST = ["Columns", "Ask", "Parameters"];
const isPhone = matchMedia("(max-width: 820px)").matches;
const updates = [];
// What the data and the last fit have told: the columns, those in use, and the parameters' names.
const known = { columns: [], used: {}, parameters: [] };

export function build(sections) {
  const kinds = { text, choice, columns, switch: tickBox };
  for (const { title, fields } of sections) {
    const plain = fields.filter((field) => field.kind !== "parameters");
    const badge = h("span", { className: "badge" });
    const open = store.open[title] ?? OPEN_AT_FIRST.slice(0, isPhone ? 1 : 9).includes(title);
    const body = plain.length ? plain.map((field) => kinds[field.kind](field)) : parameters();
    const box = h("details", { open }, h("summary", {}, title, badge), h("div", { className: "fields" }, body));
    box.firstChild.onclick = () => void (store.open[title] = !box.open);
    byId("settings").append(box);
    updates.push(() => {
      const count = fields.filter((field) => applies(field) && option(field.flag).length).length;
      // What an example or an undo sets should not go unseen.
      if (count && !badge.textContent && !(title in store.open) && !isPhone) box.open = true;
      badge.textContent = count ? `${count} set` : "";
    });
  }
}

export function update(news = {}) {
  Object.assign(known, news);
  if (news.columns) byId("column-names").replaceChildren(...known.columns.map((name) => new Option(name)));
  updates.forEach((each) => each());
}

function applies({ solver, flag }) {
  if (flag === "--pool" || flag === "--each") return option("-y").length > 1 || option(flag).length > 0;
  return !solver || option("--solver")[0] === solver;
}

function labelled(field, control, ...more) {
  control.id = `option${field.flag}`;
  const label = h("label", { htmlFor: control.id, title: `${field.flag}: ${field.help}` }, field.label);
  control.setAttribute("aria-description", field.help);
  const row = h("div", { className: `field ${field.kind}` }, label, h("div", { className: "control" }, control, more));
  updates.push(() => (row.hidden = !applies(field)));
  return row;
}

// Several values are parted by semicolons outside quotes, and numbers by spaces too.
function valuesIn(typed, { repeats, isNumber, flag }) {
  const isList = isNumber || (flag === "--predict" && !typed.includes("="));
  const parts = repeats ? typed.match(/(?:'[^']*'|"[^"]*"|[^;])+/g) ?? [] : [typed];
  const parted = repeats && isList ? parts.flatMap((part) => part.split(isNumber ? /,?\s+/ : /,\s+/)) : parts;
  return parted.map((part) => part.trim()).filter(Boolean);
}

const textBox = (properties) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });

function text(field) {
  const input = textBox({ placeholder: field.example, title: field.help });
  if (/column|same ways|likewise/.test(field.help)) input.setAttribute("list", "column-names");
  input.oninput = () => setOptions({ [field.flag]: valuesIn(input.value, field) }, input);
  updates.push(() => fill(input, option(field.flag).join("; ")));
  return labelled(field, input);
}

// The first choice is the default. One such as quantile:0.9 has a setting, with a box of its own.
function choice(field) {
  const nameOf = (value) => value.split(":")[0];
  const select = h("select", {}, field.choices.map((each) => new Option(nameOf(each), each)));
  const setting = textBox({ className: "setting", inputMode: "decimal", "aria-label": `${field.label}'s setting` });
  select.onchange = () => setOptions({ [field.flag]: select.selectedIndex ? [select.value] : [] });
  setting.oninput = () => setOptions({ [field.flag]: [`${nameOf(select.value)}:${setting.value}`] }, setting);
  updates.push(() => {
    const [value = field.choices[0]] = option(field.flag);
    select.value = field.choices.find((each) => nameOf(each) === nameOf(value));
    setting.hidden = !value.includes(":");
    fill(setting, value.split(":")[1] ?? "");
  });
  return labelled(field, select, setting);
}

function tickBox(field) {
  const box = h("input", { type: "checkbox" });
  const rival = { "--pool": "--each", "--each": "--pool" }[field.flag];
  box.onchange = () => setOptions({ [field.flag]: box.checked ? ["on"] : [], ...(rival && { [rival]: [] }) });
  updates.push(() => (box.checked = option(field.flag).length > 0));
  return labelled(field, box);
}

// A list for each column chosen, and a button that adds another.
function columns(field) {
  const { flag, label } = field;
  const [first, others] = [h("select"), h("div", { className: "others" })];
  const add = h("button", { type: "button", className: "add", "aria-label": `Add a column to ${label}` }, "+");
  const chosen = () => known.used[flag] ?? option(flag);
  const taken = () => (flag === "--by" ? ["-x", "-y"].flatMap(option) : []);
  let shown;

  function choose(names) {
    const changes = { [flag]: [...new Set(names.filter(Boolean))] };
    const other = { "-x": "-y", "-y": "-x" }[flag];
    // Taking the other axis's column swaps the two.
    if (other && names.length === 1 && same(option(other), names)) changes[other] = chosen();
    if (flag === "-y" && changes[flag].length < 2) Object.assign(changes, { "--pool": [], "--each": [] });
    else if (flag === "-y" && !option("--each").length) changes["--pool"] = ["on"];
    setOptions(changes);
  }

  function offer(select, place) {
    // Grouped by x or y, every row would be a group of its own.
    const names = [...new Set([...known.columns.filter((name) => !taken().includes(name)), ...chosen()])];
    const none = new Option(place ? "(remove)" : "(none)", "");
    select.replaceChildren(none, ...names.map((name) => new Option(name, name)));
    select.value = chosen()[place] ?? "";
    select.onchange = () => choose(Object.assign([...chosen()], { [place]: select.value }));
    return select;
  }

  const spare = () => known.columns.find((name) => !["-x", "-y", "--by", flag].flatMap(option).includes(name));
  add.onclick = () => choose([...chosen(), spare()]);
  updates.push(() => {
    add.hidden = !field.repeats || !chosen().length || !spare();
    if (same(shown, (shown = [known.columns, chosen(), taken()]))) return;
    offer(first, 0);
    while (others.children.length > Math.max(chosen().length - 1, 0)) others.lastChild.remove();
    chosen().slice(1).forEach((_, at) =>
      offer(others.children[at] ?? others.appendChild(h("select", { "aria-label": `${label} ${at + 2}` })), at + 1));
  });
  return labelled(field, first, add, others);
}

// A row for each parameter, over --fix NAME=V, --bound NAME=LOW:HIGH and --start NAME=V.
function parameters() {
  const MOST_ROWS = 60;
  const boxes = [["Fix", "--fix", 0], ["Low", "--bound", 0], ["High", "--bound", 1], ["Start", "--start", 0]];
  const grid = h("div", { className: "parameters" });
  const nameIn = (setting) => setting.slice(0, setting.lastIndexOf("="));
  const partsOf = (name, flag) =>
    option(flag).find((each) => nameIn(each) === name)?.slice(name.length + 1).split(":") ?? [];
  let [shown, fills] = [null, []];

  function box(name, [heading, flag, part]) {
    const input = textBox({ "aria-label": `${heading} ${name}` });
    input.oninput = () => {
      const parts = Object.assign(flag === "--bound" ? ["", ""] : [], partsOf(name, flag), { [part]: input.value.trim() });
      const others = option(flag).filter((each) => nameIn(each) !== name);
      setOptions({ [flag]: parts.some(Boolean) ? [...others, `${name}=${parts.join(":")}`] : others }, input);
    };
    fills.push(() => {
      fill(input, partsOf(name, flag)[part] ?? "");
      input.disabled = flag !== "--fix" && partsOf(name, "--fix").length > 0;
    });
    return input;
  }

  updates.push(() => {
    if (!same(shown, (shown = known.parameters.slice(0, MOST_ROWS)))) {
      fills = [];
      const rows = shown.flatMap((name) => [h("code", { title: name }, name), ...boxes.map((each) => box(name, each))]);
      grid.replaceChildren(h("span"), ...boxes.map(([heading]) => h("span", { "aria-hidden": true }, heading)), ...rows);
    }
    fills.forEach((each) => each());
  });
  return [grid];
}
