"""`paracosm serve`, played by the official MCP client over stdio and HTTP."""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

import paracosm
from paracosm import Call
from paracosm.adapters.episode_result import outcome
from tests.support import every_kind, launching, outages, trajectories

# Clients from before the protocol lost its handshake must work too.
MODES = ["auto", "legacy"]


def over_stdio(score, mode="auto"):
    index = trajectories.index()
    command = ["-m", "paracosm", "serve", str(trajectories.dataset().path), f"--task={index}", f"--score={score}"]
    return Client(stdio_client(StdioServerParameters(command=sys.executable, args=command)), mode=mode)


def harness_of(address):
    return httpx2.Client(base_url=address["url"], headers={"Authorization": f"Bearer {address['token']}"})


@pytest.fixture(scope="module")
def harness():
    with launching.server("--http", "--f1") as address, harness_of(address) as client:
        assert address["url"].startswith("http://127.0.0.1:") and address["tasks"] == len(trajectories.dataset())
        yield client


def start(harness, index=None):
    index = trajectories.index() if index is None else index
    return harness.post("/episodes", json={"task": index}).raise_for_status().json()


def end(harness, episode):
    return harness.delete(f"/episodes/{episode['handle']}").raise_for_status().json()


async def play(client, calls):
    results = [await client.call_tool(call.name, call.arguments) for call in calls]
    for result in results:
        assert len(result.content) == 1 and result.structured_content is None
        assert set(result.meta or {}) <= {"io.modelcontextprotocol/serverInfo"}
    return [result.content[0].text for result in results], [not result.is_error for result in results]


def played(client, calls):
    async def run():
        async with client:
            return await play(client, calls)

    return asyncio.run(run())


async def check_briefing(client, task):
    tools = (await client.list_tools()).tools
    assert [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools] == task.tools
    assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["task"]
    assert [each.content.text for each in (await client.get_prompt("task")).messages] == [task.system, task.prompt]
    assert client.server_capabilities.resources is None
    with pytest.raises(MCPError, match="the only prompt"):
        await client.get_prompt("solution")


@pytest.mark.parametrize(("name", "mode"), [("right", "auto"), ("wrong", "legacy")])
def test_stdio_matches_the_plain_api_and_scores_only_at_the_end(name, mode, tmp_path):
    expected, score = trajectories.trajectory(name), tmp_path / "score.json"
    score.write_text(json.dumps(outcome(trajectories.task().start(), False)))  # From an earlier run.

    async def run():
        async with over_stdio(score, mode=mode) as client:
            assert client.instructions == trajectories.task().system
            await check_briefing(client, trajectories.task())
            texts, oks = await play(client, expected.calls[:-1])
            assert score.read_text() == ""
            last = await play(client, expected.calls[-1:])
            assert (texts + last[0], oks + last[1]) == (expected.observations, expected.oks)
            assert json.loads(score.read_text())["reward"] == expected.reward
            assert await play(client, expected.calls[:1]) == (["The episode is over: it was finished."], [False])

    asyncio.run(run())


