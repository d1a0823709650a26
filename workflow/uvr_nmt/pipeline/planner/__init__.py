"""From a config to the jobs that it needs. Planning imports no torch."""

from uvr_nmt.pipeline.planner.experiments import make_plan

__all__ = ["make_plan"]
