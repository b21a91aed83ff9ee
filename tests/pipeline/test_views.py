"""The search's views and simulated changes, on signals whose answers are known."""

import jax
import numpy as np
import pytest
import scipy.signal

from bdx.core.errors import BdxError
from bdx.pipeline.changes import KINDS, changed
from bdx.pipeline.views import NAMES, SEE_LEVEL, SPECTRA, USE_SPEED, Views
from bdx.signal.machine import COMB_ORDERS

SAMPLES = 8192
SPEED = 30 / 12_000
TIME = np.arange(SAMPLES)
RESONANCE = 0.3  # of the sample rate


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def tone(frequency):
    return np.sin(2 * np.pi * frequency * TIME)


def impacts(order, speed=SPEED):
    """Return a resonance that is struck `order` times a turn, with slip, over some noise."""
    rng = np.random.default_rng(1)
    places = np.arange(10, SAMPLES - 10, 1 / (order * speed))
    strikes = np.zeros(SAMPLES)
    strikes[(places + rng.uniform(-2, 2, len(places))).astype(int)] = 1
    ringing = np.exp(-TIME[:60] / 8) * tone(RESONANCE)[:60]
    return np.convolve(strikes, ringing)[:SAMPLES] + 0.03 * noise(SAMPLES)


def view(name, signals, speeds=SPEED):
    windows = np.float32(signals).reshape(len(signals), SAMPLES, -1)
    views = Views(nominal=SPEED, top_order=80, names=(name,))
    return np.asarray(jax.jit(views)(windows, np.float32(speeds)))


def test_unbalance_is_the_same_at_every_speed():
    paces = np.array([0.5, 1, 2])
    signals = [0.2 * pace**2 * tone(1.02 * pace * SPEED) + tone(0.1) for pace in paces]
    found = view("unbalance", signals, paces * SPEED)
    np.testing.assert_allclose(found, 10 * np.log1p(0.2), rtol=0.01)


def test_shaft_orders_are_the_amplitudes_of_the_harmonics():
    signal = 2 * tone(SPEED) + 0.5 * tone(3 * SPEED)
    [found] = np.exp(view("shaft_orders", [signal]))
    np.testing.assert_allclose(found, [2, 0, 0.5, 0, 0, 0, 0, 0], atol=0.01)


def test_level_is_the_deviation_over_the_speed_and_the_kurtosis():
    [found] = np.exp(view("level", [6 * tone(0.01)], 2 * SPEED))
    np.testing.assert_allclose(found, [3 / np.sqrt(2), 1.5], rtol=0.01)


def test_the_spectrum_finds_the_resonance_under_a_louder_tone():
    [found] = view("coarse_spectrum", [impacts(3.6) + tone(0.1)])
    assert found.argmax() == int(2 * RESONANCE * len(found))


def test_channel_phases_show_a_quarter_turn():
    first = noise(SAMPLES)
    lagging = scipy.signal.hilbert(first).imag
    found = view("channel_phases", [np.stack([first, lagging], -1)]).reshape(2, 2, -1)
    np.testing.assert_allclose(found.mean(-1), [[0, 1], [0, -1]], atol=0.02)


def test_the_highest_comb_is_at_the_fault_order_at_any_speed():
    orders, speeds = [3.05, 3.65, 5.5], [2 * SPEED, SPEED, 0.7 * SPEED]
    signals = [*map(impacts, orders, speeds), noise(SAMPLES)]
    *faulty, healthy = view("fault_combs", signals, [*speeds, SPEED])
    assert np.argmax(faulty, -1).tolist() == (np.digitize(orders, COMB_ORDERS) - 1).tolist()
    assert np.max(faulty, -1).min() > 3 * healthy.max()


def test_the_constants_say_which_views_see_the_level_and_the_speed():
    views = Views(nominal=SPEED, top_order=80)
    window = noise(1000, 2)
    windows = np.stack([window, 4 * window, window, window, window, 0 * window, 0 * window + 1])
    speeds = np.float32([SPEED, SPEED, 2 * SPEED, 0, np.nan, SPEED, 1e-7])
    plain, louder, faster, zero, unknown, *flat = np.asarray(jax.jit(views)(windows, speeds))

    def moved(other):
        return set(views.columns(2)[np.abs(other - plain) > 1e-3])

    assert moved(louder) == set(SEE_LEVEL)
    assert moved(faster) == set(USE_SPEED)
    assert not moved(zero) and not moved(unknown)
    assert np.isfinite([zero, unknown, *flat]).all()


