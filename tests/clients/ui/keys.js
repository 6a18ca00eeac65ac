// The key browser: finding, showing and editing each type, whatever bytes it holds.

import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import {
  answer,
  dialog,
  fill,
  page,
  press,
  region,
  screenshot,
  see,
  server,
  signInAs,
  visit,
} from "./harness.js";

const [results, detail] = [region("Search results"), region("Key")];
const numbers = (/** @type {number} */ count) => [...Array(count).keys()].map(String);
const rowOf = (/** @type {string} */ hasText) => detail.getByRole("row").filter({ hasText });

/** @param {string} key */
const open = (key) => visit(`keys?key=${encodeURIComponent(key)}`);

/** @param {Record<string, string>} fields */
async function create(fields) {
  await visit("keys");
  await press("New key");
  await answer("Create", fields);
}

/** The first cell of each row, over all pages. @param {typeof results} within */
async function everyPage(within) {
  const cells = [];
  for (let number = 1; ; number++) {
    await see(`Page ${String(number)},`, within);
    const shown = await within.locator("td:first-child").allTextContents();
    assert.ok(shown.length <= 100);
    cells.push(...shown);
    if (await within.getByRole("button", { name: "Next" }).isDisabled()) return cells.sort();
    await press("Next", within);
  }
}

/** @param {string} label @param {string} value */
async function save(label, value) {
  await fill({ [label]: value }, detail);
  await press("Save", detail);
  await see("Saved.");
}

