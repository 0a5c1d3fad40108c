// The list, its filters and the address, which holds all of their state: #task-12&rollout=7&kind=job.

const FAILED = "failed";
const FACETS = {
  kind: (task) => [task.kind],
  hops: (task) => (task.level ? [] : [task.hops]),
  level: (task) => (task.level ? [task.level] : []),
  service: (task) => task.services ?? [],
  intent: (task) => String(task.intent).split("+"),
  event: (task) => (task.events ?? []).map((event) => event.kind),
  environment: (task) => (task.environment === null ? [] : [task.environment]),
  certificate: (task) => [task.certificate.verdict],
  rival: (task) => (task.rollouts ?? []).flatMap((rollout) => rollout.failure?.rivals ?? []),
  rollouts: (task) => (task.played ? [task.passed === task.played ? "all pass" : task.passed ? "some pass" : "none pass"] : []),
};

function openService(name) {
  const cards = all(".service");
  if (!cards.some((card) => card.dataset.service === name)) return;
  for (const card of cards) card.hidden = card.dataset.service !== name;
  for (const node of all("#graph .node")) node.classList.toggle("chosen", node.dataset.opens === name);
}

for (const node of all("[data-opens]")) {
  node.addEventListener("click", () => openService(node.dataset.opens));
  node.addEventListener("keydown", (event) => event.key === "Enter" && openService(node.dataset.opens));
}

// Going to a section leaves the address, and so the filter, as it is.
for (const link of all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.hash).scrollIntoView();
  });
}

async function unpacked() {
  const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (letter) => letter.charCodeAt(0));
  const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(new TextDecoderStream()).getReader();
  const parts = [];
  for (let part = await reader.read(); !part.done; part = await reader.read()) parts.push(part.value);
  return JSON.parse(parts.join(""));
}

class Browser {
  constructor(data) {
    this.data = data;
    [this.filters, this.list, this.detail] = [".filters", ".list", ".detail"].map((each) => document.querySelector(each));
    this.addMenus();
    this.controls = all(":is(input, select)", this.filters);
    this.filters.addEventListener("input", () => {
      this.fillList();
      const own = this.entries.filter((entry) => entry.task === this.task);
      const entry = own.find((each) => each.rollout === this.rollout) ?? own[0] ?? this.entries[0];
      this.open(entry?.task, entry?.rollout);
      this.writeAddress("replaceState");
    });
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("hashchange", () => this.followAddress());
    this.followAddress();
  }

