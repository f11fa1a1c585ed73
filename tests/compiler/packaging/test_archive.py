import tarfile

from e2vts.compiler.packaging.archive import write_archive


def test_archive_holds_the_files_without_their_owner(tmp_path):
    (tmp_path / "bundle/models").mkdir(parents=True)
    (tmp_path / "bundle/models/detector").write_bytes(b"weights")
    with tarfile.open(write_archive(tmp_path / "bundle")) as archive:
        assert archive.getnames() == ["bundle", "bundle/models", "bundle/models/detector"]
        assert archive.extractfile("bundle/models/detector").read() == b"weights"
        assert {(member.uid, member.uname) for member in archive} == {(0, "")}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bundle", "bundle.tar.xz"]
