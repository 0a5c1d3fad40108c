"""A cluster of two nodes with one CPU each. Only the Ray test may run it, as that keeps Ray from looking outward."""

import os
import signal
import socket

from ray.cluster_utils import Cluster

assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.environ["RAY_USAGE_STATS_ENABLED"] == "0"

# Counts that are given aren't detected, and a detected TPU is asked about at a metadata address.
NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}
SOON_MISSED = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}

cluster = Cluster()
cluster.add_node(gcs_server_port=6379, include_dashboard=False, no_monitor=True, _system_config=SOON_MISSED, **NODE)
cluster.add_node(node_name="second", **NODE)
print("ready", flush=True)
signal.pause()
