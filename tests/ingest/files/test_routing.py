import pytest

from linklens.ingest.files import InputError, read_routing


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "routing.csv").write_text(text, encoding="utf-8")
        return read_routing(tmp_path / "routing.csv")

    return read


def test_flows_cross_links_whole_unless_a_share_is_given(read):
    assert read("flow,link\nA>C,ab\nA>C,bc\nA>C,bc\n") == {"A>C": {"ab": 1, "bc": 1}}
    text = "\ufeffRouting;;\n\nLink;Flow;Share\nab;A>C;0,5\nbc;A>C;\n"
    assert read(text) == {"A>C": {"ab": 0.5, "bc": 1}}


def test_a_cable_listed_once_runs_both_ways(read):
    assert read("from,to,weight\nA,B,10\n") == [("A", "B", 10, "A:B"), ("B", "A", 10, "B:A")]
    both = "from,to,weight,link\nA,B,10,east\nB,A,20,west\nA,A,1,inside\n"
    assert read(both) == [("A", "B", 10, "east"), ("B", "A", 20, "west"), ("A", "A", 1, "inside")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A>B,ab\n", "line 1: found no header"),
        ("flow,link\nA>B,\n", "line 2: column 'link' is empty"),
        ("flow,link,share\nA>B,ab,50\n", "line 2: the share is 50"),
        ("flow,link,share\nA>B,ab,1\nA>B,ab,0.5\n", "line 3: flow 'A>B' already has another share"),
        ("flow,link,share\nA>B,ab,1\nA>B,ac,#DIV/0!\n", "line 3: the share is a spreadsheet's error"),
        ("from,to\nA,B\n", "no column named 'weight'"),
        ("from,to,weight\nA,B,1\nB,C,0\n", "line 3: the weight is 0"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
