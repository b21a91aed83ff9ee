import csv
import hashlib
import io
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import scipy.io

from bdx import BdxError, datasets
from bdx.datasets import cwru, hit, seu
from bdx.pipeline import sources
from bdx.readers.manifest import Inputs


def seu_file(values, separator="\t"):
    header = ["Title:\th_20_0", "Frequency\tLimit\t2000", "Total\tData\tRows\t4194304"]
    rows = [*header, *["\t"] * 12, "Data\t\t", *("\t".join(map(str, row)) + "\t" for row in values)]
    return "\n".join(rows).replace("\t", separator)


def mat_file(**arrays):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {name: np.reshape(a, (-1, 1)) for name, a in arrays.items()})
    return buffer.getvalue()


def test_every_seu_file_is_read_under_its_own_name(tmp_path):
    names = seu.file_names("gearset") + seu.file_names("bearingset")
    values = {name: np.arange(800).reshape(100, 8) + i for i, name in enumerate(names)}
    for name, rows in values.items():
        path = tmp_path / "deep" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(seu_file(rows, "," if "ball_20_0" in name else "\t"))
    builder = seu.Seu(source_dir=tmp_path)
    recordings = builder.recordings()
    assert len(recordings) == 20
    for recording, rows in zip(recordings, values.values(), strict=True):
        np.testing.assert_array_equal(recording.signal, rows)
        assert recording.sample_rate_hz == 5120
    assert builder.as_data_source(split="train")[1]["condition"] in ("30_2", b"30_2")


def test_a_bearing_file_never_stands_in_for_a_gear_file(tmp_path):
    (tmp_path / "health_30_2.csv").write_text(seu_file(np.eye(8)))
    with pytest.raises(BdxError, match=r"lacks gearset/Health_30_2\.csv, gearset/Chipped"):
        seu.Seu(names=seu.file_names("gearset", ["30_2"]), source_dir=tmp_path)


def test_a_prepared_set_opens_without_tfds_and_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("BDX_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "data"
    folder.mkdir()

    def load():
        [one] = datasets.load("cwru", {"cwru_loads": (0,)}, folder=folder, labels=["inner_7"])
        return one

    for level in (1.0, 2.0):
        (folder / "105.mat").write_bytes(mat_file(X105_DE_time=[level] * 9))
        built = load()
        assert built.signal[0] == level
    assert repr(vars(load())) == repr(vars(built))
    for copy in tmp_path.glob("cache/prepared/*.npz"):
        copy.write_bytes(copy.read_bytes().replace(built.signal.tobytes(), bytes(36)))
    assert load().signal[0] == 2

    script = (
        "import sys, pathlib; from bdx import datasets;"
        f"folder = pathlib.Path({str(folder)!r});"
        "[one] = datasets.load('cwru', {'cwru_loads': (0,)}, folder=folder, labels=['inner_7']);"
        "assert one.signal[0] == 2 and 'tensorflow_datasets' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    (folder / "more").mkdir()
    (folder / "more" / "105.mat").write_bytes(b"another")
    with pytest.raises(BdxError, match="different files"):
        load()


def test_changed_files_are_not_served_from_the_cache(tmp_path):
    for level in (1.0, 2.0):
        (tmp_path / "105.mat").write_bytes(mat_file(X105_DE_time=[level] * 9))
        assert cwru.Cwru(names=["105.mat"], source_dir=tmp_path).recordings()[0].signal[0] == level


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>" * 50, r"cannot be read \(it is damaged or of another kind\)"),
        (
            mat_file(other=[1.0]),
            r"cannot be read \(it should hold one variable named like X105_DE_time\)",
        ),
    ],
    ids=["empty", "foreign", "other variable"],
)
def test_a_bad_official_file_is_named(tmp_path, content, cause):
    (tmp_path / "105.mat").write_bytes(content)
    with pytest.raises(BdxError, match=rf"105\.mat: the file {cause}\. Get it again"):
        cwru.Cwru(names=["105.mat"], source_dir=tmp_path).recordings()