def test_stdio_scores_a_client_that_leaves_without_finishing(tmp_path):
    played(over_stdio(tmp_path / "score.json"), trajectories.trajectory("right").calls[:-1])
    score = json.loads((tmp_path / "score.json").read_text())
    assert (score["reward"], score["finished"], score["id"]) == (1, False, trajectories.task().id)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stdio_scores_and_stops_at_a_signal(number, tmp_path):
    command = [sys.executable, "-m", "paracosm", "serve", trajectories.dataset().path, "--score", tmp_path / "score"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'not JSON\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["id"] == 1
        process.send_signal(number)
        assert process.wait(60) == -number
    assert json.loads((tmp_path / "score").read_text())["reward"] == 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", trajectories.NAMES)
def test_http_matches_the_plain_api(harness, name, mode):
    expected, episode, task = trajectories.trajectory(name), start(harness), trajectories.task()
    assert set(episode) == {"handle", "url", "id", "system", "prompt"}
    assert (episode["id"], episode["system"], episode["prompt"]) == (task.id, task.system, task.prompt)

    async def run():
        async with Client(episode["url"], mode=mode) as client:
            await check_briefing(client, task)
            return await play(client, expected.calls)

    assert asyncio.run(run()) == (expected.observations, expected.oks)
    score = end(harness, episode)
    assert (score["reward"], bool(score["reasons"])) == (expected.reward, name == "wrong")
    assert [Call(**call) for call in score["solution"]] == task.solution


def test_every_kind_of_task_is_solved_with_its_own_tools():
    async def solve(url, task):
        async with Client(url) as client:
            await check_briefing(client, task)
            assert (await play(client, task.solution))[0] == trajectories.play(task, task.solution).observations

    with launching.server("--http", folder=trajectories.varied().path) as address, harness_of(address) as harness:
        for index, task in enumerate(trajectories.varied()):
            episode = start(harness, index)
            asyncio.run(solve(episode["url"], task))
            assert end(harness, episode)["reward"] == 1


def test_part_of_a_list_earns_its_f1(harness):
    index, finish, reward = trajectories.partly_answered()
    episode = start(harness, index)
    played(Client(episode["url"]), [finish])
    assert end(harness, episode)["reward"] == reward


def test_bad_calls_get_the_plain_replies_and_count_towards_the_cap(harness):
    task, episode = trajectories.task(), start(harness)
    calls = [
        *(Call(name, {}) for name in ("score", "solution", "reset", "", "get_ship")),
        *(Call("get_ship", {"ship": ship}) for ship in (7, None, "é\n\0[bold]", [[]], "x" * 200_000)),
        *[Call("ask_user", {"question": "?"})] * task.max_calls,
    ]
    expected = trajectories.play(task, calls)
    assert played(Client(episode["url"]), calls) == (expected.observations, expected.oks)
    assert end(harness, episode)["truncated"]


def test_a_thousand_interleaved_episodes_see_only_their_own_writes(harness):
    """All are one task. Each books the same berth for its own number of nights, then reads its ship and its stay."""
    task = trajectories.task()
    booking = next(call for call in task.solution if call.name == "book_stay").arguments

    def script(nights):
        book = Call("book_stay", booking | {"nights": nights})
        stay = json.loads(task.start().call(book.name, book.arguments).text)["ref"]
        return trajectories.play(
            task, [book, Call("get_ship", {"ship": booking["ship"]}), Call("get_stay", {"stay": stay})]
        )

    scripts = [script(booking["nights"] + extra) for extra in range(3)]
    assert len({tuple(each.observations) for each in scripts}) == 3 and [each.reward for each in scripts] == [1, 0, 0]
    episodes = [(start(harness), scripts[number % 3]) for number in range(1000)]
    assert len({episode["handle"] for episode, _ in episodes}) == 1000

    async def run():
        at_once = asyncio.Semaphore(32)

        async def take(step, client, expected):
            async with at_once:
                assert await play(client, [expected.calls[step]]) == ([expected.observations[step]], [True])

        async with httpx2.AsyncClient(timeout=120) as pool, AsyncExitStack() as stack:
            clients = [
                (
                    await stack.enter_async_context(Client(streamable_http_client(episode["url"], http_client=pool))),
                    each,
                )
                for episode, each in episodes
            ]
            for step in range(3):
                random.Random(step).shuffle(clients)
                await asyncio.gather(*(take(step, *each) for each in clients))

    asyncio.run(run())
    assert [end(harness, episode)["reward"] for episode, _ in episodes] == [each.reward for _, each in episodes]


def test_an_agent_can_neither_score_nor_start_an_episode(harness):
    episode = start(harness)
    for headers in ({}, {"Authorization": f"Bearer {episode['handle']}"}, {"Authorization": "Bearer é".encode()}):
        with httpx2.Client(base_url=harness.base_url, headers=headers) as agent:
            assert agent.delete(f"/episodes/{episode['handle']}").status_code == 401
            assert agent.post("/episodes", json={"task": 0}).status_code == 401
    assert harness.get(f"/episodes/{episode['handle']}").status_code == 405
    assert end(harness, episode)["reward"] == 0


def test_scoring_ends_the_episode(harness):
    episode = start(harness)

    async def run():
        async with Client(episode["url"]) as client:
            end(harness, episode)
            with pytest.raises(MCPError, match="no such episode"):
                await play(client, trajectories.trajectory("right").calls)

    asyncio.run(run())
    assert harness.delete(f"/episodes/{episode['handle']}").status_code == 404


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[]", b"{}", b"[" * 10**5, b" " * 2**20 + b'{"task": 0}']
    + [b'{"task": %s}' % index for index in (b"-1", b"60", b"true", b'"0"', b"0.5", b"null")],
    ids=lambda body: repr(body[:16]),
)
def test_a_bad_request_is_explained(harness, body):
    reply = harness.post("/episodes", content=body)
    assert reply.status_code == 400 and reply.json()["error"]


def test_a_request_to_mcp_has_a_size_limit(harness):
    assert harness.post(start(harness)["url"], json={"padding": "x" * 2**20}).status_code == 413


def test_another_sites_page_is_refused_and_a_proxy_is_not(harness):
    url, ping = start(harness)["url"], {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert harness.post(url, json=ping, headers={"Origin": "http://localhost.example"}).status_code == 403
    assert harness.post(url, json=ping, headers={"Origin": "http://localhost:6274"}).status_code == 200
    assert harness.post(url, json=ping, headers={"Host": "proxy.example"}).status_code == 200


def test_a_dropped_request_prints_nothing():
    with launching.server("--http") as address, harness_of(address) as harness:
        for path in ("/episodes", httpx2.URL(start(harness)["url"]).path):
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {address['token']}\r\n"
            with socket.create_connection(("127.0.0.1", harness.base_url.port)) as client:
                client.sendall(f"{head}Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{{".encode())
                assert start(harness)
        assert start(harness)


def test_stdio_outlasts_a_very_long_line_and_leaves_quietly_with_its_client(tmp_path):
    command = [sys.executable, "-m", "paracosm", "serve", trajectories.dataset().path, "--score", tmp_path / "score"]
    pipes, ping = (
        dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n',
    )
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(b"x" * 2**25 + b"\n\xff\n" + ping)
        process.stdin.flush()
        assert "at most 16,777,216" in json.loads(process.stdout.readline())["error"]["message"]
        assert json.loads(process.stdout.readline())["id"] == 1
        process.stdout.close()
        process.stdin.write(ping * 3)
        process.stdin.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)
    assert json.loads((tmp_path / "score").read_text())["reward"] == 0


def test_a_client_that_cuts_instructions_gets_every_policy_and_the_hints():
    dataset = paracosm.generate(["bank", "hr", "travel", "retail"], 1, seed=1, kinds="refusal", hops="0", workers=1)
    server = StdioServerParameters(command=sys.executable, args=["-m", "paracosm", "serve", str(dataset.path)])
    task = dataset[0]

    async def run():
        async with Client(stdio_client(server)) as client:
            tools = (await client.list_tools()).tools
            kept = "".join(text[:2048] for text in (client.instructions, *(tool.description for tool in tools)))
            assert len(task.system) > 2048 and all(line in kept for line in task.system.splitlines())
            asked = [Call("instructions-2", {})] * (task.max_calls + 1)
            texts, oks = await play(client, asked + task.solution)
            assert texts[0] == task.system and all(oks)
            writing = {name for name, tool in task.universe.world.program.tools.items() if tool.writes}
            assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == {*writing, "finish"}

    asyncio.run(run())


def test_over_http_an_outage_leaves_no_reward_until_the_call_is_answered(tmp_path):
    async def attempt(url, endpoint, retries):
        async with Client(url) as client:
            endpoint.is_down = True
            with pytest.raises(MCPError, match="out of service"):
                await play(client, [outages.UNSTORED])
            endpoint.is_down = False
            await play(client, [outages.UNSTORED] * retries + dataset[0].solution)

    with outages.Translator() as endpoint:
        dataset = outages.dataset(tmp_path, endpoint)
        with (
            launching.server("--http", *endpoint.options, folder=dataset.path) as address,
            harness_of(address) as harness,
        ):
            for retries, reward in ((0, None), (1, 1)):
                episode = start(harness, 0)
                asyncio.run(attempt(episode["url"], endpoint, retries))
                score = end(harness, episode)
                assert (score["reward"], "simulator" in score.get("outage", "")) == (reward, not retries)


def test_stdio_that_is_stopped_while_a_simulator_hangs_gives_no_reward(tmp_path):
    client = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    with outages.Translator() as endpoint:
        dataset = outages.dataset(tmp_path, endpoint)
        command = [sys.executable, "-m", "paracosm", "serve", dataset.path]
        command += ["--score", tmp_path / "score", *endpoint.options]
        endpoint.hangs = True
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}), file=process.stdin)
            process.stdout.readline()
            call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": vars(outages.UNSTORED)}
            print(json.dumps(call), file=process.stdin)
            is_asked = endpoint.is_asked.wait(120)
            process.terminate()
    score = json.loads((tmp_path / "score").read_text())
    assert is_asked and score["reward"] is None and score["outage"]


