"""Brokers' exports, as positions and as transactions."""
