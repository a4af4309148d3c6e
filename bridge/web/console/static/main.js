// Signs in, then shows the view that the URL's fragment names.

import { get, postForm } from "./api.js";
import { connectView } from "./connect.js";
import { empty, fill } from "./dom.js";
import { liveView } from "./live.js";
import { phoneView } from "./phone.js";
import { signInView, useLink } from "./sign-in.js";
import { voicesView } from "./voices.js";

const VIEWS = { phone: phoneView, voices: voicesView, live: liveView, connect: connectView };

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const signOut = document.querySelector("#sign-out");

function openConsole(setup) {
  // Views are hidden, not removed, so that a call goes on while its timeline is watched.
  const views = new Map(Object.entries(VIEWS).map(([name, view]) => [`#${name}`, view(setup)]));
  let shown = new AbortController();

  function show() {
    const current = views.has(location.hash) ? location.hash : "#phone";
    for (const link of nav.children) {
      const isCurrent = link.hash === current;
      views.get(link.hash).element.hidden = !isCurrent;
      link.ariaCurrent = isCurrent ? "page" : null;
      if (isCurrent) document.title = `${link.textContent} · Bridge`;
    }
    shown.abort();
    shown = new AbortController();
    views.get(current).whileShown?.(shown.signal);
  }

  fill(main, [...views.values()].map((view) => view.element));
  nav.hidden = signOut.hidden = false;
  signOut.onclick = () => postForm("/console/sign-out", {}).finally(() => location.reload());
  addEventListener("signed-out", () => location.reload());
  addEventListener("hashchange", show);
  show();
}

// A link pasted into a tab that is already here changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());

const linkProblem = await useLink();
try {
  openConsole(await get("/console/setup"));
} catch (error) {
  if (error.status === 401) {
    fill(main, signInView(linkProblem)).querySelector("input").focus();
  } else {
    fill(main, empty("The console can’t start", error.message));
  }
}
