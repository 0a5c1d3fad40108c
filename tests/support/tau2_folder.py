"""Made-up tasks in tau2-bench's form, with the tables that they are about."""

import json

import paracosm


def _task(number, reason, actions, **criteria):
    instructions = {"domain": "retail", "known_info": "You have an account.", "reason_for_call": reason}
    scenario = {"user_scenario": {"instructions": instructions}, "initial_state": None}
    return {"id": str(number), **scenario, "evaluation_criteria": {"actions": actions, **criteria}}


def write_folder(folder):
    universe = paracosm.load("retail").populate(seed=1, size=30)
    universe.write(folder / "tables")
    orders = universe.query("[o for o in Order if o.status == pending]")[:2]
    cancelling = [
        {"name": "get_order_details", "arguments": {"order_id": orders[0]}},
        {"name": "calculate", "arguments": {"expression": "1 + 1"}},
        *({"name": "cancel_pending_order", "arguments": {"reason": "no longer needed", "order_id": o}} for o in orders),
    ]
    handing_over = [{"name": "transfer_to_human_agents", "arguments": {"summary": "Wants a pony."}, "compare_args": []}]
    basis = ["DB", "COMMUNICATE"]
    tasks = [
        _task(0, "You want two orders cancelled.", cancelling, communicate_info=["1234"], reward_basis=basis),
        _task(1, "You want a pony.", handing_over),
        _task(2, "You want nothing.", []),
    ]
    (folder / "tasks.json").write_text(json.dumps(tasks))
    return folder
