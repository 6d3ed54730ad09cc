"""Repeats a tape in float64: as it is for the true values, and with noise for the model kernel."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import Any

import torch

from .._tensors import holds_floats
from .tanh_forms import FORMS, has_tanh_form
from .tape import Place, Step, Tape, Unrecordable, arguments_by_name, facts_of

#: The unit roundoff of float32, and the least noise that a step gets.
UNIT = 2.0**-24
LEAST_NOISE = 2.0**-16
TF32_NOISE = 2.0**-11
#: What PTX promises of tanh.approx.f32.
TANH_NOISE = 2.0**-11
#: The last place that a matrix unit keeps of 8-bit products, and how many a careful kernel adds there.
FP8_SUM_NOISE = 2.0**-13
FP8_PROMOTION_TERMS = 128

#: The ops whose results are cells of their operands, or their like, and so get no noise.
EXACT_OPS = {
    "clone", "cat", "stack", "index", "index_select", "gather", "flip", "roll", "repeat", "constant_pad_nd",
    "tril", "triu", "embedding", "fill", "zero", "zeros", "zeros_like", "new_zeros", "ones", "ones_like",
    "new_ones", "select_backward", "slice_backward", "slice_scatter", "select_scatter", "masked_fill",
    "where", "neg", "abs", "relu", "threshold_backward", "max", "min", "amax", "amin", "maximum", "minimum",
    "sign", "sgn", "floor", "ceil", "round", "trunc", "max_pool2d_with_indices", "max_pool3d_with_indices",
    "sort", "topk", "lift_fresh_copy",
}  # fmt: skip
#: The ops that give uninitialised memory.
EMPTY_OPS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
#: For each matrix product, the places of its factors among its arguments.
FACTORS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "convolution"), (0, 1)),
    **dict.fromkeys(("addmm", "baddbmm", "addbmm", "addmv"), (1, 2)),
    "convolution_backward": (0, 1, 2),
}
#: The functions that right kernels work out to an absolute error, as in log(1 + exp(x)) or 1 + erf(x).
ABSOLUTE_OPS = {
    "gelu", "gelu_backward", "erf", "erfc", "tanh", "log", "log1p", "expm1", "sin", "cos", "softplus", "mish",
    "mish_backward", "elu", "log_sigmoid_forward", "_log_softmax", "logsumexp",
}  # fmt: skip
#: The ops that are a whole LSTM or GRU cell, or a layer of them, with sigmoids and tanhs inside.
GATED_OPS = {
    "mkldnn_rnn_layer", "mkldnn_rnn_layer_backward", "_cudnn_rnn", "_cudnn_rnn_backward",
    "_thnn_fused_lstm_cell", "_thnn_fused_gru_cell",
}  # fmt: skip
#: The gradients that take a mean off the upstream gradient.
NORM_GRADIENTS = {"native_batch_norm_backward", "native_layer_norm_backward", "native_group_norm_backward"}


def noise_of(dtype: Any) -> float:
    """Half an ulp, as a share of the value."""
    return max(float(torch.finfo(dtype).eps) / 2, LEAST_NOISE)


def wide_type(dtype: Any) -> Any:
    return torch.complex128 if dtype.is_complex else torch.float64 if holds_floats(dtype) else dtype


def is_inexact(place: Any) -> bool:
    return isinstance(place, Place) and (holds_floats(place.dtype) or place.dtype.is_complex)


def places_in(value: Any) -> Iterator[Place]:
    if isinstance(value, Place):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from places_in(item)


def places_of(step: Step) -> list[Place]:
    return list(places_in([step.args, list(step.kwargs.values()), step.results]))


def terms_in(step: Step, result: Place) -> float:
    """About how many terms each cell of the result adds up."""
    name = facts_of(step.op).name
    cells = max(math.prod(result.shape), 1)
    if name in FACTORS:
        # The three matrices of a product hold each of its sides twice.
        first, second = (math.prod(step.args[place].shape) for place in FACTORS[name][:2])
        return math.sqrt(first * second / cells)
    first_operand = next(places_in(step.args), result)
    if "softmax" in name or "norm" in name or name == "cumsum":
        return max(first_operand.shape, default=1)
    return max(math.prod(first_operand.shape) / cells, 1)


def may_be_flushed(factor: Place, working: Any) -> bool:
    """Whether a matrix unit could get that factor in float16."""
    return torch.float16 in (factor.dtype, working)


def fp8_products(tape: Tape) -> set[int]:
    """The ids of the steps that are matrix products of 8-bit floats, which may have been scaled."""
    coded: set[int] = set()
    found = set()

    def is_coded(place: Place) -> bool:
        dtype = place.dtype
        return place.storage in coded or (holds_floats(dtype) and dtype.itemsize == 1 and dtype.is_signed)

    for step in tape.steps:
        factors = [step.args[place] for place in FACTORS.get(facts_of(step.op).name, ())]
        if factors and all(map(is_coded, factors)):
            found.add(id(step))
        if not factors and any(map(is_coded, places_in(step.args))):
            coded.update(place.storage for place in places_in(step.results))
    return found


def op_freedoms(tape: Tape, working: Any) -> list[str]:
    """See the member of that name in oracle/recording.hpp."""
    factors = [step.args[place] for step in tape.steps for place in FACTORS.get(facts_of(step.op).name, ())]
    acts = {
        "tf32": working == torch.float32 and any(factor.dtype == working for factor in factors),
        "half-flush": any(may_be_flushed(factor, working) for factor in factors),
        "fp8-sums": bool(fp8_products(tape)),
        "approx-tanh": any(has_tanh_form(step) or facts_of(step.op).name in GATED_OPS for step in tape.steps),
    }
    return [name for name in acts if acts[name]]


class Noise:
    """The noise of one run of the model kernel."""

    def __init__(self, run: int, working: Any, allowed: Collection[str]) -> None:
        self.run = run
        self.allowed = allowed
        self.working_type = working
        self.working = max(noise_of(working), TF32_NOISE if "tf32" in allowed else 0)
        #: Equal values round alike, so their errors may add up. Every second run shows that.
        self.follows_values = run % 2 == 1
        self.generator = torch.Generator().manual_seed(run)
        #: The drift of the longest matrix product so far, as a share of its value.
        self.drift = 0.0

    def signs_for(self, cells: Any) -> Any:
        if self.follows_values:
            salt = 2 * int(torch.randint(2**30, (), generator=self.generator)) + 1
            bits = cells.abs().float().view(torch.int32).long().mul_(salt).bitwise_right_shift_(29)
        else:
            bits = torch.empty(cells.shape, dtype=torch.int8).random_(generator=self.generator)
        return bits.bitwise_and_(1).to(cells.device, torch.float64).mul_(2).sub_(1)

    def factors_for(self, cells: Any, size: float, bias: float = 0) -> Any:
        return self.signs_for(cells).mul_(size).add_(1 - bias)

    def tanh_factors(self, cells: Any) -> Any:
        """Its error is that of a table, not of a rounding. So in every second run all cells get one sign."""
        return 1 + TANH_NOISE * (self.signs_for(cells) if self.run % 2 == 0 else self.run % 4 - 2)

    def tanh(self, cells: Any) -> Any:
        return cells.tanh() * self.tanh_factors(cells)

    def on_operand(self, place: Place, cells: Any) -> Any:
        # The first run loses nothing, so that a kernel which flushes little is not cleared by a blunt one.
        if "half-flush" in self.allowed and self.run % 2 == 1 and may_be_flushed(place, self.working_type):
            cells = cells.masked_fill(cells.abs() < torch.finfo(torch.float16).smallest_normal, 0)
        # A matrix unit cuts a float32 to tf32, which is always toward zero.
        return cells * self.factors_for(cells, self.working, TF32_NOISE if "tf32" in self.allowed else 0)

    def add_to_attention_gradient(self, cells: Any, grad: Any, shares: Any, dim: int) -> None:
        """Flash attention takes each row's sum of grad * shares from its result, a rounded product."""
        level = (grad * shares).abs().sum(dim, keepdim=True)
        cells.add_(shares * level * self.signs_for(level), alpha=max(self.working, self.drift))

    def add_to_norm_gradient(self, cells: Any, op: Any, grad: Any, *others: Any) -> None:
        """The cells add up to 0 for any `grad`, but a kernel rounds the mean that it takes off."""
        # With random signs little cancels, so these have the size of the terms.
        signs = torch.empty(grad.shape).random_(2, generator=self.generator).mul_(2).sub_(1)
        terms = op(grad * signs.to(grad.device), *others)[0].abs().copysign(grad)
        cells.add_(terms, alpha=self.working if "half-steps" in self.allowed else LEAST_NOISE)

    def add_to_fp8_product(self, terms: float, cells: Any) -> None:
        """The unit cuts each term toward zero, by a share of its accumulator."""
        run = terms if "fp8-sums" in self.allowed else min(terms, FP8_PROMOTION_TERMS)
        typical = cells.nan_to_num(0, 0, 0).square().mean().sqrt()
        cells.mul_(1 - min(run / 2 * FP8_SUM_NOISE, 1))
        cells.add_(self.signs_for(cells) * (math.sqrt(run) * FP8_SUM_NOISE * typical))

    def add_to_result(self, step: Step, place: Place, cells: Any) -> None:
        name = facts_of(step.op).name
        size = noise_of(place.dtype)
        if name in ("_to_copy", "copy"):
            source = step.args[0 if name == "_to_copy" else 1]
            if is_inexact(source) and noise_of(source.dtype) >= size:
                return
        elif name in EXACT_OPS or name in EMPTY_OPS:
            return
        if "half-steps" in self.allowed:
            size = max(size, self.working)
        terms = terms_in(step, place)
        # A plain float32 loop is biased on a long sum, since small terms are rounded away.
        drift = terms * UNIT / 16
        size = max(size, drift)
        if name in FACTORS:
            self.drift = max(self.drift, drift)
        bias = terms * UNIT / 2 if name in FACTORS and "truncate" in self.allowed else 0
        cells.mul_(self.factors_for(cells, size, bias))
        if "half-sums" in self.allowed and terms > 1:
            typical = cells.nan_to_num(0, 0, 0).abs().square().mean().sqrt()
            cells.add_(self.signs_for(cells) * (self.working * math.sqrt(terms) * typical))
        if name in GATED_OPS and "approx-tanh" in self.allowed:
            # A result is made of two tanhs and of gates, which together err about as much as a third.
            cells.mul_(self.tanh_factors(cells) ** 3)
        if name in ABSOLUTE_OPS:
            cells.add_(self.signs_for(cells), alpha=2.0**-20 if "approx-math" in self.allowed else 2.0**-21)


