
// One violation: its facts, its steps and its drawing.

const SMALLEST_SCALE = 0.85; // A drawing that does not fit at this scale scrolls.
const panel = document.getElementById("violation");

function guardText({ guard, holds, values }) {
  const read = assigned(values);
  return `${guard} is ${holds}${read && `, as ${read}`}`;
}

function stepRows(step, isLast, file) {
  const where = step.line && (step.file === file ? step.line : `${step.file}:${step.line}`);
  const guards = (step.guards ?? []).map((guard) => view("div.guard", guardText(guard)));
  const row = view(
    isLast ? "tr.step.fatal" : "tr.step",
    view("td.where.number", !step.after_event && step.event),
    view("td.where.line", where),
    view("td.event", step.text, step.place && view("div.place", step.place), guards),
    view("td.states", step.states && (step.states.join(" or ") || "no transition")),
    view("td.registers", assigned(step.registers)),
  );
  return step.omitted ? [view("tr.gap", view("td", `... ${counted(step.omitted, "more event")}`)), row] : [row];
}

function stepTable({ steps }, file) {
  const heading = (text, key) => view("th", steps.some((step) => step[key]) && text);
  const headings = [view("th", "No."), view("th", "Line"), view("th", "Event"), heading("State", "states"), heading("Registers", "registers")];
  const rows = steps.flatMap((step, at) => stepRows(step, at === steps.length - 1, file));
  return steps.length > 0 && view("table", view("thead", view("tr", headings)), view("tbody", rows));
}

function describe(violation) {
  const { property, event, line, witness, pending } = violation;
  const when = event ? ` ${violation.after_event ? "after" : "at"} event ${event}` : witness || pending ? " at the end of the trace" : "";
  const stack = [...(violation.stack ?? []), ...(violation.stack_note ? [`(${violation.stack_note})`] : [])];
  const facts = {
    Binding: assigned(violation.binding),
    Closest: assigned(witness?.candidate),
    Part: witness?.part && `${witness.part.file}:${witness.part.line}: ${guardText(witness.part)}`,
    Event: violation.brief_trigger ?? violation.trigger,
    Time: violation.time,
    Line: line && `${violation.file ?? panel.dataset.trace}:${line}`,
    Place: violation.place,
    Source: violation.source,
    Stack: stack.length > 0 && stack.map((line) => view("div", line)),
    Tests: violation.tests?.join(", "),
    Message: violation.message,
    Expected: witness?.expected?.join(" or "),
    Slice: witness?.start && `${counted(witness.length, "event")}, from ${witness.start}`,
    "Likely a bug": percent(violation.probability),
    "Ranked by": violation.reasons?.join("; "),
    Marked: violation.mark,
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  const reason = witness?.reason ?? violation.cause;
  return view(
    "div.account",
    view("h2", `${property} is ${pending ? "pending" : "violated"}${when}`),
    reason && view(pending ? "p.note" : "p.reason", reason),
    view("dl", known.flatMap(([label, text]) => [view("dt", label), view("dd", text)])),
    (witness?.notes ?? []).map((note) => view("p.note", note)),
    witness && stepTable(witness, violation.file),
  );
}

function mark(drawing, name, states, transitions) {
  const names = states.map(printable);
  for (const state of drawing.querySelectorAll("[data-state]"))
    state.classList.toggle(name, names.includes(state.dataset.state));
  for (const label of drawing.querySelectorAll("[data-transition]"))
    label.classList.toggle(name, transitions.includes(Number(label.dataset.transition)));
}

const blockedAt = (step) => (step?.guards ?? []).filter((guard) => !guard.holds).map((guard) => guard.transition);

function markStep(drawing, { steps, start }, at) {
  // A run that is dropped is shown in the state where that happened.
  const stuck = steps[at]?.states?.length === 0;
  mark(drawing, "current", steps[stuck ? at - 1 : at]?.states ?? [start], steps[at]?.transitions ?? []);
  drawing.classList.toggle("fatal", at === steps.length - 1);
  for (const part of ["text.taken", ".state.current", stuck ? "text.blocked" : "text.current"])
    drawing.querySelectorAll(part).forEach((element) => reveal(drawing.parentNode, element));
}

function markPath(drawing, { steps, start, fired = [] }, targets) {
  const all = (key) => steps.flatMap((step) => step[key] ?? []);
  const taken = [...fired, ...all("transitions")];
  mark(drawing, "taken", [start, ...all("states"), ...taken.map((number) => targets[number])], taken);
  mark(drawing, "blocked", [], steps.flatMap(blockedAt));
}

function show(violation) {
  const { property, witness } = violation;
  const template = [...document.querySelectorAll("template")].find((one) => one.dataset.property === printable(property));
  const drawn = template?.content.firstElementChild.cloneNode(true);
  const svg = drawn?.querySelector("svg");
  if (svg) svg.style.minWidth = `${SMALLEST_SCALE * svg.getAttribute("width")}px`;
  const drawing = witness && svg;
  panel.replaceChildren(make("div.witness", describe(violation), drawn));
  panel.querySelectorAll("tr.gap td").forEach((cell) => (cell.colSpan = 5));
  const rows = [...panel.querySelectorAll("tr.step")];
  const select = (at) => {
    rows.forEach((row, other) => (row.ariaCurrent = other === at ? "true" : null));
    if (drawing) markStep(drawing, witness, at);
  };
  rows.forEach((row, at) => Object.assign(row, { tabIndex: at ? -1 : 0, onfocus: () => select(at), onclick: () => select(at) }));
  if (drawing) markPath(drawing, witness, JSON.parse(drawn.dataset.targets));
  select(rows.length - 1);
}

arrowKeys(panel, "tr.step");