def test_cwru_traps(real_data):
    folder = real_data / "cwru"
    builder = cwru.Cwru(source_dir=folder)
    recordings = dict(zip(builder.names, builder.recordings(), strict=True))
    facts = dict(zip(builder.names, builder.as_data_source(split="train"), strict=True))
    with (folder / "records.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["file"] for row in rows} == set(recordings)
    for row in rows:
        name, clock = row["file"], f"_at_{row['clock']}" if row["clock"] in ("3", "12") else ""
        assert (
            recordings[name].label
            == f"{row['location']}_{row['size_mil']}".removesuffix("_0") + clock
        )
        assert (facts[name]["load_hp"], facts[name]["rpm"]) == (
            int(row["load_hp"]),
            int(row["rpm"]),
        )
        assert facts[name]["clipped"] == (name in ("236.mat", "237.mat"))
        assert cwru.DATASET.named([name])[0].sha256 == row["original_sha256"]
    assert len(recordings["99.mat"].signal) == 121_266  # a quarter of X099, not of X098
    stored = scipy.io.loadmat(folder / "3005.mat")["X048_DE_time"]
    np.testing.assert_array_equal(recordings["3005.mat"].signal, stored.astype("f"))


def test_a_benchmark_gets_every_condition_that_the_copy_has(real_data, caplog):
    found = datasets.recordings("cwru", data_dir=real_data, labels=["outer_7"])
    facts = [(one.label, one.unit, one.condition, one.rpm) for one in found]
    speeds = {"0": 1797, "1": 1772, "2": 1750, "3": 1730}
    assert facts == [("outer_7", "outer_7", load, rpm) for load, rpm in speeds.items()]
    assert found[0].geometry == (9, 0.3126, 1.537)

    found = datasets.recordings("seu", data_dir=real_data)
    assert [(one.condition, one.rpm) for one in found] == [("30_2", 1800)] * 5
    assert "holds no file of the condition 20_0" in caplog.text
    with pytest.raises(BdxError, match=r"lacks gearset/Health_20_0\.csv"):
        datasets.recordings("seu", data_dir=real_data, conditions=["20_0", "30_2"])


def test_a_search_on_cwru_draws_no_units(real_data):
    config = sources.DataConfig("cwru", protocol="grouped")
    found = sources.recordings(config, Inputs(data_dir=real_data), labels=["outer_7"])
    assert [(one.condition, one.unit) for one in found] == [("1", None), ("2", None), ("3", None)]


def test_the_short_seu_files(real_data):
    config = sources.DataConfig("seu", windows_per_class=1024)
    dataset = sources.load(config, Inputs(data_dir=real_data))
    assert dataset.classes == ("chipped", "health", "miss", "root", "surface")
    assert dataset.preprocessing.channels == ("parallel_x", "parallel_y", "parallel_z")
    assert dataset.test.windows.shape == (1025, 1024, 3) and dataset.test.without_overlap == 5


GOOD = mat_file(X105_DE_time=np.arange(500.0))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mirror on loopback that sends `body`, under a header that promises `length`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mirror.paths.append(self.path)
            self.send_response(mirror.status)
            self.send_header("Content-Length", str(mirror.length or len(mirror.body)))
            self.end_headers()
            self.wfile.write(mirror.body)

        def log_message(self, *_):
            pass

    mirror = HTTPServer(("127.0.0.1", 0), Handler)
    mirror.paths, mirror.status, mirror.body, mirror.length = [], 200, GOOD, None
    monkeypatch.setenv("BDX_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
    monkeypatch.setenv("BDX_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    [file] = cwru.DATASET.named(["105.mat"])
    monkeypatch.setitem(vars(file), "sha256", hashlib.sha256(GOOD).hexdigest())
    threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
    yield mirror
    mirror.shutdown()
    mirror.server_close()


def test_a_file_is_downloaded_once(server):
    for _ in range(2):
        [recording] = cwru.Cwru(names=["105.mat"]).recordings()
        assert recording.signal.ravel().tolist() == list(range(500))
    assert server.paths == ["/cwru/105.mat"]


def test_a_set_is_downloaded_by_its_name(server, monkeypatch):
    server.body = mat_file(z10_1=np.arange(500.0))
    wanted = {"labels": ["OR5"], "conditions": ["900"]}
    with pytest.raises(BdxError, match="SHA-256"):
        datasets.recordings("hit", **wanted)
    [file] = hit.DATASET.named(["SpectraQuest MFS dataset/OR5_900.mat"])
    monkeypatch.setitem(vars(file), "sha256", hashlib.sha256(server.body).hexdigest())
    [recording] = datasets.recordings("hit", **wanted)
    assert recording.signal.ravel().tolist() == list(range(500))
    assert server.paths == ["/hit/SpectraQuest%20MFS%20dataset/OR5_900.mat"] * 2


def test_seu_is_downloaded(server):
    server.body = seu_file(np.eye(8)).encode()
    [recording] = seu.Seu(names=["bearingset/comb_20_0.csv"]).recordings()
    np.testing.assert_array_equal(recording.signal, np.eye(8))
    assert server.paths == ["/seu/bearingset/comb_20_0.csv"]


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("105.mat", {"body": GOOD[:300], "length": len(GOOD)}, "cut short"),
        ("105.mat", {"body": GOOD[:-1] + b"x"}, "SHA-256"),
        ("105.mat", {"status": 404}, r"the server answers with status 404\. Try"),
        ("98.mat", {"body": b"<html>Please log in</html>"}, "cannot be read"),  # has no hash
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, name, fault, cause):
    vars(server).update(fault)
    with pytest.raises(BdxError, match=cause):
        cwru.Cwru(names=[name])
    assert not list((tmp_path / "downloads" / "cwru").iterdir())
    server.status, server.body, server.length = 200, GOOD, None
    assert len(cwru.Cwru(names=["105.mat"]).recordings()) == 1


def test_without_a_network_the_message_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(
        BdxError, match=r"cannot be reached.*105\.mat, 98\.mat.*--data_dir"
    ) as error:
        cwru.Cwru(names=["105.mat", "98.mat"])
    assert str(tmp_path / "downloads" / "cwru") in str(error.value)
