"""Images as states: a region of interest and binning, from files, streams and benches."""
import h5py
import numpy as np
import pytest
import scipy.io

from calls import recorded, recording, run
from lab import refusal, reservoir_json, reservoird, write_config
from reservoird import Flag, Recording

FRAMES = np.random.default_rng(1).integers(250, size=(30, 13, 17), dtype=np.uint8)
KEYS = {"roi": [2, 1, 13, 9], "binning": [3, 2]}
TASK = {"task": {"kind": "narma"}, "run": {"train": 20}}


def binned(frames):
    return frames[:, 1:9, 2:14].reshape(-1, 4, 2, 4, 3).mean(axis=(2, 4)).reshape(-1, 16)


def delivered(folder, source, **options):
    reservoird({**TASK, "source": {"kind": "file", **source}}, f"record.path={folder}/runs",
               **options)
    return Recording.latest(folder / "runs")


def save_hdf5(path, frames):
    with h5py.File(path, "w") as file:
        file["camera/frames"] = frames


def save_each(path, frames):
    path.mkdir()
    for number, frame in enumerate(frames):
        np.save(path / f"{number}.npy", frame)


@pytest.mark.parametrize("name, dtype, save, keys", [
    ("a.npy", "u1", np.save, {}), ("a.npy", "f4", np.save, {}),
    ("a.npy", ">u2", lambda path, x: np.save(path, np.asfortranarray(x)), {}),
    ("a.npz", "u2", lambda path, x: np.savez_compressed(path, x=x), {}),
    ("a.h5", "u2", save_hdf5, {}),
    ("a.mat", "u1", lambda path, x: scipy.io.savemat(path, {"x": x.T}), {"transpose": True}),
    ("a.raw", "u2", lambda path, x: x.tofile(path),
     {"dtype": "uint16", "channels": 13 * 17, "image": [13, 17]}),
    ("each", "u1", save_each, {"each_file": "step"}),
])
def test_a_state_is_the_mean_of_its_bin(tmp_path, name, dtype, save, keys):
    save(tmp_path / name, FRAMES.astype(dtype))
    found = delivered(tmp_path, {"path": str(tmp_path / name), **KEYS, **keys})
    assert np.allclose(found.states, binned(FRAMES), rtol=1e-7)


def test_a_stream_and_a_bench_take_the_same_keys(tmp_path):
    keys = {"image": [13, 17], "roi": [2, 1, 3, 2]}
    found = delivered(tmp_path, {"kind": "stream", "dtype": "uint8", "channels": 221, **keys},
                      input=FRAMES.tobytes())
    assert np.array_equal(found.states, FRAMES[:, 1:3, 2:5].reshape(-1, 6))
    (folder := tmp_path / "b").mkdir()
    run(folder, {**TASK, "source": {"kind": "bench", **keys, **KEYS}}, lambda request: FRAMES,
        "run.frames=30", recording(folder))
    assert np.allclose(recorded(folder).states, binned(FRAMES), rtol=1e-7)


def test_one_saturated_pixel_clips_its_frame(tmp_path):
    frames = FRAMES.copy()
    frames[4, 3, 5] = frames[7, 0, 0] = 255
    np.save(tmp_path / "a.npy", frames)
    found = delivered(tmp_path, {"path": str(tmp_path / "a.npy"), "clip": [-1, 255], **KEYS})
    assert list(np.flatnonzero(found.flags & Flag.CLIPPED)) == [4]


@pytest.mark.parametrize("keys, words", [
    ({"roi": [10, 0, 8, 13]}, "source.roi: it reaches x = 17 and y = 12, but the image is 17 wide"),
    ({"roi": [0, 0, 4]}, "source.roi: give [x, y, width, height]"),
    ({"binning": 1.5}, "source.binning: give a whole number"),
    ({"binning": 14}, "source.binning: no bin fits"),
    ({"binning": 2, "exclude": 3}, "has 221 pixels, but there are 220 states"),
    ({"image": [13, 18]}, "source.image: an image of 13 rows by 18 columns"),
])
def test_a_camera_s_keys_are_checked(tmp_path, keys, words):
    np.save(tmp_path / "a.npy", FRAMES)
    assert words in refusal({**TASK, "source": {"kind": "file", "path": str(tmp_path / "a.npy"),
                                                **keys}})


def test_axes_are_not_guessed(tmp_path):
    config = {**TASK, "source": {"kind": "file", "path": str(tmp_path / "a.npy"), "binning": 2}}
    np.save(tmp_path / "a.npy", FRAMES.reshape(30, -1))
    assert "give their image: [height, width]" in refusal(config)
    np.save(tmp_path / "a.npy", FRAMES.transpose(1, 2, 0))
    assert "source.transpose" in refusal(config)


def test_an_answer_for_each_row_shows_which_way_up_an_array_is(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(1).random((120, 1500), "f4"))
    config = {"source": {"kind": "file", "path": str(tmp_path / "a.npy")},
              "task": {"kind": "file", "path": str(tmp_path / "y.npy"), "target": 0}}
    np.save(tmp_path / "y.npy", np.sin(np.arange(120)))
    assert "transpose" not in reservoird({**config, "run": {"train": 80}}).stderr
    np.save(tmp_path / "y.npy", np.sin(np.arange(1500)))
    assert "source.transpose" in refusal(config)


def test_a_fit_takes_more_pixels_than_a_simulation_has_nodes(tmp_path):
    random = np.random.default_rng(2)
    target, speckle = random.random(160), random.random((150, 160))
    frames = 200 * target[:, None, None] * speckle + 50 * random.random((160, 150, 160), "f4")
    np.savez(tmp_path / "a.npz", frames=frames.astype("u1"), y=target)
    config = {"source": {"kind": "file", "path": str(tmp_path / "a.npz"), "target": "y"}}
    assert reservoir_json("fit", write_config(tmp_path, config))["nrmse_mean"] < 0.05
