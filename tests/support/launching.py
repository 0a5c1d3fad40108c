"""Starting `paracosm serve` and the examples as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support import trajectories
from tests.support.paths import ROOT

# OpenEnv's client imports two libraries that can call home.
os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "FASTMCP_CHECK_FOR_UPDATES": "off"}
EXAMPLES = ROOT / "examples"


@contextmanager
def server(*options, folder=None, **environment):
    """Gives the line that it prints at the start. It must print nothing else, such as a traceback."""
    command = [sys.executable, "-m", "paracosm", "serve", folder or trajectories.dataset().path, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, *options], env=os.environ | environment, text=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("{"), line + process.stdout.read()
            yield json.loads(line)
        finally:
            process.terminate()
        rest = process.stdout.read()
        assert not rest, rest


def last_line_of_example(name):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, trajectories.dataset().path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]
