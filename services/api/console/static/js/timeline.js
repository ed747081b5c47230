// Works out a release's timeline: a lane of steps for each instance, host by host.

import { now } from "./api.js";
import { byName } from "./format.js";
import { underWay } from "./steer.js";

/**
 * Marks holds the moments that a report does not: when each instance began to fetch,
 * got its process and was cordoned. They come from events, which may have expired.
 */
export class Marks extends Map {
  note({ type, time, data }) {
    const mark = (id, name) => this.set(id, { [name]: Date.parse(time), ...this.get(id) });
    if (type === "drover.instance.changed.v1") mark(data.instance, data.to);
    if (type === "drover.cordon.planned.v1") for (const cordon of data.cordon ?? []) mark(cordon.instance, "cordoned");
  }
}

// A start action lasts until the checks pass, so it is cut where the process appeared.
// That time is by the host's clock, and is not trusted beyond the action's own ends.
function finishedSteps({ details, status, started_at, ended_at }, marks) {
  const [from, to] = [Date.parse(started_at), Date.parse(ended_at)];
  if (details.step !== "start" || !marks.running) return [{ name: details.step, from, to, status }];
  const cut = Math.min(to, Math.max(from, marks.running));
  return [{ name: "start", from, to: cut, status: "passed" }, { name: "check", from: cut, to, status }];
}

// A report has only the steps that have ended, so the present one comes from the status.
function presentStep(report, i, marks, steps) {
  const ended = (...names) => steps.some((step) => names.includes(step.name));
  if (i.retired_by === report.release) {
    if (ended("stop")) return;
    return ended("drain") ? { name: "stop" } : { name: "drain", from: marks.cordoned };
  }
  if (!underWay(report) || i.retired_by || ended("start", "run", "reuse")) return;
  if (i.state === "fetching" && marks.fetching) return { name: "fetch", from: marks.fetching };
  if (i.state === "running" && marks.running) return { name: i.health ? "check" : "run", from: marks.running };
}

// An instance that came and went within the release is in neither inventory.
const versionIn = ({ description }) => /^\S+ \S+ on \S+ \((.*)\)$/.exec(description)?.[1];

export function timelineOf(report, fleet, allMarks) {
  const [start, app] = [Date.parse(report.started_at), report.temporary_app ?? report.app];
  const known = new Map([...report.baseline, ...report.final_inventory].map((i) => [i.id, i]));
  const lanes = new Map();
  const laneOf = (id, host, resource, described) => {
    const label = fleet.byID.get(id)?.label ?? known.get(id)?.version ?? described;
    if (!lanes.has(id)) lanes.set(id, { id, host, resource, app, label, steps: [] });
    return lanes.get(id);
  };
  for (const action of report.actions) {
    const { instance, host, resource } = action.details;
    if (instance) laneOf(instance, host, resource, versionIn(action)).steps.push(...finishedSteps(action, allMarks.get(instance) ?? {}));
  }
  for (const i of fleet.instances.filter((i) => i.app === app)) {
    const steps = lanes.get(i.id)?.steps ?? [];
    const step = presentStep(report, i, allMarks.get(i.id) ?? {}, steps);
    const from = step?.from ?? steps.at(-1)?.to ?? start;
    if (step) laneOf(i.id, i.host, i.resource).steps.push({ ...step, from, to: Math.max(from, now()), status: "running" });
  }

  let end = report.ended_at ? Date.parse(report.ended_at) : now();
  for (const lane of lanes.values()) {
    // An instance may have been started by an earlier release.
    for (const step of lane.steps) [step.from, end] = [Math.max(start, step.from), Math.max(end, step.to)];
    lane.steps.sort((a, b) => a.from - b.from);
  }
  const ordered = [...lanes.values()].sort((a, b) => byName(a.resource, b.resource) || a.steps[0].from - b.steps[0].from);
  const hosts = [...Map.groupBy(ordered, (lane) => lane.host)].sort(([a], [b]) => byName(a, b));
  return { start, end, hosts };
}
