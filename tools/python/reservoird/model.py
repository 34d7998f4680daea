"""`reservoir fit` on arrays, as estimators in the manner of scikit-learn."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from .arrays import CAMERA_KEYS, Table, are_images, are_trials, far_levels, items_of, spell
from .config import Settings, Setup
from .programs import BadInput, Program, RunFailed, Workspace, warn
from .protocol import Array, Json, PathLike
from .results import describe_test

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Self = TypeVar("Self", bound="Model")

READOUT_KEYS = ("ridge", "history", "squares", "lag", "intercept", "standardise", "pool", "parts")
SOURCE_KEYS = ("offset", "symbols", *CAMERA_KEYS)


class NotAvailable(ValueError, AttributeError):
    """Of the same kinds as scikit-learn's NotFittedError, so that hasattr() works."""


def column_names(states: Any) -> list[str] | None:
    names = list(getattr(states, "columns", []))
    return names if names and all(isinstance(name, str) for name in names) else None


def describe_split(summary: Json, refitted: bool) -> str:
    frames, folds = summary["frames"], summary.get("cross_validation")
    start = frames["washout"] + frames["train"] + frames["validation"]
    if folds:
        words = f"{folds['folds']} folds of {folds['by']}, each by weights from the others"
    elif summary["test"].get("trials"):
        words = f"the last {summary['test']['trials']} trials, by weights from those before"
    elif summary["test"]["frames"]:
        words = f"rows {start} to {start + frames['test'] - 1}, by weights from the rows before"
    else:
        return "nothing: no rows were held out"
    words += "; the model's own weights are from all rows" * refitted
    for kind, name in ("trials", "trials"), ("frames", "rows"):
        if count := summary["networks"][0].get(f"unusable_{kind}"):
            return f"{words}; unusable {name} left out: {count}"
    return words


