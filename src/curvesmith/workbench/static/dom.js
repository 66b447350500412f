export const byId = (id) => document.getElementById(id);

// An element. Children that are strings stay text, whatever they hold.
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// What the user is typing is never written over.
export function fill(input, text) {
  if (input !== document.activeElement && input.value !== text) input.value = text;
}

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const TOAST_MILLISECONDS = 6000;
let toastTimer;

export function toast(message, action) {
  const button = action && h("button", { type: "button", onclick: action.run }, action.label);
  byId("toast").replaceChildren(...(message ? [h("div", {}, h("span", {}, message), button)] : []));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MILLISECONDS);
}
