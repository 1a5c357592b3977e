"""Differentiable figures of a run."""
