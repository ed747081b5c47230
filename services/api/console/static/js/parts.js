// The pieces that views share.

import { h } from "./dom.js";
import { count, number, relative } from "./format.js";
import { setQuery } from "./route.js";

/** A state: a word and a shape, as well as a colour. */
export const badge = ({ word, tone }) => h("span.badge", { class: tone }, word);

export const version = (label, incoming) => label && h("span.version", { class: incoming && "incoming", title: label }, label);

export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

/** One of Drover's messages, with its `commands` set apart. */
export const prose = (text) => text.split(/`(drover [^`]*)`/).map((part, n) => (n % 2 ? h("code", part) : part));

/** An app's output, without the escapes that would colour it in a terminal. */
export const output = (lines, label) =>
  h("div.output", { tabindex: 0, role: "group", "aria-label": label }, h("pre", lines.join("\n").replace(/\x1b\[[0-9;]*[A-Za-z]/g, "")));

export const section = (title, ...children) => h("section.panel", { key: title, "aria-label": title }, h("h2", title), children);

export const table = (heads, rows) =>
  h("div.scroller", h("table", h("thead", h("tr", heads.map((head) => h("th", { scope: "col" }, head)))), h("tbody", rows)));

export const facts = (pairs) =>
  h("dl.facts", Object.entries(pairs).map(([name, value]) => value && h("div", { key: name }, h("dt", name), h("dd", value))));

/** The first few items of a list, and how many more there are. */
export const few = (items, limit, draw) => [
  items.slice(0, limit).map(draw),
  items.length > limit && h("li.muted", `and ${number(items.length - limit)} more`),
];

export const waits = (list, limit = 20) =>
  list?.length > 0 && h("ul.waits", few(list, limit, (wait) => h("li", h("span.muted", "Waiting for "), prose(wait))));

export const filterBox = (query, placeholder) =>
  h("input", {
    id: "filter", type: "search", placeholder, "aria-label": placeholder, "aria-keyshortcuts": "/", autocomplete: "off", spellcheck: "false",
    value: query.get("q") ?? "", oninput: (event) => setQuery({ q: event.target.value, page: "" }),
  });

/** Returns one page of items, which bounds what a large fleet costs to draw, and its controls. */
export function paged(items, size, noun, query, parameter = "page") {
  const last = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(last, Math.max(1, parseInt(query.get(parameter)) || 1));
  const [from, to] = [(page - 1) * size, Math.min(items.length, page * size)];
  // A button that was disabled outright would lose the focus.
  const turn = (label, target) => {
    const shut = target < 1 || target > last;
    return h("button", { "aria-disabled": String(shut), onclick: () => shut || setQuery({ [parameter]: target }) }, label);
  };
  const pager = last > 1 && h("nav.pager", { "aria-label": `Pages of ${noun}s` },
    h("span.muted", `${number(from + 1)}–${number(to)} of ${count(items.length, noun)}`), turn("Previous", page - 1), turn("Next", page + 1));
  return [items.slice(from, to), pager];
}

const verdicts = { pending: "idle", running: "busy", passed: "good", partial: "warn", interrupted: "warn", failed: "bad", rejected: "bad" };

export const verdict = ({ status, rolled_back }) => badge({ word: rolled_back ? `${status}, rolled back` : status, tone: verdicts[status] });
