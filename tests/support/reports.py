"""Reads what a report holds, without a browser."""

import base64
import gzip
import json
import re


def data_of(markup):
    return json.loads(gzip.decompress(base64.b64decode(re.search(r'id="data">([^<]*)<', markup)[1])))


def tasks_of(markup):
    """By index. Each run has its calls in place of their numbers."""
    data = data_of(markup)
    for task in data["tasks"]:
        for run in [task["solution"], *task["rollouts"]] if "solution" in task else []:
            run["calls"] = [data["calls"][number] for number in run["calls"]]
    return {task["index"]: task for task in data["tasks"]}