  addMenus() {
    const { tasks, causes } = this.data;
    const add = (name, options) => {
      const menu = Object.assign(document.createElement("select"), { name, ariaLabel: name });
      menu.append(...options);
      document.getElementById("matches").before(menu);
    };
    const byCause = causes.map(([cause, count]) => new Option(`– ${cause.replaceAll("`", "")} (${count})`, cause));
    const failures = causes.reduce((sum, [, count]) => sum + count, 0);
    if (failures) add("show", [new Option("all tasks", ""), new Option(`failed rollouts (${failures})`, FAILED), ...byCause]);
    for (const [name, valuesOf] of Object.entries(FACETS)) {
      const values = [...new Set(tasks.flatMap(valuesOf))].sort((a, b) => String(a).localeCompare(b, "en", { numeric: true }));
      if (!values.some((value) => tasks.some((task) => !valuesOf(task).includes(value)))) continue;
      add(name, [new Option(`${name}: any`, ""), ...values.map((value) => new Option(`${name}: ${value}`, value))]);
    }
  }

  // System prompts are nearly the same everywhere, so they would match too much.
  hasWord(task, word) {
    const has = (parts) => parts.flat(Infinity).some((part) => String(part ?? "").toLowerCase().includes(word));
    const runs = task.solution ? [task.solution, ...task.rollouts] : [];
    const calls = [...new Set(runs.flatMap((run) => run.calls))].map((number) => this.data.calls[number]);
    return has([task.id, task.intent, task.prompt, task.records, task.procedure?.map((message) => message.body), runs.map((run) => run.reasons)])
      || calls.some((call) => has([call.name, call.raw, call.said, call.arguments, call.reply]));
  }

  get chosen() {
    return Object.fromEntries(this.controls.filter((control) => control.value).map((control) => [control.name, control.value]));
  }

  // An entry is a task or, when failures are shown, one failed rollout.
  fillList() {
    const { search = "", show, ...facets } = this.chosen;
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const tasks = this.data.tasks.filter((task) =>
      Object.entries(facets).every(([name, value]) => FACETS[name](task).map(String).includes(value)) && words.every((word) => this.hasWord(task, word)));
    const failuresOf = (cause) => tasks.flatMap((task) => (task.rollouts ?? [])
      .filter(({ failure }) => failure?.cause === cause && (!facets.rival || failure.rivals.includes(facets.rival)))
      .map((rollout) => ({ task, rollout })));
    const groups = show
      ? this.data.causes.filter(([cause]) => [FAILED, cause].includes(show)).map(([cause]) => [cause, failuresOf(cause)])
      : [["", tasks.map((task) => ({ task }))]];
    this.entries = groups.flatMap(([, entries]) => entries);
    this.list.replaceChildren(...groups.filter(([, entries]) => entries.length).map(([cause, entries]) =>
      element("div.group", cause && element("h4", element("span", prose(capitalised(cause))), element("span.count", entries.length)), entries.map((entry) => this.link(entry)))));
    document.getElementById("matches").value = show ? counted(this.entries.length, "failure") : `${tasks.length} of ${this.data.tasks.length}`;
  }

  link(entry) {
    const { task, rollout } = entry;
    entry.link = element("a", element("span.labels", element("b", task.index), " ", labels(task), rollout && element("small", `line ${rollout.line}`)), element("span.prompt", task.prompt.slice(0, 300)));
    entry.link.dataset.task = task.index;
    entry.link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.choose(entry, "pushState");
      if (matchMedia("(max-width: 800px)").matches) this.detail.scrollIntoView();
    };
    return Object.assign(entry.link, { href: this.address(task, rollout), tabIndex: -1 });
  }

  choose({ task, rollout, link }, method) {
    this.open(task, rollout);
    this.writeAddress(method);
    link.focus({ preventScroll: true });
    if (this.filters.getBoundingClientRect().top < 0) this.filters.scrollIntoView();
  }

  // Without a `rollout`, a failure comes first. Null asks for the solution.
  open(task, rollout = task?.rollouts?.[0] ?? null) {
    [this.task, this.rollout] = [task, rollout];
    const own = this.entries.filter((entry) => entry.task === task);
    this.current = own.find((entry) => entry.rollout === rollout) ?? own[0];
    // Only one link takes Tab, so the next press goes into the task.
    for (const entry of this.entries) {
      entry.link.ariaCurrent = entry === this.current;
      entry.link.tabIndex = entry === (this.current ?? this.entries[0]) ? 0 : -1;
    }
    if (this.current) {
      const [inner, outer] = [this.current.link, this.list].map((each) => each.getBoundingClientRect());
      this.list.scrollTop += Math.min(0, inner.top - outer.top - 56) + Math.max(0, inner.bottom - outer.bottom);
    }
    const reopen = (other) => {
      this.open(task, other);
      this.writeAddress("replaceState");
      this.detail.querySelector('.tabs [aria-pressed="true"]').focus();
    };
    this.detail.replaceChildren(task ? taskView(task, rollout, this.data, reopen) : element("p.note.nothing", "No task matches."));
  }

  address(task, rollout) {
    const which = rollout ? { rollout: rollout.line } : rollout === null && task?.rollouts?.length ? { rollout: "none" } : {};
    return `#${[task && `task-${task.index}`, String(new URLSearchParams({ ...which, ...this.chosen }))].filter(Boolean).join("&")}`;
  }

  writeAddress(method) {
    history[method](null, "", this.address(this.task, this.rollout));
  }

  followAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const number = location.hash.match(/^#task-(\d+)(&|$)/)?.[1];
    const task = number && this.data.tasks.find((each) => each.index === Number(number));
    const isOurs = Boolean(number) || this.controls.some((control) => given.has(control.name));
    if (!isOurs) given.set("show", FAILED);
    const setControls = (values) => {
      for (const control of this.controls) {
        control.value = values.get(control.name) ?? "";
        if (control.selectedIndex < 0) control.value = "";
      }
      this.fillList();
    };
    setControls(given);
    if (task && !this.entries.some((entry) => entry.task === task)) setControls(new Map());
    const line = given.get("rollout");
    if (task) {
      const rollout = task.rollouts?.find((each) => String(each.line) === line);
      this.open(task, line === "none" ? null : rollout ?? this.entries.find((entry) => entry.task === task).rollout);
      if (line && line !== "none" && !rollout) this.detail.prepend(element("p.warning.absent", `This page doesn't hold the rollout of line ${line}.`));
    } else if (number) {
      this.open();
      this.detail.replaceChildren(this.absence(number));
    } else this.open(this.entries[0]?.task, this.entries[0]?.rollout);
    if (isOurs) this.filters.scrollIntoView();
  }

  absence(number) {
    const { total, show } = this.data;
    return Number(number) < total
      ? element("div.absent", element("p.warning", `Task ${number} isn't in this page's sample. This command shows it:`), element("pre.system", `${show} ${number}`))
      : element("p.warning.absent", `There is no task ${number}: they run from 0 to ${total - 1}.`);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [isTyping, isInList] = [event.target.matches("input, select"), this.list.contains(event.target)];
    const step = (by) => {
      const next = this.entries[this.entries.indexOf(this.current) + by];
      if (next) this.choose(next, "replaceState");
    };
    const toList = () => (this.current ?? this.entries[0])?.link.focus();
    const toTask = () => {
      if (!this.current) step(1);
      this.detail.querySelector("article")?.focus();
    };
    const keys = isTyping
      ? { Escape: toList, ...(event.target.matches("input") && { Enter: toList }) }
      : {
          j: () => step(1), k: () => step(-1), Escape: toList,
          d: () => this.detail.querySelector(".verdict .link")?.click(),
          "/": () => this.controls[0].focus(),
          ...(isInList && { ArrowDown: () => step(1), ArrowUp: () => step(-1), Enter: toTask, ArrowRight: toTask }),
        };
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  }
}

if (document.querySelector(".browser")) unpacked().then((data) => new Browser(data));
