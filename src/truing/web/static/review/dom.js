/** Make an element. Strings become text nodes, so users' text is never read as markup. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const part = (id) => document.getElementById(id);

/** Whether a key is pressed alone, or only with Shift. */
export const isPlain = (event) => !(event.isComposing || event.ctrlKey || event.metaKey || event.altKey);

/** Give 1 for the down arrow and -1 for the up arrow. */
export const arrowStep = ({ key }) => ({ ArrowDown: 1, ArrowUp: -1 })[key];

/** Whether a key pressed here is part of a value, and so never a shortcut. */
export const isTyping = (event) => event.target.matches("input, textarea");

/** Make a button that shows its key, if it has one. */
export const button = (name, text, key, onclick) =>
  element(
    "button",
    { type: "button", class: name, "aria-keyshortcuts": key?.length === 1 && key, onclick },
    text,
    key && element("kbd", { "aria-hidden": "true", class: key.length === 1 && "letter" }, key),
  );

export const shorten = (text, most = 100) => text.replace(new RegExp(`^(.{${most}}).+$`, "su"), "$1…");
