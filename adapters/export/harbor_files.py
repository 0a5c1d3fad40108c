"""The files that are the same in every Harbor task.

There are three containers. The agent's holds nothing of the task. The server's holds the task, and offers only its
tools. The verifier's starts once the others have stopped, and gets the outcome that was collected from the server's.
"""

from __future__ import annotations

import sys

SERVICE = "paracosm"
_PORT = 8000
_URL = f"http://{SERVICE}:{_PORT}/mcp"
_SCORE, _OUTCOME = "/task/score.json", "/task/outcome.json"
_FROM = f"FROM python:{sys.version_info.major}.{sys.version_info.minor}-slim"

TOOLS_NOTE = f"Your tools are those of the MCP server `{SERVICE}`, and only what you do through them counts."
SAY_NOTE = "The user hears only what you send with its `say` tool, which gives you their reply."

# It follows the task's own `[metadata]`. The hook fails if the server has died, and then there is no reward.
SETTINGS = f"""\
[[artifacts]]
source = "{_OUTCOME}"
service = "{SERVICE}"

[agent]
timeout_sec = 3600.0

[environment]
build_timeout_sec = 1200.0

[[environment.mcp_servers]]
name = "{SERVICE}"
transport = "streamable-http"
url = "{_URL}"

[verifier]
timeout_sec = 60.0
environment_mode = "separate"

[[verifier.collect]]
service = "{SERVICE}"
command = "cp {_SCORE} {_OUTCOME}"
"""

_COMPOSE = f"""\
services:
  main:
    depends_on:
      {SERVICE}:
        condition: service_healthy
  {SERVICE}:
    build:
      context: ./server
    healthcheck:
      test: ["CMD", "python", "-c", "import socket; socket.create_connection(('127.0.0.1', {_PORT}))"]
      interval: 2s
      timeout: 10s
      retries: 150
"""

# Only the last layers differ between tasks, so the libraries are installed and the machine compiled once on a host.
_SERVER = f"""\
{_FROM}
COPY requirements.txt /opt/requirements.txt
RUN pip install --no-cache-dir -r /opt/requirements.txt
COPY paracosm.zip /opt/paracosm.zip
ENV PYTHONPATH=/opt/paracosm
RUN python -m zipfile -e /opt/paracosm.zip /opt/paracosm && python -m compileall -q /opt/paracosm
RUN python -c "from paracosm.engine.vm.loader import library; library()"
COPY dataset.zip /task/dataset.zip
RUN python -m zipfile -e /task/dataset.zip /task/dataset
CMD ["python", "-m", "paracosm", "serve", "/task/dataset", "--http", "--host=0.0.0.0", "--score={_SCORE}"]
"""

_TEST = f"""\
#!/bin/sh
# Without an outcome this writes no reward, so a failure of the server is an error and not a 0.
exec python3 - <<'END'
import json, os, pathlib, sys

collected, logs = pathlib.Path("{_OUTCOME}"), pathlib.Path("/logs/verifier")
text = collected.read_text(encoding="utf-8") if collected.is_file() else ""
outcome = json.loads(text or "{{}}")
if outcome.get("id") != pathlib.Path("/tests/id.txt").read_text(encoding="utf-8") or outcome["reward"] is None:
    sys.exit("No outcome of this task was collected from the service `{SERVICE}`.")
reward = max(outcome["reward"], outcome["credit"]) if os.environ.get("PARACOSM_CREDIT") == "1" else outcome["reward"]
logs.mkdir(parents=True, exist_ok=True)
(logs / "outcome.json").write_text(text, encoding="utf-8")
(logs / "reward.txt").write_text(f"{{reward}}\\n")
print(f"reward {{reward}}", *outcome["reasons"], sep="\\n")
END
"""

_SOLVE = f"""\
#!/bin/sh
exec python3 - <<'END'
import json, pathlib, urllib.request

direct = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
headers = {{"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}}
for number, call in enumerate(json.loads(pathlib.Path("/solution/calls.json").read_bytes())):
    body = json.dumps({{"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call}}).encode()
    with direct.open(urllib.request.Request("{_URL}", body, headers)) as reply:
        print(json.dumps(json.load(reply)["result"]["content"][0]["text"]))
END
"""

FIXED = {
    "environment/Dockerfile": f"{_FROM}\nWORKDIR /app\n",
    "environment/docker-compose.yaml": _COMPOSE,
    "environment/server/Dockerfile": _SERVER,
    "solution/solve.sh": _SOLVE,
    "tests/Dockerfile": f"{_FROM}\nCOPY test.sh /tests/test.sh\nCOPY id.txt /tests/id.txt\n",
    "tests/test.sh": _TEST,
}
