// Labelled fields, and forms that ask a page another question.

import { addressOf } from "./address.js";
import { h, patch } from "./dom.js";
import { LONGEST_ID } from "./format.js";

let lists = 0;

export function field(label, control, hint = null) {
  return h(
    "label",
    { class: "field" },
    h("span", {}, label),
    control,
    hint && h("small", {}, hint),
  );
}

/** Each option is [value, text]. */
export function select(name, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { name }, options.map(option));
}

/** A box for an id. `suggest(values of the form)` gives some, or resolves to them. */
export function idInput(name, value, { suggest = () => [], ...attributes } = {}) {
  const list = h("datalist", { id: `suggestions-${++lists}` });
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", dir: "auto" };
  const given = { name, value, list: list.id, maxlength: LONGEST_ID };
  const input = h("input", { ...plain, ...given, ...attributes });
  const offer = async () => {
    // Suggestions are a courtesy. If the server is in trouble, the banner says so.
    const names = await Promise.resolve(suggest(valuesOf(input.form))).catch(() => []);
    const options = names.map((each) => h("option", { value: each }));
    patch(list, options);
  };
  input.addEventListener("focus", offer);
  input.addEventListener("input", offer);
  return [input, list];
}

/** By name, without the fields that are empty. */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
}

/** Submitting it goes to the address that has `fixed` and its values. */
export function question(fixed, button, ...fields) {
  const form = h("form", {}, fields, h("button", { class: "button" }, button));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = addressOf({ ...fixed, ...valuesOf(form) });
  });
  return form;
}
