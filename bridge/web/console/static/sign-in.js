import { postForm } from "./api.js";
import { alertBox, field, fill, h } from "./dom.js";

const PATH = "/console/sign-in";

/** Exchange the start-up link's code for a session. Resolves to what went wrong, if anything. */
export async function useLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return;
  history.replaceState(null, "", location.pathname);
  try {
    await postForm(PATH, { code });
  } catch (error) {
    return error.message;
  }
}

export function signInView(linkProblem) {
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const problem = fill(alertBox(), linkProblem);

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await postForm(PATH, { token: token.value });
      location.reload();
    } catch (error) {
      fill(problem, error.message);
      token.select();
    }
  }

  return h(
    "form.card.stack.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    problem,
    field("Admin token", token),
    h("button.primary", "Sign in"),
    h(
      "p.hint",
      ["Use ", h("code", "BRIDGE_ADMIN_TOKEN"), ". If that is not set, "],
      [h("code", "bridge serve"), " shows the token, or where it is kept, as it starts."],
    ),
  );
}
