from idrl.io.runs import open_run
from idrl.training.settings import DetectorSettings
from idrl.training.whole_model import _detector_sizes, _sized


def test_a_schedule_fits_the_data_unless_it_was_set_or_the_run_has_begun(tmp_path):
    def sized(photos, **given):
        settings = DetectorSettings(**given)
        fitted = _sized(settings, _detector_sizes(settings, photos), tmp_path)
        return fitted.steps, fitted.frozen_blocks

    assert [sized(80), sized(5000), sized(80, frozen_blocks=1)] == [(160, 3), (2000, 2), (160, 1)]
    with open_run(tmp_path, "detector", DetectorSettings(steps=160).model_dump()):
        assert sized(80) == (160, 2)
