// The server draws every page from its address. This script only writes addresses, and posts what is to be saved.
const one = (selector, within = document) => within.querySelector(selector);
const LONGEST_QUERY = 7000;
const GONE = "sessift view does not answer. Start it again, and open its new address.";

function notify(text, { stays = false } = {}) {
  const notice = Object.assign(one("#notice"), { textContent: text, hidden: !text });
  if (!stays) setTimeout(() => notice.textContent === text && notify("", { stays: true }), 4000);
}

/** The part of the address that holds the rules. */
function rulesQuery() {
  return new URL(one("#tabs").dataset.rules, location.href).searchParams;
}

/** True once it is saved. A failure stays on the screen. */
async function post(what, content) {
  const reply = await fetch(`${what}?${rulesQuery()}`, { method: "POST", body: JSON.stringify(content) }).catch(() => null);
  const text = reply ? await reply.text() : GONE;
  notify(reply?.ok ? text : `Not saved: ${text}`, { stays: !reply?.ok || what === "profile" });
  return Boolean(reply?.ok);
}

/** The page at an address. If it lacks the element `needed`, a notice says why and nothing is returned. */
async function fetchPage(address, needed) {
  const reply = await fetch(address).catch(() => null);
  const text = reply ? await reply.text() : GONE;
  const page = new DOMParser().parseFromString(text, "text/html");
  const hasIt = one(needed, page) !== null;
  notify(hasIt ? "" : (one("h1", page)?.textContent ?? text), { stays: true });
  return hasIt ? page : null;
}

function setUpRules(list) {
  // The rules as they were before the edit that is going on, and what is being edited.
  let [shown, before, edited] = [read(), null, null];
  let [isDrawing, isStale, written] = [false, false, location.search];

  function read() {
    return [...list.children].flatMap((rule) => {
      const field = one(".text", rule);
      const isSame = field.dataset.same && field.value === field.defaultValue;
      const pairs = [["rule", rule.dataset.name], isSame ? ["same", field.dataset.same] : ["sql", field.value]];
      return one("[type=checkbox]", rule).checked ? pairs : [...pairs, ["off", "1"]];
    });
  }

  /** All the keystrokes or moves of one field are one step back. */
  function change(field) {
    const isNewStep = !field || field !== edited;
    if (isNewStep) [before, edited] = [shown, field];
    shown = read();
    const withBefore = new URLSearchParams([...shown, ...before.map(([key, value]) => [`was_${key}`, value])]);
    const query = [withBefore, new URLSearchParams(shown)].find((it) => `${it}`.length <= LONGEST_QUERY);
    if (!query) return notify("These rules are too long for an address. Put them in a profile.", { stays: true });
    history[isNewStep ? "pushState" : "replaceState"](null, "", `?${query}`);
    written = location.search;
    draw();
  }

  /** One request at a time, and then one more for whatever changed meanwhile. */
  async function draw() {
    isStale = true;
    if (isDrawing) return;
    isDrawing = true;
    document.body.ariaBusy = "true";
    while (isStale) {
      isStale = false;
      const rules = [...list.children];
      const page = await fetchPage(location.href, "#rules");
      if (page) show(page, rules);
    }
    isDrawing = false;
    document.body.ariaBusy = "false";
  }

  /** Only the figures are replaced, so that a field keeps its focus and a slider stays under the pointer. */
  function show(page, rules) {
    const live = (within) => [...within.querySelectorAll("[data-live]")];
    const drawn = [...one("#rules", page).children];
    const pairs = rules.flatMap((rule, place) => live(rule).map((part, index) => [part, live(drawn[place])[index]]));
    for (const part of live(document).filter((part) => part.id)) pairs.push([part, page.getElementById(part.id)]);
    for (const [part, fresh] of pairs) {
      if (!(part.matches(".slider") && part.contains(document.activeElement))) part.replaceWith(fresh);
    }
  }

  function add(text) {
    const rule = one("#new-rule").content.firstElementChild.cloneNode(true);
    list.insertBefore(rule, one(".fixed", list));
    const field = Object.assign(one(".text", rule), { value: text });
    field.focus();
    change(field);
  }

  list.addEventListener("input", ({ target }) => {
    if (target.type === "range") one(".text", target.closest("li")).value = target.dataset.start + target.value;
    change(target.type === "checkbox" ? null : target);
  });
  list.addEventListener("pointerdown", () => (edited = null));
  list.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches(".text") && event.preventDefault());
  list.addEventListener("click", ({ target }) => {
    const [rule, act] = [target.closest("li"), target.dataset.act];
    if (!act) return;
    if (act === "up") rule.previousElementSibling?.before(rule);
    if (act === "down" && rule.nextElementSibling?.matches(":not(.fixed)")) rule.nextElementSibling.after(rule);
    if (act === "remove") rule.remove();
    (act === "remove" ? one("#add") : target).focus();
    change(null);
  });
  one("#add").addEventListener("click", () => add(""));
  one("#column").addEventListener("change", ({ target }) => {
    add(target.value);
    target.value = "";
  });
  one("#save").addEventListener("click", () => post("profile", {}));
  one("#copy").addEventListener("click", async () => {
    await navigator.clipboard.writeText(one("#command").textContent);
    notify("Copied.");
  });
  addEventListener("popstate", () => location.search !== written && location.reload());
}