def test_the_cap_the_expiry_and_a_token_from_the_environment():
    token = "a-token-made-up-for-this-test"
    with launching.server("--http", "--max-episodes=2", "--expiry=2", PARACOSM_TOKEN=token) as address:
        assert "token" not in address
        with harness_of(address | {"token": token}) as harness:
            first, _ = start(harness), start(harness)
            assert harness.post("/episodes", json={"task": 0}).status_code == 429
            time.sleep(2.1)
            assert harness.delete(f"/episodes/{first['handle']}").status_code == 404
            assert start(harness) and start(harness)


@pytest.mark.parametrize("name", ["mcp_stdio.py", "mcp_http.py"])
def test_the_examples_run(name):
    assert launching.last_line_of_example(name) == "reward 1.0"


def test_a_job_matches_the_plain_api_over_stdio_and_http(tmp_path):
    (job, *both), index, folder = trajectories.job_trajectories(5), trajectories.job_index(5), trajectories.jobs().path

    async def check(client, expected):
        async with client:
            await check_briefing(client, job)
            assert await play(client, expected.calls) == (expected.observations, expected.oks)

    with launching.server("--http", "--credit", folder=folder) as address, harness_of(address) as harness:
        for expected in both:
            episode = start(harness, index)
            asyncio.run(check(Client(episode["url"]), expected))
            assert end(harness, episode)["reward"] == expected.credit
    for expected in both:
        command = ["-m", "paracosm", "serve", str(folder), f"--task={index}", f"--score={tmp_path / 'score'}"]
        asyncio.run(check(Client(stdio_client(StdioServerParameters(command=sys.executable, args=command))), expected))
        score = json.loads((tmp_path / "score").read_text())
        assert (score["reward"], score["credit"]) == (expected.reward, expected.credit)


