"""Which values each vehicle of a sweep has. They are worked out from its index, never stored."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

import equinox as eqx
import jax
import numpy as np
from jaxtyping import ArrayLike

from jaxveh.batch.chunks import is_frame, length
from jaxveh.batch.sampling import AbstractDistribution, random_shares, sobol_shares
from jaxveh.batch.variants import Variant, variants_of
from jaxveh.doubts import Doubt
from jaxveh.errors import InputError, check_names, located, unknown, warn
from jaxveh.kinds import require
from jaxveh.params import Entry, among, check, entries, fitted_to, matching, replace
from jaxveh.solve.scenario import Scenario, doubts_about
from jaxveh.tires.base import caveats_of

DEFAULT_COUNT = 1024
MAX_VEHICLES = 100_000_000
MAX_SCENARIOS = 1000  # Combinations of whole parts.
SAMPLERS = ("random", "sobol")
BLOCK = 65_536  # Vehicles whose values are in memory at once.
ROWS_BUILT = 16  # Extreme vehicles that are built whole, to meet checks across parameters.

Columns = dict[str, np.ndarray]


@runtime_checkable
class Cases(Protocol):
    """A DataFrame, or a dictionary of columns."""

    def keys(self) -> Iterable[str]: ...

    def __getitem__(self, name: str, /) -> ArrayLike | list[float]: ...


# A distribution; a list of numbers, parts or settings; parts by label; or a part's parameters.
Choices: TypeAlias = AbstractDistribution | Iterable[object] | Cases


class Design:
    """Every combination of the lists and tables in turn, each with its own random draws.

    Attributes:
        parts: For each name that takes whole parts or settings, the options by label.
        tables: Columns whose rows go together. A list of numbers is a table of one column.
        random: The distribution of each name that is drawn.
    """

    count: int
    seed: int
    sampler: str
    scenarios: int  # Combinations of the parts.
    combinations: int  # Of the parts and the tables' rows.
    variants: list[Variant]
    factors: list[str]  # The columns that vary apart from one another.
    units: dict[str, str]  # Of each numeric parameter.
    caveats: list[str]

    def __init__(
        self,
        scenario: Scenario,
        vary: Mapping[str, Choices],
        cases: Cases | None = None,
        count: int | None = None,
        seed: int = 0,
        sampler: str = "random",
    ) -> None:
        require("scenario", scenario, Scenario)
        check_names("vary", vary, '{"mass": [1400.0, 1600.0]}')
        if sampler not in SAMPLERS:
            raise unknown("sampler", sampler, SAMPLERS)
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**63):
            raise InputError(f"seed must be a whole number from 0 to 2^63, not {seed!r}")
        self.seed, self.sampler = int(seed), sampler
        self.parts: dict[str, dict[str, object]] = {}
        self.tables: list[Columns] = [] if cases is None else [_columns(cases)]
        self.random: dict[str, AbstractDistribution] = {}
        self._row_labels: dict[str, int] = {}  # A name that takes rows, and which table has them.
        self.factors = [*(self.tables[0] if self.tables else ()), *vary]
        for name, given in vary.items():
            with located(name):
                self._add(scenario, name, given)
        if not self.factors:
            raise InputError("nothing varies; give `vary` or `cases`")

        scenarios = self._scenarios = self._with_parts(scenario)
        self.scenarios, self.caveats = len(scenarios), caveats_of(scenarios)
        self.variants = variants_of(scenarios)
        self.combinations = self.scenarios * math.prod(map(length, self.tables))
        self.count = self._count(count)
        names = [*(name for table in self.tables for name in table), *self.random]
        for variant in self.variants:
            self.units = numeric_units(variant.first, names)

    def _add(self, scenario: Scenario, name: str, given: Choices) -> None:
        if isinstance(given, AbstractDistribution):
            self.random[name] = given
        elif isinstance(given, Mapping) and any(isinstance(x, eqx.Module) for x in given.values()):
            self.parts[name] = {str(label): part for label, part in given.items()}
        elif isinstance(given, Mapping) or is_frame(given):
            self._row_labels[name] = len(self.tables)
            self.tables.append({f"{name}.{key}": row for key, row in _columns(given).items()})
        elif isinstance(given, tuple) or np.isscalar(given) or not np.iterable(given):
            # A tuple is refused because (low, high) would silently be taken as two values.
            raise InputError(
                f"give a list of values, or a distribution such as Uniform, not {given!r}"
            )
        elif _takes_numbers(scenario, name, given := _converted(scenario, name, list(given))):
            self.tables.append(_columns({name: given}))
        else:
            options = [each.item() if isinstance(each, np.generic) else each for each in given]
            labels = [  # An array's text may leave out what tells it from another.
                f"{type(each).__name__} {index}"
                if isinstance(each, eqx.Module | np.ndarray | jax.Array)
                else str(each)
                for index, each in enumerate(options)
            ]
            self.parts[name] = dict(zip(labels, options, strict=True))

    def _with_parts(self, scenario: Scenario) -> list[Scenario]:
        if not 0 < (count := math.prod(map(len, self.parts.values()))) <= MAX_SCENARIOS:
            raise InputError(
                f"{' and '.join(self.parts)}: {count:,} choices of parts; give 1 to {MAX_SCENARIOS}"
            )
        _check_apart({name: matching(scenario, name) for name in self.parts})
        choices = itertools.product(*(options.values() for options in self.parts.values()))
        return [replace(scenario, dict(zip(self.parts, each, strict=True))) for each in choices]

    def _count(self, count: int | None) -> int:
        listed = self.combinations
        if count is None:
            count = listed * math.ceil(DEFAULT_COUNT / listed) if self.random else listed
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_VEHICLES):
            raise InputError(f"a sweep has 1 to {MAX_VEHICLES:,} vehicles, not {count!r}")
        if count > listed and not self.random:
            raise InputError(
                f"count is {count:,}, but there are only {listed:,} combinations and nothing is "
                "random; leave the count out"
            )
        if count < listed:
            message = f"only the first {count:,} of {listed:,} combinations run; raise the count"
            warn(message)
        return int(count)

    def scenario_of(self, indices: range) -> np.ndarray:
        """Which combination of parts each vehicle has. It changes with every vehicle."""
        return np.arange(indices.start, indices.stop) % self.scenarios

    def _rows(self, indices: range) -> list[np.ndarray]:
        rest, rows = np.arange(indices.start, indices.stop) // self.scenarios, []
        for table in reversed(self.tables):
            rest, row = np.divmod(rest, len(next(iter(table.values()))))
            rows.append(row)
        return rows[::-1]

    def values(self, indices: range) -> Columns:
        """The numeric parameters of these vehicles."""
        values: Columns = {}
        for table, rows in zip(self.tables, self._rows(indices), strict=True):
            values |= {name: column[rows] for name, column in table.items()}
        for axis, (name, distribution) in enumerate(self.random.items()):
            if self.sampler == "sobol":
                shares = sobol_shares(name, axis, indices, self.seed, self.combinations)
            else:
                shares = random_shares(name, indices, self.seed)
            values[name] = distribution.quantile(shares)
        return values

    def labels(self, indices: range) -> Columns:
        """The label of each vehicle's parts, and the number of its row in each part's table."""
        rows, rest, labels = self._rows(indices), self.scenario_of(indices), {}
        for name, options in reversed(self.parts.items()):
            rest, chosen = np.divmod(rest, len(options))
            labels[name] = np.array(list(options), object)[chosen]
        labels |= {name: rows[table] for name, table in self._row_labels.items()}
        return {name: labels[name] for name in self.factors if name in labels}

    @functools.cached_property
    def _extremes(self) -> dict[tuple[str, int], tuple[float, int]]:
        """Each column's least value times each sign, and a vehicle that has it."""
        extremes: dict[tuple[str, int], tuple[float, int]] = {}
        for indices in pieces([range(self.count)], BLOCK):
            for (name, column), sign in itertools.product(self.values(indices).items(), (1, -1)):
                row = int(np.argmin(sign * column))
                found = (sign * column[row], indices[row])
                extremes[name, sign] = min(found, extremes.get((name, sign), found))
        return extremes

    def _with_values(self, scenario: Scenario, index: int) -> Scenario:
        values = self.values(range(index, index + 1))
        with located(f"vehicle {index}"):
            return replace(scenario, {name: column[0] for name, column in values.items()})

    def check_ranges(self) -> None:
        """Refuse a value outside its parameter's range, which cannot be done inside the batch."""
        for variant in self.variants:
            for (name, sign), (value, index) in self._extremes.items():
                cure = "; narrow its `low` and `high`" if name in self.random else ""
                for entry in matching(variant.first, name).values():
                    try:
                        if entry.field:
                            check(entry.field, np.array(sign * value))
                    except InputError as error:
                        raise InputError(f"{name}, for vehicle {index}: {error}{cure}") from None
            for index in sorted({index for _, index in self._extremes.values()})[:ROWS_BUILT]:
                self._with_values(variant.first, index)

    def doubts(self) -> list[Doubt]:
        """For each name that is not plausible in some vehicle, the doubt about one of them.

        It judges a vehicle with each part, and those with the ends of each column that has a range.
        """
        indices, stride = {0}, 1
        for options in reversed(self.parts.values()):
            indices.update(range(0, min(stride * len(options), self.count), stride))
            stride *= len(options)
        known = [entries(variant.first) for variant in self.variants]
        for (name, _), (_, index) in self._extremes.items():
            full = self._scenarios[0].full_name(name)
            if any(_may_be_doubted(e) for each in known for e in among(each, full).values()):
                indices.add(index)
        found: dict[str, dict[int, Doubt]] = {}
        for index in sorted(indices):
            scenario = self._with_values(self._scenarios[index % self.scenarios], index)
            for each in doubts_about(scenario):
                found.setdefault(each.name, {})[index] = each
        doubts = []
        for by_vehicle in found.values():
            if len(by_vehicle) == len(indices):
                doubts.append(by_vehicle[0])
            # A column that runs down to zero, as a bar's rate may, passes through tiny values.
            elif odd := [(i, each) for i, each in by_vehicle.items() if not each.near_zero]:
                index, each = odd[0]
                doubts.append(each._replace(text=f"of vehicle {index} {each.text}"))
        return doubts


