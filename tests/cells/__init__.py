"""Connections in several cells."""
