// Draws only the rows in view. All text goes in through textContent, so it stays text.
const ROW = 30;
const SPARE = 6;
const PADDING = 8;
const GUTTER = 12;
const TICK = 34;
const LEAST_TEXT = 110;
const numbers = new Intl.NumberFormat("en-US");
const collator = new Intl.Collator(undefined, { numeric: true });

function make(tag, className, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), { className }, properties);
  element.append(...children);
  return element;
}

const textOf = (cell) =>
  typeof cell === "number" ? numbers.format(cell) : (cell?.text ?? cell ?? "");

const classOf = ({ kind, optional }) => (optional ? `${kind} optional` : kind);

function compare(first, second) {
  const [a, b] = [first, second].map((cell) => cell?.order ?? cell?.text ?? cell ?? "");
  return typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
}

const ruler = document.createElement("canvas").getContext("2d");

// Only the longest texts are measured, which is quick for any number of rows.
function neededWidth({ title }, cells, family) {
  const measure = (text, font) => Object.assign(ruler, { font }).measureText(text).width;
  const texts = cells.map((cell) => [textOf(cell), cell]);
  const longest = texts.sort(([a], [b]) => b.length - a.length).slice(0, 8);
  const widths = longest.map(([text, cell]) => {
    if (cell?.bar !== undefined) return 110;
    return measure(text, `13px ${family}`) + (cell?.mark ? 21 : cell?.colour ? 6 : 0);
  });
  return Math.ceil(Math.max(measure(title, `600 12px ${family}`), ...widths)) + 2 * PADDING + 2;
}

function drawCell(cell, column) {
  const text = textOf(cell);
  const element = make("div", classOf(column), { role: "gridcell", title: text });
  if (cell?.colour) element.style.setProperty("--tone", cell.colour);
  if (cell?.mark) element.append(make("i", "relnb-mark", { ariaHidden: "true" }, cell.mark));
  if (cell?.bar !== undefined) {
    const value = cell.bar === null ? {} : { value: cell.bar };
    element.append(make("progress", "", { ariaLabel: column.title, ...value }));
  }
  element.append(make("span", "", {}, text));
  return element;
}

