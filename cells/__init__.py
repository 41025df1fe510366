"""Routing between cells, which commands, routes and pages share. docs/cells.md explains it."""
