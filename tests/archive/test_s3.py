"""The archive in a bucket, on an S3 server of the test's own."""

import logging
import os
import uuid
from datetime import UTC, datetime

import boto3
import pytest

from providers.archive.s3 import Bucket
from tests.support.archiving import UNPROVED, Shop
from workers.local.ports import reserve_first_free


class S3:
    def __init__(self, url):
        self.settings = {
            "endpoint_url": url,
            "region": "us-east-1",
            "access_key_id": "dummy",
            "secret_access_key": "dummy",
        }
        session = boto3.Session("dummy", "dummy", region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=url)

    def bucket(self, *, locked):
        name = uuid.uuid4().hex
        self.client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=locked)
        return name


@pytest.fixture
def s3(monkeypatch):
    """boto3 is left no way to find a real account, or the machine's metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield S3(f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    server.stop()


async def test_a_locked_bucket_keeps_its_first_versions_for_seven_years(open_site, s3):
    bucket, client = s3.bucket(locked=True), s3.client
    shop = await Shop().open(open_site, store=f"s3://{bucket}/eu", **s3.settings)
    await shop.site.json("close", "2024-01", *UNPROVED)
    await shop.age(91)
    assert await shop.archive() == {
        "anchor": 1,
        "months": ["2024-01"],
        "bodies": 4,
        "locked": True,
        "payments": 0,
    }
    anchor, bodies, month = (o["Key"] for o in client.list_objects_v2(Bucket=bucket)["Contents"])
    for key in (anchor, bodies, month):
        said, now = client.head_object(Bucket=bucket, Key=key), datetime.now(UTC)
        assert said["ObjectLockMode"] == "COMPLIANCE"
        assert 7 * 365 < (said["ObjectLockRetainUntilDate"] - now).days < 7 * 366

    client.put_object(Bucket=bucket, Key=anchor, Body=b"covered")
    for key in (bodies, month):
        client.delete_object(Bucket=bucket, Key=key)
    other = await Shop().open(open_site, store=f"s3://{bucket}/eu2/", **s3.settings)
    assert (await other.archive())["anchor"] == 1
    assert (await shop.site.json("ledger", "verify"))["anchors"] == 1
    assert (await shop.site.json("replay"))["deliveries"] == 4
    assert "under object lock" in (await shop.health())[1]

    await shop.keep_in(store="s3://no-such-bucket", **s3.settings)
    assert "NoSuchBucket" in await shop.refusal("ledger", "verify", code=3)
    with reserve_first_free([]) as port:
        away = s3.settings | {"endpoint_url": f"http://127.0.0.1:{port}"}
        await shop.keep_in(store=f"s3://{bucket}/eu", **away)
        assert "the archive" in await shop.refusal("ledger", "verify", code=3)


@pytest.mark.parametrize("locked", [True, False])
def test_an_object_is_written_once(s3, tmp_path, locked):
    name, file = s3.bucket(locked=locked), tmp_path / "file"
    bucket = Bucket(f"s3://{name}", **s3.settings)
    for content in (b"first", b"second"):
        file.write_bytes(content)
        bucket.add("anchors/a", file)
    assert (bucket.fetch("anchors/a", file), file.read_bytes()) == (True, b"first")
    assert len(s3.client.list_object_versions(Bucket=name)["Versions"]) == 1
    assert (bucket.names("anchors/"), bucket.names("months/")) == (["anchors/a"], [])
    assert (bucket.locks(), bucket.fetch("anchors/b", file)) == (locked, False)
