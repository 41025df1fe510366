"""Adyen's balance platform webhooks."""

from domain.delivery import DeliveryError, Meaning, Reason, Rules


def translate(rules: Rules, event_type: str, body: bytes) -> Meaning:
    raise DeliveryError(Reason.UNKNOWN_EVENT_TYPE, f"unknown event type {event_type}", event_type)
