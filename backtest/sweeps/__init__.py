"""Grids of settings, run on one machine or many."""
