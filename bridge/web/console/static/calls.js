// The list of calls. Rows are kept between polls, and only an open one asks for its timeline.

import { get } from "./api.js";
import { alertBox, badge, card, empty, fill, h, whenChanged } from "./dom.js";
import { length, moment } from "./format.js";
import { timeline } from "./timeline.js";

const PAGE = 20;
const LIVE = "in-progress";
const TONES = { [LIVE]: "live", transferred: "good", interrupted: "warn", failed: "bad" };

export function callList() {
  const list = h("div.calls");
  const none = empty("No calls yet", h("a", { href: "#phone" }, "Make one from this browser"));
  const more = h("button.more", { hidden: true, onclick: showMore });
  const search = h("input", {
    type: "search",
    placeholder: "Number, flow, status or id",
    "aria-label": "Find a call",
    oninput: draw,
  });
  let rows = new Map();
  let calls = [];
  let now = 0;
  let most = PAGE;

  async function refresh(serverNow) {
    ({ calls } = await get("/v1/calls"));
    calls.sort((a, b) => (b.status === LIVE) - (a.status === LIVE));
    now = serverNow;
    draw();
    await Promise.all([...rows.values()].map((row) => row.refresh()));
  }

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = calls.filter((call) => searchable(call).includes(wanted));
    // A call that is being read stays, however many newer ones push it down.
    const shown = found.filter((call, index) => index < most || rows.get(call.sid)?.element.open);
    const earlier = rows;
    rows = new Map(shown.map(({ sid }) => [sid, earlier.get(sid) ?? callRow(sid)]));
    for (const [sid, row] of earlier) if (!rows.has(sid)) row.element.remove();
    shown.forEach((call, index) => {
      const { element, show } = rows.get(call.sid);
      show(call, length((call.ended_at ?? now) - call.started_at));
      if (list.children[index] !== element) list.insertBefore(element, list.children[index]);
    });
    none.hidden = calls.length > 0;
    more.hidden = !calls.length || (found.length > 0 && found.length === shown.length);
    more.disabled = !found.length;
    fill(more, found.length ? `Show more (${found.length - shown.length})` : "No call matches");
  }

  function showMore() {
    most += 5 * PAGE;
    draw();
  }

  const element = card("Calls, from every instance", search, none, list, more);
  return { element, refresh };
}

function searchable({ sid, from, to, name, status }) {
  return [sid, from, to, name, status === LIVE ? "live" : status].join(" ").toLowerCase();
}

function callRow(sid) {
  const summary = h("summary");
  const body = h("div.call-body");
  const problem = alertBox();
  const element = h("details", { ontoggle: refresh }, summary, problem, body);
  const showRecord = whenChanged((events) => fill(body, timeline(events), h("code.hint", sid)));
  let stale = true;

  const show = whenChanged(({ status, direction, from, to, kind, name, started_at }, lasted) => {
    const party = direction === "outbound" ? `To ${to}` : from || "Unknown caller";
    stale = true;
    fill(
      summary,
      h("strong", party),
      h("span.target", name ? `${name} (${kind})` : "Text"),
      h("span.when", `${moment(started_at)} · ${lasted}`),
      badge(status === LIVE ? "live" : status, TONES[status]),
    );
  });

  async function refresh() {
    if (!element.open || !stale) return;
    try {
      showRecord((await get(`/v1/calls/${encodeURIComponent(sid)}`)).timeline);
      stale = false;
      fill(problem);
    } catch (error) {
      fill(problem, error.message);
    }
  }

  return { element, show, refresh };
}