def test_events_match_the_plain_api():
    async def check(client, expected):
        async with client:
            assert await play(client, expected.calls) == (expected.observations, expected.oks)

    with launching.server("--http", folder=trajectories.eventful().path) as address, harness_of(address) as harness:
        for index, *both in map(trajectories.event_trajectories, ["applied", "taken"]):
            for expected in both:
                episode = start(harness, index)
                asyncio.run(check(Client(episode["url"]), expected))
                assert end(harness, episode)["reward"] == expected.reward


@pytest.mark.parametrize("names", [["conversation"], ["silence", "user_tool"]], ids="+".join)
def test_conversations_and_authored_events_match_the_plain_api(names):
    async def check(client, task, expected):
        async with client:
            await check_briefing(client, task)
            own = [tool for tool in (await client.list_tools()).tools if tool.name in ("say", "wait")]
            assert own and not any(tool.annotations.read_only_hint for tool in own)
            assert await play(client, expected.calls) == (expected.observations, expected.oks)

    cases = [*map(every_kind.case, names)]
    with launching.server("--http", folder=cases[0].dataset.path) as address, harness_of(address) as harness:
        for _, index, task, *both in cases:
            for expected in both:
                episode = start(harness, index)
                asyncio.run(check(Client(episode["url"]), task, expected))
                assert end(harness, episode)["reward"] == expected.reward


def test_one_episode_over_http_is_scored_after_each_call_and_checks_origin_on_any_address(tmp_path):
    expected, score, ping = (
        trajectories.trajectory("right"),
        tmp_path / "score",
        {"jsonrpc": "2.0", "id": 1, "method": "ping"},
    )
    options = "--http", "--host=127.0.0.2" if sys.platform == "linux" else "--host=127.0.0.1"
    with launching.server(*options, f"--task={trajectories.index()}", f"--score={score}") as address:
        url, rewards = address["url"], [json.loads(score.read_text())["reward"]]
        for mode, calls in zip(MODES, (slice(None, -1), slice(-1, None)), strict=True):
            assert played(Client(url, mode=mode), expected.calls[calls])[0] == expected.observations[calls]
            rewards.append(json.loads(score.read_text())["reward"])
        assert rewards == [0, 1, 1] and address["prompt"] == trajectories.task().prompt
        assert httpx2.post(url, json=ping, headers={"Origin": "http://site.example"}).status_code == 403
        assert httpx2.post(url, json=ping, headers={"Host": "paracosm:8000"}).status_code == 200
        assert httpx2.post(url.replace("/mcp", "/episodes"), json={"task": 0}).status_code == 404


def test_the_guides_example_runs(tmp_path):
    (tmp_path / "run").symlink_to(trajectories.dataset().path)
    command = [sys.executable, "-c", every_kind.example_in("serve.md", "import asyncio")]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["1.0"], done.stderr
