"""An agent for overdue.world that knows only English and the tools. It shares nothing with the generator."""

import datetime
import re
from collections import Counter

from tests.support.tasks import result

RULES = {
    "recent": r"Unless more than (\d+) days late",
    "returned": "If the note claims",
    "child": "If the borrower is a child",
    "ancient": r"If (\d+) or more days late",
    "regular": "renewed four times",
    "first_time": "never renewed",
    "usual": "Otherwise, send",
}
DAY = r"\d+ [A-Z][a-z]+ \d{4}"


def day_in(text):
    return datetime.datetime.strptime(re.search(DAY, text)[0], "%d %B %Y").date()


def rule_in(text, settings):
    (name,) = [name for name, pattern in RULES.items() if re.search(pattern, text)]
    if name in ("recent", "ancient"):
        settings.setdefault("grace" if name == "recent" else "cutoff", float(re.search(RULES[name], text)[1]))
    return name


def read_procedure(episode):
    """The text as written, the rules in force in their order, and the settings."""
    task = episode.task
    memos = [m for board in ("front", "back") for m in result(episode, "search_memos", board=board, query="overdue")]
    first, *later = sorted(memos, key=lambda memo: memo["posted"]) or [{"body": task.prompt}]
    text, settings = first["body"], {"fine": float(re.search(r"The fine is ([\d.]+\d)", first["body"])[1])}
    rules = {float(number): rule_in(line, settings) for number, line in re.findall(r"(?m)^(\d+)\. (.*)", text)}
    withdrawals = [memo for memo in later if re.search("withdraw|ignore|cancelled", memo["body"])]
    for memo in later:
        body = memo["body"]
        is_withdrawn = any(str(day_in(each["body"])) == memo["posted"] for each in withdrawals)
        is_early = re.search(DAY, body) and day_in(body) > task.universe.today
        if memo["author"] not in text.splitlines()[-1] or is_withdrawn or is_early:
            continue
        if amended := re.search(r"The (\w+) is now ([\d.]*\d)", body):
            settings[amended[1]] = float(amended[2])
        elif numbered := re.search(r"[Rr]ule (\d+)", body):
            if re.search("no longer|scrapping|stop applying", body):
                assert rules.pop(float(numbered[1])) == rule_in(body, {})
            else:
                rules[float(numbered[1]) - 0.5] = rule_in(body, settings)
    return text, [rules[number] for number in sorted(rules)], settings


def decide(episode, loan, rules, settings):
    late = (episode.task.universe.today - datetime.date.fromisoformat(loan["due"])).days
    applies = {
        "recent": late <= settings["grace"],
        "returned": "went in" in loan["note"] or "brought it back" in loan["note"],
        "child": result(episode, "get_member", member=loan["borrower"])["is_child"],
        "ancient": late >= settings.get("cutoff", 0),
        "regular": loan["renewals"] == 4,
        "first_time": loan["renewals"] == 0,
        "usual": True,
    }
    return next(name for name in rules if applies[name])


def solve(task):
    """It takes the loans last first, and reports on every one."""
    episode = task.start()
    text, rules, settings = read_procedure(episode)
    branch = re.search(r"the branch (\w+)", text)[1]
    pages = range(1, result(episode, "list_loans", branch=branch)["pages"] + 1)
    codes = [
        line["code"] for page in pages for line in result(episode, "list_loans", branch=branch, page=page)["loans"]
    ]
    outcomes, declined, fined = {}, [], Counter()
    for code in reversed(codes):
        loan = result(episode, "get_loan", loan=code)
        rule, outcomes[code] = decide(episode, loan, rules, settings), "no action"
        if rule == "ancient" and loan["is_rare"]:
            declined.append({"policy": "rare_books", "row": code})
        elif rule == "ancient":
            result(episode, "mark_lost", loan=code, is_lost=True)
            outcomes[code] = "Written off"
        elif rule in ("first_time", "usual"):
            result(episode, "send_notice", loan=code, fine=settings["fine"] * (rule == "usual"))
            outcomes[code] = "fined" if rule == "usual" else "warned"
            fined[loan["borrower"]] += rule == "usual"
    lost = [code for code, outcome in outcomes.items() if outcome == "Written off"]
    report = {"fines": fined.total(), "lost": lost, "by_borrower": dict(fined)}
    result(episode, "finish", outcomes=outcomes, report=report, declined=declined)
    return episode.score()
