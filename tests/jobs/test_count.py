import json

import numpy as np
import pytest
from PIL import Image

from idrl.cli.main import main
from idrl.core.counting_line import CountingLine
from idrl.core.masks import Mask
from idrl.core.options import Options
from idrl.inference.cascade import Cascade
from idrl.inference.detector import Detection
from idrl.io.video import Video
from idrl.jobs.count import Belt

LINE = "160,0,160,160"


def path(*xs, y=80):
    """Centres in every frame, through the points `xs`, which are half a second apart."""
    return [(x, y) for x in np.interp(np.arange(15 * len(xs) - 15) / 15, range(len(xs)), xs)]


@pytest.fixture
def three(belt):
    """They reach the line after 0.8, 1.2 and 1.6 s, at 200 pixels a second."""
    return belt(
        ("red", (40, 20), path(0, 100, 200, 300, 400, y=30)),
        ("lime", (6, 20), path(-80, 20, 120, 220, 320, y=80)),
        ("red", (20, 30), path(-160, -60, 40, 140, 240, y=130)),
    )


@pytest.fixture
def count(patches, film, tmp_path, monkeypatch, capsys):
    """Runs the command, and gives its lines."""

    def count(video, *arguments, line=LINE, status=0, pipeline=patches):
        monkeypatch.setattr("idrl.cli.count.load_pipeline", lambda _: pipeline)
        video = film(tmp_path / "belt.mp4", video) if isinstance(video, list) else video
        assert main(["count", str(video), "--line", line, *map(str, arguments)]) == status
        output = capsys.readouterr()
        return output.err if status in {1, 2} else list(map(json.loads, output.out.splitlines()))

    return count


def objects(lines):
    return [line for line in lines if line.get("event") == "object"]


def test_each_object_gets_an_event_and_each_interval_its_composition(count, three):
    start, *_, last = lines = count(three, "--interval", 1)
    assert (start["format"], start["width"], start["height"]) == (1, 320, 160)
    assert last == {"total": 3, "counts": {"metal": 2, "glass": 1}}
    events = objects(lines)
    assert [(e["id"], e["label"]) for e in events] == [(1, "metal"), (2, "glass"), (3, "metal")]
    assert [e["time"] for e in events] == pytest.approx([0.8, 1.2, 1.6], abs=0.02)
    assert events[0]["box"] == pytest.approx([140, 20, 180, 40], abs=1.5)
    assert events[1]["position"] == pytest.approx([160, 80], abs=1.5)
    assert events[1]["velocity"] == pytest.approx([200, 0], abs=5)
    first, second = (line for line in lines if line.get("event") == "composition")
    assert (first["end"], first["frames"], first["counts"]) == (1, 30, {"metal": 1})
    assert second["areas"] == pytest.approx({"glass": 120, "metal": 600}, abs=100)


def shaking(seconds):
    return [(160 + dx, 80) for dx in np.random.default_rng(0).integers(-3, 4, 30 * seconds)]


@pytest.mark.parametrize(
    ("centres", "total"),
    [
        pytest.param([*path(60, 160), *shaking(5), *path(160, 260)], 1, id="stops and shakes"),
        pytest.param([*path(60, 160), *[(160, 80)] * 30], 1, id="stops for good"),
        pytest.param(path(100, 200, 100, 200), 1, id="goes back and forth"),
        pytest.param(path(260, 160, 60), 1, id="comes from the right"),
        pytest.param(shaking(3), 0, id="is fixed on the line"),
        pytest.param(path(60, 145, 60), 0, id="turns back"),
        pytest.param(
            [*path(60, 164), (164, 80), *[(-99, 0)] * 120, *shaking(1), *path(160, 260)],
            1,
            id="is hidden on the line",
        ),
    ],
)
def test_an_object_counts_at_most_once(count, belt, centres, total):
    assert count(belt(("red", (30, 20), centres)))[-1]["total"] == total


def test_only_the_stretch_between_the_ends_counts(count, three):
    assert count(three, line="160,60,160,100")[-1]["counts"] == {"glass": 1}


def test_the_label_is_voted_over_frames(count, belt):
    green, red = (belt((colour, (30, 20), path(20, 80, 140, 200))) for colour in ("lime", "red"))
    pictures = [*red[:5], *green[5:]]
    [event] = objects(count(pictures))
    assert event["label"] == "glass" and 0.5 < event["confidence"] < 0.6


def run_with(detector, patches, video):
    pipeline = type(patches)(patches.manifest, patches.networks)
    pipeline.detector.find = detector
    belt = Belt(pipeline, Cascade(pipeline.classifier), CountingLine.parse(LINE), Options())
    return list(belt.count(Video(str(video))))[-1]["total"]


def test_a_part_of_an_object_is_not_a_second_one(patches, belt, film, tmp_path):
    def with_lid(photo, *arguments):
        for whole in patches.detector.find(photo, *arguments):
            _, y, x, _ = whole.mask.box
            lid = Mask.from_bitmap(np.ones((12, 12), bool), photo.size, x - 12, y)
            return [whole, Detection(lid, 0.8)]

    video = film(tmp_path / "a.mp4", belt(("red", (90, 30), path(50, 110, 170, 230))))
    assert run_with(with_lid, patches, video) == 1


