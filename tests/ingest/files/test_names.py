import pytest

from linklens.ingest.files import InputError
from linklens.ingest.files.names import read_names


def test_a_new_name_needs_an_old_one(tmp_path):
    (tmp_path / "names.csv").write_text("old,new\nr1 ge1,r1:ge1\n,r1:ge2\n")
    with pytest.raises(InputError, match="line 3: the old name is empty"):
        read_names(tmp_path / "names.csv")
