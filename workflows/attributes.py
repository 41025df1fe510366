"""The search attributes by which Temporal's UI lists deliveries."""

from temporalio.common import SearchAttributeKey

CONNECTION = SearchAttributeKey.for_keyword("Connection")
DELIVERY_STATE = SearchAttributeKey.for_keyword("DeliveryState")
FAILURE_REASON = SearchAttributeKey.for_keyword("FailureReason")
ALL = (CONNECTION, DELIVERY_STATE, FAILURE_REASON)
