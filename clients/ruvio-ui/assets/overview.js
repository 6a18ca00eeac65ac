// The overview: charts of the whole server and a tile for each shard, all from one INFO a second.

/** @import { Visit } from "./app.js" */
import { call, text } from "./api.js";
import { Chart } from "./chart.js";
import { Notice, card, element, facts, messageOf } from "./dom.js";
import { count, duration, size } from "./format.js";

const PERIOD_MS = 1000;
const PATIENCE_MS = 2000;
const SECTIONS = ["server", "clients", "memory", "stats", "replication", "shards"];

/** @typedef {Map<string, string>} Fields */

/** @param {string} text @param {string} between @param {string} within @returns {Fields} */
function parse(text, between, within) {
  const pairs = text.split(between).map((pair) => pair.split(within));
  return new Map(pairs.map(([name = "", ...value]) => [name, value.join(within)]));
}

/** @param {Fields} fields @param {string} name */
function figure(fields, name) {
  return Number(fields.get(name) ?? 0);
}

/** @param {Fields} shard */
function lag(shard) {
  if (shard.has("lag_ms")) return duration(figure(shard, "lag_ms"));
  if (!shard.has("lag_records")) return "–";
  const records = figure(shard, "lag_records");
  return `${count(records)} ${records === 1 ? "record" : "records"}`;
}

/** @param {string} name @param {Fields} shard */
function tile(name, shard) {
  const state = shard.get("state") ?? "";
  const title = name === "hot_partition" ? "Hot partition" : name.replace("shard", "Shard ");
  const figures = facts([
    ["Commands/s", count(figure(shard, "ops_per_sec"))],
    ["Keys", count(figure(shard, "keys"))],
    ["Memory", size(figure(shard, "used_memory"))],
    ["Replication lag", lag(shard)],
    ["Restarts", count(figure(shard, "restarts"))],
    ["Last exit", shard.get("last_exit") ?? "–"],
    ["Port", shard.get("port") ?? "–"],
  ]);
  return card(title, [element("span", `badge ${state}`, state)], figures);
}

/** @param {Fields} info @param {Fields[]} shards */
function summary(info, shards) {
  const hits = figure(info, "keyspace_hits");
  const reads = hits + figure(info, "keyspace_misses");
  return facts([
    ["Version", info.get("ruvio_version") ?? "–"],
    ["Role", info.get("role") === "master" ? "Primary" : "Replica"],
    ["Up for", duration(figure(info, "uptime_in_seconds") * 1000)],
    ["Keys", count(shards.reduce((sum, shard) => sum + figure(shard, "keys"), 0))],
    ["Hit rate", reads ? `${count((100 * hits) / reads)}%` : "–"],
    ["Expired", count(figure(info, "expired_keys"))],
    ["Evicted", count(figure(info, "evicted_keys"))],
  ]);
}

/** @param {Visit} visit */
export function overviewScreen({ session, signal }) {
  const notice = new Notice();
  const totals = element("div", "card totals");
  const tiles = element("div", "grid tiles");
  const charts = [
    { name: "instantaneous_ops_per_sec", chart: new Chart("Commands a second", count) },
    { name: "used_memory", chart: new Chart("Memory", size) },
    { name: "connected_clients", chart: new Chart("Clients", count) },
    {
      name: "instantaneous_output_kbps",
      chart: new Chart("Network out", (kib) => `${size(kib * 1024)}/s`),
    },
  ];

  /** @param {Fields} info */
  function draw(info) {
    const lines = [...info].filter(([name]) => /^(shard\d+|hot_partition)$/.test(name));
    const shards = new Map(lines.map(([name, line]) => [name, parse(line, ",", "=")]));
    totals.replaceChildren(summary(info, [...shards.values()]));
    tiles.replaceChildren(...[...shards].map(([name, shard]) => tile(name, shard)));
    for (const { name, chart } of charts) chart.add(figure(info, name));
  }

  async function poll() {
    // New connections start at the first shard, so that one is kept for when another has failed.
    for (let shard = session.shards - 1; !signal.aborted;) {
      try {
        const info = await call(
          { shard, signal: AbortSignal.timeout(PATIENCE_MS) },
          "INFO",
          ...SECTIONS,
        );
        draw(parse(text(info), "\r\n", ":"));
        notice.node.textContent = "";
      } catch (error) {
        notice.node.textContent = messageOf(error);
        // Every shard knows of all, so another can tell what became of this one.
        shard = (shard + 1) % session.shards;
      }
      await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
    }
  }

  void poll();
  return [
    notice.node,
    totals,
    element("div", "grid", ...charts.map(({ chart }) => chart.node)),
    tiles,
  ];
}
