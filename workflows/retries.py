"""Retry policies that more than one workflow uses."""

from datetime import timedelta

from temporalio.common import RetryPolicy

ONCE = RetryPolicy(maximum_attempts=1)
# The step counts its attempts on its row, so that an outage of Postgres uses up none, and names
# each delay itself. Temporal would cut that delay short at the maximum interval. A worker that dies
# names none, and the wait for another must not have doubled with every try during an outage.
AS_THE_STEP_SAYS = RetryPolicy(
    initial_interval=timedelta(seconds=3),
    backoff_coefficient=1,
    maximum_interval=timedelta(hours=6),
)
UNTIL_POSTGRES_IS_BACK = RetryPolicy(maximum_interval=timedelta(seconds=10))
