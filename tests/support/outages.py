"""A dataset with a simulated tool, and a simulator that can be taken down."""

import json
import re
import threading

import paracosm
from tests.support.mock_endpoint import HANG, MockEndpoint, completion
from tests.support.paths import ROOT

UNSTORED = paracosm.Call("translate", {"french": "Bonjour"})


class Translator(MockEndpoint):
    def __init__(self):
        super().__init__([])
        self.is_down, self.hangs, self.is_asked = False, False, threading.Event()
        self.options = ["--simulate", self.url, "--simulate-model", "m"]

    def answer(self, request):
        if self.hangs:
            self.is_asked.set()
            return HANG
        number = re.sub(r"\D", "", request["messages"][1]["content"])
        return (503, {}) if self.is_down else completion(json.dumps({"result": f"Parcel {number} is late."}))


def dataset(folder, endpoint):
    path = folder / "post.world"
    path.write_text(re.search(r"```world\n(.*?)```", (ROOT / "docs/guides/externals.md").read_text(), re.S)[1])
    world = paracosm.load(path, simulator=paracosm.Simulator(endpoint.url, "m"))
    return paracosm.generate(world, 1, seed=1, kinds="action", hops="0", workers=1)
