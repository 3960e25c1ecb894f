"""`thermos report`: the ledger of one task, or of all."""

import json
import os
import sys
from datetime import datetime

from rich import box
from rich.console import Console
from rich.table import Column, Table

from thermos.cache.ledger import totals
from thermos.cli.figures import dollars, percent, tokens
from thermos.cli.terminal import plain
from thermos.errors import ThermosError
from thermos.store.ledger import Ledger
from thermos.store.tasks import TaskFolder
from thermos.task.controller import home_from
from thermos.task.report import report_of
from thermos_protocol.converter import converter
from thermos_protocol.report import TaskReport, Totals


def _console() -> Console:
    return Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 160)


def _table(*headers: str, figures: tuple[str, ...]) -> Table:
    columns = (Column(header, justify="right", no_wrap=True) for header in figures)
    return Table(*headers, *columns, box=box.SIMPLE_HEAD, pad_edge=False)


def print_requests(report: TaskReport) -> None:
    table = _table(
        "#", "Time", "Purpose", figures=("Read", "Written", "Uncached", "Output", "Cost")
    )
    for number, row in enumerate(report.rows, start=1):
        counts = map(tokens, (row.read, row.written, row.uncached, row.output))
        time = datetime.fromtimestamp(row.at).astimezone()
        table.add_row(str(number), f"{time:%m-%d %H:%M}", row.purpose, *counts, dollars(row.usd))
    console = _console()
    console.print(table)
    for number, row in enumerate(report.rows, start=1):
        if row.miss:
            console.print(plain(f"#{number} missed ({row.miss.cause}): {row.miss.explanation}"))
    console.print(_summary(report.totals))


def _count(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def _summary(sums: Totals) -> str:
    unpriced = f" Left out: {_count(sums.unpriced_requests, 'request')} of unknown cost."
    return (
        f"{dollars(sums.usd)} for {_count(sums.requests, 'request')}, {percent(sums.hit_rate)} "
        f"read from the cache, {_count(sums.misses, 'miss', 'es')}. The cache saved "
        f"{dollars(sums.saved_usd)}, after {dollars(sums.ping_usd)} for "
        f"{_count(sums.pings, 'ping')}."
    ) + (unpriced if sums.unpriced_requests else "")


def show_report(task_id: str | None, as_json: bool) -> int:
    home = home_from(os.environ)
    if task_id:
        report = report_of(TaskFolder(home, task_id))
        if as_json:
            print(json.dumps(converter.unstructure(report)))
        else:
            print_requests(report)
        return 0
    reports, records = [], []
    for folder in TaskFolder.all(home):
        try:
            if not folder.load().simulated:
                own = Ledger(folder.ledger).records()
                reports.append(report_of(folder, own))
                records += own
        except (ThermosError, OSError) as error:
            print(f"thermos: task {folder.id} is left out. {error}", file=sys.stderr)
    if as_json:
        tasks = [converter.unstructure(report) for report in reports]
        print(json.dumps({"totals": converter.unstructure(totals(records)), "tasks": tasks}))
    else:
        _print_tasks(reports, totals(records))
    return 0


def _print_tasks(reports: list[TaskReport], sums: Totals) -> None:
    table = _table("Task", "Title", figures=("Requests", "Hit rate", "Misses", "Saved", "Cost"))
    table.columns[0].no_wrap = True
    for report in reports:
        own = report.totals
        table.add_row(
            report.task_id,
            plain(report.title),
            str(own.requests),
            percent(own.hit_rate),
            str(own.misses),
            dollars(own.saved_usd),
            dollars(own.usd),
        )
    _console().print(*((table, _summary(sums)) if reports else ("There are no tasks yet.",)))
