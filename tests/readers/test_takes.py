"""Blocks that follow on, takes that do not, sensors in turn, and files that end too soon."""

import io
import logging
import struct

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile

import bdx

N = 900
X, Y = np.random.default_rng(0).uniform(-1, 1, size=(2, N)).round(4)
TIME = np.arange(N) / 1000
THIRDS = [slice(0, 300), slice(300, 600), slice(600, N)]
START = np.datetime64("2024-05-17T14:30:00", "us")


def lvm(path, delays, *, by_clock=False):
    lines = ["LabVIEW Measurement\t", "X_Columns\tNo", "***End_of_Header***\t"]
    for third, delay in zip(THIRDS, delays, strict=True):
        clock, x0 = (delay, 0) if by_clock else (0, delay)
        lines += ["", "Samples\t300", "Date\t2024/05/17", f"Time\t14:30:{clock:06.3f}"]
        lines += [f"X0\t{x0}", "Delta_X\t0.001000", "***End_of_Header***", "X_Value\tx\tComment"]
        lines += [f"\t{value}" for value in X[third]]
    path.write_text("\n".join([*lines, ""]))


def appended(path, delays):
    for number, (third, delay) in enumerate(zip(THIRDS, delays, strict=True), 1):
        with path.open("a") as file:
            file.write(f"Take {number}\n")
            pd.DataFrame({"t": TIME[:300] + delay, "x": X[third]}).to_csv(file, index=False)


def numbered(path, delays):
    times = np.concatenate([TIME[:300] + delay for delay in delays])
    table = pd.DataFrame({"take": np.repeat([1, 2, 3], 300), "t": times, "x": X})
    table.to_csv(path, index=False)


def sheets(path, delays):
    with pd.ExcelWriter(path) as book:
        for number, (third, delay) in enumerate(zip(THIRDS, delays, strict=True), 1):
            table = pd.DataFrame({"t": TIME[:300] + delay, "x": X[third]})
            table.to_excel(book, sheet_name=f"take{number}", index=False)


def tdms(path, delays):
    with nptdms.TdmsWriter(path) as writer:
        for number, (third, delay) in enumerate(zip(THIRDS, delays, strict=True), 1):
            start = START + np.timedelta64(round(delay * 1000), "ms")
            facts = {"wf_increment": 0.001, "wf_start_time": start}
            writer.write_segment([nptdms.ChannelObject(f"take{number}", "x", X[third], facts)])


def uff_function(values, delay=0.0, **facts):
    return {
        **dict.fromkeys(("func_type", "rsp_node", "rsp_dir", "ref_node", "ref_dir"), 1),
        "type": 58,
        "binary": 0,
        "rsp_ent_name": "x",
        "abscissa_spacing": 1,
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 12,
        "orddenom_spec_data_type": 0,
        "x": TIME[: len(values)] + delay,
        "data": values,
        **facts,
    }


def uff(path, delays):
    for third, delay in zip(THIRDS, delays, strict=True):
        pyuff.UFF(str(path)).write_datasets(uff_function(X[third], delay), "add")


def hdf5(path, delays):
    with h5py.File(path, "w") as file:
        for number, (third, delay) in enumerate(zip(THIRDS, delays, strict=True), 1):
            group = file.create_group(f"take{number}")
            group["x"] = X[third]
            group.attrs.update(fs=1000, start_time=f"2024-05-17 14:30:{delay:06.3f}")


BLOCKS = {
    "a.lvm": lvm,
    "clock.lvm": lambda path, delays: lvm(path, delays, by_clock=True),
    "appended.csv": appended,
    "numbered.csv": numbered,
    "a.xlsx": sheets,
    "a.tdms": tdms,
    "a.uff": uff,
    "a.h5": hdf5,
}


@pytest.mark.parametrize("name", BLOCKS)
def test_blocks_that_follow_on_are_joined(name, tmp_path):
    BLOCKS[name](tmp_path / name, [0, 0.3, 0.6])
    recording = bdx.read(tmp_path / name)
    np.testing.assert_allclose(recording.signal, X[:, None], atol=1e-6)
    assert (recording.channels, recording.sample_rate_hz) == (("x",), 1000)
    assert not recording.pauses and not recording.warnings


