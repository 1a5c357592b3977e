"""Tire coefficients from rig data."""
