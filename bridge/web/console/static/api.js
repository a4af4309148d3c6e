// Requests to the bridge.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The session cookie counts only beside this header, which no other site can send. */
export async function request(path, { headers, ...options } = {}) {
  let response;
  try {
    response = await fetch(path, { ...options, headers: { ...headers, "x-bridge-console": "1" } });
  } catch {
    throw new Error("Can’t reach the bridge. Is it still running?");
  }
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  throw new Refusal(response.status, await causeOf(response));
}

export async function get(path) {
  return (await request(path)).json();
}

export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export function postForm(path, fields) {
  return request(path, { method: "POST", body: new URLSearchParams(fields) });
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Run `refresh` until `signal` aborts: one at a time, and not while the tab is out of sight. */
export async function poll(everyMs, signal, refresh) {
  while (!signal.aborted) {
    if (!document.hidden) await refresh();
    await sleep(everyMs);
  }
}

async function causeOf(response) {
  const { message, error, detail } = await response.json().catch(() => ({}));
  return message ?? error ?? detail?.[0]?.msg ?? detail ?? `The bridge answered ${response.status}`;
}
