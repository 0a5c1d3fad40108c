"""An OpenAI-compatible endpoint on loopback, which solves tasks unless a test says otherwise."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = object(), object()


def completion(content=None, calls=(), finish_reason="stop", tokens=7):
    """`calls` are pairs of a name and arguments, sent as they are."""
    made = [
        {"id": f"c{at}", "type": "function", "function": {"name": n, "arguments": a}} for at, (n, a) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": content, "tool_calls": made or None}
    usage = {"prompt_tokens": 100, "completion_tokens": tokens}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}], "usage": usage}


def calling(*calls):
    return completion(calls=[(call.name, json.dumps(call.arguments)) for call in calls], finish_reason="tool_calls")


def solving(task, turn):
    return calling(task.solution[turn])


class MockEndpoint(ThreadingHTTPServer):
    """`behave(task, turn)` gives a status, a body and perhaps headers, or HANG or DROP."""

    request_queue_size = 100
    route = "chat/completions"

    def __init__(self, tasks):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tasks, self.behave, self.requests, self.keys = tasks, solving, [], set()
        self.headers, self.prefix = [], "/v1"
        self.url, self.closing = f"http://127.0.0.1:{self.server_port}/v1", threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *details):
        self.closing.set()
        self.shutdown()
        super().__exit__(*details)

    def answer(self, request):
        messages = request["messages"]
        # As vLLM does, it refuses a history that it can't put through a chat template.
        for call in (call["function"] for message in messages for call in message.get("tool_calls", [])):
            with suppress(ValueError):
                if call["name"] and isinstance(json.loads(call["arguments"]), dict):
                    continue
            return 400, {"error": {"message": "a malformed call in the history"}}
        (task,) = (
            task for task in self.tasks if messages[1]["content"] in (task.prompt, f"{task.prompt} {task.withheld}")
        )
        answer = self.behave(task, sum(message["role"] == "assistant" for message in messages))
        with suppress(TypeError, KeyError):
            status, body = answer
            return status, body | {"usage": body["usage"] | {"prompt_tokens": self.count(request)}}
        return answer

    def count(self, request):
        return len(json.dumps([request["messages"], request.get("tools")])) // 4


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == f"{self.server.prefix}/{self.server.route}"
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["authorization"])
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        answer = self.server.answer(request)
        if answer is HANG:
            self.server.closing.wait()
        elif answer is not DROP:
            body = answer[1] if isinstance(answer[1], bytes) else json.dumps(answer[1]).encode()
            with suppress(ConnectionError):
                self.send_response(answer[0])
                for name, value in (
                    {"content-type": "application/json", "retry-after-ms": "1"} | dict(*answer[2:])
                ).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

    def log_message(self, *_):
        pass
