// A run's calls, alone or lined up with the solution's.

const SHORTEST_FOLD = 5;
const ROW_NOTES = { extra: "Not in the solution.", missing: "Not in the rollout." };

function changeList({ shown, more: rest }) {
  const cell = (before, after) => [before !== null && element("del", before), before !== null && after !== null && " → ", after !== null && element("ins", after)];
  return [
    shown.map(([action, entity, row, fields]) =>
      element("table.change", element("caption", badge(action), element("b", entity), " ", row),
        fields.map(([name, before, after]) => element("tr", element("th", name), element("td", cell(before, after)))))),
    !shown.length && element("p.note", "None."),
    more(rest, "change"),
  ];
}

function comparedChanges(ours, theirs) {
  const split = (one, other) => {
    const known = new Set(other.shown.map((change) => JSON.stringify(change)));
    return [false, true].map((isShared) => one.shown.filter((change) => known.has(JSON.stringify(change)) === isShared));
  };
  const [[onlyOurs, shared], [onlyTheirs]] = [split(ours, theirs), split(theirs, ours)];
  return [
    element("div.changes",
      element("section", element("h4", "Changes that only the solution makes"), changeList({ shown: onlyOurs, more: ours.more })),
      element("section", element("h4", "Changes that only the rollout makes"), changeList({ shown: onlyTheirs, more: theirs.more }))),
    shared.length > 0 && folded("", `${counted(shared.length, "change")} that both make`, false, changeList({ shown: shared })),
  ];
}

function speech(speaker, text) {
  return element(`div.speech.${speaker.toLowerCase()}`, element("b", speaker), element("p", text));
}

function reply(call) {
  const made = element("samp", call.reply);
  made.onclick = () => getSelection().isCollapsed && made.classList.toggle("whole");
  return made;
}

function callView(task, call, differing = [], wrong = []) {
  const argument = ([name, value]) =>
    element(wrong.includes(name) ? "mark.argument" : differing.includes(name) ? "span.argument.differs" : "span.argument", element("i", `${name}: `), value);
  const made = "said" in call
    ? [speech("Agent", call.said), call.reply && speech("User", call.reply)]
    : [
        element("code", element(call.writes ? "b.writes" : "b", call.name), " ", call.raw,
          (call.arguments ?? []).map((each, at) => [at > 0 && ", ", argument(each)]),
          call.through && element("small", ` through ${call.through}`)),
        reply(call),
      ];
  const event = (call.happened || call.byOthers) && element("div.happened",
    badge(`Event, by ${task.events[0]?.actor ?? "another party"}`, "unchecked"),
    (call.happened ?? []).map((sentence) => element("p", sentence)),
    call.byOthers && folded("others", `It changed ${counted(call.byOthers.shown.length, "row")}`, false, changeList(call.byOthers)));
  return element(call.ok ? "div.call" : "div.call.refused", made, event);
}

function side(name, position, ...children) {
  return element(`div.side.${name}`, element("span.number", position === null ? "" : position + 1), element("div", children));
}

function rowView(task, rollout, calls, at) {
  const [ours, theirs, state, differing] = rollout.rows[at];
  const [right, made] = [calls[rollout.solution[ours]], calls[rollout.calls[theirs]]];
  const isMarked = rollout.failure?.marked === at;
  const wrong = isMarked ? rollout.failure.arguments : [];
  const isAlike = (state === "same" || state === "moved") && right.said === made.said && right.reply === made.reply;
  const sides = isAlike && !isMarked
    ? side("both", theirs, element("small.alike", ours === theirs ? "both" : `the solution's call ${ours + 1}`), callView(task, made))
    : [
        side("ours", ours, right ? callView(task, right, differing, wrong) : element("p.note", ROW_NOTES.extra)),
        side("theirs", theirs, made ? callView(task, made, differing, wrong) : element("p.note", ROW_NOTES.missing)),
      ];
  const row = element(`div.row.${state}.${isMarked ? "marked" : ""}`, isMarked && element("p.flag", markInWords(rollout, calls)), sides);
  return Object.assign(row, { tabIndex: -1 });
}

function markInWords(rollout, calls) {
  const { marked, arguments: wrong, isCutShort } = rollout.failure;
  const [ours, theirs, state] = rollout.rows[marked];
  const [right, made] = [calls[rollout.solution[ours]], calls[rollout.calls[theirs]]];
  const named = (call) => ("said" in call ? "a message" : `\`${call.name}\``);
  if (!made) {
    const isPastEnd = isCutShort && rollout.rows.slice(marked).every((row) => row[1] === null);
    return prose(isPastEnd ? `It ended after ${counted(rollout.calls.length, "call")}, before the solution's call ${ours + 1}` : `The solution's call ${ours + 1}, ${named(right)}, is missing`);
  }
  const start = `Call ${theirs + 1}, ${named(made)}`;
  if (!right) return prose(`${start}, isn't in the solution`);
  if (right.name !== made.name) return prose(`${start}, stands where the solution has ${named(right)}`);
  if (wrong.length && !("said" in made)) return prose(`${start}, differs in ${wrong.map((name) => `\`${name}\``).join(" and ")}`);
  return prose(`${start}, ${state === "moved" ? `is the solution's call ${ours + 1}, out of order` : "is where it goes wrong"}`);
}

function mentions(call, record) {
  const words = (text) => ` ${text.split(/[^\p{L}\p{N}_-]+/u).filter(Boolean).join(" ")} `;
  return call?.name !== "finish" && (call?.arguments ?? []).some(([, value]) => words(value).includes(words(record)));
}

// Long stretches with nothing to see are folded. With a `record`, only the calls that name it are shown.
function comparison(task, rollout, calls, record) {
  const pair = (at) => [calls[rollout.solution[rollout.rows[at][0]]], calls[rollout.calls[rollout.rows[at][1]]]];
  const marked = rollout.failure?.marked ?? NaN;
  const sortOf = (at) => {
    const [state, call] = [rollout.rows[at][2], pair(at)[1]];
    if (record || Math.abs(at - marked) <= 1 || (call && ("said" in call || call.happened))) return "";
    return state === "moved" ? "same" : state === "same" || state === "missing" ? state : "";
  };
  const stretches = [];
  for (const at of rollout.rows.keys()) {
    if (record && !pair(at).some((call) => mentions(call, record))) continue;
    if (stretches.at(-1)?.sort === sortOf(at)) stretches.at(-1).rows.push(at);
    else stretches.push({ sort: sortOf(at), rows: [at] });
  }
  return element("div.comparison",
    element("div.row.headings", element("b", "Solution"), element("b", "Rollout")),
    stretches.map(({ sort, rows }) => {
      const views = rows.map((at) => rowView(task, rollout, calls, at));
      if (!sort || rows.length < SHORTEST_FOLD) return views;
      const [first, last] = [rows[0], rows.at(-1)].map((at) => rollout.rows[at][1] + 1);
      return folded("fold", sort === "same" ? `Calls ${first} to ${last} are the solution's too` : `${rows.length} calls of the solution weren't made`, false, views);
    }),
    record && !stretches.length && element("p.note", `No call names ${record}.`),
    more(rollout.moreCalls, "call"),
    rollout.lastMessage && element("div.row.last", speech("Agent", rollout.lastMessage), element("p.note", "Its last message, which made no call.")));
}

function transcript(task, run, calls) {
  return element("div.comparison", run.calls.map((number, at) => element("div.row", side("both", at, callView(task, calls[number])))));
}
