"""The variables of the default search, and the candidate that their values stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from bdx.nets.adapter import Adapter
from bdx.pipeline import changes, views
from bdx.pipeline.front_ends import Unchanged
from bdx.pipeline.views import Views
from bdx.swarm.variables import Choice, Log, Real, Values, Variable, Whole, values_at
from bdx.training import padding
from bdx.training.padding import Family, Member
from bdx.tuning.final import untuned_member
from bdx.tuning.fit.candidates import TREE_LEAVES, TREE_ROUNDS, Candidate, Source
from bdx.tuning.fit.config import FitConfig
from bdx.tuning.fit.mixing import MIXTURES

SPECTRUM = "spectrum"  # the weight of whichever spectrum `resolution` names
_WEIGHTS = (0.15, 1.0)  # of a view that is used
# The share of its axis that leaves a view, or a kind of copy, out.
_VIEW_OFF = 0.35
_SPECTRUM_OFF = 0.15
_COPIES_OFF = 0.5
_STACK = 6  # small networks in one `vmap` on a core


@dataclass(frozen=True)
class FitSpace:
    """What a search on one data set can try.

    Attributes:
        config: The search's settings.
        classes: How many labels there are.
        channels: How many channels there are.
        views: The front end of all views that may be used, or None if the windows are too short.
        view_counts: The windows that the views may have, each with how many a class gets.
        sample_counts: The same for the one window that a method's own front end has, if it may.
        has_one_condition: Whether the recordings show no change of condition.
    """

    config: FitConfig
    classes: int
    channels: int
    views: Views | None
    view_counts: Mapping[int, int]
    sample_counts: Mapping[int, int]
    has_one_condition: bool

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The variables by name, in the order of the cube's axes."""
        choices = self.config.choices
        variables: dict[str, Variable] = {}
        if self.config.is_kept_to_method:
            offered = {"views": self.view_counts, "samples": self.sample_counts}
            variables["front_end"] = Choice([name for name in choices.front_ends if offered[name]])
        else:
            variables["network"] = Choice(choices.networks)
        if self.views:
            variables |= self._view_variables(self.views)
        for kind in changes.KINDS:
            low, high = vars(choices)[f"{kind}_copies"]
            if self.has_one_condition:  # Only the copies can then teach what may change.
                low = max(low, high / 2)
            variables[f"{kind}_copies"] = Real(low, high, off=0 if low else _COPIES_OFF)
        ranges = self.config.space.build()
        variables |= {name: Whole(*ends) for name, ends in ranges.widths.items()}
        variables["learning_rate"] = Log(*ranges.learning_rate)
        variables["weight_decay"] = Log(*choices.weight_decay)
        variables["dropout"] = Real(*choices.dropout)
        allows_trees = self.config.space.allows_trees(self.config.options)
        variables["head"] = Choice(choices.heads if allows_trees else ["softmax"])
        if not self.config.is_kept_to_method:
            variables["shrinkage"] = Log(*choices.shrinkage)
        return variables

    def in_effect(self, values: Values) -> Values:
        """Return the values as a candidate uses them. One that plays no part in it is None."""
        values = dict(values)
        weights = self._weight_names()
        network = values.get("network")
        idle: list[str] = []
        if values.get("front_end") == "samples":
            idle += [*weights, "resolution"]
            [values["window"]] = self.sample_counts
        elif not any(values[name] for name in weights):
            values[weights[0]] = 1.0
        if network in ("linear", "discriminant"):
            idle += ["width", "head"]
        if network == "discriminant":
            idle += ["learning_rate", "weight_decay", "dropout"]
        else:
            idle += ["shrinkage"]
        values |= {name: None for name in idle if name in values}

        # Under a limit on its size, a small network gives up its faintest views.
        used = sorted((name for name in weights if values[name]), key=lambda name: -values[name])
        while network and len(used) > 1 and self.parameters(values) > self.config.parameter_limit:
            values[used.pop()] = 0.0
        if "resolution" in values and not values[SPECTRUM]:
            values["resolution"] = None
        return {name: values[name] for name in self.variables}

    def untuned_values(self, name: str, *, window: int) -> Values:
        """Return as much of the method's default as the variables can say, under its `name`."""
        values: Values = dict.fromkeys(self.variables)
        values[next(iter(values))] = name
        if "window" in values:
            values["window"] = window
        if self.config.is_kept_to_method:
            untuned = untuned_member(self.config, classes=self.classes)
            values |= {**untuned.widths, "learning_rate": untuned.learning_rate}
        return values

    def candidate(self, values: Values) -> Candidate:
        """Return the candidate for values that are `in_effect`."""
        reads_views = values.get("front_end") != "samples"
        counts = self.view_counts if reads_views else self.sample_counts
        kinds = [kind for kind in changes.KINDS if vars(self.config.choices)[f"{kind}_copies"][1]]
        source = Source(
            front_end=self.views if self.views and reads_views else Unchanged(),
            counts=tuple(counts.items()),
            kinds=tuple(kinds),
            mixes_channels=self.channels > MIXTURES and not self.config.is_kept_to_method,
        )
        member = Member(
            learning_rate=values["learning_rate"] or 0.0,
            widths=self._widths(values),
            weight_decay=values["weight_decay"],
            constants={"dropout": np.float32(values["dropout"] or 0)},
        )
        return Candidate(
            source=source,
            window=values["window"] if reads_views else next(iter(counts)),
            family=self._families.get(values.get("network") or values["front_end"]),
            member=member,
            view_weights=self._view_weights(values),
            copies={kind: values[f"{kind}_copies"] for kind in kinds},
            shrinkage=values.get("shrinkage") or 1.0,
            has_trees=values["head"] == "trees",
        )

    def parameters(self, values: Values) -> int:
        """Return the most numbers that the trained candidate can hold."""
        trees = TREE_ROUNDS * self.classes * (3 * TREE_LEAVES - 2)
        head = trees if values["head"] == "trees" else 0
        if self.config.is_kept_to_method:
            candidate = self.candidate(values)
            assert candidate.family is not None
            shape: tuple[int, ...] = (candidate.window, self.channels)
            if self.views and candidate.view_weights:
                shape = self.views.columns(self.channels).shape
            network = candidate.family.narrow(candidate.member)
            return padding.count(candidate.family.shapes(network, shape)) + head
        assert self.views is not None
        used = np.isin(self.views.columns(self.channels), list(self._view_weights(values)))
        sizes = [int(used.sum()), *self._widths(values).values(), self.classes]
        layers = pairwise(sizes)
        return sum((inputs + 1) * outputs for inputs, outputs in layers) + head

    def fewest_parameters(self) -> int:
        """Return the size of the smallest candidate: the narrowest, on a single view."""
        kind, choice = next(iter(self.variables.items()))
        assert isinstance(choice, Choice)
        weights = self._weight_names()
        lowest = values_at(self.variables, [0.0] * len(self.variables))
        lowest |= dict.fromkeys(weights, 0.0)
        if "softmax" in self.config.choices.heads:
            lowest["head"] = "softmax"
        # A method's network reads all views, whatever their weights.
        single_views = [{}] if self.config.is_kept_to_method else [{name: 1.0} for name in weights]
        return min(
            self.parameters(self.in_effect(lowest | {kind: option} | view))
            for option in choice.options
            for view in single_views
        )

    def _view_variables(self, front_end: Views) -> dict[str, Variable]:
        variables: dict[str, Variable] = {"window": Choice(list(self.view_counts))}
        if spectra := [name for name in front_end.names if name in views.SPECTRA]:
            variables["resolution"] = Choice(spectra)
        for name in self._weight_names():
            variables[name] = Real(*_WEIGHTS, off=_SPECTRUM_OFF if name == SPECTRUM else _VIEW_OFF)
        return variables

    def _weight_names(self) -> list[str]:
        names = self.views.names if self.views else ()
        return list(dict.fromkeys(SPECTRUM if name in views.SPECTRA else name for name in names))

    def _view_weights(self, values: Values) -> dict[str, float]:
        weights = {}
        for name in self._weight_names():
            if values[name]:
                weights[values["resolution"] if name == SPECTRUM else name] = values[name]
        return weights

    def _widths(self, values: Values) -> dict[str, int]:
        return {name: values[name] for name in self.config.space.build().widths if values[name]}

    @cached_property
    def _families(self) -> dict[str, Family]:
        """The networks for each value of `network`, or of `front_end`."""
        ranges = self.config.space
        family = ranges.family(self.classes, self.config.options)
        network = family.widest
        adapted = replace(family, inner="network")
        if not self.config.is_kept_to_method:
            linear = Adapter(network.clone(is_linear=True))
            return {
                "perceptron": replace(adapted, widest=Adapter(network), stack=_STACK),
                "linear": replace(adapted, widest=linear, stack=_STACK),
            }
        # Few candidates are trained, so a program for each width would cost more than it saves.
        steps = {name: 1 if step == 1 else 2 * step for name, step in family.width_steps.items()}
        adapted = replace(adapted, width_steps=steps)
        on_views = Adapter(network, grid=ranges.VIEW_GRID or ())
        return {
            "views": replace(adapted, widest=on_views, front_end=Unchanged()),
            "samples": replace(adapted, widest=Adapter(network, scales=False)),
        }