function render({ model, el }) {
  const { label, empty, pick, height } = model.get("options");
  const search = make("input", "", { type: "search", placeholder: "Search" });
  search.ariaLabel = `Search ${label}`;
  const filters = make("span", "filters");
  const count = make("span", "count", { role: "status" });
  const tools = make("div", "tools", {}, search, filters, count);
  const head = make("div", "head", { role: "row" });
  const body = make("div", "body", { role: "rowgroup" });
  const table = make("div", "table", { role: "grid", ariaLabel: label, tabIndex: 0 }, head, body);
  const nothing = make("div", "relnb-empty");
  table.style.maxHeight = `${(height + 1.5) * ROW}px`;
  el.classList.add("relnb-grid", `pick-${pick}`);
  el.append(tools, table, nothing);

  const prefix = `relnb-${Math.random().toString(36).slice(2)}`;
  const wanted = {};
  let columns, rows, shown = [], sort = {}, cursor = -1, shape, choices;

  function save(trait, value) {
    model.set(trait, value);
    model.save_changes();
  }

  function tick(ids, on) {
    if (model.get("disabled")) return;
    const checked = new Set(model.get("checked"));
    for (const id of ids) on ? checked.add(id) : checked.delete(id);
    save("checked", [...checked]);
  }

  function activate(index) {
    cursor = index;
    const [id] = shown[index];
    if (pick === "one") save("selected", model.get("selected") === id ? null : id);
    if (pick === "many") tick([id], !model.get("checked").includes(id));
  }

  function checkbox(ariaLabel, properties) {
    const options = { type: "checkbox", ariaLabel, disabled: model.get("disabled"), ...properties };
    return make("div", "", { role: "gridcell" }, make("input", "", options));
  }

  function drawRows() {
    const first = Math.max(0, Math.floor(table.scrollTop / ROW) - SPARE);
    const checked = new Set(model.get("checked"));
    const drawn = shown.slice(first, first + height + 2 * SPARE).map(([id, ...cells], offset) => {
      const index = first + offset;
      const row = make("div", index === cursor ? "row cursor" : "row", { role: "row" });
      Object.assign(row, { id: `${prefix}-${index}`, ariaRowIndex: index + 2 });
      if (pick) row.ariaSelected = id === model.get("selected") || checked.has(id);
      if (pick === "many") row.append(checkbox(id, { checked: checked.has(id), tabIndex: -1 }));
      row.append(...cells.map((cell, at) => drawCell(cell, columns[at])));
      row.style.top = `${index * ROW}px`;
      return row;
    });
    body.replaceChildren(...drawn);
    table.setAttribute("aria-activedescendant", cursor < 0 ? "" : `${prefix}-${cursor}`);
    const all = head.querySelector("input");
    const ticked = shown.filter(([id]) => checked.has(id)).length;
    if (!all) return;
    all.checked = ticked === shown.length;
    all.indeterminate = ticked > 0 && !all.checked;
    all.disabled = model.get("disabled");
  }

  function drawHead() {
    const cells = columns.map((column) => {
      const { title } = column;
      const button = make("button", "", {}, title);
      const cell = make("div", classOf(column), { role: "columnheader" }, button);
      button.onclick = () => {
        const sign = sort.title === title ? { 1: -1 }[sort.sign] : 1;
        sort = sign ? { title, sign } : {};
        for (const other of cells) other.ariaSort = null;
        cell.ariaSort = { 1: "ascending", [-1]: "descending" }[sign] ?? null;
        update();
      };
      return cell;
    });
    const onchange = (event) => tick(shown.map(([id]) => id), event.target.checked);
    const ticks = pick === "many" ? [checkbox(`All ${label}`, { onchange })] : [];
    head.replaceChildren(...ticks, ...cells);
  }

  // Columns share the room in proportion to their content, and only text is ever cut short.
  function fitColumns() {
    if (!el.clientWidth) return;
    const { fontFamily } = getComputedStyle(el);
    const sized = columns.map((column, at) => {
      const width = neededWidth(column, rows.map((row) => row[at + 1]), fontFamily);
      const followsNumber = columns[at - 1]?.kind === "number" && column.kind !== "number";
      return { ...column, width: Math.min(width, 420) + (followsNumber ? GUTTER : 0) };
    });
    if (pick === "many") sized.unshift({ width: TICK });
    const total = (list, size) => list.reduce((sum, column) => sum + size(column), 0);
    const narrow = total(sized, ({ width }) => width) > el.clientWidth;
    const kept = sized.filter(({ optional }) => !(narrow && optional));
    const least = ({ kind, width }) => (kind === "text" ? Math.min(width, LEAST_TEXT) : width);
    const track = (column) => `minmax(${least(column)}px, ${column.kind ? column.width : 0}fr)`;
    table.classList.toggle("narrow", narrow);
    table.style.setProperty("--columns", kept.map(track).join(" "));
    table.style.setProperty("--least", `${total(kept, least)}px`);
  }

  // Rebuilt only when the values change, so that a read does not close an open list.
  function drawFilters() {
    const lists = columns.flatMap(({ title, kind }, at) => {
      const values = kind === "choice" ? rows.map((row) => textOf(row[at + 1])) : [];
      const distinct = [...new Set([...values, wanted[title]])].filter(Boolean);
      return distinct.length > 1 || wanted[title] ? [[title, distinct]] : [];
    });
    if (choices === (choices = JSON.stringify(lists))) return;
    const selects = lists.map(([title, values]) => {
      const options = [new Option(`${title}: all`, ""), ...values.map((v) => new Option(v, v))];
      const select = make("select", "", { ariaLabel: `Filter by ${title}` }, ...options);
      select.value = wanted[title] ?? "";
      select.onchange = () => {
        wanted[title] = select.value;
        update();
      };
      return select;
    });
    filters.replaceChildren(...selects);
  }

  function load() {
    ({ columns, rows } = JSON.parse(model.get("content")));
    if (shape !== (shape = JSON.stringify(columns))) drawHead();
    update();
    fitColumns();
  }

  function update() {
    drawFilters();
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    shown = rows.filter(([, ...cells]) => {
      const text = words.length ? cells.map(textOf).join(" ").toLowerCase() : "";
      const passes = ({ title }, at) => !wanted[title] || wanted[title] === textOf(cells[at]);
      return words.every((word) => text.includes(word)) && columns.every(passes);
    });
    const by = columns.findIndex(({ title }) => title === sort.title) + 1;
    if (by) shown.sort((a, b) => sort.sign * compare(a[by], b[by]));
    const narrowed = shown.length < rows.length;
    count.textContent = `${narrowed ? `${textOf(shown.length)} of ` : ""}${textOf(rows.length)}`;
    count.append(rows.length === 1 ? " row" : " rows");
    tools.hidden = rows.length < (pick === "one" ? 2 : height + 1) && !narrowed;
    table.hidden = !shown.length;
    nothing.textContent = shown.length ? "" : rows.length ? "Nothing matches." : empty;
    table.ariaRowCount = shown.length + 1;
    body.style.height = `${shown.length * ROW}px`;
    cursor = Math.min(cursor, shown.length - 1);
    drawRows();
  }

  table.onkeydown = (event) => {
    if (event.target !== table || !pick) return;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: height, PageUp: -height };
    const step = { ...steps, End: Infinity, Home: -Infinity }[event.key];
    if (step) {
      cursor = Math.max(0, Math.min(shown.length - 1, cursor + step));
      const top = Math.max(table.scrollTop, (cursor + 1 - height) * ROW);
      table.scrollTop = Math.min(top, cursor * ROW);
      if (pick === "one") save("selected", shown[cursor][0]);
      drawRows();
    } else if ([" ", "Enter"].includes(event.key) && cursor >= 0) activate(cursor);
    else if (event.key === "Escape") save("selected", null);
    else return;
    event.preventDefault();
  };
  // On the press rather than the click, which is lost when a read redraws the row in between.
  body.onmousedown = (event) => {
    const row = event.target.closest(".row");
    if (!row || !pick || event.button) return;
    event.preventDefault();
    table.focus({ preventScroll: true });
    activate(row.ariaRowIndex - 2);
  };
  body.onclick = (event) => event.preventDefault();
  table.onscroll = drawRows;
  search.oninput = update;
  model.on("change:content", load);
  for (const trait of ["selected", "checked", "disabled"]) model.on(`change:${trait}`, drawRows);
  load();
  const resizing = new ResizeObserver(() => requestAnimationFrame(fitColumns));
  resizing.observe(el);
  return () => resizing.disconnect();
}

export default { render };
