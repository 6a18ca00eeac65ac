// The choice of a database, which only a server of one shard offers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answer, fill, press, region, see, server, signInAs, visit } from "./harness.js";

test("keys, the console and the listeners use the chosen database", async () => {
  server("SET name zero", "SELECT 5", "SET name five", "SET only5 v");
  await signInAs("", "");
  await visit("keys");
  await see("1 shown");
  await fill({ Database: "5" });
  await see("2 shown");
  await press("name");
  await press("Delete");
  await answer("Delete");
  assert.equal(server("GET name", "SELECT 5", "GET name"), '"zero"\nOK\n(nil)');

  await visit("console");
  await fill({ Database: "5", Command: "GET only5" });
  await press("Run");
  await see('"v"');

  await visit("pubsub");
  await fill({ Event: "Evicted" });
  await press("Listen");
  await see("The server does not publish these events");
  await fill({ Event: "Expired", Database: "5" });
  await press("Listen");
  await see("listening");
  server("SET brief0 v PX 1", "SELECT 5", "SET brief5 v PX 200");
  await see("brief5", region("Messages"));
  await see("1 received");
});