function setUpRating(form) {
  const [note, buttons] = [form.elements.note, [...form.querySelectorAll("button")]];
  const isDrawn = "drawn" in form.dataset;
  const pressed = () => buttons.find((button) => button.ariaPressed === "true");
  const isBusy = () => document.body.ariaBusy === "true";

  /** The next session comes into this same page, so that no key is lost. Until then, nothing can be rated. */
  async function drawNext(address) {
    const page = await fetchPage(address, "#session");
    if (!page) return;
    for (const part of document.querySelectorAll("[data-live]")) part.replaceWith(page.getElementById(part.id));
    form.hidden = one("#rating", page).hidden;
    history.replaceState(null, "", address);
    scrollTo(0, 0);
  }

  async function whileBusy(work) {
    if (isBusy()) return notify("Wait for the next session to show.");
    document.body.ariaBusy = "true";
    await work();
    document.body.ariaBusy = "false";
  }

  function save(button) {
    return whileBusy(async () => {
      const rating = { session: one("#session").dataset.session, good: button ? button.value === "true" : null, note: note.value };
      // Whatever is typed from now on is about the next session.
      if (isDrawn) note.value = "";
      if (!(await post("rating", { ...rating, is_drawn: isDrawn }))) note.value = rating.note;
      else if (isDrawn) await drawNext(`rate?${new URLSearchParams([["last", rating.session], ...rulesQuery()])}`);
      else for (const other of buttons) other.ariaPressed = String(other === button);
    });
  }

  form.addEventListener("click", (event) => {
    const skip = event.target.closest("[data-key=s]");
    if (!skip) return;
    event.preventDefault();
    note.value = "";
    whileBusy(() => drawNext(skip.href));
  });
  // A new page would lose the note that is being written.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-redraws]");
    if (!link) return;
    event.preventDefault();
    whileBusy(() => drawNext(link.href));
  });
  // A second press takes the rating back.
  for (const button of buttons) button.addEventListener("click", () => save(button === pressed() ? null : button));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    note.blur();
    if (!isDrawn) save(pressed());
  });
}

function setUpSearch(form) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const query = new URLSearchParams(location.search);
    for (const [key, value] of new FormData(form)) query.set(key, value);
    query.delete("page");
    location.search = query;
  });
}

// Words that are typed outside a field must not act as shortcuts, so a stray letter mutes those for a moment.
let mutedUntil = 0;
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return event.target.blur();
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=range])");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === event.key);
  if (event.timeStamp < mutedUntil || (!control && !"jk ".includes(event.key))) mutedUntil = event.timeStamp + 500;
  if (!control || event.timeStamp < mutedUntil) return;
  event.preventDefault();
  control[control.matches("input") ? "focus" : "click"]();
});
for (const [selector, setUp] of [["#rules", setUpRules], ["#rating", setUpRating], ["#search", setUpSearch]]) {
  if (one(selector)) setUp(one(selector));
}
