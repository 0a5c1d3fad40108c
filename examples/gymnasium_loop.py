"""One episode in Gymnasium. Needs the `gymnasium` extra. Usage: python examples/gymnasium_loop.py DIR"""

import json
import sys

import gymnasium

import paracosm

env = gymnasium.make("paracosm.adapters.gymnasium:Paracosm-v0", tasks=sys.argv[1])
prompt, info = env.reset(options={"task": 0})
print(info["system"], prompt, [tool["name"] for tool in info["tools"]], sep="\n")

for call in paracosm.open_dataset(sys.argv[1])[0].solution:  # Your agent's calls go here.
    text, reward, finished, truncated, info = env.step(json.dumps({"name": call.name, "arguments": call.arguments}))
    print(text)
print("reward", reward)
