"""The taskset `paracosm-verifiers`. Verifiers can only load one from a top-level module."""

from paracosm.adapters.verifiers import ParacosmEnv, ParacosmTaskset

__all__ = ["ParacosmEnv", "ParacosmTaskset"]
