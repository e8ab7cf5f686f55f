import pytest

from idrl.io.buckets import Bucket


@pytest.mark.parametrize(("folder", "typed"), [("my zdjęcia",) * 2, ("my photos", "my%20photos")])
def test_a_prefix_is_read_as_typed_or_percent_encoded(tmp_path, folder, typed):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "a.jpg").write_bytes(b"photo")
    bucket = Bucket(f"file://{tmp_path}/{typed}")
    assert [bucket.read(name) for name in bucket.photos()] == [b"photo"]
