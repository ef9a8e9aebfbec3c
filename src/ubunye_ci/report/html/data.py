"""One output's data diff on the page: totals, a card for each column, and sample rows."""

from __future__ import annotations

from ubunye_ci.report import text, wording
from ubunye_ci.report.html.tags import Content, Html, table, tag
from ubunye_ci.report.model import DataDiff, Profile, SampleRow

_COLUMNS = 60
_CARDS_UNFOLDED = 6
_CELL = 200


def data_diff(diff: DataDiff) -> Html:
    notes = [
        tag("li", sentence, ([" ", tag("code", name)] for name in names))
        for sentence, names in wording.remarks(diff)
    ]
    notes += [tag("li.schema", change) for change in diff.schema_changes[:500]]
    counted = diff.differs and not diff.incomparable
    return tag(
        "section",
        tag("h3", "Output ", tag("code", diff.output), tag("small", wording.change(diff))),
        _totals(diff) if counted else None,
        tag("ul.notes", notes) if notes else None,
        [_cards(diff), _samples(diff)] if counted else None,
    )


def _totals(diff: DataDiff) -> Html:
    same = max(0, (diff.head_rows or 0) - diff.added - diff.changed)
    parts = {"changed": diff.changed, "added": diff.added, "gone": diff.removed, "same": same}
    bar = (tag(f"i.{kind}", style=f"flex-grow:{rows}") for kind, rows in parts.items() if rows)
    labels = {"gone": "removed", "same": "the same"}
    legend = [
        tag(f"span.{kind}", tag("b", f"{rows:,}"), f" {labels.get(kind, kind)}")
        for kind, rows in parts.items()
    ]
    size = tag("em", f"{diff.base_rows or 0:,} → {diff.head_rows or 0:,} rows")
    return tag("div.totals", tag("div.bar", bar), tag("div.legend", legend, size))


def _cards(diff: DataDiff) -> Content:
    profiles = wording.profiles(diff)
    cards = [_card(profile, diff) for profile in profiles[:_COLUMNS]]
    edited = sum(p.column in diff.columns or not (p.base and p.head) for p in profiles)
    unfolded = min(edited or _CARDS_UNFOLDED, _CARDS_UNFOLDED)
    shown, folded = cards[:unfolded], cards[unfolded:]
    title = tag("summary", text.count(len(folded), "more column"))
    beyond = len(profiles) - len(cards)
    return [
        tag("div.cards", shown) if shown else None,
        tag("details", title, tag("div.cards", folded)) if folded else None,
        tag("p.quiet", f"report.json has {text.count(beyond, 'more column')}.") if beyond else None,
    ]


def _card(profile: Profile, diff: DataDiff) -> Html:
    badge = None
    if cells := diff.columns.get(profile.column):
        badge = tag("span.pill.changed", f"{cells:,} changed")
    elif bool(profile.base) != bool(profile.head):
        badge = tag("span.pill.added", "new") if profile.head else tag("span.pill.gone", "removed")
    rows = [
        tag(
            "tr.moved" if before != after and profile.base and profile.head else "tr",
            tag("th", name, tag("small", wording.mean_shift(profile)) if name == "Mean" else None),
            (tag("td", text.line(value or "", 40), title=value) for value in (before, after)),
        )
        for name, (before, after) in wording.figures(profile).items()
    ]
    if (shift := wording.mean_shift(profile)) and "Mean" not in wording.figures(profile):
        rows.append(tag("tr.moved", tag("th", "Mean"), tag("td"), tag("td", shift)))
    sides = tag("tr.sides", tag("th"), tag("td.before", "before"), tag("td.after", "after"))
    return tag(
        "div.card",
        tag("h4", tag("code", profile.column), tag("small", text.line(profile.type, 40)), badge),
        [_chart(profile, diff), tag("table", sides, rows)] if rows else None,
    )


def _chart(profile: Profile, diff: DataDiff) -> Html:
    """The distribution where there is one; else how many cells are filled, and distinct."""
    sides = {"before": (profile.base, diff.base_rows), "after": (profile.head, diff.head_rows)}
    bins = {name: side.histogram for name, (side, _) in sides.items() if side and side.histogram}
    if bins:
        peak = max(max(counts) for counts in bins.values()) or 1
        pairs = (
            tag(
                "span",
                (
                    tag(
                        f"i.{name}", style=f"height:{max(100 * rows / peak, 3 if rows else 0):.0f}%"
                    )
                    for name, rows in zip(bins, counts, strict=True)
                ),
                title=" → ".join(f"{rows:,}" for rows in counts) + " rows",
            )
            for counts in zip(*bins.values(), strict=True)
        )
        return tag("div.histogram", pairs, role="img", aria_label="Distribution of values")
    measures = {
        "filled": {name: (rows or 0) - s.nulls for name, (s, rows) in sides.items() if s},
        "distinct": {name: side.distinct for name, (side, _) in sides.items() if side},
    }
    meters = []
    for label, values in measures.items():
        most = max(*values.values(), 1)
        bars = (tag(f"i.{name}", style=f"width:{n / most:.1%}") for name, n in values.items())
        meters += [tag("small", label), tag("span", bars)]
    return tag("div.meters", meters)


def _value(value: str | None) -> Content:
    return text.line(value, _CELL) if value else tag("em", "null" if value is None else "empty")


def _sample(sample: SampleRow, positions: list[int]) -> Html:
    before, after = sample.base or sample.head or [], sample.head or sample.base or []
    cells = (
        tag("td.edited", tag("del", _value(before[at])), " → ", tag("ins", _value(after[at])))
        if at in sample.changed
        else tag("td", _value(after[at]))
        for at in positions
    )
    kind = "gone" if sample.kind == "removed" else sample.kind
    return tag(f"tr.{kind}", tag("th", sample.kind), cells)


def _samples(diff: DataDiff) -> Content:
    if not diff.samples:
        return None
    positions = wording.sample_positions(diff, _COLUMNS)
    titles = ["sample", *(diff.sample_columns[at] for at in positions)]
    return tag("div.samples", table(titles, (_sample(row, positions) for row in diff.samples)))
