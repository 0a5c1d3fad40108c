"""Datasets at s3:// URIs, on moto's server, in a network that has only loopback."""

import json
import re
import sys

import psutil
import pytest

from tests.support.loopback import PARACOSM, contents, finish, network, until

PORT = 9000
SECRET = "made-up-secret"
SETTINGS = f"?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{PORT}"
REQUEST = ["generate", "harbour", "--tasks", 15_000, "--hops", "0-1", "--workers", 1]
BUCKET = f"""
import boto3, pathlib
store = boto3.resource("s3", endpoint_url="http://127.0.0.1:{PORT}")
bucket = store.Bucket("data")
"""


def uri(name, bucket="data"):
    return f"s3://made-up-key:{SECRET}@{bucket}/{name}{SETTINGS}"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "made-up-key",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    with network(tmp_path_factory.mktemp("store"), **environment) as inside:
        server = inside.start(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", PORT, log="server.log")
        inside.wait_for_port(PORT, server)
        python(inside, "bucket.create()")
        inside.run(*PARACOSM, *REQUEST, "--out", "local")
        yield inside


def python(store, code, **options):
    return store.run(sys.executable, "-c", BUCKET + code, **options)


def fetched(store, name, folder):
    """By another client than the one that wrote it."""
    code = f"""
for each in bucket.objects.filter(Prefix="{name}/"):
    if not each.key.endswith("/"):
        pathlib.Path(each.key).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(each.key).write_bytes(each.get()["Body"].read())
"""
    python(store, code, folder=folder)
    return contents(folder / name)


@pytest.fixture(scope="module")
def written(store):
    assert SECRET not in store.run(*PARACOSM, *REQUEST, "--out", uri("whole"))
    return uri("whole")


def test_the_same_bytes_as_in_a_folder(store, written, tmp_path):
    assert fetched(store, "whole", tmp_path) == contents(store.home / "local")


def test_open_and_audit(store, written):
    code = f"""
import paracosm
far, near = paracosm.open_dataset({written!r}), paracosm.open_dataset("local")
assert len(far) == 15_000 and (far[-1].prompt, far[-1].universe.state()) == (near[-1].prompt, near[-1].universe.state())
"""
    store.run(sys.executable, "-c", code)
    found = json.loads(store.run(*PARACOSM, "audit", written, "local", "--json", status=1))
    assert found["universes"]["shared"] == found["universes"]["b"] >= 100
    printed = store.run(*PARACOSM, "audit", "local", uri("whole/README.md"), status=1)
    assert "leak of canary" in printed and SECRET not in printed


def test_a_killed_run_resumes(store, tmp_path):
    run = store.start(*PARACOSM, *REQUEST, "--out", uri("killed"))
    first = re.compile(r"POST /data/killed/shards/00000\S*/shard.json\?uploadId")
    until(lambda: first.search((store.home / "server.log").read_text()), "the first shard")
    (command,) = psutil.Process(run.pid).children()
    command.kill()
    finish(run, -9)
    assert "unfinished" in store.run(*PARACOSM, "verify", uri("killed"), status=1)
    store.run(*PARACOSM, *REQUEST, "--out", uri("killed"), "--resume")
    assert fetched(store, "killed", tmp_path) == contents(store.home / "local")
    assert len(first.findall((store.home / "server.log").read_text())) == 1


def test_a_second_run_is_refused(store):
    request = ["generate", "town", "--tasks", 50, "--hops", 0, "--out", uri("busy"), "--overwrite"]
    code = f"""
import subprocess, paracosm
def second(_):
    print(subprocess.run({list(map(str, [*PARACOSM, *request]))!r}, capture_output=True, text=True).stderr)
print(len(paracosm.generate("town", 20, hops=0, out={uri("busy")!r}, progress=second)), "tasks")
"""
    printed = store.run(sys.executable, "-c", code)
    assert "another run is writing" in printed and "20 tasks" in printed and SECRET not in printed


def test_verify_finds_damage_and_resume_mends_it(store):
    request = ["generate", "town", "--tasks", 50, "--hops", 0, "--out", uri("small")]
    verify = ["verify", uri("small"), "--workers", 1]
    store.run(*PARACOSM, *request)
    flip = """
(each,) = (each for each in bucket.objects.filter(Prefix="small/") if each.key.endswith("tasks.parquet"))
each.put(Body=each.get()["Body"].read()[::-1])
"""
    python(store, flip)
    printed = store.run(*PARACOSM, *verify, status=1)
    assert "damaged" in printed and SECRET not in printed
    store.run(*PARACOSM, *request, "--resume")
    assert "All 50 tasks pass" in store.run(*PARACOSM, *verify)


def test_a_missing_bucket(store):
    printed = store.run(*PARACOSM, *REQUEST, "--out", uri("any", bucket="missing"), status=1)
    assert printed.startswith("error: ") and "Traceback" not in printed and SECRET not in printed
