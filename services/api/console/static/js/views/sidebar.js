// Beside the hosts: each app's versions, the first few cordons, and the services.

import { h } from "../dom.js";
import { byName, count, number } from "../format.js";
import { badge, few, prose, section, version, waits } from "../parts.js";
import { hostLink } from "../route.js";

export const sidebar = (fleet) => h("aside", apps(fleet), cordons(fleet), services(fleet));

function apps({ instances }) {
  const byApp = [...Map.groupBy(instances, (i) => i.app)];
  return section("Apps",
    byApp.length === 0 && h("p.muted", prose("Nothing is deployed. `drover apply` releases a manifest.")),
    h("ul.stack", few(byApp, 20, ([app, all]) => {
      const started = all.filter((i) => !["", "pending", "fetching", "prepared", "exited"].includes(i.state));
      const versions = [...Map.groupBy(started, (i) => i.label)].sort(([a], [b]) => byName(b, a));
      return h("li", { key: app },
        h("div.line", h("a.name.grow", { href: `#/releases?q=${app}` }, app), h("span.muted", count(started.length, "instance"))),
        h("div.share", { "aria-hidden": "true" }, versions.map(([, some]) =>
          h("span", { class: some[0].incoming && "incoming", style: { flexGrow: some.length } }))),
        h("ul.line", few(versions, 4, ([label, some]) => h("li", version(label, some[0].incoming), ` × ${number(some.length)}`))));
    })));
}

function cordons({ cordons: all }) {
  return all.length > 0 && section("Cordons",
    h("ul.stack", few(all, 3, ({ host, owner, reason, waiting_for }) =>
      h("li", { key: `${host.name} ${owner}` },
        h("div.line", h("a.name.grow", { href: hostLink(host.name) }, host.name), h("span.muted", owner)),
        h("p", reason), waits(waiting_for, 2)))));
}

function services({ services: all }) {
  return section("Services",
    h("ul.services", [...Map.groupBy(all, (service) => service.name)].map(([name, some]) => {
      const up = some.filter((service) => service.state === "up").length;
      const tone = up === some.length ? "good" : some[0].state === "unused" ? "idle" : "bad";
      return h("li.line", { key: name }, h("span.grow", name), badge({ tone, word: some.length > 1 ? `${number(up)} of ${number(some.length)} up` : some[0].state }));
    })));
}
