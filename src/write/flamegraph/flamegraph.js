// Zoom and search. Text from the trace is only ever read from the page and set as text.
"use strict";
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const HINT = "Click a frame to zoom, Escape to zoom out, / to search.";
  const FULL_NAME = "full name: ";

  const plot = document.getElementById("frames");
  const page = plot.ownerSVGElement;
  const rowHeight = Number(page.dataset.row);
  const inverted = "inverted" in page.dataset;

  // A long full name is in the first tooltip of its number alone.
  const longNames = new Map();
  function readTooltip(title) {
    const lines = title.textContent.split("\n"), number = title.dataset.name;
    if (longNames.has(number)) lines.push(longNames.get(number));
    else if (number) longNames.set(number, lines.at(-1));
    return lines;
  }

  // In the order of the file: each frame is followed by those that stand on it.
  const frames = Array.from(plot.children, element => {
    const [row, start, width] = element.dataset.span.split(" ").map(Number);
    const [name, figures, ...details] = readTooltip(element.querySelector("title"));
    const fullName = details.at(-1)?.startsWith(FULL_NAME) && details.at(-1).slice(FULL_NAME.length);
    const shown = !element.classList.contains("hidden");
    return { element, row, start, width, name, fullName, figures, details, shown };
  });
  if (!frames.length) return;
  const byElement = new Map(frames.map(frame => [frame.element, frame]));
  // A comparison's picture is wider than the run: the stacks that are gone lie beside it.
  const run = { start: 0, width: Number(page.dataset.total) };
  const whole = { row: 0, start: 0,
    width: frames.reduce((sum, frame) => frame.row ? sum : sum + frame.width, 0) };
  let focus = whole;

  function add(parent, tag, attributes, text = "", namespace = HTML) {
    const element = parent.appendChild(document.createElementNS(namespace, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  function addOption(id, text, title) {
    const label = add(controls, "label", { title });
    const option = add(label, "input", { id, type: "checkbox" });
    label.append(text);
    return option;
  }

  // Last in the file is on top, where it stays while a tall graph scrolls.
  const header = page.appendChild(document.getElementById("header"));
  const headerHeight = header.querySelector("rect").height.baseVal.value;
  const island = add(header, "foreignObject", { y: headerHeight, width: "100%", height: 0 }, "", SVG);
  const bar = add(island, "div", { id: "bar" });
  add(bar, "div", { id: "wrapped-basis" }, document.getElementById("basis")?.textContent);
  const controls = add(bar, "div", { id: "controls" });
  const box = add(controls, "input",
    { id: "search", type: "search", placeholder: "Search", "aria-label": "Search" });
  const isPattern = addOption("regex", "regex", "Take the text as a regular expression");
  const inTypes = addOption("types", "in types", "Also search return types, parameters and templates");
  inTypes.parentNode.hidden = !frames.some(frame => frame.fullName);
  const matched = add(controls, "span", { id: "matched", role: "status" });
  const source = add(controls, "a", { id: "source", target: "_blank", hidden: "" }, "View source");
  const reset = add(controls, "button", { id: "reset", hidden: "" }, "Reset zoom");
  const status = add(bar, "div", { id: "status" });
  const fields = ["name", "figures", "details"].map(id => add(status, "span", { id }));

  function grow(pixels, movesPlot) {
    page.height.baseVal.value += pixels;
    if (!movesPlot) return;
    plot.y.baseVal.value += pixels;
    if (scrollY) scrollBy(0, pixels);
  }

  // The bar wraps in a narrow window.
  function fitBar() {
    const more = bar.offsetHeight - island.height.baseVal.value;
    island.height.baseVal.value += more;
    grow(more, true);
  }

  function describe(frame) {
    const texts = frame ? [frame.name, frame.figures, frame.details.join("  ·  ")] : ["", "", HINT];
    fields.forEach((field, i) => Object.assign(field, { textContent: texts[i], hidden: !texts[i] }));
  }

  function place(frame, left, width, isOuter) {
    const { element } = frame;
    const shown = width >= Number(page.dataset.leastFrame);
    if (shown !== frame.shown) element.classList.toggle("hidden", !shown);
    frame.shown = shown;
    if (!shown) return;
    element.setAttribute("x", `${left}%`);
    element.setAttribute("width", `${width}%`);
    element.classList.toggle("narrow", width < Number(page.dataset.leastName));
    element.classList.toggle("outer", isOuter);
  }

  const countRows = () =>
    frames.reduce((most, frame) => frame.shown ? Math.max(most, frame.row + 1) : most, 0);
  let rows = countRows();

  function zoom(target) {
    focus = target.width === whole.width && !target.row ? whole : target;
    const middle = target.start + target.width / 2;
    for (const frame of frames) {
      const left = 100 * (frame.start - target.start) / target.width;
      if (frame.row < target.row) {
        const isOuter = frame.start <= middle && middle < frame.start + frame.width;
        place(frame, 0, isOuter ? 100 : 0, true);
      } else {
        place(frame, left, left >= 0 && left < 100 ? 100 * frame.width / target.width : 0, false);
      }
    }
    // The page grows for deep frames that a zoom reveals, and never shrinks under the pointer.
    const more = Math.max(countRows() - rows, 0);
    rows += more;
    grow(more * rowHeight, !inverted);

    const link = target.element?.querySelector("a");
    reset.hidden = focus === whole;
    source.hidden = !link;
    if (link) source.href = link.getAttribute("href");
    search();
  }

  // Throws for a malformed pattern. A lambda's short name leaves out that it is an operator().
  function matcher(text, withTypes) {
    const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(isPattern.checked ? text : escaped, "i");
    return ({ row, name, fullName }) => row > 0 && (pattern.test(name) ||
      (/\{lambda#\d+\}$/.test(name) && pattern.test(`${name}::operator()`)) ||
      Boolean(withTypes && fullName && pattern.test(fullName)));
  }

  // How much of `span` lies under the frames that were found. A match on a match adds nothing.
  function share(found, span) {
    let sum = 0;
    let counted = span.start;
    for (const frame of found) {
      const end = Math.min(frame.start + frame.width, span.start + span.width);
      sum += Math.max(end - Math.max(frame.start, counted), 0);
      counted = Math.max(counted, end);
    }
    return `${(100 * sum / (span.width || 1)).toFixed(2)}%`;
  }

  function verdict(found) {
    if (!found.length)
      return frames.some(matcher(box.value, true)) ? "No match, except in types" : "No match";
    const shares = [`${share(found, run)} of ${"compared" in page.dataset ? "this run" : "all"}`];
    if (focus !== whole) shares.unshift(`${share(found, focus)} of this zoom`);
    return `Matched ${"partial" in page.dataset ? "at least " : ""}${shares.join(", ")}`;
  }

  function search() {
    let found = [];
    try {
      if (box.value) found = frames.filter(matcher(box.value, inTypes.checked));
      matched.textContent = box.value && verdict(found);
    } catch {
      matched.textContent = "Not a regular expression";
    }
    const marked = new Set(found);
    for (const frame of frames) frame.element.classList.toggle("match", marked.has(frame));
    fitBar();
  }

  const frameAt = event => byElement.get(event.target.closest(".frame"));

  plot.addEventListener("click", event => {
    if (event.ctrlKey || event.metaKey || !frameAt(event)) return; // Leaves it to the link.
    event.preventDefault();
    zoom(frameAt(event));
  });
  plot.addEventListener("mouseover", event => describe(frameAt(event)));
  plot.addEventListener("mouseleave", () => describe());
  reset.addEventListener("click", () => zoom(whole));
  controls.addEventListener("input", search);
  addEventListener("keydown", event => {
    const isFind = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (event.target === box) {
      if (event.key === "Enter" || (event.key === "Escape" && !box.value)) box.blur();
    } else if (isFind) {
      event.preventDefault();
      box.focus({ preventScroll: true });
    } else if (event.key === "Escape") {
      zoom(whole);
    }
  });
  addEventListener("resize", fitBar);
  addEventListener("scroll", () => header.setAttribute("transform", `translate(0 ${scrollY})`));
  describe();
  addEventListener("load", () => {
    fitBar();
    // The tip of a tall graph is mostly blank, so start at its root.
    if (!inverted) scrollTo(0, page.height.baseVal.value);
  });
})();
