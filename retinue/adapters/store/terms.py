"""Finding the indexed terms that a typed word may be part of."""

from sqlalchemy import Column, Connection, select

MAX_TERMS = 20
SHORTEST = 3


def terms_with(sql: Connection, index: Column[str], word: str, *, anywhere: bool) -> list[str]:
    """The word, and the terms that begin with it.

    `anywhere` adds those that hold it further in, which takes a walk of the whole index, and the stems that it runs
    past. Numbers stay whole, so #123 is not #1234, as do words too short to narrow anything.
    """
    if len(word) < SHORTEST or word.isdecimal():
        return [word]
    if anywhere:
        stems = [word[:length] for length in range(max(SHORTEST + 1, len(word) - 4), len(word))]
        wanted = index.contains(word, autoescape=True) | index.in_(stems)
    else:
        # The bounds let the index be used. U+FFFF sorts last in SQLite, and not in every collation of PostgreSQL.
        last = "\uffff" if sql.dialect.name == "sqlite" else "zzzz" if word.isascii() else None
        wanted = (index > word) & index.startswith(word, autoescape=True)
        wanted = wanted & (index <= word + last) if last else wanted
    return list(dict.fromkeys([word, *sql.scalars(select(index).where(wanted).distinct().limit(MAX_TERMS))]))
