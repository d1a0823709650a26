"""Experiments, resolved into each stage's own settings and paths. Planning writes nothing."""

from uvr_nmt.plan.experiments import make_plan
from uvr_nmt.plan.workspace import Plan

__all__ = ["Plan", "make_plan"]
