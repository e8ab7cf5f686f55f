from idrl.inference.lookahead import map_ahead


def test_values_come_in_order_and_only_a_few_items_are_drawn_ahead():
    values = map_ahead(abs, items := iter(range(1000)), 1)
    assert [next(values) for _ in range(5)] == [0, 1, 2, 3, 4]
    assert next(items) < 12
