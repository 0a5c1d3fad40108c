// One task, with its solution or one of its rollouts.

const AUTHORS = { owner: "owns the procedure", deputy: "may amend it", colleague: "has no say", outsider: "is an outsider" };
const REQUESTS = { done: ["to be done", "passed"], forbidden: ["to be refused", "refusal"], withdrawn: ["withdrawn by the user", "unchecked"] };

function labels(task) {
  const { verdict } = task.certificate;
  return [
    badge(task.kind, /^\w+$/.test(task.kind) ? task.kind : ""),
    badge(task.level ? `level ${task.level}` : counted(task.hops, "hop")),
    task.planted && badge("planted", "unchecked"),
    (task.events ?? []).map((event) => badge(`${event.kind}: ${event.branch}`, "unchecked")),
    task.simulated && badge("simulated", "unchecked"),
    verdict !== "passed" && badge(`certificate ${verdict}`, verdict),
    task.played > 0 && badge(`${task.passed} of ${task.played} pass`, task.passed === task.played ? "passed" : task.passed ? "unchecked" : "failed"),
  ];
}

function certificate(task, checks) {
  const { verdict, check, problem } = task.certificate;
  const mark = ([name, meaning]) => {
    const [tone, sign] = verdict === "passed" ? ["passed", "✓"] : name === check ? ["failed", "✗"] : ["unknown", "?"];
    return element("li", badge(`${sign} ${name}`, tone), element("span.note", meaning));
  };
  return folded("certificate", `Certificate: ${verdict}`, verdict !== "passed",
    verdict === "failed" && element("p.reasons", `It fails the check “${check}”: ${problem}. Checking stops at the first failure.`),
    verdict === "unchecked" && element("p.warning", `It can't be checked: ${problem}.`),
    element("ul", Object.entries(checks[task.kind === "job" ? "job" : "other"]).map(mark)));
}

function workflow({ steps, edges }) {
  const source = (edge) => element("span.note", prose(` takes \`${edge.given}\` from step ${edge.from + 1}'s \`${[edge.origin, ...edge.through].join(" → ")}\``));
  return element("ol.steps", steps.map((step, at) =>
    element("li", element("b", step.service), " ", element("code", step.intent), " ", step.outcome !== "done" && badge(step.outcome, "refusal"), edges.filter((edge) => edge.to === at).map(source))));
}

function procedure(task, rollout) {
  const unread = rollout?.read.filter((isRead) => !isRead).length;
  const title = ["The procedure", task.procedure.length > 1 && `, and ${counted(task.procedure.length - 1, "later message")}`, " ", unread > 0 && badge(`${unread} not read in full`, "unchecked")];
  return folded("procedure", title, !rollout, task.procedure.map((message, at) => element("div.message",
    element("p", element("b", message.title), " ", rollout && !rollout.read[at] && badge("not read in full", "unchecked")),
    element("p.note", `${message.day} · in ${message.place} · from ${message.author}, who ${AUTHORS[message.role]}`),
    element("p.system", message.body))));
}

function records(task, rollout, showCallsOf) {
  const claimed = new Map(rollout?.claimed);
  const faultOf = ([row, outcome]) => {
    if (!rollout?.failure) return "";
    if (rollout.failure.missed.includes(row)) return "missed, or done wrongly";
    if (rollout.failure.needless.includes(row)) return "wrongly acted on";
    if (["left alone", "declined"].includes(outcome)) return "";
    const isBlamed = rollout.reasons.some((reason) => reason.startsWith("`finish` gave") && reason.endsWith(`:${row}\``));
    return isBlamed ? `done, but ${claimed.has(row) ? "wrongly" : "not"} reported` : "";
  };
  const wrong = task.records.filter(faultOf);
  const name = (row) => (rollout ? button("badge.record", row, () => showCallsOf(row)) : element("span.badge", row));
  const outcomes = [...new Set(task.records.map(([, outcome]) => outcome))].sort();
  return [
    wrong.length > 0 && folded("wrong-records", `It got ${wrong.length} of ${counted(task.records.length, "record")} wrong`, wrong.length <= 8,
      table("", ["Record", "Right outcome", "It reported", "Fault"], wrong.map((each) =>
        element("tr", [name(each[0]), each[1], claimed.get(each[0]) ?? "nothing", faultOf(each)].map((cell) => element("td", cell)))))),
    folded("records", `${counted(task.records.length, "record")}, by their right outcome`, !rollout, outcomes.map((outcome) => {
      const rows = task.records.filter((each) => each[1] === outcome);
      return element("p", element("b", outcome), ` (${rows.length}): `, rows.map(([row]) => [name(row), " "]));
    })),
  ];
}

function timeline(task, run, calls) {
  const moments = run.calls.flatMap((number, at) => {
    const { name, happened, byOthers } = calls[number];
    const changed = (byOthers?.shown ?? []).map(([action, entity, row, fields]) =>
      element("p.note", `${entity} ${row} was ${action}: `, fields.filter((field) => field[2] !== null).map(([field, , value]) => `${field} ${value}`).join(", ")));
    const cells = [`call ${at + 1}, ${name}`, task.events[0].actor, [(happened ?? []).map((sentence) => element("p", sentence)), changed]];
    return happened || byOthers ? [element("tr", cells.map((cell) => element("td", cell)))] : [];
  });
  return folded("events", "What happened meanwhile", true, moments.length ? table("", ["When", "By", "What"], moments) : element("p.note", "No event took place during these calls."));
}

