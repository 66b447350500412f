// Getting data in: a file, pasted cells, an example or a blank sheet.
import { call, upload } from "./api.js";
import { byId, h, toast } from "./dom.js";
import * as sheet from "./sheet.js";
import { change, store, withOptions } from "./store.js";

export function showWelcome(isShown) {
  byId("welcome").hidden = !isShown;
  byId("bench").hidden = byId("actions").hidden = isShown;
  byId("resume").hidden = !store.state;
}

// The columns that the state does not name are those that the command would choose.
export async function begin(state, tab = "results") {
  const { usual, error } = await call("describe", state);
  if (error) return toast(error);
  store.tab = tab;
  sheet.rewind(tab === "data");
  showWelcome(false);
  scrollTo(0, 0);
  change(withOptions(state, { ...usual, ...state.options }));
  // On a touch screen, the focus would bring up a keyboard over the plot.
  if (!matchMedia("(pointer: coarse)").matches) byId("formula").focus();
}

async function send(file, name) {
  toast(`Reading ${name}…`);
  const { data, error } = await upload(file, name);
  toast(error ?? "");
  if (data) await begin({ data, model: "line", options: {} });
}

export function build(examples) {
  byId("examples").append(...examples.map(({ file, title, lesson, model, options }) =>
    h("button", { type: "button", onclick: () => begin({ data: file, model, options }) },
      h("strong", {}, title), h("span", {}, lesson), h("code", {}, model))));
}

byId("change").onclick = () => (showWelcome(true), byId("choose").focus());
byId("resume").onclick = () => (showWelcome(false), byId("formula").focus());
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await send(target.files[0], target.files[0].name);
  target.value = "";
};
byId("blank").onclick = async () => {
  const { data, error } = await call("blank");
  if (error) return toast(error);
  await begin({ data, model: "line", options: { "-x": ["x"], "-y": ["y"] } }, "data");
};

addEventListener("paste", (event) => {
  const { target, clipboardData } = event;
  const [text, [file]] = [clipboardData.getData("text"), clipboardData.files];
  const isCells = text.trim().includes("\n");
  // The formula has the focus most of the time, and no formula has a tab.
  const isForField = target.matches?.("input") && !(target.id === "formula" && (file || text.includes("\t")));
  if (isForField || !(isCells || file)) return;
  event.preventDefault();
  // A spreadsheet offers a picture of the cells as well as their text.
  if (isCells) send(new Blob([text]), "pasted.txt");
  else send(file, file.name);
});

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  send(file, file.name);
});
