"""A pytest plugin that chooses which of redis-py's own tests run."""

import re
from fnmatch import fnmatchcase

# From test_commands.py, the tests of these commands. Other files run whole.
COMMANDS = re.compile(
    r"""test_(
        x | z | [hs]?scan | sort | copy | randomkey | touch
        | append | decr | incr | digest | get | set | mget | mset | psetex | lcs | stralgo
        | strlen | substr | binary | large | floating
        | h(get|set|del|exists|incrby|keys|len|mget|mset|randfield|vals|strlen)
        | b?l(index|insert|len|m?pop|move|pos|push|range|rem|set|trim) | lists | b?r(pop|push)
        | s(add|card|diff|inter|ismember|members|mismember|move|pop|randmember|rem|union)
        | bz | del | unlink | exists | p?expire | p?ttl | keys | rename | type | script
    )""",
    re.VERBOSE,
)

# The tests among them that are left out, by reason.
DESELECTED = {
    "Thalweg has no bitmaps": ["test_get_set_bit"],
}


def pytest_collection_modifyitems(config, items):
    chosen = [
        item
        for item in items
        if item.path.name != "test_commands.py" or COMMANDS.match(item.originalname)
    ]
    for pattern in (
        pattern for patterns in DESELECTED.values() for pattern in patterns
    ):
        kept = [item for item in chosen if not fnmatchcase(item.originalname, pattern)]
        assert len(kept) < len(chosen), f"{pattern} names no test"
        chosen = kept
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen
