"""How a composed tool works out a sum of money: a tariff, and perhaps an adjustment to it."""

from __future__ import annotations

from paracosm.generators.invent.clauses import Operation, Price, Subject


def _tariff(s: Subject, count: str) -> tuple[str, str, str]:
    rate, words, unit, units = s.hosts("rate"), s.its("rate"), s.unit, s.units
    step, fee = s.rng.between(2, 4), s.rng.one(["1.50", "2.00", "2.50", "3.00"])
    return s.rng.one(
        [
            ("linear", f"{rate} * {count}", f"{words} for each {unit}"),
            ("two-part", f"{rate} + {fee} * {count}", f"{words} once, plus {fee} for each {unit}"),
            (
                "tiered",
                f"{rate} * min({count}, {step}) + {fee} * max({count} - {step}, 0)",
                f"{words} for each of the first {step} {units}, and {fee} for each further one",
            ),
            (
                "volume",
                f"({rate} - {fee} if {count} > {step} else {rate}) * {count}",
                f"{words} for each {unit}, less {fee} on every {unit} if there are more than {step}",
            ),
            ("allowance", f"{rate} * max({count} - 1, 0)", f"{words} for each {unit} after the first"),
            (
                "blocks",
                f"{rate} * (({count} + {step - 1}) // {step})",
                f"{words} for each block of {step} {units}, with a part of a block counted as whole",
            ),
            (
                "one free",
                f"{rate} * ({count} - {count} // {step + 1})",
                f"{words} for each {unit}, with one free in every full group of {step + 1}",
            ),
        ]
    )


def draw_price(s: Subject, operation: Operation) -> Price:
    tariff, code, words = _tariff(s, operation.size)
    rules = ["none", "floor", "ceiling", "share", "grade"] + ["lateness"] * (operation.kind != "open")
    rule, amount = s.rng.one(rules), s.rng.one(["5.00", "7.50", "12.00"])
    if rule == "none":
        return Price((tariff,), code, words)
    if rule == "floor":
        least = s.rng.one(["20.00", "30.00", "45.00"])
        code, words = f"max({code}, {least})", f"{words}; the total is raised to {least} if it is less"
    elif rule == "ceiling":
        most = s.rng.one(["35.00", "60.00", "90.00"])
        code, words = f"min({code}, {most})", f"{words}; the total is capped at {most}"
    elif rule == "share":
        share = s.rng.one([50, 75, 80] if operation.gives_back else [105, 110, 120])
        change = f"{abs(share - 100)}% is {'taken off' if share < 100 else 'added to'} the total"
        code, words = f"({code}) * {share} // 100", f"{words}; {change}, which is then rounded down to the cent"
    elif rule == "grade":
        grade = s.own("grade")
        if operation.kind == "open":
            grade, operation.arguments["G"] = "$G", "grade"
        code, words = f"{code} + ({amount} if {grade} == premium else 0.00)", f"{words}; premium grade adds {amount}"
    elif operation.gives_back:
        code, words = f"(0.00 if {s.own('due_date')} < today else {code})", f"{words}, or nothing after its due date"
    else:
        code = f"{code} + {amount} * max(today - {s.own('due_date')}, 0)"
        words = f"{words}; each day since its due date, if that has passed, adds {amount}"
    return Price((tariff, rule), code, words)
