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

// Marks each hit in whatever the element shows, also across words.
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
}

// Offsets count code points.
function slicer(text) {
  const letters = Array.from(text);
  return (start, end) => letters.slice(start, end).join("");
}

// The elements in one line of text, with a frame around those inside the span.
function framed(className, parts, span) {
  const text = make("div", className), frame = make("span", "target");
  for (const [start, element] of parts) {
    const inside = span && span[0] <= start && start < span[1];
    if (inside && !frame.parentNode) text.append(frame);
    (inside ? frame : text).append(element);
  }
  text.dir = "auto";
  return text;
}

function heatMap(item, decision, [, picks, heat]) {
  const slice = slicer(item.text), span = item.generated ? null : decision.span, { kept } = decision;
  const parts = [], message = [];
  // A phrase may hold the entity or answer, which is then no part of the message.
  function add(start, end, className, strength = 0) {
    const inner = [...new Set([...(span ?? []), ...(kept ?? [])])].filter((at) => start < at && at < end);
    const cuts = [start, ...inner.sort((a, b) => a - b), end];
    return cuts.slice(1).map((to, i) => {
      const unsent = kept && kept[0] <= cuts[i] && cuts[i] < kept[1];
      const element = make("span", unsent ? "" : className, slice(cuts[i], to));
      if (strength) element.style.setProperty("--heat", strength);
      parts.push([cuts[i], element]);
      return !unsent ? slice(cuts[i], to) : i && cuts[i] > kept[0] ? "" : "…";
    }).join("");
  }
  const rest = item.truncated ? "unseen" : "";
  let end = 0;
  for (let unit = 0; 2 * unit < item.steps.length; unit++) {
    const start = end + item.steps[2 * unit];
    add(end, start, unit ? "" : rest);
    end = start + item.steps[2 * unit + 1];
    const shade = (decision.heats[heat][unit] ?? SHADES) - SHADES, picked = picks.includes(unit);
    const sent = add(start, end, (shade > 0 ? "for" : shade < 0 ? "against" : "") + (picked ? " picked" : ""), Math.abs(shade));
    if (picked) message.push(make("span", "chip", sent));
  }
  add(end, Infinity, rest);
  const chips = make("p", "message", ...(message.length ? message : ["(empty message)"]));
  chips.dir = "auto";
  return [chips, framed("text", parts, span)];
}

// A language model's whole answer, with a frame around the part that is explained.
function generated(item, { span }) {
  const slice = slicer(item.generated), cuts = [0, ...(span ?? []), Infinity];
  return framed("generated", cuts.slice(1).map((to, i) => [cuts[i], make("span", "", slice(cuts[i], to))]), span);
}

// Scrolls each long text to a search's first hit, or else to what is explained, or else to the message.
function reveal(element, wanted) {
  if (wanted) element.querySelectorAll(".text, .query, .generated").forEach((text) => markHits(text, wanted));
  for (const text of element.querySelectorAll(".text")) {
    const first = text.querySelector("mark") ?? text.querySelector(".target") ?? text.querySelector(".picked");
    if (first) text.scrollTop = first.offsetTop - text.clientHeight / 4;
  }
}