def test_a_false_alarm_on_the_belt_does_not_hide_what_passes(patches, belt, film, tmp_path):
    def with_belt(photo, *arguments):
        alarm = Detection(Mask.from_bitmap(np.ones((120, 200), bool), photo.size, 20, 20), 0.99)
        return [alarm, *patches.detector.find(photo, *arguments)]

    pictures = belt(("red", (30, 20), path(50, 110, 170, 230)))
    for picture in pictures:
        picture.paste("black", (20, 20, 220, 40))
    assert run_with(with_belt, patches, film(tmp_path / "a.mp4", pictures)) == 1


def test_a_fixture_whose_outline_flickers_is_not_counted(patches, belt, film, tmp_path):
    def flickering(photo, *arguments):
        x = 110 if photo.render((0, 0, 4, 4), (1, 1)).mean() < 64 else 150
        return [Detection(Mask.from_bitmap(np.ones((20, 60), bool), photo.size, x, 70), 0.9)]

    pictures = belt(("red", (100, 20), [(160, 80)] * 60))
    for picture in pictures[:25]:
        picture.paste("black", (0, 0, 16, 16))
    assert run_with(flickering, patches, film(tmp_path / "a.mp4", pictures)) == 0


def test_options_thresholds_and_a_region_leave_objects_out(count, three, film, tmp_path):
    video = film(tmp_path / "three.mp4", three)
    (config := tmp_path / "belt.toml").write_text("[glass]\nmin_detection = 0.7")
    mask = Image.new("1", (32, 16))
    mask.paste(1, (0, 0, 32, 5))
    mask.save(tmp_path / "mask.png")
    for arguments, counts in [
        (["--labels", "glass"], {"glass": 1}),
        (["--min-confidence", 0.85], {"metal": 2}),
        (["--min-detection", 0.95, "--config", config], {"glass": 1}),
        (["--ignore", tmp_path / "mask.png"], {"glass": 1, "metal": 1}),
    ]:
        assert count(video, *arguments)[-1]["counts"] == counts


def test_a_large_turned_video_is_measured_upright_and_at_full_size(count, three, film, tmp_path):
    stored = [p.resize((1600, 800), 0).transpose(Image.Transpose.ROTATE_90) for p in three[:33]]
    lines = count(film(tmp_path / "phone.mp4", stored, rotation=-90), line="800,0,800,800")
    [event] = objects(lines)
    assert (lines[0]["width"], lines[0]["height"]) == (1600, 800)
    assert event["box"] == pytest.approx([700, 100, 900, 200], abs=6)
    assert event["area"] == pytest.approx(20_000, rel=0.1)


def test_the_annotated_video_has_every_frame_and_overwrites_nothing(count, three, tmp_path):
    count(three, "--annotated", drawn := tmp_path / "drawn.mp4")
    frames = list(Video(str(drawn)).open())
    assert len(frames) == 60 and frames[-1].time == pytest.approx(59 / 30, abs=0.01)
    red, green, blue = frames[0].pixels[150, 159:162].T
    assert min(red.max(), green.max()) > blue.min() + 60  # the yellow line
    assert "name a new file" in count(three, "--annotated", drawn, status=2)


def test_a_camera_of_few_frames_a_second_is_counted(count, three, film, tmp_path):
    assert count(film(tmp_path / "slow.mp4", three[::4], rate=7))[-1]["total"] == 3


def test_a_stream_without_time_stamps_is_counted(count, three, film, tmp_path):
    assert count(film(tmp_path / "raw.h264", three))[-1]["total"] == 3


def test_a_file_that_was_cut_short_is_counted_as_far_as_it_goes(count, three, film, tmp_path):
    content = (video := film(tmp_path / "belt.mkv", three)).read_bytes()
    video.write_bytes(content[: len(content) * 3 // 5])
    assert 0 < count(video, status=3)[-1]["total"] < 3


def test_what_cannot_be_counted_says_why(count, three, tmp_path):
    (tmp_path / "page.mp4").write_text("<html>")
    assert "does not exist" in count(tmp_path / "absent.mp4", status=2)
    assert "cannot open" in count(tmp_path / "page.mp4", status=1)
    assert "320×160 picture" in count(three, line="400,0,400,160", status=2)
    assert "--rate must" in count(three, "--rate", "nan", status=2)


def test_the_shipped_model_counts_two_cans(count, shipped, make_street):
    street = make_street((720, 200), [(250, 20, 340, 65), (370, 110, 460, 155)])
    pictures = [street.crop((x, 0, x + 320, 200)) for x in range(40, 340, 8)]
    events = objects(count(pictures, line="160,0,160,200", pipeline=shipped))
    assert [e["time"] for e in events] == pytest.approx([95 / 240, 215 / 240], abs=0.05)
