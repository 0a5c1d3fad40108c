"""Rewording by a real model, SmolLM2-135M-Instruct, on a server on loopback."""

import threading

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import paracosm
from paracosm.generators.conversations import fidelity
from paracosm.generators.conversations.rewording import Line
from tests.support.mock_endpoint import MockEndpoint, completion

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Served(MockEndpoint):
    def __init__(self, name):
        super().__init__([])
        self.tokenizer, self.busy = AutoTokenizer.from_pretrained(name), threading.Lock()
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def answer(self, request):
        with self.busy:
            prompt = self.tokenizer.apply_chat_template(
                request["messages"], add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            torch.manual_seed(request["seed"])
            made = self.model.generate(**prompt, do_sample=True, temperature=request["temperature"], max_new_tokens=48)
            tokens = made[0, prompt["input_ids"].shape[1] :]
            reason = "stop" if tokens[-1] == self.tokenizer.eos_token_id else "length"
            return completion(self.tokenizer.decode(tokens, skip_special_tokens=True), finish_reason=reason)


def test_what_a_small_model_says_is_checked_and_cached(tmp_path):
    lines = [Line(text, 0) for text in ("Yes, go ahead.", "Great, thank you.", "It's order #W2708542.", "Forget it.")]
    terms = fidelity.terms_of(paracosm.load("retail").program)
    with Served(MODEL) as server:
        said = paracosm.Reworder(server.url, MODEL, cache=tmp_path / "lines.db").reword(lines)
        assert paracosm.Reworder(server.url, MODEL, cache=tmp_path / "lines.db").reword(lines) == said
    assert len(server.requests) == len(lines)
    kept = {
        line.text: text for line, text in zip(lines, said, strict=True) if fidelity.is_faithful(line.text, text, terms)
    }
    assert kept, said
    assert all(("#W2708542" in line) == ("#W2708542" in text) for line, text in kept.items())
