// Elements are built, never parsed from strings, so text from callers and flows stays text.

/** `h("p.hint", { title }, "text", child)`. The attributes are optional. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return build(element, content);
}

export function svg(tag, ...content) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), content);
}

/** Replace an element's children. Arrays are flattened, and what is false or absent is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function build(element, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

/** Wrap `draw` to skip data that hasn't changed, so that a poll keeps selections and focus. */
export function whenChanged(draw) {
  let drawn;
  return (...data) => {
    const json = JSON.stringify(data);
    if (json !== drawn) draw(...data);
    drawn = json;
  };
}

export const heading = (title, lead) => h("div.heading", h("h1", title), h("p", lead));
export const card = (title, aside, ...body) =>
  h("section.card", h("div.card-head", h("h2", title), aside), body);
export const field = (label, control) => h("label.field", h("span", label), control);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const empty = (title, advice) => h("div.empty", h("strong", title), h("span", advice));
/** A place for an error. It takes no room while it is empty. */
export const alertBox = () => h("p.notice.bad", { role: "alert" });

export const option = (value, label = value) => h("option", { value }, label);
export const voiceSelect = (voices, defaultLabel) =>
  h("select", option("", defaultLabel), voices.map(({ name }) => option(name)));