function browse(section) {
  const run = JSON.parse(section.dataset.run), { labels, rows } = run;
  const names = [...new Set(rows.map((row) => row.explainer))];
  const control = (name) => section.querySelector(`[name=${name}]`);
  const status = section.querySelector("[role=status]");
  const chunks = [...section.querySelectorAll("script")].map((source) => ({ source }));
  let matches = [], columns = [], judged = [], page = 0, scanning = false, turn = 0, wanted = "", searched;
  const state = () => ["search", "filter", "explainer", "k"].map((name) => control(name).value).join("\n");

  const answer = (item, decision, column) => (rows[column].target === "gold" ? item.gold : decision.prediction);
  const missed = (item, decision, column) => (decision.views[column]?.[0] ?? null) !== null && decision.views[column][0] !== answer(item, decision, column);
  const failed = (item, decision) => judged.some((column) => missed(item, decision, column));
  const wrong = (item) => item.gold !== null && item.gold !== item.decisions[0].prediction;
  const named = (label) => make("b", "", make("bdi", "", labels[label]));

  function heading(item, decision) {
    if (item.generated) return [make("p", "", `${run.decision} (${decision.value}):`), generated(item, decision)];
    const head = make("p", "", `${run.decision}: `);
    const said = [];
    if (decision.about) said.push(make("bdi", "target", decision.about), " ");
    if (decision.prediction !== null) said.push(named(decision.prediction), " ");
    head.append(...said, said.length ? `(${decision.value})` : make("b", "", decision.value));
    if (item.gold !== null) head.append(". Gold label: ", named(item.gold));
    if (wrong(item)) head.append(make("span", "alarm", " (classifier error)"));
    return [head];
  }

  function cards(item, decision) {
    return make("div", "cards", ...columns.filter((column) => decision.views[column]).map((column) => {
      const view = decision.views[column];
      const outcome = missed(item, decision, column) ? make("span", "alarm", " ✗ failed") : " ✓";
      const figures = make("div", "soft");
      if (view[0] !== null) figures.append("Layperson: ", named(view[0]), outcome);
      if (view[3] !== null) figures.append(`${view[0] === null ? "" : " · "}Fidelity: ${view[3]}%`);
      return make("div", "", make("h4", "", rows[column].explainer), figures, ...heatMap(item, decision, view));
    }));
  }

  function card(item) {
    const body = make("div", "");
    const buttons = item.decisions.length < 2 ? [] : item.decisions.map((decision, place) => {
      const names = item.generated ? [`Sentence ${place + 1}`] : [decision.about, labels[decision.prediction]];
      const button = make("button", "", make("bdi", "", names.filter(Boolean).join(" · ") || `${place + 1}`));
      button.addEventListener("click", () => {
        choose(place);
        reveal(body, wanted);
      });
      return button;
    });
    function choose(place) {
      const query = item.query === null ? [] : [make("p", "", `${run.query}: `, make("bdi", "query", item.query))];
      buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === place));
      body.replaceChildren(...query, ...heading(item, item.decisions[place]), cards(item, item.decisions[place]));
    }
    choose(control("filter").value === "failed" ? Math.max(0, item.decisions.findIndex((each) => failed(item, each))) : 0);
    return make("div", "document", ...(buttons.length ? [make("div", "decisions", ...buttons)] : []), body);
  }

  function show(drawing) {
    const first = page * PAGE, some = matches.slice(first, first + PAGE);
    const total = matches.length.toLocaleString("en") + (scanning ? " so far" : "");
    status.textContent = some.length ? `${first + 1} to ${first + some.length} of ${total}` : scanning ? "Searching" : "No document matches.";
    control("back").disabled = page === 0;
    control("on").disabled = first + PAGE >= matches.length;
    if (!drawing) return;
    section.querySelector(".documents").replaceChildren(...some.map(card));
    reveal(section.querySelector(".documents"), wanted);
  }

  async function search() {
    const mine = ++turn;
    searched = state();
    wanted = folded(control("search").value.trim());
    const name = names[control("explainer").selectedIndex - 1], k = Number(control("k").value);
    columns = [...rows.keys()].filter((i) => (name ?? rows[i].explainer) === rows[i].explainer && (rows[i].k ?? k) === k);
    // Random words fail all the time, so they count only when asked for.
    judged = columns.filter((i) => columns.length === 1 || rows[i].explainer !== "random");
    const passes = {
      all: () => true,
      failed: (item) => item.decisions.some((decision) => failed(item, decision)),
      errors: wrong,
    }[control("filter").value];
    const holds = (item) => !wanted || (item.folded ??= [item.text, item.query ?? "", item.generated ?? ""].map(folded)).some((text) => text.includes(wanted));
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
