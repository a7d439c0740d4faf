"""Prices in any shape, as each instrument's bars."""
