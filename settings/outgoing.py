"""The settings of outgoing webhooks. docs/webhooks-out.md explains them."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from settings.section import Duration, Networks, Section

_Positive = Annotated[Duration, Field(gt=timedelta(0), le=timedelta(days=3650))]


class Outgoing(Section):
    allow_networks: Networks = []
    timeout: _Positive = timedelta(seconds=15)
    first_retry: _Positive = timedelta(seconds=5)
    longest_retry: _Positive = timedelta(hours=1)
    dead_after: _Positive = timedelta(hours=24)
    keep_delivered: _Positive = timedelta(days=7)
    keep_dead: _Positive = timedelta(days=30)
