"""Data sets as labelling tools write them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pycocotools import mask as coco

from idrl import IdrlError, Limits
from idrl.io.datasets import formats
from idrl.io.datasets.coco import read_coco, write_coco
from idrl.io.datasets.formats import Reader, hold_out
from idrl.io.datasets.samples import Instance, Sample

BOX = 10, 5, 30, 15
POLYGON = [[10, 5, 30, 5, 30, 15, 10, 15]]
BITMAP = np.zeros((20, 40), np.uint8, order="F")
BITMAP[5:15, 10:30] = 1


def photo(path, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 20)).save(path, exif=exif)


def coco_file(path, *annotations, size=(40, 20), image_id=1):
    usual = {"id": 1, "image_id": image_id, "category_id": 7, "bbox": [10, 5, 20, 10]}
    document = {
        "images": [{"id": image_id, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": 0, "name": "waste"}, {"id": 7, "name": "can"}],
        "annotations": [usual | {"segmentation": POLYGON} | each for each in annotations],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def objects(samples):
    return [(i.label, i.box, i.mask and i.mask.box) for s in samples for i in s.instances]


@pytest.mark.parametrize(
    "segmentation",
    [
        POLYGON,
        {"size": [20, 40], "counts": coco.encode(BITMAP)["counts"].decode()},
        {"size": [20, 40], "counts": [205, *[10, 10] * 19, 10, 205]},
    ],
)
@pytest.mark.parametrize("image_id", [0, 93, "a"])
def test_every_kind_of_outline_and_id_reads_alike(tmp_path, segmentation, image_id):
    photo(tmp_path / "a.jpg")
    twice = [{"segmentation": segmentation}, {"segmentation": segmentation, "iscrowd": 1}]
    [sample] = read_coco(coco_file(tmp_path / "c.json", *twice, image_id=image_id)).samples
    assert objects([sample]) == [("can", BOX, BOX)] * 2
    assert np.array_equal(sample.instances[0].mask.to_array(), BITMAP)
    assert [instance.crowd for instance in sample.instances] == [False, True]


@pytest.mark.parametrize(
    ("labels", "photos"),
    [("c.json", "images"), ("labels.json", "data"), ("annotations/instances_a.json", "images/a")],
)
def test_photos_are_found_where_each_tool_puts_them(tmp_path, labels, photos):
    photo(tmp_path / photos / "a.jpg")
    assert objects(Reader().read([coco_file(tmp_path / labels, {})])) == [("can", BOX, BOX)]


def test_roboflows_copies_share_a_group_and_an_unknown_material_stays_unknown(tmp_path):
    paths = [tmp_path / name for name in ("a.rf.1f.jpg", "a.rf.2e.jpg", "b.rf.3d.jpg")]
    for path in paths:
        photo(path)
    samples = [Sample(path, (40, 20), (Instance(None, BOX),), "") for path in paths]
    write_coco(written := tmp_path / "c.json", samples, "")
    written.write_text(written.read_text().replace(', "group": ""', ""))
    read = Reader().read([written])
    assert [sample.group for sample in read] == ["a", "a", "b"]
    assert objects(read) == [(None, BOX, None)] * 3


def test_broken_objects_are_dropped_or_clipped_and_counted(tmp_path):
    photo(tmp_path / "a.jpg")
    dataset = read_coco(
        coco_file(
            tmp_path / "c.json",
            {"segmentation": [[1, 1, 5, 5]]},
            {"segmentation": [], "bbox": [3, 3, 0, 4]},
            {"segmentation": [], "bbox": [30, 5, 25, 10]},
        )
    )
    assert objects(dataset.samples) == [("can", (30, 5, 40, 15), None)]
    assert dataset.summary().endswith(
        "1 photos, 1 objects (can); boxes clipped to the photo: 1; "
        "objects of no size dropped: 1; outlines that enclose no pixel dropped: 1"
    )


def test_the_stated_size_settles_whether_labels_were_made_upright(tmp_path):
    photo(tmp_path / "a.jpg", orientation=6)
    corner = {"bbox": [0, 0, 8, 4], "segmentation": [[0, 0, 8, 0, 8, 4, 0, 4]]}
    on_stored = read_coco(coco_file(tmp_path / "c.json", corner, size=(40, 20)))
    on_upright = read_coco(coco_file(tmp_path / "c.json", corner, size=(20, 40)))
    assert objects(on_stored.samples) == [("can", (16, 0, 20, 8), (16, 0, 20, 8))]
    assert objects(on_upright.samples) == [("can", (0, 0, 8, 4), (0, 0, 8, 4))]
    with pytest.raises(IdrlError, match=r"a\.jpg is 20×40, but its labels were made on 80×40"):
        read_coco(coco_file(tmp_path / "c.json", corner, size=(80, 40)))


def test_a_missing_or_damaged_photo_is_named_on_reading(tmp_path):
    path = coco_file(tmp_path / "c.json", {})
    with pytest.raises(IdrlError, match=r"do not exist, first .*a\.jpg"):
        read_coco(path)
    photo(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-8])
    with pytest.raises(IdrlError, match=r"a\.jpg: the photo is truncated"):
        read_coco(path)


def test_a_written_coco_file_reads_back_from_another_folder(tmp_path):
    photo(tmp_path / "a.jpg")
    samples = read_coco(coco_file(tmp_path / "c.json", {})).samples
    write_coco(tmp_path / "out" / "c.json", samples, "a copy")
    assert objects(read_coco(tmp_path / "out" / "c.json").samples) == objects(samples)


@pytest.mark.parametrize(
    ("description", "photos", "labels"),
    [
        ("train: ../train/images\nnames: ['no', 'can']", "train/images", "train/labels"),
        ("path: /elsewhere\ntrain: images/a\nnames:\n  0: no\n  1: can", "images/a", "labels/a"),
    ],
)
def test_a_yolo_folder_gives_outlines_boxes_and_empty_photos(tmp_path, description, photos, labels):
    (tmp_path / "data.yaml").write_text(description)
    photo(tmp_path / photos / "a.1.jpg")
    photo(tmp_path / photos / "empty.jpg")
    (tmp_path / labels).mkdir(parents=True)
    lines = "1 .25 .25 .75 .25 .75 .75 .25 .75\r\n\r\n0 .5 .5 .5 .5\r\n"
    (tmp_path / labels / "a.1.txt").write_text(lines, "utf-8-sig")
    samples = Reader().read([tmp_path])
    assert len(samples) == 2
    assert objects(samples) == [("can", BOX, BOX), ("no", BOX, None)]

    (tmp_path / labels / "a.1.txt").write_text("1 10 5 30 5 30 15")
    with pytest.raises(IdrlError, match=r"a\.1\.txt, line 1"):
        Reader().read([tmp_path])


def test_class_folders_and_a_table_read_alike_and_can_be_relabelled(tmp_path):
    for name in "can/a.jpg", "odd/b.jpg", "__MACOSX/c.jpg":
        photo(tmp_path / "images" / name)
    (tmp_path / "a.csv").write_text("file,label\ncan\\a.jpg,can\nodd/b.jpg,odd\n")
    (tmp_path / "map.csv").write_text("category,material\ncan,metal\nodd,\n")
    for source in tmp_path / "images", tmp_path / "a.csv":
        samples = Reader(label_map=tmp_path / "map.csv").read([source])
        assert [sample.labelled for sample in samples] == [[("metal", (0, 0, 40, 20))], []]


def test_labels_that_read_alike_are_one_and_unmapped_ones_are_named(tmp_path, monkeypatch):
    labels = "cafe\u0301 cup", "caf\xe9\xa0cup", "lid"
    for number in range(3):
        photo(tmp_path / f"{number}.jpg")
    rows = "".join(f"{number}.jpg,{label}\n" for number, label in enumerate(labels))
    (tmp_path / "a.csv").write_text(f"file,label\n{rows}", "utf-8")
    (tmp_path / "map.csv").write_text("category,material\ncaf\xe9  cup,paper\n", "utf-8")
    warnings = []
    monkeypatch.setattr(formats.log, "warning", lambda *parts: warnings.append(parts[-1]))
    samples = Reader(label_map=tmp_path / "map.csv").read([tmp_path / "a.csv"])
    assert [sample.instances[0].label for sample in samples] == ["paper", "paper", "lid"]
    assert warnings == ["lid"]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc")), max_size=30), st.integers(0, 9)
)
def test_holding_out_splits_no_group_and_takes_no_label_away(photos, seed):
    photos = [*photos, (10, "a"), (11, "a")]
    samples = [
        Sample(Path(str(n)), (1, 1), (Instance(label),), str(group))
        for n, (group, label) in enumerate(photos)
    ]
    rest, held = hold_out(samples, 0.25, seed)
    assert held and len(rest) + len(held) == len(samples)
    assert not {sample.group for sample in rest} & {sample.group for sample in held}
    assert {s.instances[0].label for s in rest} == {label for _, label in photos}


@pytest.mark.parametrize("given", ["", "train"])
def test_a_whole_export_is_not_taken_for_class_folders(tmp_path, given):
    for part in "train", "valid":
        photo(tmp_path / part / "a.jpg")
        coco_file(tmp_path / part / "_annotations.coco.json", {})
    with pytest.raises(IdrlError, match="whole export"):
        Reader().read([tmp_path / given])
    assert Reader().read([tmp_path / given], labelled=False)


@pytest.mark.parametrize("given", ["", "list.csv"])
def test_roboflows_copies_share_a_group_without_outlines_too(tmp_path, given):
    names = "can/a.rf.1.jpg", "can/a.rf.2.jpg", "can/b.rf.3.jpg"
    for name in names:
        photo(tmp_path / name)
    (tmp_path / "list.csv").write_text("file,label\n" + "".join(f"{n},can\n" for n in names))
    first, copy, other = (sample.group for sample in Reader().read([tmp_path / given]))
    assert first == copy != other


@pytest.mark.parametrize("edge", ["NaN", "inf"])
def test_a_box_that_is_no_number_is_refused(tmp_path, edge):
    photo(tmp_path / "a.jpg")
    (tmp_path / "a.csv").write_text(f"file,label,x0,y0,x1,y1\na.jpg,can,1,1,{edge},9")
    coco_file(tmp_path / "a.json", {"bbox": [1, 1, float(edge), 9]})
    for name in "a.csv", "a.json":
        with pytest.raises(IdrlError, match="finite"):
            Reader().read([tmp_path / name])


def test_a_data_set_is_read_within_the_limits_that_were_given(tmp_path):
    photo(tmp_path / "can" / "a.jpg")
    with pytest.raises(IdrlError, match="raise --max-megapixels"):
        Reader(limits=Limits(megapixels=0.0005)).read([tmp_path])


def test_a_tables_boxes_are_never_passed_over(tmp_path):
    photo(tmp_path / "a.jpg")
    rows = "a.jpg,can,10,5,30,15\na.jpg,jar,10,5,30,15"
    (table := tmp_path / "a.csv").write_text(f"file,label,xmin,ymin,xmax,ymax\n{rows}")
    assert objects(Reader().read([table])) == [("can", BOX, None), ("jar", BOX, None)]
    table.write_text(f"file,label,x,y,w,h\n{rows}")
    with pytest.raises(IdrlError, match="several labels and no box"):
        Reader().read([table])


@pytest.mark.parametrize("entry", ["../train/images", "train.txt"])
def test_a_yolo_export_reads_its_own_photos(tmp_path, entry):
    photo(tmp_path / "train/images/outer.jpg")
    photo(tmp_path / "v2/train/images/own.jpg")
    (tmp_path / "v2/train.txt").write_text("data/train/images/own.jpg")
    (tmp_path / "v2/data.yaml").write_text(f"train: {entry}\nnames: [can]")
    assert [sample.path.name for sample in Reader().read([tmp_path / "v2"])] == ["own.jpg"]


def test_a_written_file_keeps_kinds(tmp_path):
    photo(tmp_path / "a.jpg")
    kinds = ["jar", "", None]
    instances = tuple(Instance("glass", BOX, kind=kind) for kind in kinds)
    write_coco(tmp_path / "a.json", [Sample(tmp_path / "a.jpg", (40, 20), instances, "a")], "")
    assert [each.kind for each in Reader().read([tmp_path / "a.json"])[0].instances] == kinds
