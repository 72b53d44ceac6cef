"""Logs windows, scores them, and hands what they show to the casebook."""

import itertools
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import orjson

from linklens.arrays import Run
from linklens.detect.settings import DAY, NEVER
from linklens.ingest.table import Polls
from linklens.monitor.absences import Window
from linklens.monitor.incidents.casebook import Casebook
from linklens.monitor.intake.arrangement import Arrangement
from linklens.monitor.limits import CLOCK_TOLERANCE_SECONDS
from linklens.monitor.links import Links
from linklens.monitor.log.journal import Journal
from linklens.monitor.turn import Turn
from linklens.paging.evidence import Evidence
from linklens.store import arrays, tables


class Scoring:
    def __init__(self, turn: Turn, journal: Journal, links: Links, incidents: Casebook) -> None:
        self._turn, self._journal, self._links, self._incidents = turn, journal, links, incidents

    def record(
        self, batch: Arrangement, rows: list[int] | None, imported: bool = False, polls: Polls | None = None
    ) -> list[bytes]:
        """Take the given rows, or all, and return their verdicts as JSON.

        Each new link is added just before its first window.
        """
        run = batch.run if rows is None else batch.run.take(rows)
        if not len(run.times):
            return []
        replies: list[bytes] = []
        score = partial(self._by_day, imported=imported, named=None if imported else batch.named, polls=polls)
        for row, names in batch.additions:
            span = slice(len(replies), row if rows is None else int(np.searchsorted(rows, row)))
            replies += score(run.take(span, len(self._journal.roster.names)))
            self._links.add(names)
        replies += score(run.take(slice(len(replies), None)))
        return replies

    def follow_clock(self, time: int) -> None:
        """Before a window at this time, let the detector stand at the newest one that is not in the future.

        A clock that was ahead has let in later ones, which stay stored but must not make true windows late.
        """
        turn, last_time = self._turn, self._journal.detector.last_time
        present, latest = turn.now + CLOCK_TOLERANCE_SECONDS, turn.summary.latest_time
        if latest is None or last_time == latest <= present:
            return
        newest = turn.reader.window_time(tables.windows.c.time <= present, newest=True)
        if newest != last_time and time - time % self._journal.settings.window_seconds > (newest or 0):
            self.relearn("the clock has changed", newest)

    def relearn(self, reason: str, last_time: int | None) -> None:
        self._journal.relearn(reason, last_time)
        self._incidents.close_later_than(last_time or NEVER)

    def _by_day(self, run: Run, imported: bool, named: list[int] | None, polls: Polls | None) -> list[bytes]:
        """Notes which links the windows lack. Those long gone retire as a new day begins.

        `named` are the columns that the sender names, with or without a value. With None, no link retires.
        """
        inventory, last_time = self._links.inventory, self._journal.detector.last_time
        absences, times, values = inventory.absences, run.times, run.values
        if not len(times) or not (absences.count or np.isnan(values).any()):
            replies = self._score(run, imported, polls)
            if len(times) and times.item(row := int(times.argmax())) == self._journal.detector.last_time:
                absences.newest = Window(times.item(row), values[row].copy())
                inventory.note_traffic(*absences.newest)
            return replies
        days = np.maximum.accumulate(np.r_[last_time or times[0], times]) // DAY
        mornings = np.flatnonzero(np.diff(days)).tolist() if named is not None else []
        replies = []
        for start, end in itertools.pairwise(sorted({0, *mornings, len(times)})):
            before = self._links.newest_window()
            if start in mornings:
                self._links.retire_gone(Window(int(times[start]), values[start]), named or [])
            replies += self._score(run.take(slice(start, end)), imported, polls)
            inventory.note_traffic(*absences.note(times[start:end], values[start:end], before))
        return replies

    def _score(self, run: Run, imported: bool, polls: Polls | None) -> list[bytes]:
        turn, state = self._turn, self._journal.state
        turn.touch()
        turn.failure = None
        replies: list[bytes] = []
        for evidence in state.score(run):
            verdicts = evidence.verdicts
            for row, wiring in evidence.wirings:
                self._journal.note_wiring(verdicts.time.item(row), wiring)
            self._journal.note_wiring(verdicts.time.item(-1) + evidence.seconds, self._journal.wiring)
            verdicts.missing[:] -= np.isnan(verdicts.observed[:, self._links.ignored]).sum(axis=1)
            scored = window_rows(evidence, itertools.count(state.position + 1), imported)
            turn.changes.put(tables.windows, *scored)
            state.position += len(verdicts)
            replies += [row["verdict"] for row in scored]
            turn.summary.count_windows(verdicts, imported)
            self._incidents.follow(evidence.with_polls(polls), imported)
        return replies


def window_rows(evidence: Evidence, positions: Iterable[int], imported: bool) -> list[dict[str, Any]]:
    verdicts = evidence.verdicts
    columns = {
        "time": verdicts.time.tolist(),
        "position": positions,
        "imported": itertools.repeat(imported),
        "alarm": verdicts.alarm.tolist(),
        "score": [None if math.isnan(score) else score for score in verdicts.score.tolist()],
        # Each result of orjson holds on to a buffer of 8 kB, and its copy does not.
        "verdict": [bytes(memoryview(orjson.dumps(verdict))) for verdict in verdicts.to_dicts()],
        "fitted": arrays.fitted_blobs(verdicts.expected, verdicts.deviation),
        "observed": arrays.observed_blobs(verdicts.observed),
        "signals": arrays.signal_blobs(evidence.signals, len(verdicts)),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]
