"""The Responses API on loopback. It refuses a request that breaks the API's contract, as OpenAI would."""

import json

from tests.support.mock_endpoint import MockEndpoint

_MEMBERS = {"model", "input", "tools", "store", "include", "max_output_tokens", "temperature", "reasoning"}


def response(output, input_tokens=1, **members):
    usage = {"input_tokens": input_tokens, "output_tokens": 7, "total_tokens": input_tokens + 7}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 5}
    body = {"id": "resp_1", "object": "response", "created_at": 0, "model": "mock", "status": "completed"}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    return 200, body | {"output": output, "usage": usage} | members


def thought(turn):
    summary = [{"type": "summary_text", "text": "Hmm."}]
    return {"type": "reasoning", "id": f"rs_{turn}", "summary": summary, "encrypted_content": f"sealed{turn}"}


def message(text, turn=0):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{turn}", "role": "assistant", "status": "completed", "content": content}


def function_call(name, arguments, turn=0):
    identifiers = {"id": f"fc_{turn}", "call_id": f"call_{turn}"}
    return {"type": "function_call", "name": name, "arguments": arguments, "status": "completed"} | identifiers


def output_for(task, call, turn):
    if call.name == "say" and task.kind == "conversation":
        return [thought(turn), message(call.arguments["text"], turn)]
    return [thought(turn), function_call(call.name, json.dumps(call.arguments), turn)]


class MockResponses(MockEndpoint):
    """`behave(task, turn)` gives a list of output items, or a status and a body."""

    route = "responses"

    def __init__(self, tasks):
        super().__init__(tasks)
        self.behave = lambda task, turn: output_for(task, task.solution[turn], turn)
        self.bodies, self.checks_history = [], True

    def answer(self, request):
        items = request["input"]
        (task,) = (task for task in self.tasks if items[1]["content"] == task.prompt)
        turns = sum(item.get("type") == "reasoning" for item in items)
        if fault := self._fault(request, task, turns):
            return 400, {"error": {"message": fault}}
        answer = self.behave(task, turns)
        answer = response(answer, len(json.dumps(request)) // 4) if isinstance(answer, list) else answer
        self.bodies.append(answer[1])
        return answer

    def _fault(self, request, task, turns):
        items = request["input"]
        calls = [item for item in items if item.get("type") == "function_call"]
        outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        if unknown := request.keys() - _MEMBERS:
            return f"Unknown parameter: {unknown}"
        if request.get("store") is not False:
            return "The response would be stored"
        if any(tool.get("strict") is not False or "name" not in tool for tool in request.get("tools", [])):
            return "A tool must be flat, and its schema is not a strict one"
        if [call["call_id"] for call in calls] != outputs:
            return "No tool output found for a function call"
        if not all(call["arguments"].endswith("}") for call in calls):
            return "A malformed call in the history"
        if self.checks_history:
            given = [item for turn in range(turns) for item in self.behave(task, turn)]
            if [item for item in items if "id" in item] != given:
                return "An output item was changed, moved or left out"
        return None
