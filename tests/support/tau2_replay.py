"""Run by a Python that has tau2-bench: loads an export as its runner does, and scores episodes with its scorers.

It takes the export's folder, and on standard input lists of calls by task id. For each list it prints the reward,
the calls that failed and the records that changed.
"""

import json
import sys
from pathlib import Path

from tau2.data_model.message import AssistantMessage, ToolCall
from tau2.domains.retail import environment as retail
from tau2.evaluator.evaluator_communicate import CommunicateEvaluator
from tau2.evaluator.evaluator_env import EnvironmentEvaluator


def play(task, calls):
    shop, messages, failed = retail.get_environment(), [], []
    shop.set_state(task.initial_state and task.initial_state.initialization_data, None, [])
    before = shop.tools.db.model_dump()
    for at, (name, arguments) in enumerate(calls):
        if name == "say":
            messages.append(AssistantMessage(role="assistant", content=arguments["text"]))
            continue
        call = ToolCall(id=str(at), name=name, arguments=arguments)
        messages += [AssistantMessage(role="assistant", tool_calls=[call]), shop.get_response(call)]
        failed += [messages[-1].content] * messages[-1].error
    reward = EnvironmentEvaluator.calculate_reward(retail.get_environment, task, messages).reward
    reward *= CommunicateEvaluator.calculate_reward(task, messages).reward
    after = shop.tools.db.model_dump()
    changed = {key: row for table in after for key, row in after[table].items() if row != before[table][key]}
    return {"reward": reward, "failed": failed, "changed": changed}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    retail.RETAIL_TASK_SET_PATH, retail.RETAIL_DB_PATH = folder / "tasks.json", folder / "db.json"
    episodes = json.load(sys.stdin)
    played = {task.id: [play(task, calls) for calls in episodes[task.id]] for task in retail.get_tasks()}
    print(json.dumps(played))
