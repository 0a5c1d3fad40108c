"""A harness for eight episodes at once, by MCP over HTTP. Needs the `mcp` extra.

Usage: python examples/mcp_http.py DIR
"""

import asyncio
import json
import subprocess
import sys

import httpx2
from mcp import Client

import paracosm

tasks = paracosm.open_dataset(sys.argv[1])


async def rollout(harness, index):
    episode = (await harness.post("/episodes", json={"task": index})).raise_for_status().json()
    async with Client(episode["url"]) as agent:  # An agent gets this URL, episode["system"] and episode["prompt"].
        for call in tasks[index].solution:  # Its calls go here.
            await agent.call_tool(call.name, call.arguments)
    return (await harness.delete(f"/episodes/{episode['handle']}")).raise_for_status().json()["reward"]


async def main(url, token):
    async with httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {token}"}) as harness:
        rewards = await asyncio.gather(*(rollout(harness, index) for index in range(8)))
    print("reward", sum(rewards) / len(rewards))


command = [sys.executable, "-m", "paracosm", "serve", sys.argv[1], "--http", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
    try:
        address = json.loads(server.stdout.readline())
        asyncio.run(main(address["url"], address["token"]))
    finally:
        server.terminate()
