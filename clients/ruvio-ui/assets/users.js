// The server's ACL users. Passwords go to the server and are never shown.

/** @import { Bytes } from "./bytes.js" */
import { call, list, text } from "./api.js";
import { encode, toBytes, toText } from "./bytes.js";
import { ask, confirm } from "./dialog.js";
import { Notice, button, card, data, element, field, input, row, table } from "./dom.js";

const RULES_HINT =
  "Rules apply from left to right, on top of those that the user has: ~app:* allows keys, &news:* channels, and +@read or -del commands.";

/** The fields that give a user rules and a password. @param {string} value */
function rightsFields(value) {
  const rules = input({ value });
  const password = input({ type: "password", autocomplete: "new-password" });
  return {
    nodes: [
      field("New password", password),
      field("Rules", rules),
      element("p", "hint", RULES_HINT),
    ],
    read: () => [
      ...(password.value ? ["resetpass", `>${encode(password.value)}`] : []),
      ...rules.value.split(" ").filter(Boolean).map(toBytes),
    ],
  };
}

function createUser() {
  const [name, rights] = [input({ required: true }), rightsFields("on ~* +@read")];
  async function act() {
    const user = toBytes(name.value);
    if ((await call({}, "ACL", "GETUSER", user)) !== null)
      throw new Error("A user of that name exists.");
    await call({}, "ACL", "SETUSER", user, ...rights.read());
  }
  return ask({
    title: "New user",
    verb: "Create",
    body: [field("Name", name), ...rights.nodes],
    act,
  });
}

/** @param {Bytes} user @param {Bytes} rules */
function editUser(user, rules) {
  const rights = rightsFields("");
  const act = () => call({}, "ACL", "SETUSER", user, ...rights.read());
  return ask({
    title: `Edit ${toText(user)}`,
    verb: "Apply",
    body: [element("p", "subject", toText(rules)), ...rights.nodes],
    act,
  });
}

/** @param {Bytes} user @param {"on" | "off"} state */
function switchUser(user, state) {
  const verb = state === "on" ? "Enable" : "Disable";
  return confirm(`${verb} this user?`, verb, toText(user), () =>
    call({}, "ACL", "SETUSER", user, state),
  );
}

/** @param {Bytes} user */
function deleteUser(user) {
  return confirm("Delete this user and close its connections?", "Delete", toText(user), () =>
    call({}, "ACL", "DELUSER", user),
  );
}

function saveUsers() {
  return confirm(
    "Replace the ACL file?",
    "Save",
    "It gets the users as they are now, and keeps no comments.",
    () => call({}, "ACL", "SAVE"),
  );
}

export function usersScreen() {
  const notice = new Notice();
  const body = element("div");
  const load = notice.guard(async () => {
    const rows = list(await call({}, "ACL", "LIST"))
      .map(text)
      .map(userRow);
    body.replaceChildren(table(["User", "State", "Rules", ""], rows, "There are no users."));
  });

  /** @param {string} label @param {() => Promise<boolean>} ask Tells whether it changed something. */
  function action(label, ask, className = "") {
    const act = notice.guard(async () => {
      if (await ask()) load();
    });
    return button(label, act, className);
  }

  /** @param {Bytes} line Of ACL LIST. */
  function userRow(line) {
    const [, user = "", state = "", ...rules] = line.split(" ");
    const isOn = state === "on";
    const actions = [
      action("Edit", () => editUser(user, rules.join(" ")), "quiet"),
      action(isOn ? "Disable" : "Enable", () => switchUser(user, isOn ? "off" : "on"), "quiet"),
      action("Delete", () => deleteUser(user), "quiet danger"),
    ];
    const badge = element("span", isOn ? "badge ready" : "badge", state);
    return row(
      data(toText(user)),
      badge,
      data(toText(rules.join(" "))),
      element("div", "actions", ...actions),
    );
  }

  load();
  const tools = [action("Save to file", saveUsers), action("New user", createUser, "primary")];
  const hint = element(
    "p",
    "hint",
    "A change applies at once. It outlasts a restart only if it is saved to the ACL file.",
  );
  return [card("Access control", tools, notice.node, body), hint];
}
