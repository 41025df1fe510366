"""Codes from an authenticator app, and what a provider's claims grant."""

import base64
from datetime import UTC, datetime, timedelta

import pytest

from domain.access import oidc, totp
from domain.access.roles import Role
from domain.errors import BadInputError

SECRET = base64.b32encode(b"12345678901234567890").decode()  # that of RFC 6238's test vectors
NOW = datetime(2026, 6, 17, tzinfo=UTC)
GRANTS = {Role.ADMIN: ["a", "Ann@example.com"], Role.OPERATOR: ["o"], Role.VIEWER: ["v"]}


@pytest.mark.parametrize("typed", ["081804", " 081 804 ", "\uff1081804"])
def test_a_code_counts_in_its_own_step_and_those_beside_it(typed):
    times = [datetime.fromtimestamp(1111111109 + 30 * n, UTC) for n in range(-2, 3)]
    found = [totp.matching_step(SECRET, typed, at) for at in times]
    assert found == [None, 37037036, 37037036, 37037036, None]
    assert [totp.matching_step(SECRET, bad, times[2]) for bad in ("", "81804", "é")] == [None] * 3


def test_the_qr_code_names_the_product_and_the_account():
    uri = f"otpauth://totp/Tallygate:a%20b?secret={SECRET}&issuer=Tallygate"
    assert totp.enrolment_uri(SECRET, "a:b") == uri


@pytest.mark.parametrize(
    ("path", "claims", "role"),
    [
        ("groups", {"groups": ["v", "a", "o"]}, "admin"),
        ("groups", {"groups": ["x", 1, {"a": 1}, "v"]}, "viewer"),
        ("groups", {"groups": ["A", "ab"], "roles": ["a"]}, None),
        ("groups", {"groups": {"a": True}}, None),
        ("hd", {"hd": "o"}, "operator"),
        ("hd", {"hd": "ao"}, None),
        ("realm_access.roles", {"realm_access": {"roles": ["o"]}}, "operator"),
        ("realm_access.roles", {"realm_access": "a"}, None),
        ("access.my.app.roles", {"access": {"my.app": {"roles": ["v"]}}}, "viewer"),
        ("https://example.com/roles", {"https://example.com/roles": ["o"]}, "operator"),
        ("email", {"email": "ann@Example.com", "email_verified": True}, "admin"),
        ("email", {"email": "ann@example.com", "email_verified": "false"}, None),
        ("email", {"email": "ann@example.com"}, None),
    ],
)
def test_the_highest_role_that_the_claim_grants(path, claims, role):
    assert oidc.role_in(claims, path, GRANTS) == role


def test_too_many_groups_is_not_taken_for_no_role():
    with pytest.raises(BadInputError, match="too many groups"):
        oidc.role_in({"_claim_names": {"groups": "src1"}}, "groups", GRANTS)


def test_a_name_is_the_first_claim_that_can_be_one():
    assert oidc.name_in({"email": "a@b.c", "preferred_username": "ann"}) == "a@b.c"
    assert oidc.name_in({"email": "a\nb", "name": 7, "sub": "s" * 255}) == "s" * 70


def test_only_a_past_number_is_an_auth_time():
    at = NOW.timestamp()
    stated = [at - 5, at + 60, at + 61, str(at), None, float("nan"), -1]
    found = [oidc.auth_time_in({"auth_time": each}, NOW) for each in stated]
    assert found == [NOW - timedelta(seconds=5), NOW, *[None] * 5]


def test_a_sign_in_is_fresh_for_as_long_as_a_step_up_lasts():
    identity, lasts = oidc.Identity("i", "s", "n", None, None, NOW), timedelta(minutes=10)
    oidc.check_fresh(identity, NOW + lasts - timedelta(seconds=1), lasts)
    with pytest.raises(BadInputError, match="sign in again"):
        oidc.check_fresh(identity, NOW + lasts, lasts)


def test_plain_http_is_only_for_this_machine():
    good = ["https://id.example", "http://localhost:1/x", "http://127.0.0.1", "http://[::1]:2"]
    bad = ["http://id.example", "http://localhost.example", "javascript:1", "https://", "http://["]
    assert [url for url in good + bad if oidc.is_private_channel(url)] == good
