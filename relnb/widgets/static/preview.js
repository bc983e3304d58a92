// The rows live in the page only, and go in through textContent.
function render({ model, el }) {
  el.classList.add("relnb-preview");
  model.on("msg:custom", ({ columns, rows }) => {
    const table = Object.assign(document.createElement("table"), { ariaLabel: "preview" });
    const add = (tag, cells) =>
      table.insertRow().append(
        ...cells.map((textContent, at) => {
          const className = columns[at][1] ? "number" : "";
          return Object.assign(document.createElement(tag), { textContent, className });
        }),
      );
    add("th", columns.map(([name]) => name));
    for (const cells of rows) add("td", cells);
    el.replaceChildren(...(columns.length ? [table] : []));
  });
  el.tabIndex = 0;
  model.send({});
}

export default { render };
