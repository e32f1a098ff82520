"""Many requests at once, from a job list or a folder, on this machine's cores or a cluster."""

from timbrify_bridge.batch.run import run_batch

__all__ = ["run_batch"]
