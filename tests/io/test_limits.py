"""Files past the limits are refused before they are worked through."""

import pytest

from attrilens.errors import InputError
from attrilens.io.tables.declared import read_schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = [" + '"value",' * 400_000 + "]", "over 2 MB"),
        ("a = [" + "1," * 400_000 + "]", "60,000 lines and values"),
        ("".join(f"a.k{i} = 1\n" for i in range(70_000)), "60,000 lines and values"),
        ("a = " + "[" * 5000 + "]" * 5000, "not TOML"),
    ],
    ids=["bytes", "values", "keys", "depth"],
)
def test_a_vast_schema(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_schema(tmp_path / "s.toml")
