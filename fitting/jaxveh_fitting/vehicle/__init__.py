"""Fitting a vehicle to driving logs, through the simulation."""
