"""Fills in the templates. They write the world language; Python only lends them random choices."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

import jinja2

from paracosm.generators.invent.composed_text import ComposedText
from paracosm.generators.invent.error_forms import with_error_form
from paracosm.generators.invent.spec import Plan, Tool
from paracosm.generators.invent.vocabulary import words
from paracosm.generators.rng import Rng


@cache
def _templates() -> jinja2.Environment:
    # The world language has braces of its own, so holes are `<<…>>` and statements are lines that begin with `%`.
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="%",
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        auto_reload=False,
    )


def render(plan: Plan, rng: Rng) -> str:
    def tool(name: str, *parameters: str) -> Tool:
        """The first parameter stays first, since its row is the one that an agent names to decline a call."""
        return Tool(name, list(parameters), [0, *rng.shuffled(range(1, len(parameters)))])

    text = (
        _templates()
        .get_template("service.jinja")
        .render(
            plan=plan,
            brand=plan.brand,
            roles=words().roles,
            pick=lambda *options: rng.one(options),
            chance=lambda percent: rng.below(100) < percent,
            shuffled=rng.shuffled,
            tool=tool,
            composed_text=ComposedText,
        )
    )
    text = with_error_form(text, rng)
    # Jinja drops the blank lines that follow a statement, and an empty section leaves too many.
    text = re.sub(r"\n+(?=tool )", "\n\n", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
