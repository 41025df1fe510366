"""HTTP: webhooks and the /v1 API."""
