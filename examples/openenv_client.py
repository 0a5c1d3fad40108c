"""One episode through OpenEnv's client. Needs the `openenv` extra. Usage: python examples/openenv_client.py DIR"""

import json
import subprocess
import sys

from openenv.core.generic_client import GenericEnvClient

import paracosm

command = [sys.executable, "-m", "paracosm", "serve", sys.argv[1], "--openenv", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
    try:
        with GenericEnvClient(base_url=json.loads(server.stdout.readline())["url"]).sync() as env:
            start = env.reset(task=0).observation
            print(start["system"], start["text"], [tool["name"] for tool in start["tools"]], sep="\n")
            for call in paracosm.open_dataset(sys.argv[1])[0].solution:  # Your agent's calls go here.
                step = env.step({"name": call.name, "arguments": call.arguments})
                print(step.observation["text"])
            print("reward", step.reward)
    finally:
        server.terminate()
