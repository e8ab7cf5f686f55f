import pytest

from idrl import IdrlError
from idrl.io.folders import find_photos


def test_clutter_and_a_symlink_loop_are_passed_over(tmp_path):
    photos = ["a/x.jpg", "a/x.png", "b/=é 垃圾.JPG", "b/x.jpg"]
    for name in [*photos, ".DS_Store", "a/._x.jpg", "Thumbs.db", "__MACOSX/x.jpg", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "self.jpg").symlink_to("self.jpg")
    assert find_photos([tmp_path]) == [tmp_path / name for name in photos]


def test_a_missing_or_empty_folder_says_which(tmp_path):
    with pytest.raises(IdrlError, match="does not exist"):
        find_photos([tmp_path / "absent"])
    with pytest.raises(IdrlError, match="holds no photo"):
        find_photos([tmp_path])
