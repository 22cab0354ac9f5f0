import csv
import json
import math
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from selector.tables.spreadsheets import cells


def read_back(value):
    return next(csv.reader([cells([value])]))[0]


def test_probabilities_of_every_size_are_spelled_as_json_spells_them():
    rng, edges = Random(0), [float(f"1e{n}") for n in range(-323, 20)] + [2.0**n for n in range(-1074, 60)]
    values = [near for edge in edges for near in (math.nextafter(edge, 0), edge, math.nextafter(edge, math.inf))]
    for value in values + [10 ** rng.uniform(-12, 0) for _ in range(2000)]:
        mapping = {"a": value, "b": 0.0, "c": 10.00001, "d": value}
        assert read_back(mapping) == json.dumps(mapping)


@given(st.dictionaries(st.text('a%s"é\\,e-7'), st.floats() | st.floats(0, 1) | st.integers() | st.none(), max_size=3))
def test_any_mapping_is_spelled_as_json_spells_it(mapping):
    assert read_back(mapping) == json.dumps(mapping, ensure_ascii=False)


def test_each_kind_of_value_has_its_spelling():
    values = [None, True, 1, 1.0, 2e-5, math.nan, "", 'a"b', " =1", [1]]
    assert cells(values) == ',true,1,1.0,2e-05,NaN,"","a""b","\' =1","[1]"'
