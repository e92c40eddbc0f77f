// Building and updating elements. Strings only ever become text nodes.

// Persian, the Indic scripts and emoji are spelled with these, and they change what is drawn.
const JOINING = "Arab Syrc Nkoo Mong Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh".split(" ");
const JOINS = `[${JOINING.map((script) => `\\p{scx=${script}}`).join("")}]`;
const SPELLING = [
  String.raw`(?<=${JOINS})[\u200c\u200d](?=${JOINS})`,
  String.raw`(?<=\p{M})(?<=${JOINS})\u200d`,
  String.raw`(?<=\p{ExtPict}[\ufe0f\p{EMod}]?)\u200d(?=\p{ExtPict})`,
  String.raw`(?<=\u{1f3f4})[\u{e0061}-\u{e007a}]{5}\u{e007f}`,
];
const CONTROL = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]`;
const UNSEEN = new RegExp(`(${SPELLING.join("|")})|${CONTROL}`, "gu");
const SPOKEN_ATTRIBUTES = new Set(["title", "aria-label"]);

/** Control and direction characters are spelled out, so that one name cannot pose as another. */
export function printable(text) {
  const code = (char) => `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNSEEN, (char, kept) => kept ?? (char === "\n" ? "\\n" : code(char)));
}

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(printable(String(child)))));
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    const text = value === true ? "" : String(value);
    element.setAttribute(name, SPOKEN_ATTRIBUTES.has(name) ? printable(text) : text);
  }
  element.append(...nodesOf(children));
  return element;
}

export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Make `parent` hold `children`, changing only what differs. Focus, selection, scroll positions
 * and open <details> survive a refresh. Listeners are not carried over: put them on `parent`.
 */
export function patch(parent, ...children) {
  const fresh = nodesOf(children);
  const old = [...parent.childNodes];
  fresh.forEach((node, index) => (old[index] ? update(old[index], node) : parent.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.isEqualNode(fresh)) {
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    patch(old, [...fresh.childNodes]);
  }
}

/** Call `handle` with the value of `data-<name>` on whatever was clicked inside `parent`. */
export function onClick(parent, name, handle) {
  parent.addEventListener("click", (event) => {
    const target = event.target.closest(`[data-${name}]`);
    if (target && target.ariaDisabled !== "true") handle(target.dataset[name]);
  });
}
