// The document browser. _browsing.py packs the data. A user's text only ever becomes a text node.
"use strict";
const PAGE = 10;
const SHADES = 4;
const UNPRINTABLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  const spelled = (mark) => "\\u" + mark.charCodeAt(0).toString(16).padStart(4, "0");
  for (const child of children) {
    element.append(typeof child === "string" ? child.replace(UNPRINTABLE, spelled) : child);
  }
  return element;
}

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// The form in which a search compares texts. It keeps each character's place.
function folded(text) {
  const plain = text.replace(/[\u2018\u2019\u02bc`\u00b4]/g, "'").replace(/[\u201c\u201d\u201e]/g, '"').replace(/\s/g, " ");
  const lower = plain.toLowerCase();
  const kept = lower.length === plain.length ? lower : plain.replace(/./gu, (x) => x.toLowerCase().slice(0, x.length));
  return kept.replaceAll("\u03c2", "\u03c3"); // Greek has another sigma at a word's end.
}

// Marks each hit in whatever the element shows, also across words, and scrolls it to the first.
function markHits(element, wanted) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), nodes = [];
  let length = 0;
  while (walker.nextNode()) {
    nodes.push([walker.currentNode, length]);
    length += walker.currentNode.length;
  }
  const whole = folded(element.textContent), hits = [];
  for (let at = whole.indexOf(wanted); at >= 0; at = whole.indexOf(wanted, at + wanted.length)) hits.unshift(at);
  for (const [node, start] of nodes) {
    for (const at of hits) { // From the last, so that the node keeps its earlier characters.
      const from = Math.max(at - start, 0), to = Math.min(at + wanted.length - start, node.length);
      if (from >= to) continue;
      const range = new Range();
      range.setStart(node, from);
      range.setEnd(node, to);
      range.surroundContents(document.createElement("mark"));
    }
  }
  const first = element.querySelector("mark");
  if (first) element.scrollTop = first.offsetTop - element.clientHeight / 3;
}

function heatMap(item, [, picks, heat]) {
  const letters = Array.from(item.text); // Offsets count code points.
  const slice = (start, end) => letters.slice(start, end).join("");
  const rest = (text) => make("span", item.truncated ? "unseen" : "", text);
  const text = make("div", "text");
  const message = [];
  let end = 0;
  for (let word = 0; 2 * word < item.steps.length; word++) {
    const start = end + item.steps[2 * word];
    text.append(word ? make("span", "", slice(end, start)) : rest(slice(end, start)));
    end = start + item.steps[2 * word + 1];
    const shade = (item.heats[heat][word] ?? SHADES) - SHADES;
    const span = make("span", shade > 0 ? "for" : shade < 0 ? "against" : "", slice(start, end));
    span.style.setProperty("--heat", Math.abs(shade));
    if (picks.includes(word)) {
      span.classList.add("picked");
      message.push(make("span", "chip", slice(start, end)));
    }
    text.append(span);
  }
  text.append(rest(slice(end)));
  text.dir = "auto";
  const chips = make("p", "message", ...(message.length ? message : ["(empty message)"]));
  chips.dir = "auto";
  return [chips, text];
}

function browse(section) {
  const { labels, rows } = JSON.parse(section.dataset.run);
  const names = [...new Set(rows.map((row) => row.explainer))];
  const control = (name) => section.querySelector(`[name=${name}]`);
  const status = section.querySelector("[role=status]");
  const chunks = [...section.querySelectorAll("script")].map((source) => ({ source }));
  let matches = [], columns = [], page = 0, scanning = false, turn = 0, wanted = "", searched;
  const state = () => ["search", "filter", "explainer", "k"].map((name) => control(name).value).join("\n");

  const answer = (item, column) => (rows[column].target === "gold" ? item.gold : item.prediction);
  const missed = (item, column) => (item.views[column]?.[0] ?? null) !== null && item.views[column][0] !== answer(item, column);
  const named = (label) => make("b", "", make("bdi", "", labels[label]));

  function card(item) {
    const head = make("p", "", "Classifier: ", named(item.prediction), ` (${(100 * item.sureness).toFixed(1)}%)`);
    if (item.gold !== null) head.append(". Gold label: ", named(item.gold));
    if (item.gold !== null && item.gold !== item.prediction) head.append(make("span", "alarm", " (classifier error)"));
    const query = item.query === null ? [] : [make("p", "", "Query: ", make("bdi", "query", item.query))];
    const views = columns.filter((column) => item.views[column]).map((column) => {
      const view = item.views[column];
      const outcome = missed(item, column) ? make("span", "alarm", " ✗ failed") : " ✓";
      const figures = make("div", "soft");
      if (view[0] !== null) figures.append("Layperson: ", named(view[0]), outcome);
      if (view[3] !== null) figures.append(`${view[0] === null ? "" : " · "}Fidelity: ${view[3]}%`);
      return make("div", "", make("h4", "", rows[column].explainer), figures, ...heatMap(item, view));
    });
    return make("div", "document", head, ...query, make("div", "cards", ...views));
  }

  function show(cards) {
    const first = page * PAGE, some = matches.slice(first, first + PAGE);
    const total = matches.length.toLocaleString("en") + (scanning ? " so far" : "");
    status.textContent = some.length ? `${first + 1} to ${first + some.length} of ${total}` : scanning ? "Searching" : "No document matches.";
    control("back").disabled = page === 0;
    control("on").disabled = first + PAGE >= matches.length;
    if (!cards) return;
    section.querySelector(".documents").replaceChildren(...some.map(card));
    if (wanted) section.querySelectorAll(".text, .query").forEach((text) => markHits(text, wanted));
  }

  async function search() {
    const mine = ++turn;
    searched = state();
    wanted = folded(control("search").value.trim());
    const name = names[control("explainer").selectedIndex - 1], k = Number(control("k").value);
    columns = [...rows.keys()].filter((i) => (name ?? rows[i].explainer) === rows[i].explainer && (rows[i].k ?? k) === k);
    // Random words fail all the time, so they count only when asked for.
    const judged = columns.filter((i) => columns.length === 1 || rows[i].explainer !== "random");
    const passes = {
      all: () => true,
      failed: (item) => judged.some((column) => missed(item, column)),
      errors: (item) => item.gold !== null && item.gold !== item.prediction,
    }[control("filter").value];
    const holds = (item) => !wanted || (item.folded ??= [item.text, item.query ?? ""].map(folded)).some((text) => text.includes(wanted));
    [matches, page, scanning] = [[], 0, true];
    for (const chunk of chunks) {
      const items = await (chunk.items ??= unpack(chunk.source.textContent));
      if (mine !== turn) return;
      const filling = matches.length < (page + 1) * PAGE;
      matches.push(...items.filter((item) => passes(item) && holds(item)));
      show(filling);
    }
    scanning = false;
    show(false);
  }

  section.querySelector(".controls").addEventListener("input", search);
  for (const [name, step] of [["back", -1], ["on", 1]]) {
    control(name).addEventListener("click", () => {
      page += step;
      show(true);
      status.scrollIntoView();
    });
  }
  // After Back, the browser refills the controls only once this script has run, and sends no input.
  addEventListener("pageshow", () => setTimeout(() => searched === state() || search()));
  search();
}

document.querySelectorAll(".browser").forEach(browse);