def pieces(ranges: list[range], size: int) -> Iterator[range]:
    """The ranges, cut so that none is longer than `size`."""
    return (whole[at : at + size] for whole in ranges for at in range(0, len(whole), size))


def _may_be_doubted(entry: Entry) -> bool:
    """False for a number that is known to have no plausible range, as a tire's coefficients are."""
    return bool(not entry.field or entry.unit or entry.field.metadata["plausible"])


def _is_number(entry: Entry) -> bool:
    if entry.field:
        return entry.field.metadata.get("shape", ...) in ((), None) and not (
            eqx.is_array(entry.value) and entry.value.ndim
        )
    return eqx.is_inexact_array(entry.value) and entry.value.ndim == 0


def _converted(scenario: Scenario, name: str, given: list) -> list:
    """A list of values, with any such as `"35 N/mm"` in the unit of the parameter named."""
    if not any(isinstance(each, str) for each in given):
        return given
    entry = next(iter(matching(scenario, name).values()))
    return [fitted_to(entry, each) for each in given]


def _takes_numbers(scenario: Scenario, name: str, given: list) -> bool:
    if not all(np.ndim(each) == 0 and np.asarray(each).dtype.kind in "iuf" for each in given):
        return False
    try:
        return all(map(_is_number, matching(scenario, name).values()))
    except InputError:  # It may be a parameter of a part that the sweep puts in.
        return True


