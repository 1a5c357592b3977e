"""Signals, drivers and maneuvers."""
