"""Calls `on_ray` as a program would. The Ray test runs it in the cluster's network, and gives the address."""

import errno
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
import ray

import paracosm
from paracosm.generators.pipeline.ray_pool import on_ray
from tests.support.loopback import until

ADDRESS = sys.argv[1]


def slower_at_first(offset, item):
    time.sleep(0.5 * (item == 0))
    return offset + item


def fail(error, item):
    raise error


def mistaken(source, item):
    Path("mistaken.world").write_text(source)
    paracosm.load("mistaken.world")


def last_for_ever(ending, item):
    """Item 0 ends the run, once item 1 is under way."""
    note = Path(f"{ending}.pid")
    if item:
        Path(f"{ending}.new").write_text(str(os.getpid()))
        Path(f"{ending}.new").rename(note)
    else:
        while not note.exists():
            time.sleep(0.01)
        if ending == "error":
            raise paracosm.ParacosmError("stop")
        os.kill(ending, signal.SIGINT)
    time.sleep(1000)


class Watched(list):
    taken = 0

    def __iter__(self):
        for self.taken, item in enumerate(super().__iter__(), 1):
            yield item


def results_come_in_order_and_few_are_in_flight():
    results = on_ray(ADDRESS, slower_at_first, 100, items := Watched(range(40)))
    assert next(results) == 100 and 2 <= items.taken <= 6
    assert list(results) == list(range(101, 140))
    assert list(on_ray(ADDRESS, slower_at_first, 0, [])) == []


def errors_come_back_as_themselves():
    for error in (paracosm.ParacosmError("a quota is unmet"), OSError(errno.ENOSPC, "No space left", "shard")):
        with pytest.raises(type(error)) as caught:
            list(on_ray("auto", fail, error, range(3)))
        assert (type(caught.value), str(caught.value)) == (type(error), str(error))
    with pytest.raises(paracosm.WorldError, match=r"mistaken\.world:1"):
        list(on_ray(ADDRESS, mistaken, "entity", [0]))
    with pytest.raises(OSError, match=r"(?s)failed.*KeyError"):
        list(on_ray(ADDRESS, fail, KeyError("a bug"), [0]))


def the_rest_is_cancelled():
    for ending, raised in [("error", paracosm.ParacosmError), (os.getpid(), KeyboardInterrupt)]:
        with pytest.raises(raised):
            list(on_ray(ADDRESS, last_for_ever, ending, [0, 1]))
        worker = int(Path(f"{ending}.pid").read_text())
        until(lambda worker=worker: not psutil.pid_exists(worker), "the cancelled task's worker to end")


signal.signal(signal.SIGINT, signal.default_int_handler)
results_come_in_order_and_few_are_in_flight()
assert not ray.is_initialized()

# On the caller's own connection, nothing but cancelling can end a task.
ray.init(address=ADDRESS)
errors_come_back_as_themselves()
the_rest_is_cancelled()
with pytest.raises(paracosm.ParacosmError, match="is connected to Ray at"):
    list(on_ray("127.0.0.1:7000", slower_at_first, 0, [1]))
assert ray.is_initialized()