@pytest.mark.parametrize("name", BLOCKS)
def test_takes_are_refused_until_one_is_chosen(name, tmp_path):
    BLOCKS[name](tmp_path / name, [0, 10, 20])
    with pytest.raises(bdx.BdxError, match=r"take1, take2, take3\. .*--channels=take1"):
        bdx.read(tmp_path / name)
    with pytest.raises(bdx.BdxError, match="2 takes"):
        bdx.read(tmp_path / name, channels=["take1", "take2"])
    second = bdx.read(tmp_path / name, channels=["take2"])
    np.testing.assert_allclose(second.signal[:, 0], X[THIRDS[1]], atol=1e-6)
    assert second.sample_rate_hz == pytest.approx(1000)


def test_takes_with_their_own_header_and_time_from_zero(tmp_path):
    appended(tmp_path / "a.csv", [0, 0, 0])
    with pytest.raises(bdx.BdxError, match="3 takes"):
        bdx.read(tmp_path / "a.csv")


IN_TURN, IN_BLOCKS = np.arange(N) % 3, np.arange(N) // 300
IN_PACKETS = np.arange(N) // 10 % 3


@pytest.mark.parametrize(
    ("header", "words", "turns", "second"),
    [
        ("", ("S1:", "S2:", "S3:"), IN_TURN, "S2"),
        ("t,where,x", ("DE", "FE", "BA"), IN_TURN, "FE"),
        ("t,where,x", ("DE", "FE", "BA"), IN_BLOCKS, "FE"),
        ("t,where,x", ("DE", "FE", "BA"), IN_PACKETS, "FE"),
        ("t,sensor_id,x", (11, 12, 13), IN_TURN, "sensor_id12"),
        ("t,channel,x", (0, 1, 2), IN_BLOCKS, "channel1"),
        ("t,id,x", (1, 2, 3), IN_TURN, "id2"),
        ("", (1, 2, 3), IN_TURN, "sensor2"),
    ],
)
def test_sensors_in_turn_are_refused_until_one_is_chosen(read_csv, header, words, turns, second):
    times = np.empty(N)
    for sensor in range(3):
        times[turns == sensor] = TIME[:300]
    columns = times, np.array(words)[turns], X
    with pytest.raises(bdx.BdxError, match=f"3 takes or sensors.*{second}.*--channels="):
        read_csv(header, *columns)
    chosen = read_csv(header, *columns, channels=[second])
    np.testing.assert_allclose(chosen.signal, X[turns == 1, None], atol=1e-6)
    assert chosen.sample_rate_hz == pytest.approx(1000)


def test_sensors_in_turn_in_parquet(tmp_path):
    table = pd.DataFrame({"where": np.array(["DE", "FE", "BA"])[IN_TURN], "x": X})
    table.to_parquet(tmp_path / "a.parquet")
    assert len(bdx.read(tmp_path / "a.parquet", channels=["FE"]).signal) == 300


def sound(kind, subtype="PCM_16"):
    def write(path):
        soundfile.write(path, np.c_[X, Y], 1000, subtype, format=kind)

    return write


def tdms_segments(path):
    with nptdms.TdmsWriter(path) as writer:
        for third in THIRDS:
            pair = ("x", X[third]), ("y", Y[third])
            writer.write_segment([nptdms.ChannelObject("g", name, part) for name, part in pair])


def uff_pair(binary):
    def write(path):
        for name, values in (("x", X), ("y", Y)):
            function = uff_function(values, rsp_ent_name=name, binary=binary)
            pyuff.UFF(str(path)).write_datasets(function, "add")

    return write


def hdf5_matrix(path):
    with h5py.File(path, "w") as file:
        file["x"] = np.c_[X, Y]


