"""What other libraries make of our schemas and of a dataset's card."""

import pytest

from tests.support import tiny_model  # It turns off the reports that `datasets` sends.

# isort: split
from datasets import load_dataset
from trl.chat_template_utils import gemma4_chat_template, gptoss_chat_template

import paracosm
from paracosm.engine.tools.job_finish import JOB_TOOLS
from paracosm.engine.tools.task_tools import TASK_TOOLS
from tests.support.worlds import world_of

WORLD = """
enum Side: port, starboard
enum Deck: upper, lower
enum Meal: lunch, supper
record Guest:
    surname: text
    age: int
tool book(side: Side? "Where to sit.", meals: set[Meal], guests: list[Guest], deck: Deck? = Deck.upper):
    pass
"""


@pytest.mark.parametrize("template", [gemma4_chat_template, gptoss_chat_template], ids=["gemma4", "gpt-oss"])
def test_a_chat_template_loses_no_label_member_or_description(template):
    def shown(tool):
        tools, chat = [{"type": "function", "function": tool}], [{"role": "user", "content": "Hello."}]
        return tiny_model.tokenizer().apply_chat_template(chat, tools=tools, chat_template=template, tokenize=False)

    for tool, words in (
        (world_of(WORLD).tools[0], ["Where to sit.", "starboard", "lower", "supper", "surname"]),
        (TASK_TOOLS[1], ["policy", "row"]),
        (JOB_TOOLS[1], ["row", "label", "group", "value"]),
    ):
        assert [word for word in words if word not in shown(tool)] == []


@pytest.mark.parametrize(("split", "name"), [("test", "test"), ("held-out", "held_out"), ("all", "all_")])
def test_load_dataset_takes_the_splits_name_from_the_card(split, name, tmp_path):
    tasks = paracosm.generate("harbour", 2, out=tmp_path / "run", split=split, hops=0, workers=1)
    loaded = load_dataset(str(tasks.path), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == [name] and list(loaded[name]["id"]) == [task.id for task in tasks]