describe("keys", () => {
  before(() => signInAs("", ""));

  test("a search finds each key of every shard once, by pattern and type", async () => {
    const keys = numbers(450).map((number) => `page:${number}`);
    server(...keys.map((key) => `SET ${key} v`), "SADD page:set a");
    await visit("keys");
    await fill({ Pattern: "page:*", Type: "Set" });
    await see("1 shown, no more");
    assert.deepEqual(await everyPage(results), ["page:set"]);
    await fill({ Type: "String" });
    await see("100 shown");
    assert.deepEqual(await everyPage(results), keys.sort());
    await fill({ Pattern: "page:77" });
    await press("Search");
    await see("Page 1, 1 shown");
  });

  test("markup and binary are text, and come back from an edit unchanged", async () => {
    const name = String.raw`<img src=x onerror=alert(1)>\xff\x00\\ &#?`;
    const everyByte = numbers(256).map(
      (byte) => `\\x${Number(byte).toString(16).padStart(2, "0")}`,
    );
    const tricky = String.raw`\xef\xbb\xbf\xe2\x80\xae\xed\xa0\x80\xe0\x80\x80\r\n\\x41é😀`;
    server(`SET "${name}" "\\n<b>bold</b>${everyByte.join("")}${tricky}" EX 900`);
    const stored = server(`GET "${name}"`);
    await visit("keys");
    await fill({ Pattern: "<img*" });
    await press("Search");
    await see("1 shown");
    await press(name);
    const shown = await detail.getByLabel("Value").inputValue();
    assert.ok(shown.startsWith("\n<b>bold</b>\\x00") && shown.endsWith("\\\\x41é😀"), shown);
    await save("Value", `${shown}!`);
    await screenshot("string");
    assert.equal(server(`GET "${name}"`), `${stored.slice(0, -1)}!"`);
    assert.match(server(`TTL "${name}"`), /\d{3}/);
    await fill({ Value: "\\q" }, detail);
    await press("Save", detail);
    await see("A backslash must start");
  });

  test("a long string is patched in parts", async () => {
    server("SETRANGE long 65536 tail");
    await open("long");
    await press("Next part");
    await save("Bytes 65,536 to 65,540 of 65,540", "TAIL");
    assert.equal(server("GETRANGE long -5 -1"), '"\\x00TAIL"');
  });

  for (const { type, first, second, edit, read, left } of [
    {
      type: "Hash",
      first: { Field: "one", Value: "1" },
      second: { Field: "two", Value: "2" },
      edit: { Value: "<b>" },
      read: "HGET Hash two",
      left: '"<b>"',
    },
    {
      type: "List",
      first: { Value: "one" },
      second: { Value: "two" },
      edit: { Value: "\\xfe" },
      read: "LRANGE List 0 -1",
      left: '1) "\\xfe"',
    },
    {
      type: "Set",
      first: { Member: "one" },
      second: { Member: "two" },
      edit: { Member: "2" },
      read: "SMEMBERS Set",
      left: '1) "2"',
    },
    {
      type: "Sorted set",
      first: { Member: "one", Score: "1" },
      second: { Member: "two", Score: "2" },
      edit: { Score: "2.5" },
      read: 'ZMSCORE "Sorted set" one two',
      left: '1) (nil)\n2) "2.5"',
    },
    {
      type: "Stream",
      first: { Field: "one", Value: "1" },
      second: { Field: "two", Value: "2" },
      read: "XLEN Stream",
      left: "(integer) 1",
    },
  ]) {
    test(`${type}: create, add, edit and remove`, async () => {
      await create({ Name: type, Type: type, ...first });
      await press("Add");
      await answer("Save", second);
      await see("Length 2");
      if (edit) {
        await press("Edit", rowOf("two"));
        await answer("Save", edit);
      }
      await press("Remove", rowOf("one"));
      await answer("Remove");
      await see("Length 1");
      assert.equal(server(read), left);
    });
  }

  test("each collection is paged without gaps", async () => {
    const all = numbers(230);
    const pairs = all.map((number) => `${number} ${number}`).join(" ");
    server(
      `HSET many:h ${pairs}`,
      `ZADD many:z ${pairs}`,
      `SADD many:s ${all.join(" ")}`,
      `RPUSH many:l ${all.join(" ")}`,
    );
    server(...all.map((number) => `XADD many:x ${number}-1 f v`));
    for (const key of ["many:x", "many:z", "many:s", "many:l", "many:h"]) {
      await open(key);
      const expected = all.map((number) => (key === "many:x" ? `${number}-1` : number));
      assert.deepEqual(await everyPage(detail), expected.sort(), key);
    }
    await screenshot("hash");
  });

  test("a page of members that is too long for one reply gets shorter", async () => {
    server(
      `EVAL "for i = 1, 100 do redis.call('RPUSH', KEYS[1], string.rep('x', 90000)) end" 1 wide`,
    );
    await open("wide");
    await see("Page 1, 10 shown", detail);
  });

  test("an item that has moved is not edited", async () => {
    server("RPUSH moving first");
    await open("moving");
    await press("Edit", rowOf("first"));
    server("LPUSH moving newer");
    await press("Save", dialog);
    await see("The list has changed", dialog);
    assert.equal(server("LINDEX moving 0"), '"newer"');
  });

  test("an edit keeps a TTL, and does not bring back a key that has gone", async () => {
    for (const { make, inDialog, refusal } of [
      { make: "HSET brief one 1", inDialog: true, refusal: "no longer exists" },
      { make: "SADD brief one", inDialog: true, refusal: "no longer exists" },
      { make: "JSON.SET brief $ 1", inDialog: false, refusal: "no longer exists" },
      { make: "SETRANGE brief 65536 x", inDialog: false, refusal: "has changed" },
    ]) {
      server(make, "EXPIRE brief 900");
      await open("brief");
      if (inDialog) {
        await press("Edit");
        await answer("Save");
        await press("Edit");
      } else {
        await press("Save");
        await see("Saved.");
      }
      assert.match(server("TTL brief"), /\d{3}/, make);
      server("DEL brief");
      await press("Save");
      await see(refusal);
      assert.equal(server("EXISTS brief"), "(integer) 0", make);
    }
  });

  test("a JSON member with a line break in its name is not taken for another", async () => {
    server(`JSON.SET twins $ '{"a\\nb":1,"ab":2,"pad":"${"x".repeat(300_000)}"}'`);
    await open("twins");
    await press('$["a\\nb"]');
    await press("Remove");
    await answer("Remove");
    assert.equal(server("JSON.OBJKEYS twins"), '1) "ab"\n2) "pad"');
  });

  test("JSON keeps its digits, and a big document is entered by path", async () => {
    await create({
      Name: "doc",
      Type: "JSON",
      JSON: '{"n":9007199254740993,"f":1.0,"s":"<b>\\u202e"}',
    });
    const shown = await detail.getByLabel("JSON").inputValue();
    assert.equal(shown, '{\n  "n": 9007199254740993,\n  "f": 1.0,\n  "s": "<b>\\u202e"\n}');
    await save("JSON", shown.replace("1.0", "2.0"));
    await screenshot("json");
    assert.equal(server("JSON.GET doc $.f", "JSON.GET doc $.n"), '"[2.0]"\n"[9007199254740993]"');

    server(
      `JSON.SET doc $ '{"a\\"b":[${Array(400)
        .fill(`"${"x".repeat(1000)}"`)
        .join()}]}'`,
    );
    await press("Refresh");
    await press('$["a\\"b"]');
    await press('$["a\\"b"][3]');
    await save("JSON", "7");
    assert.equal(server("JSON.GET doc $.*[3]"), '"[7]"');
  });

  test("a key gets a TTL and other names, and is deleted only after a yes", async () => {
    server("SET {a}taken 1");
    await create({ Name: "{a}old", Value: "v" });
    await press("TTL");
    await answer("Save", { Seconds: "600" });
    await see("Expires in 10 min");
    await press("Rename");
    await fill({ Name: "{a}taken" }, dialog);
    await press("Save", dialog);
    await see("A key of that name exists.");
    await answer("Save", { Name: "{a}new" });
    await see("{a}new", detail);
    await press("Rename");
    await fill({ Name: "{b}moved" }, dialog);
    await press("Save", dialog);
    await answer("Move");
    assert.match(
      server("EXISTS {a}old {a}new", "GET {b}moved", "TTL {b}moved"),
      /^\(integer\) 0\n"v"\n\(integer\) \d{3}$/,
    );
    await see("{b}moved", detail);
    await press("TTL");
    await answer("Save", { Seconds: "" });
    await see("Never expires");

    await press("Delete");
    await screenshot("confirm");
    await page.keyboard.press("Enter");
    await dialog.waitFor({ state: "detached" });
    assert.equal(server("EXISTS {b}moved"), "(integer) 1", "Enter alone must cancel");
    await press("Delete");
    await answer("Delete");
    assert.equal(server("EXISTS {b}moved"), "(integer) 0");
  });

  test("a hot key is found and edited", async () => {
    server("SET hot:flag off");
    await open("hot:flag");
    await save("Value", "on");
    assert.equal(server("GET hot:flag"), '"on"');
  });
});
