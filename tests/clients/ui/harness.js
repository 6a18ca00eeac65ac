// A ruvio-ui and a headless Chromium for the server at $PORT, and the steps that tests share.
// $RUVIO_UI is the program. With $SCREENSHOTS, pictures of the screens go to that directory.

/** @import { Locator } from "playwright-core" */
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after, afterEach } from "node:test";
import { chromium } from "playwright-core";

const { PORT = "", RUVIO_UI = "", SCREENSHOTS } = process.env;
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
];

async function startUi() {
  const ui = spawn(RUVIO_UI, ["--server", `127.0.0.1:${PORT}`, "--listen", "127.0.0.1:0"]);
  process.on("exit", () => ui.kill());
  for await (const line of createInterface(ui.stderr)) {
    const address = /listening on (http:\S+)/.exec(line)?.[1];
    if (address) return { ui, address };
  }
  throw new Error("ruvio-ui ended before it listened");
}

const { ui, address } = await startUi();
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: QUIET });
export const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
page.setDefaultTimeout(20_000);
/** The topmost question. */
export const dialog = page.getByRole("dialog").last();

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on(
  "console",
  (message) => message.text().includes("Content Security Policy") && faults.push(message.text()),
);

afterEach(async () => {
  assert.deepEqual(faults.splice(0), []);
  assert.equal(
    await page.locator("body script, body b, img:not([src='icon.svg'])").count(),
    0,
    "data became markup",
  );
});
after(async () => {
  await browser.close();
  ui.kill();
});

/** Runs each line on the server, past the UI, and gives the replies. @param {string[]} lines */
export function server(...lines) {
  const options = { input: lines.join("\n"), encoding: /** @type {const} */ ("utf8") };
  return execFileSync("redis-cli", ["-p", PORT, "--no-raw"], options).trim();
}

/** @param {string} line @param {number} times */
export function repeat(line, times) {
  execFileSync("redis-cli", ["-p", PORT, "--pipe"], { input: `${line}\r\n`.repeat(times) });
}

/** Loads a screen afresh. @param {string} screen */
export async function visit(screen) {
  await page.goto("about:blank");
  await page.goto(`${address}/#${screen}`);
}

/** @param {string} name @param {Locator} within */
export function press(name, within = page.locator("body")) {
  return within.getByRole("button", { name, exact: true }).click();
}

/** Fills in fields, by their labels. @param {Record<string, string>} values @param {Locator} within */
export async function fill(values, within = page.locator("body")) {
  for (const [label, value] of Object.entries(values)) {
    const control = within.getByLabel(label, { exact: true });
    const isChoice = await control.evaluate((node) => node.tagName === "SELECT");
    await (isChoice ? control.selectOption({ label: value }) : control.fill(value));
  }
}

/** Fills the open question in, and waits until it is done. @param {string} verb @param {Record<string, string>} values */
export async function answer(verb, values = {}) {
  await fill(values, dialog);
  await press(verb, dialog);
  await dialog.waitFor({ state: "detached" });
}

/** @param {string | RegExp} text @param {Locator} within */
export function see(text, within = page.locator("body")) {
  return within.getByText(text).first().waitFor();
}

/** @param {string} name */
export function region(name) {
  return page.getByRole("region", { name, exact: true });
}

/** @param {string} user @param {string} password */
export async function signInAs(user, password) {
  await page.context().clearCookies();
  await visit("overview");
  await fill({ User: user, Password: password });
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
}

/** @param {string} name */
export async function screenshot(name) {
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png` });
}
