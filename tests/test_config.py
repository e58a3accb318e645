import pytest

from ckptfs import config
from ckptfs.errors import BadInput


def load(tmp_path, data):
    (tmp_path / "config.toml").write_bytes(data)
    return config.load(str(tmp_path))


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("max_store_size", "100MB", 100_000_000),
        ("max_store_size", "2g", 2 * 1024**3),
        ("max_store_size", " 1.5 GiB ", 1536 * 1024**2),
        ("max_store_size", "4096", 4096),
        ("keep_versions", "1h30m", 5400),
        ("keep_versions", "2 Days", 172800),
        ("keep_versions", "0", 0),
        ("quiet_time", "250ms", 0.25),
        ("strict", "Yes", True),
        ("strict", "off", False),
        ("mode", "Manual", "manual"),
        ("files_threshold", "7", 7),
        ("layers", '{ domain = ["Core/*"] }', {"domain": ["Core/*"]}),
    ],
)
def test_values_as_typed_are_saved_and_read_back(tmp_path, key, text, value):
    config.update(str(tmp_path), key, text)
    assert getattr(config.load(str(tmp_path)), key) == value
    assert config.parse_value(key, config.format_value(key, value)) == value


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("max_store_size", "1,5 GB"),
        ("max_store_size", "-1"),
        ("max_store_size", "9" * 400),
        ("max_store_size", True),
        ("keep_versions", "1 month"),
        ("keep_versions", float("nan")),
        ("idle_time", "0s"),
        ("files_threshold", "0"),
        ("strict", "maybe"),
        ("mode", "turbo"),
        ("layers", "domain"),
    ],
)
def test_a_bad_value_changes_nothing(tmp_path, key, value):
    with pytest.raises(BadInput, match=f"{key} cannot be"):
        config.update(str(tmp_path), key, value)
    assert list(tmp_path.iterdir()) == []


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    loaded = load(tmp_path, b'\xef\xbb\xbfMax-Store-Size = "2 gb"\r\nSTRICT = "True"\r\n')
    assert loaded == config.Config(max_store_size=2 * 10**9, strict=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"strict = true\nmax_store_size = 2GB\n", "line 2"),
        (b"max_stor_size = 1\n", "Did you mean max_store_size"),
        (b"strict = true\nStrict = false\n", "set twice"),
        ("strict = true".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, data, message):
    with pytest.raises(BadInput, match=message) as raised:
        load(tmp_path, data)
    assert "config.toml" in raised.value.cause


def test_update_keeps_comments_and_tables_and_repairs_a_bad_value(tmp_path):
    file = tmp_path / "config.toml"
    file.write_text('# mine\nStrict = "perhaps"\n\n[layers]\ndomain = ["core"]\n')
    config.update(str(tmp_path), "strict", "true")
    config.update(str(tmp_path), "mode", "chat")
    expected = config.Config(strict=True, mode="chat", layers={"domain": ["core"]})
    assert config.load(str(tmp_path)) == expected
    assert file.read_text().startswith("# mine\n")
    config.update(str(tmp_path), "strict", None)
    assert not config.load(str(tmp_path)).strict
