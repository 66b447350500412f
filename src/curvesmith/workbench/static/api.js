// Calls to the server. Every reply is an object, with `error` if something went wrong.
const PAGE = crypto.randomUUID();
const MOST_UPLOADED_MB = 256;
const GONE = "The workbench has stopped. Run `curvesmith open` again, and use its new address.";
let turns = 0;

async function post(address, body, signal) {
  try {
    const response = await fetch(address, { method: "POST", body, signal });
    if (response.status >= 500) return { error: "curvesmith has a fault. The terminal shows where." };
    if (!response.ok) return { error: await response.text() };
    const disposition = response.headers.get("content-disposition");
    if (!disposition) return await response.json();
    const [, encoded, plain] = disposition.match(/filename\*=utf-8''(.*)|filename="(.*)"/);
    return { name: plain ?? decodeURIComponent(encoded), file: await response.blob() };
  } catch (error) {
    return error.name === "AbortError" ? { superseded: true } : { error: GONE };
  }
}

export const call = (name, asked = null, signal = null) =>
  post(`${name}?page=${PAGE}&turn=${++turns}`, JSON.stringify(asked), signal);

export async function upload(file, name) {
  if (file.size > MOST_UPLOADED_MB * 2 ** 20) {
    return { error: `The page takes at most ${MOST_UPLOADED_MB} MB. Run \`curvesmith open FILE\` instead.` };
  }
  return post(`upload?name=${encodeURIComponent(name)}`, file);
}

// Gives a function that begins a turn, and thereby aborts the one before.
export function oneAtATime() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