@dataclasses.dataclass(eq=False, repr=False)
class Model:
    """Each parameter is the configuration's key of that name; None leaves it out.

    Without `train`, the weights are learned from all rows, and `summary` is of a second fit that
    held some out. With a number of rows (of trials, if there are any), or a share of them such as
    0.8, the rest is the test of these very weights. With "all" there is no test.
    """

    ridge: float | str = "auto"
    history: int = 1
    squares: bool = False
    lag: int | str = 0
    washout: int = 0
    train: float | str | None = None
    folds: int | str | None = None
    intercept: bool = True
    standardise: bool = True
    offset: Any = None
    roi: Any = None
    binning: Any = None
    image: Any = None
    overrides: Settings | None = None
    progress: bool = True

    _estimator_type: ClassVar[str]
    _answer: ClassVar[str]  # the key of what is learned

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self: Self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise ValueError(f"{min(unknown)} is not among the parameters {[*self.get_params()]}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils
        return utils.Tags(
            self._estimator_type, utils.TargetTags(True, multi_output=self._answer == "target"),
            input_tags=utils.InputTags(allow_nan=True, three_d_array=True),
            **{f"{self._estimator_type}_tags":
               getattr(utils, f"{self._estimator_type.title()}Tags")()})

    def __repr__(self) -> str:
        given = ", ".join(f"{field.name}={value!r}" for field in dataclasses.fields(self)
                          if repr(value := getattr(self, field.name)) != repr(field.default))
        return f"{type(self).__name__}({given})"

    def __str__(self) -> str:
        if not hasattr(self, "summary_"):
            return repr(self)
        summary = self.summary
        cause = f": {summary['likely_cause']}" if summary.get("likely_cause") else ""
        return (f"test {describe_test(summary['test']) or 'unknown'}"
                f"{f', NO BETTER THAN CHANCE{cause}' * summary['at_chance']}\n"
                f"scored on {summary['scored_on']}")

    def _fitted(self, name: str) -> Any:
        if name not in vars(self):
            raise NotAvailable(f"this {type(self).__name__} is not fitted yet; call fit() first")
        return vars(self)[name]

    def _held_out(self) -> Array:
        if self._fitted("_held_out_") is None:
            raise NotAvailable("nothing was held out, so there is no test to show; use predict()")
        return np.asarray(self._held_out_, float)

    @property
    def summary(self) -> Json:
        """That of `reservoir fit`, with its `test` and, in words, what that was `scored_on`."""
        return dict(self._fitted("summary_"))

    @property
    def weights_file(self) -> Json:
        file = dict(self._fitted("_weights_"))
        if not np.any(self._level_):
            return file
        # Its signatures are of the shifted targets, so they cannot vouch for the given ones.
        return {**file, "intercept": (file["intercept"] + self._level_).tolist(),
                "learned_from": {**file["learned_from"], "complete": False}}

    @property
    def weights(self) -> Array:
        """[target or class, feature]"""
        return np.array(self.weights_file["weights"])

    @property
    def intercept_(self) -> Array:
        return np.array(self.weights_file["intercept"])

    def save(self, path: PathLike) -> None:
        """As a file of weights for the daemon."""
        Path(path).write_text(json.dumps(self.weights_file) + "\n")

    def _keys(self, names: tuple[str, ...]) -> Json:
        return {name: value for name in names if (value := getattr(self, name, None)) is not None}

    def _find_level(self, table: Table) -> Array:
        """Of the targets, which the program's outputs of float32 could not carry."""
        fixed = self._keys(SOURCE_KEYS).get("symbols", False) is not False or any(
            key.startswith(("source", "readouts")) for key in self.overrides or {})
        if fixed or not self.intercept or "target" not in table.columns:
            return np.zeros(1)
        return far_levels(table.columns["target"])

    def _table(self, states: Any, **more: Any) -> Table:
        return Table.of({"states": states, **more}, images=self._fitted("_images_"))

    def _setup(self, space: Workspace, table: Table, level: Array) -> Setup:
        if level.any():
            shifted = {**table.columns, "target": table.columns["target"] - level}
            table = dataclasses.replace(table, columns=shifted)
        source = {"kind": "file", "time": "none", "transpose": False,
                  **table.save(f"{space.folder}/data"), **self._keys(SOURCE_KEYS)}
        config = {"source": source, "readouts": {"main": {"rule": "ridge"}},
                  "run": {"washout": self.washout}}
        readout = {f"readouts.main.{key}": value for key, value in self._keys(READOUT_KEYS).items()}
        return Setup(space, config, {**readout, **(self.overrides or {})})

    def _learn(self, states: Any, answers: Any, **more: Any) -> Table:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if answers is None:
            raise ValueError(f"fit needs {self._answer}s, one for each row of the states")
        if self.train is not None and self.folds is not None:
            raise ValueError("train: does not go with folds, which test every row; give one")
        self._images_ = bool(self._keys(CAMERA_KEYS)) or (
            self._answer == "target" and are_images(states, answers))
        table = self._table(states, **{self._answer: answers}, **more)
        level = self._find_level(table)
        with Workspace(table.size, self.progress) as space:
            weights, outputs = space.folder / "weights.json", space.folder / "outputs.npy"
            summary = self._run_fits(self._setup(space, table, level), table,
                                     f"--output={weights}", f"--predictions={outputs}")
            summary["test"] = summary["networks"][0]["test"]
            summary["scored_on"] = describe_split(summary, self.train is None)
            self._held_out_ = np.load(outputs) if summary["test"]["frames"] else None
            self._weights_, self._level_ = json.loads(weights.read_bytes()), level
        self.summary_ = summary
        self.n_features_in_ = table.columns["states"].shape[1]
        if names := column_names(states):
            self.feature_names_in_ = np.array(names, object)
        self._fitted_as_ = dataclasses.replace(self)
        return table

    def _run_fits(self, setup: Setup, table: Table, weights: str, outputs: str) -> Json:
        def start(keys: Json, *words: str, shown: bool = True) -> Program:
            return setup.start("reservoir fit", *words, more=keys, tick=str if shown else None)

        everything = {"run.train": max(table.rows - self.washout, 1), "fit": None}
        if self.train == "all":
            return start(everything, weights).result()
        if (train := self.train) is not None:
            key, count = (("run.train", table.rows - self.washout) if table.lengths is None
                          else ("run.train_trials", len(table.lengths)))
            if isinstance(train, str):
                raise ValueError(f'train: is "{train}"; give a number, a share or "all"')
            if isinstance(train, (float, np.floating)) and 0 < train <= 1:
                train = max(round(train * count), 1)
            return start({key: train}, weights, outputs).result()
        if self.folds is not None or "group" in table.columns:
            return start({"fit.folds": self.folds or "groups"}, weights, outputs).result()
        # Labels are cross-validated, which also gives the weights from all rows.
        whole = None if "label" in table.columns else start(everything, weights, shown=False)
        scored = start({}, outputs, *[] if whole else [weights])
        try:
            summary = scored.result(quiet=bool(whole))
        except (BadInput, RunFailed) as error:  # rows that cannot be split may still be learned
            summary = (whole or start(everything, weights)).result()
            warn(f"the model is fitted, but not scored: {error}")
            return summary
        if whole:
            whole.result()
        return summary

    def _apply(self, states: Any, table: Table, washout: bool) -> tuple[Json, Array]:
        """The program's test of the weights on the table, and their outputs."""
        weights, fitted = dict(self._fitted("_weights_")), self._fitted_as_
        if (width := table.columns["states"].shape[1]) != self.n_features_in_:
            raise ValueError(f"states: has {width} columns, but the model was fitted on "
                             f"{self.n_features_in_}; a single row is [row]")
        known, names = vars(self).get("feature_names_in_"), column_names(states)
        if known is not None and names and names != list(known):
            raise ValueError("states: its columns are not those of the fit, in the same order")
        weights.pop("learned_from", None)
        with Workspace(table.size, self.progress) as space:
            setup = fitted._setup(space, table, self._level_)
            outputs = space.folder / "outputs.npy"
            (path := space.folder / "weights.json").write_text(json.dumps(weights))
            keys = {"readouts.main.weights": str(path), "readouts.main.lag": weights["lag"],
                    "run": {"train": 0, "washout": fitted.washout * washout}, "fit": None,
                    "source.symbols": False, "source.classes": weights.get("classes")}
            summary = setup.start("reservoir fit", f"--predictions={outputs}", more=keys,
                                  tick=str).result(quiet=True)
            return summary["networks"][0]["test"], np.load(outputs)


@dataclasses.dataclass(eq=False, repr=False)
class Regressor(Model):
    """Ridge regression of targets on states."""

    symbols: Any = None

    _estimator_type, _answer = "regressor", "target"

    def fit(self, X: Any, y: Any, *, trials: Any = None, groups: Any = None) -> Regressor:
        table = self._learn(X, y, trial=trials, group=groups)
        self._targets_, self._flat_ = table.columns["target"].copy(), table.flat_targets
        return self

    def _shaped(self, rows: Array) -> Array:
        return rows[:, 0] if self._flat_ else rows

    def _unshifted(self, outputs: Array) -> Array:
        unshifted: Array = outputs.astype(float) + self._level_
        return unshifted

    @property
    def coef_(self) -> Array:
        return self._shaped(self.weights.T).T

    @property
    def predictions(self) -> Array:
        """What `summary` scored, in a row for each row of the fit. The others are NaN."""
        return self._shaped(self._unshifted(self._held_out()))

    def predict(self, X: Any, *, trials: Any = None) -> Any:
        """Row n answers for target n. It is NaN if a state that it needs, by history or lag, is
        missing or lies outside the array or the trial. Trials come back as they were given."""
        table = self._table(X, trial=trials)
        table.columns["target"] = np.full((table.rows, len(self.weights)), np.nan, np.float32)
        rows = self._shaped(self._unshifted(self._apply(X, table, False)[1]))
        if table.lengths is None or trials is not None:
            return rows
        parts = np.split(rows, np.cumsum(table.lengths)[:-1])
        return np.array(parts) if getattr(X, "ndim", 0) > 2 else parts

    def score(self, X: Any, y: Any, *, trials: Any = None) -> float:
        """R^2, which is 1 - NMSE, over the rows that have a prediction and a target. Each trial
        has its washout."""
        table = self._table(X, target=y, trial=trials)
        if (count := table.columns["target"].shape[1]) != len(self.weights):
            raise ValueError(f"targets: has {count} columns, but the model was fitted on "
                             f"{len(self.weights)}")
        nmse = self._apply(X, table, table.lengths is not None)[0]["nmse"]
        return float("nan" if nmse is None else 1 - nmse)

    def plot(self) -> Figure:
        from . import plot
        outputs = self._unshifted(self._held_out())
        return plot.regression(self._targets_, outputs, self.weights, str(self))


@dataclasses.dataclass(eq=False, repr=False)
class Classifier(Model):
    """Tells the label of each trial, or without trials of each row."""

    pool: str | None = None
    parts: int | None = None

    _estimator_type, _answer = "classifier", "label"

    def fit(self, X: Any, y: Any, *, trials: Any = None, groups: Any = None) -> Classifier:
        table = self._learn(X, y, trial=trials, group=groups)
        self.classes_, self._by_trial_ = table.names["label"], table.lengths is not None
        self._order_ = [self.weights_file["classes"].index(spell(name)) for name in self.classes_]
        return self

    def _decide(self, outputs: Array) -> Array:
        decided = ~np.isnan(outputs).any(axis=1)
        labels: Array = self.classes_[np.argsort(self._order_)][outputs.argmax(axis=1)]
        return labels if decided.all() else np.where(decided, labels, np.array(None))

    @property
    def predictions(self) -> Array:
        """The decisions that `summary` scored, one for each trial or row. The others are None."""
        return self._decide(self._held_out())

    def _outputs(self, states: Any, trials: Any) -> Array:
        table = self._table(states, trial=trials)
        if (table.lengths is not None) != self._fitted("_by_trial_"):
            raise ValueError("states: the model tells the labels of " + (
                "trials; give a list of them, such as [trial]" if self._by_trial_
                else "rows, not of trials"))
        table.columns["label"] = np.full((table.rows, 1), np.nan)  # a source must name one
        return self._apply(states, table, table.lengths is not None)[1]

    def decision_function(self, X: Any, *, trials: Any = None) -> Array:
        """A column for each of `classes_`; of two, only by how much the second leads."""
        outputs = self._outputs(X, trials)[:, self._order_].astype(float)
        return np.diff(outputs)[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: Any, *, trials: Any = None) -> Array:
        """A label for each trial or row; None for one that has no usable state."""
        return self._decide(self._outputs(X, trials))

    def score(self, X: Any, y: Any, *, trials: Any = None) -> float:
        """The share of right decisions. One that could not be made is wrong."""
        table = self._table(X, label=y, trial=trials)
        labels = table.names["label"][table.columns["label"][:, 0]]
        if table.lengths is not None:
            labels = labels[np.cumsum(table.lengths) - 1]
        return float(np.mean(self.predict(X, trials=trials).astype(object) == labels))

    def plot(self) -> Figure:
        from . import plot
        self._held_out()
        summary = self.summary
        return plot.confusion(summary["test"]["confusion"], summary["classes"], str(self)).figure


def are_labels(targets: Any, by_trial: int) -> bool:
    """Words are; and so is a whole number for each trial, which a regression could not take."""
    items = items_of(targets)
    if any(isinstance(item, (str, bytes)) for first in items[:1] for item in np.ravel(first)[:1]):
        return True
    return (len(items) == by_trial
            and all(isinstance(item, (int, np.integer, np.bool_)) for item in items))


def fit(states: Any, targets: Any = None, *, labels: Any = None, trials: Any = None,
        groups: Any = None, **parameters: Any) -> Regressor | Classifier:
    """Fits a Regressor to `targets`, or a Classifier to `labels`, with these parameters.

    `states` has a row for each time step. Trials are a list of such arrays, an array of three axes,
    or runs of equal values in `trials`. Words count as labels, and so does an integer a trial.
    The last two axes are an image if each has a target, or with `roi`, `binning` or `image`.
    """
    if (targets is None) == (labels is None):
        raise TypeError("fit needs either targets or labels")
    camera = any(parameters.get(key) is not None for key in CAMERA_KEYS)
    by_trial = len(items_of(states)) if are_trials(states, camera) else -1
    if labels is None and not are_labels(targets, by_trial):
        return Regressor(**parameters).fit(states, targets, trials=trials, groups=groups)
    return Classifier(**parameters).fit(states, labels if targets is None else targets,
                                        trials=trials, groups=groups)
