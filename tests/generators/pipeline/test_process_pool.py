"""Worker processes."""

import subprocess
import sys

SCRIPT = """
import operator, os
from paracosm.generators.pipeline.process_pool import in_processes

before = dict(os.environ)
print(list(in_processes(2, operator.add, 10, [1, 2, 3])), os.environ == before)
"""


def test_no_process_imports_from_the_working_folder(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    work = tmp_path / "work"
    (work / "paracosm").mkdir(parents=True)
    for name in ("random.py", "signal.py", "loky.py", "paracosm/__init__.py"):
        (work / name).write_text("open('was-run', 'w').close()\n")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], cwd=work, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[11, 12, 13] True\n", "")
    assert not (work / "was-run").exists()
