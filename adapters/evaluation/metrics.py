"""The figures of an evaluation."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from paracosm.adapters.evaluation.rollout_log import Record

_Z = statistics.NormalDist().inv_cdf(0.975)
_RECORD_OF_A_STEP = re.compile(r"(?<=`)(\w+):[^`]*(?=`)")
_ENDINGS = {
    "stopped": "the model stopped without calling finish",
    "tokens": "a reply reached the limit on tokens",
    "malformed": "the server couldn't parse the model's tool call",
    "context": "the conversation outgrew the model's context",
}


def estimate(values: list[float]) -> dict[str, Any]:
    """The mean of a value for each task, with Wilson's 95% interval.

    Trials of one task aren't independent, so the sample is the tasks. A value between 0 and 1 varies no more than a
    coin of the same mean does, so with several trials the interval errs on the wide side.
    """
    count, mean = len(values), statistics.fmean(values)
    centre, scale = mean + _Z**2 / (2 * count), 1 + _Z**2 / count
    reach = _Z * math.sqrt(mean * (1 - mean) / count + (_Z / (2 * count)) ** 2)
    low, high = (centre - reach) / scale if mean > 0 else 0.0, (centre + reach) / scale if mean < 1 else 1.0
    return {"value": mean, "low": low, "high": high, "tasks": count}


def _figures(scored: list[Record]) -> dict[str, Any]:
    outcomes: dict[int, list[bool]] = defaultdict(list)
    for record in scored:
        outcomes[record.index].append(record.reward == 1)
    counts = [(sum(each), len(each)) for each in outcomes.values()]
    # pass^k is the chance that k trials all succeed.
    passes = {
        str(k): estimate([math.comb(right, k) / math.comb(tried, k) for right, tried in counts if tried >= k])
        for k in range(1, max((tried for _, tried in counts), default=0) + 1)
    }
    episodes = sum(tried for _, tried in counts)
    credits = [record.credit for record in scored if record.credit is not None]
    figures = {"tasks": len(counts), "episodes": episodes, "success": passes.get("1"), "pass^k": passes}
    return figures | {"credit": statistics.fmean(credits) if credits else None}


def _split(pairs: Iterable[tuple[Any, Record]]) -> dict[str, Any]:
    groups = defaultdict(list)
    for key, record in pairs:
        groups[key].append(record)
    return {str(key): _figures(groups[key]) for key in sorted(groups)}


def _tally(causes: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(causes).items(), key=lambda pair: (-pair[1], pair[0])))


def _causes(record: Record) -> set[str]:
    """A job's reasons name its records, which no other task has."""
    return {_RECORD_OF_A_STEP.sub(r"\1", reason) if record.level else reason for reason in record.reasons}


def summarise(records: Collection[Record]) -> dict[str, Any]:
    """Episodes that the endpoint failed are counted apart, and are in no rate."""
    scored = [record for record in records if record.reward is not None]
    failed = [record for record in scored if record.reward != 1]
    endings = [_ENDINGS[record.ending] for record in failed if record.ending in _ENDINGS]
    return {
        "all": _figures(scored),
        "kind": _split((record.kind, record) for record in scored),
        "hops": _split((record.hops, record) for record in scored if not record.level),
        "level": _split((record.level, record) for record in scored if record.level),
        "service": _split((service, record) for record in scored for service in record.services),
        "event": _split((event, record) for record in scored for event in record.events),
        "failed": len(failed),
        "endings": _tally(record.ending for record in records),
        "reasons": _tally([*endings, *(reason for record in failed for reason in _causes(record))]),
        "rivals": _tally(name for record in failed for name in record.rivals),
        "endpoint_failures": _tally(cause for record in records if record.reward is None for cause in record.reasons),
        **{
            name: sum(getattr(record, name) for record in scored)
            for name in ("calls", "refused_calls", "prompt_tokens", "completion_tokens")
        },
    }
