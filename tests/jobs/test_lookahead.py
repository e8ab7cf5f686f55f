import pytest

from idrl.inference.cores import usable_cores
from idrl.jobs.lookahead import map_ahead, spread


def test_values_come_in_order_and_only_a_few_items_are_drawn_ahead():
    values = map_ahead(abs, items := iter(range(1000)), 1)
    assert [next(values) for _ in range(5)] == [0, 1, 2, 3, 4]
    assert next(items) < 12


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores for two streams")
def test_several_streams_give_the_labels_of_one(pipeline, street):
    crops = [street.crop((x, 100, x + 200, 300)) for x in range(0, 400, 100)]
    found = map_ahead(spread(pipeline, 2).classify, crops)
    for crop, classification in zip(crops, found, strict=True):
        assert classification.scores == pytest.approx(pipeline.classify(crop).scores, abs=0.01)
