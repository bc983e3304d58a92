const SMALLEST_FIT = 0.55; // Below this, names cannot be read, and scrolling serves better.

function render({ model, el }) {
  el.classList.add("relnb-canvas");
  el.innerHTML = `<div class="view" tabindex="0" role="group" aria-label="Drawing"></div>
    <div class="zoom"><span>Click a ${model.get("target")} to follow it. Drag to move.</span>
    <button aria-label="Zoom out">−</button><button>Fit</button>
    <button aria-label="Zoom in">+</button></div>`;
  const view = el.querySelector(".view");
  const [zoomOut, fit, zoomIn] = el.querySelectorAll("button");
  let chosenScale = null, dragged = false;

  const size = () => view.firstElementChild?.viewBox.baseVal;
  const fitting = () => Math.min(1, (view.clientWidth - 2) / size().width);
  const scale = () => chosenScale ?? Math.max(SMALLEST_FIT, fitting());

  function resize() {
    if (!size()) return;
    view.firstElementChild.style.width = `${size().width * scale()}px`;
  }

  function zoomTo(newScale) {
    const factor = newScale / scale();
    const x = view.scrollLeft + view.clientWidth / 2, y = view.scrollTop + view.clientHeight / 2;
    chosenScale = newScale;
    resize();
    view.scrollTo(x * factor - view.clientWidth / 2, y * factor - view.clientHeight / 2);
  }

  function draw() {
    const before = size()?.width;
    view.innerHTML = model.get("svg");
    // A marker in a hidden twin of this drawing would otherwise be the one that lines refer to.
    const suffix = Math.random().toString(36).slice(2);
    for (const marker of view.querySelectorAll("marker")) marker.id += suffix;
    for (const end of ["marker-start", "marker-end"]) {
      for (const line of view.querySelectorAll(`[${end}]`)) {
        line.setAttribute(end, line.getAttribute(end).replace(")", `${suffix})`));
      }
    }
    const moved = size()?.width !== before;
    if (moved) chosenScale = null;
    resize();
    if (moved) centre();
  }

  function centre() {
    const focused = view.querySelector(".focused")?.getBoundingClientRect();
    if (!focused) return;
    const { x, y, width, height } = view.getBoundingClientRect();
    view.scrollBy(focused.x + focused.width / 2 - x - width / 2, focused.y - y - height / 2);
  }

  zoomOut.onclick = () => zoomTo(scale() / 1.25);
  zoomIn.onclick = () => zoomTo(scale() * 1.25);
  fit.onclick = () => {
    const room = parseFloat(getComputedStyle(view).maxHeight) - 2;
    zoomTo(Math.min(fitting(), room / size().height));
  };
  view.onpointerdown = () => (dragged = false);
  view.onpointermove = (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged ||= Math.hypot(event.movementX, event.movementY) > 2;
    view.scrollBy(-event.movementX, -event.movementY);
  };
  view.onclick = (event) => {
    const attribute = `data-${model.get("target")}`;
    const value = event.target.closest(`[${attribute}]`)?.getAttribute(attribute);
    if (dragged || value === undefined) return;
    model.set("picked", value === model.get("picked") ? null : value);
    model.save_changes();
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(() => centre(resize())));
  observer.observe(el);
  model.on("change:svg", draw);
  draw();
  return () => observer.disconnect();
}

export default { render };
