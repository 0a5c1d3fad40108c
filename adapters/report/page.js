"use strict";
// It only shows and hides what is already in the page, and never turns text into markup.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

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

for (const button of all(".rollouts button")) {
  button.addEventListener("click", () => {
    const section = button.closest(".rollouts");
    for (const each of all("button", section)) each.setAttribute("aria-pressed", each === button);
    for (const each of all(".rollout", section)) each.hidden = each.dataset.line !== button.dataset.line;
  });
}

const articles = all("article");
const tasks = all(".list a").map((link, at) => ({
  link,
  article: articles[at],
  facets: new Map(JSON.parse(link.dataset.facets)),
  // System prompts are nearly the same everywhere, so they would match too much.
  text: all(":scope > :is(.note, blockquote, .procedure, .records, .runs)", articles[at]).map((part) => part.textContent).join(" ").toLowerCase(),
}));
const search = document.getElementById("search");
let chosen;

function choose(task) {
  chosen = task;
  for (const each of tasks) {
    each.article.hidden = each !== task;
    each.link.setAttribute("aria-current", each === task);
  }
  document.getElementById("nothing").hidden = Boolean(task);
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const menus = all(".filters select").filter((menu) => menu.value);
  for (const { link, facets, text } of tasks) {
    const fits = menus.every((menu) => facets.get(menu.name).includes(menu.value));
    link.hidden = !(fits && words.every((word) => text.includes(word)));
  }
  const left = tasks.filter((task) => !task.link.hidden);
  document.getElementById("matches").value = `${left.length} of ${tasks.length}`;
  choose(left.includes(chosen) ? chosen : left[0]);
}

function addMenu(name) {
  const values = [...new Set(tasks.flatMap((task) => task.facets.get(name)))];
  const tellsApart = (value) => tasks.some((task) => !task.facets.get(name).includes(value));
  if (!values.some(tellsApart)) return;
  values.sort((a, b) => String(a).localeCompare(b, "en", { numeric: true }));
  const menu = Object.assign(document.createElement("select"), { name, ariaLabel: name });
  menu.append(new Option(`${name}: any`, ""), ...values.map((value) => new Option(`${name}: ${value}`, value)));
  document.getElementById("matches").before(menu);
}

function followAddress() {
  const task = tasks.find((each) => each.link.hash === location.hash);
  if (!task) return;
  if (task.link.hidden) for (const control of all(".filters :is(input, select)")) control.value = "";
  chosen = task;
  filter();
  task.link.scrollIntoView({ block: "nearest" });
  document.querySelector(".filters").scrollIntoView();
}

if (tasks.length) {
  for (const name of tasks[0].facets.keys()) addMenu(name);
  document.querySelector(".filters").addEventListener("input", filter);
  for (const task of tasks) task.link.addEventListener("click", () => choose(task));
  document.querySelector(".list").addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const left = tasks.filter((task) => !task.link.hidden);
    const next = left[left.indexOf(chosen) + step];
    if (!next) return;
    event.preventDefault();
    next.link.focus();
    next.link.click();
  });
  addEventListener("hashchange", followAddress);
  filter();
  followAddress();
}
