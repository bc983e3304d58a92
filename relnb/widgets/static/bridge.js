const PATIENCE = 5000;
const WARNINGS = {
  silent: "The kernel does not answer, so these panels may be out of date.",
  stale:
    "The evidence that is saved with this notebook is older than these panels. " +
    "Run this cell again to bring it up to date.",
};

function download(name, data) {
  const href = URL.createObjectURL(new Blob([data]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A server on plain HTTP has no navigator.clipboard.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error("refused");
}

// Runs once however often the panels are displayed, so one click gives one download.
function initialize({ model }) {
  model.on("msg:custom", (message, buffers) => {
    if (message.type === "download") download(message.name, buffers[0]);
    if (message.type === "copy") {
      const report = (succeeded) => () => model.send({ type: "copied", succeeded });
      copy(message.text).then(report(true), report(false));
    }
  });
}

// A plain key in a panel must not act as a shortcut: D twice would delete the cell.
function keepFromNotebook(event) {
  const runsCell = event.shiftKey && event.key === "Enter";
  if (!(event.ctrlKey || event.metaKey || runsCell)) event.stopPropagation();
}

function render({ model, el }) {
  el.classList.add("relnb-bridge");
  const warning = Object.assign(document.createElement("div"), { role: "alert" });
  warning.className = "relnb-banner warning";
  el.append(warning);
  let answered = false, silent = false, stale = false, patience, staleCheck;

  function show() {
    el.dataset.kernel = !silent ? "live" : answered ? "lost" : "absent";
    warning.textContent = silent ? WARNINGS.silent : stale ? WARNINGS.stale : "";
  }

  function ping() {
    patience ??= setTimeout(() => show((silent = true)), PATIENCE);
    model.send({ type: "ping" });
  }

  // After a reload of the page, JupyterLab no longer applies updates to earlier outputs.
  function checkSavedView() {
    const isStale = () => {
      const output = el.closest(".jp-OutputArea-child")?.nextElementSibling;
      const saved = output?.querySelector(".relnb-saved");
      return Boolean(saved) && !saved.classList.contains(model.get("stamp"));
    };
    clearTimeout(staleCheck);
    const check = () => {
      show((stale = isStale()));
      if (stale) staleCheck = setTimeout(check, 1000);
    };
    staleCheck = setTimeout(check, 1500);
  }

  // The frame exists only once this element is attached, which is when it first gets a size.
  const attached = new ResizeObserver(() => {
    const app = el.closest(".relnb-app");
    if (!app) return;
    app.onkeydown = keepFromNotebook;
    app.onpointerdown = ping;
    checkSavedView();
  });
  attached.observe(el);
  model.on("change:stamp", checkSavedView);
  model.on("msg:custom", () => {
    patience = clearTimeout(patience);
    [answered, silent] = [true, false];
    show();
  });
  show();
  ping();
  return () => attached.disconnect();
}

export default { initialize, render };
