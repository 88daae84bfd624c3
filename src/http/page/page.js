// Names and DDL come from the database. They enter the page only as text nodes, and its content
// security policy refuses every way of parsing a string as HTML.

const REFRESH_MS = 2000;
const UNKNOWN = "–";
const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const NOTICES = {
  stopped: "Stopped. Restart redotap once the cause is put right",
  retrying: "Trying again",
  standby: "Standing by",
  unreachable: "redotap does not answer",
};

const find = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves what has not changed alone, so that selected text stays selected.
function fill(selector, ...children) {
  const target = find(selector);
  const wanted = target.cloneNode();
  wanted.append(...children);
  if (!wanted.isEqualNode(target)) target.replaceChildren(...wanted.childNodes);
}

const count = (number) => number?.toLocaleString("en") ?? UNKNOWN;

function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${+(seconds / size).toFixed(seconds < size ? 2 : seconds < 10 * size ? 1 : 0)} ${unit}`;
}

function bytes(size) {
  if (size == null) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  return `${+(size / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Messages put settings and commands between backticks.
const prose = (text) => (text ?? "").split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

function showState(state, cause, remedy) {
  document.title = `redotap: ${state}`;
  fill("#state", state);
  find("#state").className = state;
  Object.assign(find("#notice"), { className: state, hidden: !(state in NOTICES) });
  fill("#notice h2", NOTICES[state] ?? "");
  fill("#cause", ...prose(state === "standby" ? "Another instance writes, and its page has the figures." : cause));
  fill("#remedy", ...prose(remedy));
}

function showFigures(status) {
  const figure = (name, value, note, className = "") =>
    element("div", { className }, element("dt", {}, name), element("dd", { className: "value" }, value),
      element("dd", { className: "quiet" }, note));
  const below = (value, warn, bad) => (value == null || value >= warn ? "" : value >= bad ? "warn" : "bad");
  const { lag_seconds: lag, redo_headroom_seconds: redo, undo_headroom_seconds: undo } = status;
  fill("#figures",
    figure("Lag", duration(lag), "behind the database", below(-lag, -60, -600)),
    figure("Redo backlog", bytes(status.redo_backlog_bytes), "not yet mined"),
    figure("Redo headroom", duration(redo), "until needed redo may go", below(redo, 21600, 7200)),
    figure("Undo headroom", duration(undo), "until needed undo may go", below(undo, 300, 60)));
}

// Each sample is its age and its lag, in seconds. The line breaks where the lag was not known.
function showLag(samples, stages) {
  const oldest = Math.max(0, ...samples.map(([age]) => age));
  const span = [60, 120, 300].find((span) => span >= oldest) ?? 600;
  const highest = Math.max(0, ...samples.map(([, lag]) => lag));
  const top = [1, 2, 4, 10, 20, 60, 120, 240, 600, 1200, 3600].find((top) => top >= highest)
    ?? Math.ceil(highest / 7200) * 7200;
  const runs = [[]];
  for (const [age, lag] of samples.filter(([age]) => age <= span)) {
    if (lag == null) runs.push([]);
    else runs.at(-1).push([1000 * (1 - age / span), 100 * (1 - lag / top)]);
  }
  const drawn = runs.filter((run) => run.length);
  find(".line").setAttribute("d", drawn.map((run) => `M${run.join(" ")}`).join(""));
  find(".area").setAttribute("d", drawn.map((run) => `M${run[0][0]},100 ${run.join(" ")}V100Z`).join(""));
  const labels = (...texts) => texts.map((text) => element("span", {}, text));
  fill("#scale", ...labels(duration(top), duration(top / 2), "0"));
  fill("#times", ...labels(`${duration(span)} ago`, `${duration(span / 2)} ago`, "now"));
  fill("#lag h2 span", Object.entries(stages ?? {}).map(([stage, lag]) => `${stage} ${duration(lag)}`).join(" · "));
}

// A column is its heading, its class, and what it shows of a row.
function showTable(id, rows, columns) {
  const cell = (row, [heading, className, show]) => {
    const made = element("td", { className }, ...[show(row) ?? ""].flat());
    made.dataset.heading = heading;
    return made;
  };
  const headings = columns.map(([heading, className]) => element("th", { className, scope: "col" }, heading));
  const lines = rows.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column))));
  const head = element("thead", {}, element("tr", {}, ...headings));
  const table = element("table", {}, head, element("tbody", {}, ...lines));
  fill(`#${id} > div`, rows.length ? table : element("p", { className: "quiet" }, "None"));
}

function progress({ rows, estimated_rows: max }) {
  return max ? [element("progress", { max, value: rows }), `${count(rows)} of about ${count(max)}`] : count(rows);
}

function show(status, samples) {
  const editions = Object.entries(status.default_editions).map((names) => names.filter(Boolean).join(": "));
  const source = [
    status.position && `${status.position.database.name} at SCN ${status.position.delivered.scn}`,
    editions.length && `edition ${editions.join(", ")}`,
    `version ${status.version}`,
  ];
  fill("#source", source.filter(Boolean).join(" · "));
  showState(status.state, status.cause, status.remedy);
  showFigures(status);
  showLag(samples, status.stage_lag_seconds);

  find("#tasks").hidden = !status.tasks.length;
  showTable("tasks", status.tasks, [
    ["Table", "name", (task) => task.table],
    ["Kind", "short", (task) => task.kind],
    ["Rows", "text", progress],
    ["Time left", "number", (task) => duration(task.seconds_left)],
  ]);
  showTable("tables", status.tables, [
    ["Table", "name", (table) => table.name],
    ...["Loaded", "Inserts", "Updates", "Deletes", "Truncates"].map((heading) =>
      [heading, "number", (table) => count(table[heading.toLowerCase()])]),
  ]);
  const open = status.open_transactions;
  const isCut = open.count > open.listed.length;
  fill("#transactions h2 span", isCut ? `the oldest and largest of ${count(open.count)}` : "");
  showTable("transactions", open.listed, [
    ["XID", "name", (transaction) => element("code", {}, transaction.xid)],
    ["User", "short", (transaction) => transaction.user],
    ["Age", "number", (transaction) => duration(transaction.age_seconds)],
    ["Size", "number", (transaction) => bytes(transaction.bytes)],
  ]);
  showTable("ddl", status.recent_ddl, [
    ["Time", "short", (ddl) => DATES.format(ddl.ts_ms)],
    ["Object", "name", (ddl) => ddl.object],
    ["Statement", "text", (ddl) => element("code", {}, ddl.statement ?? ddl.kind.replace("_", " "))],
    ["Edition", "short", (ddl) => ddl.edition],
  ]);
}

async function ask(path) {
  const answer = await fetch(path, { signal: AbortSignal.timeout(5000) });
  if (!answer.ok) throw new Error(answer.statusText);
  return answer.json();
}

for (;;) {
  const answers = await Promise.all([ask("status"), ask("status/lag")]).catch(() => null);
  if (answers) show(...answers);
  else showState("unreachable", "The figures below are from its last answer.");
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
}
