// The members of a collection of any type, a page at a time.

/** @import { Collection, Member } from "./collections.js" */
/** @import { OpenKey } from "./key-view.js" */
import { preview, toBytes } from "./bytes.js";
import { askBytes, confirm } from "./dialog.js";
import { Notice, button, data, element, field, form, input, row, submitButton } from "./dom.js";
import { Pager } from "./paging.js";

/** @param {Collection} collection @param {OpenKey} open */
export function membersView(collection, open) {
  const notice = new Notice();
  const filter = input();
  const pager = new Pager([...collection.columns, ""], (/** @type {Member[]} */ members) =>
    members.map(memberRow),
  );

  /** @param {string} label @param {() => Promise<boolean>} ask Tells whether it wrote. */
  function action(label, ask, className = "") {
    const act = notice.guard(async () => {
      if (!(await ask())) return;
      pager.reload();
      open.edited();
    });
    return button(label, act, className);
  }

  /** @param {Member} member */
  function memberRow(member) {
    const { edit } = collection;
    const name = preview(member[0] ?? "");
    const actions = element("div", "actions");
    if (edit) {
      const save = (/** @type {string[]} */ [value = ""]) => edit.save(open, member, value);
      const ask = () => askBytes(`Edit ${name}`, [edit.input], member.slice(edit.column), save);
      actions.append(action("Edit", ask, "quiet"));
    }
    const subject = member.map((cell) => preview(cell)).join("\n");
    const remove = () =>
      confirm("Remove this from the key?", "Remove", subject, () =>
        collection.remove(open, member),
      );
    actions.append(action("Remove", remove, "quiet danger"));
    return row(...member.map((cell) => data(preview(cell))), actions);
  }

  const find = notice.guard(() => {
    pager.open(collection.page(open, toBytes(filter.value)));
  });
  find();
  const add = action("Add", () =>
    askBytes("Add", collection.inputs, [], (inputs) => collection.add(open, inputs)),
  );
  const controls = form(
    "controls",
    find,
    field(collection.filter, filter),
    submitButton("Show", ""),
    add,
  );
  return element("div", "stack", controls, notice.node, pager.node);
}
