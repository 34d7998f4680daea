"""Turns recordings named DIGIT_SPEAKER_TAKE.wav into a file for config/digits.yaml.

    python3 wav_to_npz.py FOLDER digits.npz

Each row is 32 ms of sound, every 16 ms, as 16 mel bands in dB. The utterances are shuffled, so
that the last ones can be the test.
"""
import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt
from scipy.io import wavfile
from scipy.signal import stft

BANDS, LOWEST_HZ, HIGHEST_HZ, RANGE_DB = 16, 100, 3900, 60


def bands_of(path: Path) -> npt.NDArray[np.uint8]:
    rate, samples = wavfile.read(path)
    sound = samples.reshape(len(samples), -1).mean(axis=1)
    hertz, _, spectra = stft(sound - sound.mean(), rate, nperseg=round(0.032 * rate))
    mel = np.log1p(hertz / 700)
    edges = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), BANDS + 2)
    filters = np.array([np.interp(mel, edges[i:i + 3], [0, 1, 0]) for i in range(BANDS)])
    level = 10 * np.log10(filters @ abs(spectra) ** 2 + 1e-30).T
    return np.array(np.maximum(level - level.max() + RANGE_DB, 0).round(), np.uint8)


paths = sorted(Path(sys.argv[1]).glob("*_*.wav"))
if not paths:
    sys.exit(f"{sys.argv[1]} has no recordings named like 7_ann_0.wav")
paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))]
bands = [bands_of(path) for path in paths]
rows = [len(utterance) for utterance in bands]
np.savez_compressed(sys.argv[2], bands=np.concatenate(bands),
                    utterance=np.repeat(np.arange(len(paths)), rows),
                    digit=np.repeat([path.stem.split("_")[0] for path in paths], rows),
                    speaker=np.repeat([path.stem.split("_")[1] for path in paths], rows))
