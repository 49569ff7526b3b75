"use strict";

const PAGE = 50;
const { batch: BATCH, groups } = JSON.parse(document.getElementById("index").textContent);
const batches = document.querySelectorAll("script.batch");
const [list, panel, search, found] = ["groups", "violation", "search", "found"].map((id) =>
  document.getElementById(id),
);

// As on the terminal: characters that a browser would hide, or obey, are spelt out.
function printable(text) {
  return String(text).replace(/[\p{C}\p{Z}]/gu, (letter) => {
    const code = letter.codePointAt(0);
    const [mark, width] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    const known = { " ": " ", "\n": "\\n", "\r": "\\r", "\t": "\\t" };
    return known[letter] ?? `\\${mark}${code.toString(16).padStart(width, "0")}`;
  });
}

// Text only ever enters the page through here, and never as markup.
function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const shown = children.flat().filter((child) => child || child === 0);
  element.append(...shown.map((child) => (child instanceof Node ? child : printable(child))));
  return element;
}

const figure = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => typeof share === "number" && `${Math.round(100 * share)}%`;
const assigned = (values) => Object.entries(values ?? {}).map((pair) => pair.join(" = ")).join(", ");

async function batchText(number) {
  const text = batches[number].textContent;
  if (text.startsWith("[")) return text;
  const bytes = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

let loaded = { number: -1 };
async function violationAt(position) {
  const number = Math.floor(position / BATCH);
  if (loaded.number !== number) loaded = { number, items: batchText(number).then(JSON.parse) };
  return (await loaded.items)[position % BATCH];
}

// The list

// Fills a container a page at a time.
async function paged(container, count, item, start = 0) {
  const end = Math.min(start + PAGE, count);
  for (let at = start; at < end; at++) container.append(await item(at));
  if (end === count) return;
  const more = make("button.more", `Show more of the ${figure(count - end)} others`);
  const row = container.tagName === "UL" ? make("li", more) : more;
  more.onclick = () => {
    row.remove();
    paged(container, count, item, end);
  };
  container.append(row);
}

function entry(violation) {
  const when = violation.event ? `event ${violation.event}` : "witness" in violation && "at the end";
  const label = [assigned(violation.binding), when].filter(Boolean).join(" · ");
  const button = make("button", label || violation.place || violation.property);
  button.onclick = () => {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    show(violation);
  };
  return make("li", button);
}

function section(group) {
  const tags = [percent(group.probability), group.mark, group.severity].filter(Boolean);
  const heading = [make("b", group.property), ...tags.map((tag) => make("span.tag", tag))];
  const count = make("span.count", figure(group.count));
  const summary = make("summary", count, heading, make("span.aside", group.cause));
  const items = make("ul");
  const details = make("details", summary, group.tests && make("p.aside", `Tests: ${group.tests}`), items);
  const item = async (at) => entry(await violationAt(group.positions?.[at] ?? group.first + at));
  let filled;
  details.ontoggle = async () => {
    if (!details.open) return;
    await (filled ??= paged(items, group.count, item));
    items.querySelector("button").click();
  };
  return details;
}

async function showGroups(chosen) {
  list.replaceChildren();
  if (!chosen.length) return panel.replaceChildren();
  await paged(list, chosen.length, (at) => section(chosen[at]));
  list.firstChild.open = true;
}

function mentions(violation, wanted) {
  const { property, place, trigger, message, binding, tests = [] } = violation;
  const texts = [property, place, trigger, message, assigned(binding), ...tests];
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}

async function filter() {
  const query = search.value;
  const wanted = query.trim().toLowerCase();
  found.textContent = wanted && "Searching...";
  if (!wanted) return showGroups(groups);
  const chosen = [];
  for (const group of groups) {
    const positions = [];
    for (let at = group.first; at < group.first + group.count; at++) {
      if (mentions(await violationAt(at), wanted)) positions.push(at);
      if (search.value !== query) return;
    }
    if (positions.length) chosen.push({ ...group, positions, count: positions.length });
  }
  found.textContent = `${counted(chosen.reduce((sum, group) => sum + group.count, 0), "violation")} found`;
  showGroups(chosen);
}

// The witness

function guardText({ guard, holds, values }) {
  const read = assigned(values);
  return `${guard} is ${holds}${read && `, as ${read}`}`;
}

function stepRows(step, isLast, file) {
  const where = step.line && (step.file === file ? step.line : `${step.file}:${step.line}`);
  const guards = (step.guards ?? []).map((guard) => make("div.guard", guardText(guard)));
  const row = make(
    isLast ? "tr.fatal" : "tr",
    make("td.where", step.event),
    make("td.where", where),
    make("td", step.text, step.place && make("div.place", step.place), guards),
    make("td.states", step.states && (step.states.join(" or ") || "no transition")),
    make("td", assigned(step.registers)),
  );
  row.tabIndex = 0;
  if (!step.omitted) return [row];
  const gap = make("td", `... ${counted(step.omitted, "more event")}`);
  gap.colSpan = 5;
  return [make("tr.gap", gap), row];
}

function mark(drawing, name, states, transitions) {
  const names = states.map(printable);
  for (const state of drawing.querySelectorAll("[data-state]"))
    state.classList.toggle(name, names.includes(state.dataset.state));
  for (const label of drawing.querySelectorAll("[data-transition]"))
    label.classList.toggle(name, transitions.includes(Number(label.dataset.transition)));
}

function slice({ steps, start }, file, drawing) {
  const registers = steps.some((step) => step.registers) ? "Registers" : "";
  const headings = ["No.", "Line", "Event", "State", registers].map((text) => make("th", text));
  const made = steps.map((step, at) => stepRows(step, at === steps.length - 1, file));
  const rows = made.map((own) => own.at(-1));
  const select = (at) => {
    rows.forEach((row, other) => (row.ariaCurrent = other === at ? "true" : null));
    if (!drawing) return;
    // A run that is dropped is shown in the state where that happened.
    const stuck = steps[at]?.states?.length === 0;
    const states = steps[stuck ? at - 1 : at]?.states ?? [start];
    mark(drawing, "current", states, steps[at]?.transitions ?? []);
    drawing.classList.toggle("fatal", at === steps.length - 1);
  };
  rows.forEach((row, at) => {
    row.onfocus = row.onclick = () => select(at);
    row.onkeydown = (event) => {
      const next = rows[at + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
      if (next) event.preventDefault();
      next?.focus();
    };
  });
  const all = (key) => steps.flatMap((step) => step[key] ?? []);
  if (drawing) mark(drawing, "taken", [start, ...all("states")], all("transitions"));
  select(steps.length - 1);
  return steps.length > 0 && make("table", make("thead", make("tr", headings)), make("tbody", made.flat()));
}

function show(violation) {
  const { property, event, line, witness } = violation;
  const when = event ? ` at event ${event}` : witness ? " at the end of the trace" : "";
  const facts = {
    Binding: assigned(violation.binding),
    Closest: assigned(witness?.candidate),
    Event: violation.trigger,
    Line: line && `${violation.file ?? panel.dataset.trace}:${line}`,
    Place: violation.place,
    Tests: violation.tests?.join(", "),
    Message: violation.message,
    Expected: witness?.expected?.join(" or "),
    Slice: witness?.start && `${counted(witness.length, "event")}, from ${witness.start}`,
    "Likely a bug": percent(violation.probability),
    "Ranked by": violation.reasons?.join("; "),
    Marked: violation.mark,
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  const templates = [...document.querySelectorAll("template")];
  const template = templates.find((one) => one.dataset.property === printable(property));
  const drawn = template?.content.firstElementChild.cloneNode(true);
  const parts = make(
    "div",
    make("h2", `${property} is violated${when}`),
    witness && make("p.reason", witness.reason),
    make("dl", known.flatMap(([label, text]) => [make("dt", label), make("dd", text)])),
    (witness?.notes ?? []).map((note) => make("p.note", note)),
    make("div.witness", witness && slice(witness, violation.file, drawn?.querySelector("svg")), drawn),
  );
  panel.replaceChildren(parts);
}

groups.reduce((first, group) => (group.first = first) + group.count, 0);
let typing;
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(filter, 200);
};
showGroups(groups);