def numeric_units(scenario: Scenario, names: list[str]) -> dict[str, str]:
    """The unit of each name, which must pick single numbers that no other name picks."""
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice; keep one")
    picked = {name: matching(scenario, name) for name in names}
    _check_apart(picked)
    for name, found in picked.items():
        if not all(map(_is_number, found.values())):
            raise InputError(
                f"{name} is not a single number that can change within a batch; name a parameter "
                "or an item inside it, or give a list of its values in `vary`"
            )
    return {name: next(iter(found.values())).unit for name, found in picked.items()}


def _check_apart(picked: Mapping[str, Mapping[str, Entry]]) -> None:
    owners: dict[str, str] = {}
    for pattern, found in picked.items():
        for name in found:
            if owners.setdefault(name, pattern) != pattern:
                raise InputError(f"{owners[name]} and {pattern} both set {name}; keep one")


def _columns(table: object) -> Columns:
    if not isinstance(table, Cases):
        raise InputError(
            f"give a DataFrame or a dictionary of columns, not a {type(table).__name__}; "
            "for a file, `read_study` takes `cases=`"
        )
    columns = {}
    for name, values in dict(table).items():
        try:
            columns[str(name)] = column = np.array(values, float)
        except (TypeError, ValueError):
            raise InputError(f"the column {name!r} must hold numbers") from None
        if column.ndim != 1 or not np.isfinite(column).all():
            raise InputError(f"the column {name!r} must hold one finite number in each row")
    length(columns)
    return columns
