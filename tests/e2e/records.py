"""The records that a source emits, as babeltrace2 prints them, before any engine has seen them."""

import re
import types

from harness import babeltrace

EVENT = re.compile(r"^\[(\d+)\] .*?stacktrace:(\w+): \{(.*)\}$", re.M)
FIELD = re.compile(r'(\w+) = (?:"((?:[^"\\]|\\.)*)"|\( "([^"]*)"|(-?\w+))')


class Record(types.SimpleNamespace):
    def __getattr__(self, name):
        """An event leaves out the fields that are unknown."""
        return None


def records(graph, *kinds, **options):
    """Each has `kind`, `time` and its fields. A record that was dated back has its own time."""
    output = babeltrace(*(graph if isinstance(graph, list) else [graph]), "--clock-cycles",
                        "--no-delta", **options).stdout
    found = []
    for time, kind, text in EVENT.findall(output):
        if kind in kinds:
            fields = {name: int(number, 0) if number
                      else re.sub(r"\\(.)", r"\1", string) or label
                      for name, string, label, number in FIELD.findall(text)}
            fields.update(kind=kind, time=int(time) - fields.get("late_ns", 0))
            found.append(Record(**fields))
    return found


def lacks(graph, **options):
    """The sentences in which a source says what its input lacks."""
    return [record.reason for record in records(graph, "incomplete", **options)]
