// Numbers and times, as people read them.

import { now } from "./api.js";

export const number = new Intl.NumberFormat("en").format;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Puts web-2 before web-10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function duration(ms) {
  if (ms < 995) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const s = Math.round(ms / 1000);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} days`;
}

/** Says how far a time is from now, in one unit. */
export function relative(time) {
  const s = (Date.parse(time) - now()) / 1000;
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, size]) => Math.abs(s) >= 2 * size) ?? ["s", 1];
  const amount = `${Math.round(Math.abs(s) / size)} ${unit}`;
  return s > 3 ? `in ${amount}` : s > -3 ? "just now" : `${amount} ago`;
}
