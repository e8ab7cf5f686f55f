import pytest

from idrl import IdrlError, Pipeline
from idrl.bins.scheme import NOT_KNOWN, Scheme

LABELS = "cardboard", "glass", "metal", "paper", "plastic", "trash"
TABLE = (
    "Item;Bin\r\nGlass bottles;Blue bin\r\npaper;Compost\r\ncrisp bag;Garbage\r\nfoil;blue  BIN\r\n"
)


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text, "utf-8-sig")
        return Scheme.read(tmp_path / name)

    return read


def test_the_closest_rule_wins_and_doubt_never_goes_to_recycling():
    scheme = Scheme.read("four-bins")
    cups = [scheme.bin_for([label], "cup", False) for label in ("plastic", "paper")]
    assert cups == ["Recyclable", "Other waste"]
    assert scheme.bin_for(["plastic", "PET"], None, False) == "Recyclable"
    assert {scheme.bin_for([label], "can", True) for label in LABELS} == {"Other waste"}
    assert {scheme.bin_for([label], None, False) for label in LABELS} == set(cups)


def test_a_citys_table_sorts_photos_but_never_into_its_food_bin(read):
    scheme = read("city.csv", TABLE)
    assert list(scheme.bins) == ["Blue bin", "Compost", "Garbage"]
    assert scheme.bin_for(["glass"], "bottle", False) == "Blue bin"
    assert scheme.bin_for(["paper"], None, False) == "Garbage"
    assert read("blue.csv", "item,bin\nglass,Blue").bin_for(["glass"], None, True) == NOT_KNOWN


def test_a_scheme_knows_a_label_whatever_its_case_or_number(read):
    scheme = read("city.csv", "item,bin\nPET,Blue\ncan,Yellow\ncrisp\xa0bag,Garbage")
    assert [scheme.bin_for([label], None, False) for label in ("PET", "Cans")] == ["Blue", "Yellow"]
    assert scheme.bins["Garbage"].items == ["crisp bag"]
    scheme = read("a.toml", 'rest = "x"\nbins = {x = {}, y = {photos = ["Glass Bottles"]}}')
    assert scheme.bin_for(["glass"], "bottle", False) == "y"


def test_a_toml_scheme_takes_in_a_table(read):
    read("city.csv", TABLE)
    scheme = read("a.toml", 'rest = "Garbage"\ntable = "city.csv"\n[bins.Compost]\nitems = ["tea"]')
    assert scheme.bins["Compost"].items == ["tea", "paper"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", 'rest = "x"\n[bins.y]', "names no bin"),
        ("a.toml", 'rest = "x"\n[bins.x]\ncolour = "url(a)"', "bins.x.colour"),
        ("a.toml", 'rest = "x"\nbins = {x = {photos = ["a"]}, y = {photos = ["a"]}}', "two bins"),
        ("a.csv", "item,bin\nfoil,", "'foil' lacks"),
        ("a.csv", "item,bin", "no item"),
    ],
)
def test_a_faulty_scheme_names_the_cause(read, name, text, cause):
    with pytest.raises(IdrlError, match=cause):
        read(name, text)


def test_only_a_scheme_adds_the_bin(pipeline, street):
    sorting = Pipeline(pipeline.manifest, pipeline.networks, scheme=Scheme.read("recycling"))
    assert "bin" not in pipeline.classify(street).to_dict()
    for answer in sorting.classify(street).to_dict(), *sorting.predict(street).to_dict()["objects"]:
        binned = sorting.scheme.bin_for([answer["label"]], answer["kind"], answer["needs_review"])
        assert answer["bin"] == binned