WHOLE = {
    "a.wav": sound("WAV"),
    "float.wav": sound("WAV", "FLOAT"),
    "long.wav": sound("RF64"),
    "a.flac": sound("FLAC"),
    "a.tdms": tdms_segments,
    "a.uff": uff_pair(binary=0),
    "a.ufb": uff_pair(binary=1),
    "a.mat": lambda path: scipy.io.savemat(path, {"x": X, "y": Y}),
    "packed.mat": lambda path: scipy.io.savemat(path, {"x": X, "y": Y}, do_compression=True),
    "a.npy": lambda path: np.save(path, np.c_[X, Y]),
    "a.npz": lambda path: np.savez(path, x=X, y=Y),
    "a.h5": hdf5_matrix,
    "a.parquet": lambda path: pd.DataFrame({"x": X, "y": Y}).to_parquet(path),
    "a.xlsx": lambda path: pd.DataFrame({"x": X, "y": Y}).to_excel(path, index=False),
}


def assert_whole(path):
    recording = bdx.read(path)
    np.testing.assert_allclose(recording.signal, np.c_[X, Y], atol=1e-4)
    assert not recording.warnings


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_is_cut_short_is_refused_in_our_words(name, tmp_path, capfd, caplog):
    WHOLE[name](tmp_path / name)
    assert_whole(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / "bare").write_bytes(content)
    assert_whole(tmp_path / "bare")
    caplog.set_level(logging.WARNING)
    for size in (20, 140, *np.linspace(300, len(content) - 120, 23, dtype=int)):
        (tmp_path / name).write_bytes(content[:size])
        with pytest.raises(bdx.BdxError, match=r"cut short\. Copy it again"):
            bdx.read(tmp_path / name)
    assert capfd.readouterr() == ("", "") and not caplog.text


def patched(content, place, new):
    return content[:place] + new + content[place + len(new) :]


def wav_stating(size):
    def leave_open(content):
        content = patched(content, 4, struct.pack("<I", min(size + 36, 2**32 - 1)))
        return patched(content, content.index(b"data") + 4, struct.pack("<I", size))

    return leave_open


@pytest.mark.parametrize(
    ("name", "leave_open"),
    [
        ("a.wav", wav_stating(0)),
        ("a.wav", wav_stating(1024)),
        ("a.wav", wav_stating(2**32 - 1)),
        ("float.wav", wav_stating(0)),
        ("a.wav", lambda content: content + b"LIST\4\0\0\0INFO"),
        ("a.wav", lambda content: content + bytes(512)),
        ("long.wav", lambda content: patched(content, 20, bytes(24))),
        ("a.flac", lambda content: patched(content, 22, bytes(4))),
        ("a.tdms", lambda content: patched(content, content.rindex(b"TDSm") + 12, b"\xff" * 8)),
        ("a.uff", lambda content: content[: content.rindex(b"    -1")]),
        ("a.ufb", lambda content: content[: content.rindex(b"    -1")]),
    ],
)
def test_a_file_that_was_only_left_open_is_read(name, leave_open, tmp_path, capfd):
    WHOLE[name](tmp_path / name)
    (tmp_path / name).write_bytes(leave_open((tmp_path / name).read_bytes()))
    assert_whole(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def fixed_text():
    text = io.StringIO()
    np.savetxt(text, np.c_[X, Y], "%.4f", ",", header="x,y", comments="")
    return text.getvalue()


@pytest.mark.parametrize("lost", range(2, 12))
def test_text_that_stops_within_a_row_says_so(tmp_path, caplog, lost):
    (tmp_path / "a.csv").write_text(fixed_text()[:-lost])
    np.testing.assert_allclose(bdx.read(tmp_path / "a.csv").signal, np.c_[X, Y][:-1], atol=1e-6)
    assert "a.csv: It is cut short" in caplog.text


def test_text_with_fewer_rows_than_it_states_says_so(read_csv, caplog):
    assert not read_csv(f"Number of samples: {N}\nx", X).warnings
    assert len(read_csv("Record Length,1.0e+03\nx", X).signal) == N
    assert "states 1,000 samples and holds 900" in caplog.text


@pytest.mark.parametrize("ending", ["", "\n\0\0\0", "\n" + "\0" * 100_000, "\nEnd"])
def test_text_without_a_last_line_end_is_whole(tmp_path, ending):
    (tmp_path / "a.csv").write_text(fixed_text()[:-1] + ending)
    assert_whole(tmp_path / "a.csv")
