// The sign-in screen. What is typed here becomes the server's AUTH.

/** @import { Session } from "./api.js" */
import { signIn } from "./api.js";
import { Notice, element, field, form, input, submitButton } from "./dom.js";

export function brand() {
  return element("p", "brand", element("img", { src: "icon.svg", alt: "" }), "Ruvio");
}

/** @param {(session: Session) => void} enter */
export function signInScreen(enter) {
  const notice = new Notice();
  const user = input({ autocomplete: "username", placeholder: "default" });
  const password = input({ type: "password", autocomplete: "current-password" });
  const submit = notice.guard(async () => {
    enter(await signIn(user.value, password.value));
  });
  const hint = element(
    "p",
    "hint",
    "Use a user of the server. If it asks for no password, leave both empty.",
  );
  const fields = [field("User", user), field("Password", password)];
  return element(
    "main",
    "sign-in",
    form("card stack", submit, brand(), ...fields, hint, notice.node, submitButton("Sign in")),
  );
}