def repeated_selection(step: Step, args: list[Any]) -> Any:
    """It keeps the reference's own indices. What depends on an open choice of those is not judged."""
    name, chosen = facts_of(step.op).name, step.chosen.clone()
    if name.startswith("arg"):
        return chosen
    if name in ("max", "min"):
        return step.op(*args, **step.kwargs)[0], chosen
    places = chosen if step.values_at is None else step.values_at.to(chosen.device)
    return args[0].gather(arguments_by_name(step.op, args, step.kwargs)["dim"], places), chosen


class Replay:
    """Holds a *shadow* of each storage: its cells, with floats widened to float64."""

    def __init__(self, tape: Tape, noise: Noise | None) -> None:
        self.tape = tape
        self.noise = noise
        self.shadows: dict[int, Any] = {}
        #: The type of the cells that each shadow stands for. A bit trick may change it.
        self.dtypes = [storage.dtype for storage in tape.storages]
        has_fp8_units = noise and not {"truncate", "fp8-sums"}.isdisjoint(noise.allowed)
        self.fp8_products = fp8_products(tape) if has_fp8_units else set()

    def cell_count(self, number: int) -> int:
        return int(self.tape.storages[number].size_in_bytes // self.dtypes[number].itemsize)

    def shadow(self, number: int) -> Any:
        if number not in self.shadows:
            storage = self.tape.storages[number]
            wide = wide_type(storage.dtype)
            if storage.initial is None:
                cells = torch.empty(self.cell_count(number), dtype=wide, device=storage.device)
            else:
                cells = storage.first_cells().to(wide, copy=True)
                if self.noise and storage.is_input and cells.dtype == torch.float64:
                    cells.mul_(self.noise.factors_for(cells, self.noise.working))
            self.shadows[number] = cells
        return self.shadows[number]

    def view(self, place: Place) -> Any:
        cells = self.shadow(place.storage)
        held = self.dtypes[place.storage]
        if place.dtype != held:
            cells = cells.as_strided((self.cell_count(place.storage),), (1,), 0)
            if place.dtype.to_real() == held.to_real():
                cells = cells.view(wide_type(place.dtype))
            else:
                # The bits are those of the reference's own type, so the value is rounded to that.
                cells = self.shadows[place.storage] = (
                    cells.to(held).view(place.dtype).to(wide_type(place.dtype))
                )
                self.dtypes[place.storage] = place.dtype
        cells = cells.as_strided(place.shape, place.strides, place.offset)
        return cells.conj() if place.is_conjugate else cells

    def widened(self, value: Any) -> Any:
        if isinstance(value, Place):
            return self.view(value)
        if isinstance(value, list):
            return [self.widened(item) for item in value]
        return wide_type(value) if isinstance(value, torch.dtype) else value

    def narrowed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.narrowed(item) for item in value]
        return self.view(value).to(value.dtype) if isinstance(value, Place) else value

    def run_op(self, step: Step) -> Any:
        name, args = facts_of(step.op).name, self.widened(step.args)
        if step.chosen is not None:
            return repeated_selection(step, args)
        for place in FACTORS.get(name, ()):
            if self.noise and args[place].is_floating_point():
                args[place] = self.noise.on_operand(step.args[place], args[place])
        if self.noise and "approx-tanh" in self.noise.allowed and has_tanh_form(step):
            return FORMS[name](self.noise.tanh, *args)
        try:
            given = step.op(*args, **{key: self.widened(value) for key, value in step.kwargs.items()})
        except (RuntimeError, TypeError):
            # Some ops, such as oneDNN's LSTM, have no float64 form.
            kwargs = {key: self.narrowed(value) for key, value in step.kwargs.items()}
            with torch.enable_grad():  # Or it would keep nothing for its gradient.
                return step.op(*self.narrowed(step.args), **kwargs)
        # A softmax that follows no matrix product is not that of an attention.
        if self.noise and self.noise.drift and name == "_softmax_backward_data":
            self.noise.add_to_attention_gradient(given, *args[:3])
        if self.noise and name in NORM_GRADIENTS and given[0] is not None:
            self.noise.add_to_norm_gradient(given[0], step.op, *args)
        return given

    def store(self, step: Step, place: Place, cells: Any) -> None:
        if facts_of(step.op).name in EMPTY_OPS and is_inexact(place):
            cells = cells.fill_(math.nan)  # So that a cell which the reference never writes is not judged.
        if holds_floats(place.dtype) and place.dtype.itemsize == 1:
            cells = cells.to(place.dtype)  # Every kernel must round to such a type.
        wide = wide_type(place.dtype)
        fills_storage = (
            place.storage not in self.shadows
            and not step.op.is_view
            and (cells.dtype, cells.stride(), cells.storage_offset()) == (wide, place.strides, place.offset)
            and cells.untyped_storage().nbytes() == self.cell_count(place.storage) * wide.itemsize
        )
        if fills_storage:
            self.shadows[place.storage] = cells
        else:
            target = self.view(place)
            if target.data_ptr() != cells.data_ptr():
                target.copy_(cells)
            cells = target
        if self.noise and is_inexact(place) and place.dtype.itemsize > 1:
            self.noise.add_to_result(step, place, cells)
            if id(step) in self.fp8_products:
                self.noise.add_to_fp8_product(terms_in(step, place), cells)

    def results(self) -> list[Any]:
        tape = self.tape
        last_use = {place.storage: i for i, step in enumerate(tape.steps) for place in places_of(step)}
        finished: dict[int, list[int]] = {}
        for number in last_use.keys() - {place.storage for place in tape.results}:
            finished.setdefault(last_use[number], []).append(number)
        for i, step in enumerate(tape.steps):
            try:
                given = self.run_op(step)
                given = given if isinstance(given, (list, tuple)) else [given]
                for place, cells in zip(step.results, given, strict=True):
                    if place is not None and cells is not None:
                        self.store(step, place, cells)
            except (RuntimeError, IndexError, ValueError) as error:
                raise Unrecordable(
                    f"the reference's {step.op} cannot be repeated in float64: {error}"
                ) from None
            for number in finished.get(i, ()):
                self.shadows.pop(number, None)
        return [self.view(place) for place in tape.results]


def true_values(tape: Tape) -> list[Any]:
    """The tape's results, with its floats in float64."""
    return Replay(tape, None).results()


def noisy_values(tape: Tape, run: int, working: Any, allowed: Collection[str]) -> list[Any]:
    """The same in one run of the model kernel, under the freedoms with those names."""
    return Replay(tape, Noise(run, working, allowed)).results()
