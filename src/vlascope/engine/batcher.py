"""Gathers single queries from many episodes into the policy's batches."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from vlascope.policies.protocol import Query, Response
from vlascope.taps.edits import Landing


@dataclass(frozen=True)
class Answer:
    actions: np.ndarray  # [chunk, action]
    tokens: np.ndarray
    strays: int
    landings: tuple[Landing, ...]
    stated: Mapping[str, Any]
    seconds: float  # this query's share of the time since the batch before


class Batcher:
    """Each row is a thread that is counted by `join`, calls `ask`, and at last `leave`. Another calls `serve`."""

    def __init__(self) -> None:
        self._rows = 0
        self._waiting: list[tuple[Query, Future[Answer]]] = []
        self._changed = threading.Condition()
        self._failure: BaseException | None = None

    def join(self) -> None:
        with self._changed:
            self._rows += 1

    def ask(self, query: Query) -> Answer:
        answer: Future[Answer] = Future()
        with self._changed:
            if self._failure:
                raise CancelledError
            self._waiting.append((query, answer))
            self._changed.notify()
        return answer.result()

    def leave(self) -> None:
        with self._changed:
            self._rows -= 1
            self._changed.notify()

    def fail(self, error: BaseException) -> None:
        """End every row. `serve` raises the first error, of which any others are consequences."""
        with self._changed:
            self._failure = self._failure or error
            for _, answer in self._waiting:
                answer.cancel()
            self._changed.notify()

    def serve(self, respond: Callable[[Sequence[Query]], Response], size: int) -> None:
        """Answer a batch whenever one is full, or every remaining row is waiting."""
        clock = time.perf_counter()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._failure or len(self._waiting) >= min(size, self._rows))
                if self._failure:
                    raise self._failure
                if not self._rows:
                    return
                batch = self._waiting[:size]
            response = respond([query for query, _ in batch])
            share = (time.perf_counter() - clock) / len(batch)
            clock = time.perf_counter()
            with self._changed:
                del self._waiting[: len(batch)]
                for row, (_, answer) in enumerate(batch):
                    if not answer.cancelled():
                        answer.set_result(
                            Answer(
                                response.actions[row],
                                response.tokens[row],
                                response.strays[row],
                                response.landings[row],
                                {name: values[row] for name, values in response.stated.items()},
                                share,
                            )
                        )
