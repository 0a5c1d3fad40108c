"use strict";
// Text only ever becomes text nodes: nothing here parses markup.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A browser would break a line at an id's hyphen, and nowhere in compact JSON.
function unbroken(text) {
  return text.split(/((?<![\w.@-])[\w.@]{1,24}(?:-[\w.@]{1,24}){1,4}|(?<=[,:])(?=["{[]))/).map((part, at) => {
    if (at % 2 === 0 || part.length > 32) return part;
    return part ? Object.assign(document.createElement("span"), { className: "id", textContent: part }) : document.createElement("wbr");
  });
}

// element("p.note", "Some ", element("b", "words")). Children may be nested lists, and false or null for none.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) made.append(child);
    else if (child || child === 0) for (const part of unbroken(String(child))) made.append(part);
  }
  return made;
}

const badge = (text, tone = "") => [element(`span.badge.${tone}`, text), " "];
const prose = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? element("code", part) : part));
const more = (count, noun) => count > 0 && element("p.note", `And ${counted(count, `more ${noun}`)}.`);
const button = (selector, label, onclick) => Object.assign(element(`button.${selector}`, label), { type: "button", onclick });
const folded = (name, title, open, ...children) => Object.assign(element(`details.${name}`, element("summary", title), children), { open });

function table(name, headings, rows) {
  return element(`table.grid.${name}`, element("tr", headings.map((each) => element("th", each))), rows);
}
