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
  notify(reply?.ok ? text : `Not saved: ${text}`, { stays: !reply?.ok });
  return Boolean(reply?.ok);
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
      const reply = await fetch(location.href).catch(() => null);
      const text = reply ? await reply.text() : GONE;
      const page = new DOMParser().parseFromString(text, "text/html");
      if (one("#rules", page)) show(page, rules);
      notify(one("#rules", page) ? "" : (one("h1", page)?.textContent ?? text), { stays: true });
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
  let isSaving = false;

  async function save(button) {
    if (isSaving) return;
    isSaving = true;
    const good = button ? button.value === "true" : null;
    const isSaved = await post("rating", { session: form.dataset.session, good, note: note.value, is_drawn: isDrawn });
    // Until the next session shows, another key must not rate this one again.
    if (isSaved && isDrawn) return location.assign(`rate?${new URLSearchParams([["last", form.dataset.session], ...rulesQuery()])}`);
    if (isSaved) for (const other of buttons) other.ariaPressed = String(other === button);
    isSaving = false;
  }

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

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return event.target.blur();
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=range])");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  control[control.matches("input") ? "focus" : "click"]();
});
for (const [selector, setUp] of [["#rules", setUpRules], ["#rating", setUpRating], ["#search", setUpSearch]]) {
  if (one(selector)) setUp(one(selector));
}