@pytest.mark.parametrize("samples", [128, 1001, 65_536])
def test_the_columns_fit_any_window(samples):
    views = Views(nominal=SPEED, top_order=80, names=NAMES[::-1])
    columns = views.columns(3)
    assert jax.eval_shape(views, noise(2, samples, 3)).shape == (2, len(columns))
    assert tuple(dict.fromkeys(columns)) == NAMES[::-1]
    assert [np.sum(columns == name) for name in SPECTRA] == [3 * 32, 3 * 64, 3 * 128]


def test_onnxruntime_gives_the_same_views(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnx
    import onnxruntime

    from bdx.diagnosis.onnx import graph, tracing

    views = Views(nominal=0.01, top_order=20)
    inputs = {"windows": noise(2, 600, 3), "speeds": np.float32([0.013, 0])}
    nodes = graph.Graph("test")
    given = [graph.Tensor(name, array.shape) for name, array in inputs.items()]
    body = nodes.finish(given, {"features": tracing.inline(nodes, views, *given)})
    opsets = [onnx.helper.make_opsetid("", graph.OPSET)]
    whole = onnx.helper.make_model(body, opset_imports=opsets, ir_version=graph.IR_VERSION)
    runner = onnxruntime.InferenceSession(
        whole.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    [found] = runner.run(None, inputs)
    np.testing.assert_allclose(found, jax.jit(views)(**inputs), atol=1e-3)


def copies_of(signal, kind, count=12):
    windows = np.tile(np.float32(signal)[:, None], (count, 1, 1))
    return changed(windows, np.full(count, SPEED), kind, np.random.default_rng(0))


def test_a_change_of_speed_moves_the_impacts_and_leaves_the_resonance():
    signal = impacts(3.65) + 0.1 * tone(SPEED)
    copies, speeds = copies_of(signal, "speed")
    assert speeds.min() < 0.85 * SPEED and speeds.max() > 1.15 * SPEED
    assert set(view("fault_combs", copies, speeds).argmax(-1)) == {
        np.digitize(3.65, COMB_ORDERS) - 1
    }
    assert set(view("coarse_spectrum", copies).argmax(-1)) == {int(2 * RESONANCE * 32)}
    np.testing.assert_allclose(view("unbalance", copies, speeds), 10 * np.log1p(0.1), rtol=0.05)


def test_a_gain_curve_is_smooth_and_spares_the_lowest_frequencies():
    signal = noise(SAMPLES)
    copies, _ = copies_of(signal, "gain")
    gains_db = 20 * np.log10(np.abs(np.fft.rfft(copies[..., 0]) / np.fft.rfft(signal)))
    assert np.abs(gains_db[:, :5]).max() < 0.2
    assert np.abs(np.diff(gains_db)).max() < 0.05
    assert 1.5 < gains_db.std(0).mean() < 4


def test_the_noise_lies_0_to_20_decibels_down():
    signal = tone(0.01)
    copies, _ = copies_of(signal, "noise", count=50)
    snr_db = 20 * np.log10(signal.std() / (copies[..., 0] - signal).std(-1))
    assert -0.3 < snr_db.min() < 2 and 18 < snr_db.max() < 20.3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("samples", [128, 1001])
def test_a_change_keeps_the_shape_and_flat_windows(kind, samples):
    windows = noise(2, samples, 3) * np.float32([1, 0])[:, None, None]
    copies, speeds = changed(windows, np.full(2, np.nan), kind, np.random.default_rng(0))
    assert copies.shape == windows.shape and copies.dtype == np.float32
    assert 0.5 < copies[0].std() < 2 and not copies[1].any()
    assert np.isnan(speeds).all()


def test_unknown_names_are_refused():
    with pytest.raises(BdxError, match="cepstrum"):
        Views(nominal=SPEED, top_order=80, names=("cepstrum",))
    with pytest.raises(BdxError, match="load"):
        copies_of(tone(0.01), "load")
