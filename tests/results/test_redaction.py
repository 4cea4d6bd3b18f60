import time

import pytest

from orchestrator.results.redaction import redact
from orchestrator.results.storage import layout

#: A text, and how it is shown.
SECRETS = [
    ("s3://AKIA:ab/cd+ef@bucket/t.csv", "s3://<hidden>@bucket/t.csv"),
    ("db://me:p@ss@host/name failed", "db://<hidden>@host/name failed"),
    ("db://me@work.com:1/2'@host:5432", "db://<hidden>@host:5432"),
    ("https://t0ken@host/a@b", "https://<hidden>@host/a@b"),
    ("http://a/x,redis://:pw@b", "http://a/x,redis://<hidden>@b"),
    ("not 's3://AKIA:ab/cd....", "not 's3://<hidden>..."),
    ("https://host/t.csv?sv=1&sig=abc%3D&sp=r", "https://host/t.csv?sv=1&sig=<hidden>&sp=r"),
    ("https://host/t.csv?X-Amz-Signature=abc", "https://host/t.csv?X-Amz-Signature=<hidden>"),
    ("password: a&b,c\nuser: me", "password: <hidden>\nuser: me"),
    ("password: 'two words' is wrong", "password: <hidden> is wrong"),
    ("X-Api-Key:abc", "X-Api-Key:<hidden>"),
    ("aws_secret_access_key = ab/cd", "aws_secret_access_key = <hidden>"),
    (r"{\"password\": \"abc\" }", r"{\"password\": <hidden> }"),
    ("Authorization: Basic bWU6cHc=\nHost: a", "Authorization: <hidden>\nHost: a"),
    ('authorization: Digest user="me", response="abc"', "authorization: <hidden>"),
    ("'Cookie: a=1; b=2' was sent", "'Cookie: <hidden>' was sent"),
    ("[(b'Authorization', b'Basic abc')]", "[(b'Authorization', <hidden>)]"),
    ("{'Authorization': 'Basic abc', 'a': 1}", "{'Authorization': <hidden>, 'a': 1}"),
    ("sent Bearer abcdefgh1", "sent Bearer <hidden>"),
    ("Model(auth=BasicAuth('me', 'pw'), C=1)", "Model(auth=<hidden>, C=1)"),
    ("Model(token='abc', C=1)", "Model(token=<hidden>, C=1)"),
    ("mysql --db-password abc -v", "mysql --db-password <hidden> -v"),
    ("['mysql', '--password', 'abc']", "['mysql', '--password', <hidden>]"),
]


@pytest.mark.parametrize(("text", "shown"), SECRETS)
def test_a_secret_is_hidden(text, shown):
    assert redact(text) == shown


def test_hiding_twice_changes_nothing():
    assert [redact(shown) for _, shown in SECRETS] == [shown for _, shown in SECRETS]


@pytest.mark.parametrize(
    "text",
    [
        "Model(max_tokens=5, token=None, token_pattern='a', author='me')",
        "{'token': None}",
        "password: None",
        "Choose from 'token', 'cookie', 'age'.",
        "s3://bucket/table@v2.csv",
        "file:///C:/me@work/t.csv",
        "http://127.0.0.1:8265/api... ask me@work.com",
        "if not token:\n    raise",
    ],
)
def test_other_text_stays_readable(text):
    assert redact(text) == text


@pytest.mark.parametrize("piece", ["://a:", "a", "-", " ", "\\", "token=("])
def test_the_time_is_linear(piece):
    """A time that grew with the square of the length would be minutes."""
    started = time.process_time()
    redact("x://token" + piece * (100_000 // len(piece)))
    assert time.process_time() - started < 5


def test_an_identity_in_which_the_release_hid_less_still_matches():
    present = {"searcher": "Remote('db://me:p@ss@host', 'db://me:a/b@host', token='abc')"}
    stored = {"searcher": "Remote('db://<hidden>@ss@host', 'db://me:a/b@host', token=<hidden>)"}
    assert layout.differences(stored, present) == []
