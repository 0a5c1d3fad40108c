"""One episode by MCP on stdio. Needs the `mcp` extra. Usage: python examples/mcp_stdio.py DIR"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

import paracosm


async def main(folder, score):
    command = ["-m", "paracosm", "serve", folder, "--task", "0", "--score", str(score)]
    async with Client(stdio_client(StdioServerParameters(command=sys.executable, args=command))) as client:
        for message in (await client.get_prompt("task")).messages:
            print(message.content.text)
        print([tool.name for tool in (await client.list_tools()).tools])
        for call in paracosm.open_dataset(folder)[0].solution:  # Your agent's calls go here.
            print((await client.call_tool(call.name, call.arguments)).content[0].text)
    print("reward", json.loads(score.read_text())["reward"])


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(sys.argv[1], Path(scratch, "score.json")))
