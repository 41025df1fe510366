"""Endpoints."""

from api.endpoints import Endpoint

ENDPOINTS: list[Endpoint] = []
