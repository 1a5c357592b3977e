"""Pieces that vehicles share."""
