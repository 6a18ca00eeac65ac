// The frame around the screens: signing in and out, and which screen the address names.

/** @import { Session } from "./api.js" */
import { SIGNED_OUT, currentSession, signOut } from "./api.js";
import { consoleScreen } from "./console.js";
import { diagnosticsScreen } from "./diagnostics.js";
import { Notice, button, element } from "./dom.js";
import { keysScreen } from "./keys.js";
import { overviewScreen } from "./overview.js";
import { pubSubScreen } from "./pubsub.js";
import { brand, signInScreen } from "./sign-in.js";
import { usersScreen } from "./users.js";

/** @typedef {{session: Session, query: URLSearchParams, signal: AbortSignal}} Visit Its signal ends it. */

const HOME = { name: "overview", title: "Overview", render: overviewScreen };
const SCREENS = [
  HOME,
  { name: "keys", title: "Keys", render: keysScreen },
  { name: "console", title: "Console", render: consoleScreen },
  { name: "pubsub", title: "Pub/Sub", render: pubSubScreen },
  { name: "diagnostics", title: "Diagnostics", render: diagnosticsScreen },
  { name: "users", title: "Users", render: usersScreen },
];

let session = await currentSession().catch(() => null);
let visit = new AbortController();

/** @param {Session} session @param {string} current */
function sidebar({ server, user }, current) {
  const notice = new Notice();
  const links = SCREENS.map(({ name, title }) =>
    element("a", { href: `#${name}`, ariaCurrent: name === current ? "page" : null }, title),
  );
  const who = element("p", "hint", element("strong", {}, user || "default"), element("br"), server);
  const footer = element(
    "footer",
    "stack",
    who,
    button("Sign out", notice.guard(signOut)),
    notice.node,
  );
  return element("aside", {}, brand(), element("nav", {}, ...links), footer);
}

/** @param {Session | null} next */
function enter(next) {
  session = next;
  show();
}

function show() {
  visit.abort();
  visit = new AbortController();
  if (!session) {
    sessionStorage.clear();
    document.title = "Sign in · Ruvio";
    document.body.replaceChildren(signInScreen(enter));
    document.querySelector("input")?.focus();
    return;
  }
  const [wanted, query] = location.hash.slice(1).split("?");
  const { name, title, render } = SCREENS.find(({ name }) => name === wanted) ?? HOME;
  const content = render({ session, query: new URLSearchParams(query), signal: visit.signal });
  const main = element(
    "main",
    { className: `stack ${name}`, tabIndex: -1 },
    element("h1", {}, title),
    ...content,
  );
  document.title = `${title} · Ruvio`;
  document.body.replaceChildren(sidebar(session, name), main);
  /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({
    preventScroll: true,
  });
}

addEventListener("hashchange", show);
addEventListener(SIGNED_OUT, () => {
  if (session) enter(null);
});
show();
