"""Mapping files as editors save them and as people type them."""

import pytest

from timbrify import InputError


def test_a_byte_order_mark_changes_nothing(server, tmp_path):
    mappings, path = server.studio.mappings, tmp_path / "map.json"
    path.write_text('{"version": 1, "mappings": {"/a": "/timbrify/pad/1/prompt café"}}', "utf-8-sig")
    server.call(mappings.read, str(path))
    assert server.studio.desk.session.mappings == {"/a": "/timbrify/pad/1/prompt café"}
    assert server.sender().get("map", "/a") == "/a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"version": 1,\n"mappings": {},}', "trailing comma at line 2"),
        (b'{"version": 2, "mappings": {}}', "version: Input should be 1"),
        (b'{"version": 1, "mappings": {"cc 1 20": 5}}', "cc 1 20: Input should be a valid string"),
        ('{"version": 1, "mappings": {}}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_refusal_names_its_cause(shared_server, tmp_path, content, cause):
    (path := tmp_path / "map.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        shared_server.call(shared_server.studio.mappings.read, str(path))
