// Every screen in a real browser, against a server of four shards. See harness.js for how to run it.

import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import {
  answer,
  dialog,
  fill,
  page,
  press,
  region,
  repeat,
  screenshot,
  see,
  server,
  signInAs,
  visit,
} from "./harness.js";
import "./keys.js";

/** @param {number} shard */
function workerPid(shard) {
  const pid = Number(
    new RegExp(`shard${String(shard)}:pid=(\\d+)`).exec(server("INFO shards"))?.[1],
  );
  assert.ok(pid > 1);
  return pid;
}

/** @param {string} command */
async function type(command) {
  await fill({ Command: command });
  await page.keyboard.press("Enter");
}

describe("screens", () => {
  before(() => signInAs("", ""));

  test("the console runs lines, remembers them and asks before it destroys", async () => {
    await visit("console");
    await type(String.raw`SET greeting "<b>\"hi\"\xff"`);
    await see("OK");
    await type("MULTI\nGET greeting\nSTRLEN greeting\nEXEC");
    await see(String.raw`1) "<b>\"hi\"\xff" 2) (integer) 8`);
    await type("AUTH secret");
    await see("(error)");
    await page.reload();
    await page.getByLabel("Command").press("ArrowUp");
    assert.match(await page.getByLabel("Command").inputValue(), /^MULTI/);
    await type('GET "open');
    await see("A quote is not closed");

    for (const risky of [
      "flushall",
      '"FLUSH\\x44B" async',
      "PING\ndel greeting",
      "script flush",
      "HDEL h f",
      "zrem z m",
      "ACL SAVE",
      "SHUTDOWN",
    ]) {
      await type(risky);
      await answer("Cancel");
    }
    assert.equal(server("EXISTS greeting"), "(integer) 1");
    await type("FLUSHALL");
    await answer("Run");
    await see("shard 3: OK");
    await type("DBSIZE");
    for (const shard of "0123") await see(`shard ${shard}: (integer) 0`);
    await screenshot("console");
  });

  test("the console's history goes with a session that ended unseen", async () => {
    await visit("console");
    await type("ECHO private");
    await see('"private"');
    await signInAs("", "");
    await visit("console");
    await page.getByLabel("Command").press("ArrowUp");
    assert.equal(await page.getByLabel("Command").inputValue(), "");
  });

  test("Pub/Sub hears channels, patterns and the expiries of the chosen shard", async () => {
    const [listeners, messages] = [page.getByRole("listitem"), region("Messages")];
    await visit("pubsub");
    await fill({ Name: "né\\xff:*", Kind: "Pattern" });
    await press("Subscribe");
    await see("listening", listeners.first());
    await fill({ Channel: "né\\xff:1", Message: "<b>news</b>\\x00" });
    await press("Publish");
    await see("<b>news</b>\\x00", messages);
    await see("né\\xff:1", messages);

    await fill({ Shard: "3" });
    await press("Listen");
    await see("listening", listeners.nth(1));
    server("SET {b}shard0 v PX 1", "SET {a}shard3 v PX 200");
    await see("{a}shard3", messages);
    await see("2 received");
    await press("Stop", listeners.nth(1));

    await fill({ Event: "Evicted", Shard: "All" });
    await press("Listen");
    await see("listening", listeners.nth(1));
    await screenshot("pubsub");
    server(
      ...[...Array(20).keys()].map((number) => `SETRANGE {b}ballast:${String(number)} 4000000 x`),
    );
    await see("__keyevent@0__:evicted", messages);
    server("FLUSHALL");
  });

  test("diagnostics list slow commands, hot keys and big keys", async () => {
    server(`SET <b>big ${"x".repeat(2_000_001)}`);
    repeat("GET popular", 30_000);
    server('EVAL "for i = 1, 900000 do end" 0 <b>slow');
    await visit("diagnostics");
    await see("<b>slow", region("Slow log"));
    await see("popular", region("Hot keys"));
    await screenshot("diagnostics");
    await press("Clear");
    await answer("Clear");
    assert.doesNotMatch(server("SLOWLOG GET"), /<b>slow/);
    await region("Big keys").getByRole("link", { name: "<b>big" }).click();
    await see("of 2,000,001");
  });

  test("users are created, changed, disabled and deleted", async () => {
    const user = page.getByRole("row").filter({ hasText: "<b>ann" });
    await visit("users");
    await press("New user");
    await answer("Create", { Name: "<b>ann", "New password": "pä ss" });
    await press("Edit", user);
    await fill({ Rules: "+nonsense" }, dialog);
    await press("Apply", dialog);
    await see("ERR", dialog);
    await answer("Apply", { Rules: "+set" });
    await see("+set", user);
    await screenshot("users");
    assert.equal(server('AUTH <b>ann "pä ss"', "SET ann 1"), "OK\nOK");
    await press("Disable", user);
    await answer("Disable");
    assert.match(server('AUTH <b>ann "pä ss"'), /WRONGPASS/);
    await press("Delete", user);
    await answer("Delete");
    assert.equal(server("ACL USERS"), '1) "default"');
  });

  test("the overview's tiles show a killed worker and a stalled one", async () => {
    await signInAs("", "");
    for (const shard of "0123") await see("ready", region(`Shard ${shard}`));
    await see(/Memory[\d.]+ [KM]iB/, region("Shard 2"));
    await page.locator("polyline[points*=' ']").first().waitFor({ state: "attached" });
    process.kill(workerPid(2), "SIGKILL");
    await see("Restarts1Last exitsignal-9", region("Shard 2").filter({ hasText: "ready" }));

    await page.emulateMedia({ colorScheme: "dark" });
    for (const shard of [0, 3]) {
      const [pid, tile] = [workerPid(shard), region(`Shard ${String(shard)}`)];
      process.kill(pid, "SIGSTOP");
      try {
        await see("stalled", tile);
        await screenshot("overview");
      } finally {
        process.kill(pid, "SIGCONT");
      }
      await see("ready", tile);
    }
  });

  test("a user without rights sees the server's errors", async () => {
    server(
      "ACL SETUSER guest on >pässword ~open:* +@connection +type +cluster",
      "SET closed 1",
      "HSET open:1 f v",
    );
    await press("Sign out");
    await fill({ User: "guest", Password: "wrong" });
    await press("Sign in");
    await see("WRONGPASS");
    await screenshot("sign-in");
    await signInAs("guest", "pässword");
    for (const screen of [
      "overview",
      "diagnostics",
      "users",
      "keys?key=closed",
      "keys?key=open:1",
    ]) {
      await visit(screen);
      await see("NOPERM", screen.startsWith("keys") ? region("Key") : undefined);
    }
    await see("NOPERM", region("Search results"));
    await screenshot("refused");
    await visit("pubsub");
    await fill({ Name: "news" });
    await press("Subscribe");
    await see("NOPERM");

    await page.context().clearCookies();
    await page.getByRole("link", { name: "Users" }).click();
    await page.getByRole("button", { name: "Sign in" }).waitFor();
  });
});
