"""Figures from plain arrays. matplotlib loads on first use."""
