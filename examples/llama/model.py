"""A Llama model on the mesh: its three kernels, and the tensors that stay resident between their runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import ptoc
from numpy.typing import NDArray
from plan import PREFILL_KEYS, Plan

KERNELS = Path(__file__).resolve().parent
# The most tokens in a block of the prefill.
MOST_ROWS = 128
# A large model takes far more steps than a kernel that runs away is allowed.
MOST_STEPS = 1 << 50


@dataclass(frozen=True)
class Machine:
    target: str = "a4e-strict"
    mesh: tuple[int, int] = (4, 4)
    weights: str = "bf16"


@dataclass(frozen=True)
class Sampling:
    """A temperature of 0 is greedy. A `top_k` of 0 keeps every token."""

    temperature: float = 0
    top_k: int = 0
    seed: int = 0


@dataclass(frozen=True)
class Step:
    token: int
    cycles: int
    decode: ptoc.Result


class Model:
    def __init__(
        self, plan: Plan, machine: Machine, sampling: Sampling, weights: Iterable[tuple[str, NDArray[Any]]] | None
    ) -> None:
        """Without weights it only counts cycles."""
        self._plan, self._machine, self._sampling = plan, machine, sampling
        self._chances = np.random.default_rng(sampling.seed)
        self._consts = {**plan.consts(), "WEIGHT": machine.weights}
        self._decode = self._compile("decode", {**self._consts, "KEYS": plan.decode_keys, "POSITIONS": plan.positions})
        tokens = plan.config.vocabulary
        self._sample = self._compile(
            "sample",
            {
                "VOCABULARY": plan.vocabulary,
                "TOKENS": tokens,
                "TOP_K": sampling.top_k if sampling.top_k < tokens else 0,
                "GREEDY": bool(np.float32(min(sampling.temperature, 1)) == 0),
            },
        )
        self.target = self._decode.target
        self.position = 0
        self._timing_only = weights is None
        self._tensors: dict[str, ptoc.DeviceTensor] = {}
        if weights is not None:
            device = ptoc.Device(mesh=machine.mesh)
            self._tensors = {name: device.tensor(array, copy=False) for name, array in weights}
            cache = (plan.config.layers, plan.cores * plan.kv_heads, plan.context, plan.head_size)
            self._tensors |= {"K": device.zeros(cache), "V": device.zeros(cache)}
            self._tensors["Logits"] = device.zeros((1, plan.vocabulary))

    def _compile(self, name: str, consts: dict[str, int | float | str]) -> ptoc.Kernel:
        machine = self._machine
        return ptoc.compile(KERNELS / f"{name}.tile", consts=consts, mesh=machine.mesh, target=machine.target)

    def _run(self, kernel: ptoc.Kernel, trace: bool = False, **arguments: Any) -> ptoc.Result:
        names = {tensor.name for tensor in kernel.signature.tensors}
        arguments |= {name: tensor for name, tensor in self._tensors.items() if name in names}
        return kernel.run(timing_only=self._timing_only, trace=trace, max_steps=MOST_STEPS, **arguments)

    def _compile_prefill(self, tokens: int) -> ptoc.Kernel:
        """With the largest block of tokens that is of use and that fits in SRAM."""
        rows = min(MOST_ROWS, 1 << (tokens - 1).bit_length())
        keys = min(self._plan.context, PREFILL_KEYS)
        while True:
            try:
                return self._compile("prefill", {**self._consts, "ROWS": rows, "KEYS": keys})
            except ptoc.CompileError as error:
                if rows == 1 or error.diagnostics[0].kind != "sram-overflow":
                    raise
                rows //= 2

    def prefill(self, tokens: Sequence[int]) -> int:
        """Caches the first tokens of a text, and returns the cycles."""
        self.position = len(tokens)
        if not tokens:
            return 0
        return self._run(self._compile_prefill(len(tokens)), Tokens=np.array(tokens, np.int32)).cycles

    def step(self, token: int, trace: bool = False) -> Step:
        """Appends a token and chooses the next, which is 0 where only cycles are counted."""
        decode = self._run(self._decode, trace, token=token, position=self.position)
        self.position += 1
        first, second = map(float, self._chances.random(2, np.float32))
        temperature = float(self._sampling.temperature)
        sample = self._run(self._sample, temperature=temperature, first_chance=first, second_chance=second)
        return Step(0 if self._timing_only else int(sample["Token"][0, 0]), decode.cycles + sample.cycles, decode)

    def logits(self) -> NDArray[np.float32]:
        """Those of the last step."""
        return np.asarray(self._tensors["Logits"].numpy()[0, : self._plan.config.vocabulary], np.float32)
