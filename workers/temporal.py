"""Reaching Temporal."""

from datetime import timedelta

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from domain.errors import BadInputError, UnreachableError
from settings.model import Temporal

CALL_TIMEOUT = timedelta(seconds=10)
RUN_NOW_ID = "reconcile"
# A night is skipped while the run before it goes on, so one that is stuck must end before then.
LONGEST_RUN = timedelta(hours=20)


async def connect(settings: Temporal) -> Client:
    """TLS and API keys come from the SDK's own settings, such as TEMPORAL_API_KEY."""
    if settings.address and settings.address == settings.embedded_address:
        return await Client.connect(settings.address, namespace=settings.namespace or "default")
    try:
        config = ClientConfig.load_client_connect_config()
    except (OSError, RuntimeError) as error:
        raise BadInputError(f"cannot read the settings of Temporal's SDK: {error}") from None
    config["target_host"] = settings.address or config.get("target_host") or "localhost:7233"
    if settings.namespace:
        config["namespace"] = settings.namespace
    return await Client.connect(**config)


async def check_reachable(settings: Temporal) -> None:
    try:
        await connect(settings)
    except RuntimeError as error:
        raise UnreachableError(f"Temporal cannot be reached: {str(error)[:200]}") from None


async def signal_if_running(client: Client, workflow_id: str, signal: str, *inputs: object) -> None:
    try:
        handle = client.get_workflow_handle(workflow_id)
        await handle.signal(signal, args=inputs, rpc_timeout=CALL_TIMEOUT)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