function verdict(task, rollout, calls, goToMark) {
  const facts = element("p.note", `Line ${rollout.line} · ${counted(rollout.calls.length, "call")} · reward ${rollout.reward}`, task.level > 0 && ` · partial credit ${rollout.credit.toFixed(2)}`);
  if (!rollout.failure) return element("div.verdict.passed", element("h4", "It passed."), facts);
  const { mistake, detail, error, marked, rivals } = rollout.failure;
  const reasons = element("ul.scoring", rollout.reasons.map((reason) => element("li", prose(reason))));
  return element("div.verdict.failed",
    element("h4", prose(`It ${mistake}.`)),
    detail && !rollout.reasons.includes(detail) && element("p.particulars", prose(/^\S*(_|'s )/.test(detail) ? detail : capitalised(detail))),
    error && element("p", "The server: ", element("code", error)),
    marked !== null && element("p", button("link", [markInWords(rollout, calls), " ↓"], goToMark)),
    rollout.reasons.length > 3 ? folded("", `The scorer gives ${rollout.reasons.length} reasons`, false, reasons) : reasons,
    rivals.length > 0 && element("p.note.match", prose(`Inferred: it changes the same rows as the rival ${rivals.map((name) => `\`${name}\``).join(" and ")}.`)),
    rollout.rubric.length > 1 && element("p.rubric", rollout.rubric.map(([name, isMet]) => badge(`${isMet ? "✓" : "✗"} ${name}`, isMet ? "passed" : "failed"))),
    facts);
}

// `open` takes a rollout, or null for the solution alone.
function taskView(task, rollout, { calls, checks }, open) {
  const heading = [
    element("h3", `Task ${task.index} `, labels(task)),
    element("p.note", element("code", task.id), " · ", element("code", String(task.intent).replaceAll("+", " + ")), task.environment !== null && ` · environment ${task.environment}`),
  ];
  const prompt = task.kind === "conversation" ? element("div.call", speech("User", task.prompt)) : element("blockquote", task.prompt);
  const article = Object.assign(element("article"), { tabIndex: -1 });
  article.dataset.task = task.index;
  if (!task.solution) {
    article.append(...heading, prompt, certificate(task, checks));
    return article;
  }

  const run = rollout ?? task.solution;
  const listed = element("section.calls");
  const showCalls = (record) => listed.replaceChildren(element("div",
    element("h4", rollout ? "Calls" : "Solution", " ", !rollout && badge(run.reward === null ? "no score" : `reward ${run.reward}`, run.reward === 1 ? "passed" : "failed"),
      record && button("link", `that name ${record} ✕`, () => showCalls()), " ",
      button("link.expand", "Whole replies", ({ currentTarget }) => currentTarget.setAttribute("aria-pressed", listed.classList.toggle("whole")))),
    rollout ? comparison(task, rollout, calls, record) : transcript(task, run, calls)));
  const goToMark = () => {
    showCalls();
    listed.querySelector(".marked").focus({ preventScroll: true });
    listed.querySelector(".marked").scrollIntoView({ block: "center" });
  };
  const tab = (each, label, tone) => Object.assign(button(`badge.${tone}`, label, () => open(each)), { ariaPressed: each === rollout });
  showCalls();
  article.append(element("div",
    heading,
    task.rollouts.length > 0 && element("p.tabs",
      task.rollouts.map((each) => tab(each, `${each.failure ? "✗" : "✓"} line ${each.line}`, each.failure ? "failed" : "passed")),
      tab(null, "solution", "action"),
      task.played > task.rollouts.length && element("small", `${task.rollouts.length} of ${counted(task.played, "rollout")}`)),
    rollout && verdict(task, rollout, calls, goToMark),
    prompt,
    task.graph && workflow(task.graph),
    task.agenda.length > 0 && folded("agenda", `What the user wants: ${counted(task.agenda.length, "request")}`, !rollout,
      element("ol.steps", task.agenda.map(([intent, role, words]) => element("li", element("code", intent), " ", badge(...REQUESTS[role]), words)))),
    task.procedure.length > 0 && procedure(task, rollout),
    task.records.length > 0 && records(task, rollout, (record) => (showCalls(record), listed.scrollIntoView())),
    task.events.length > 0 && timeline(task, run, calls),
    element("div.asides",
      folded("", "System prompt", false, element("p.system", task.system)),
      task.facts.shown.length > 0 && folded("", counted(task.facts.shown.length + task.facts.more, "supporting fact"), false,
        element("ul.facts", task.facts.shown.map(([entity, row, field, value]) => element("li", `${entity} ${row} `, element("b", field), ` = ${value}`))), more(task.facts.more, "fact")),
      task.rivals.length > 0 && folded("rivals", counted(task.rivals.length, "rival"), false,
        table("", ["A wrong procedure, which scores 0", "It"], task.rivals.map(([name, words]) => element("tr", element("td", element("code", name)), element("td", prose(words)))))),
      certificate(task, checks)),
    listed,
    rollout ? comparedChanges(task.solution.changes, rollout.changes) : element("section.changes", element("h4", "Changes"), changeList(run.changes))));
  return article;
}
