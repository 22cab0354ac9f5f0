"""Put the comparison of ladders into plain words, and into settings to paste."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from selector.base.wording import dollars
from selector.lab.reports import Row

_DEFAULT_SOLVED = 0.5


def amount(cost: float, priced: bool) -> str:
    return dollars(cost) if priced else f"{cost:.2f} attempts"


def purpose(kind: str, worth: float | None, priced: bool) -> str:
    if worth is None:
        return "matching" if kind == "match" else "single arm"
    return f"worth {_worth(worth, priced)}"


def settings(arms: Sequence[str], worth: float | None, solved: float) -> str:
    """Return lines of TOML that pin the ladder. Without dollars there is no `worth`, and so no weight for them."""
    grade = "" if solved == _DEFAULT_SOLVED else f", solved = {solved!r}"
    pin = f"ladder = {{ pin = {json.dumps(list(arms), ensure_ascii=False)}{grade} }}"
    return pin if worth is None else f"{pin}\ncost_weight = {1 / worth:.4g}"


def summary(found: Mapping[str, Any]) -> list[str]:
    priced, strongest = found["unit"] == "dollars", found["strongest"]
    return [
        f"The strongest arm, {strongest['ladder']}, {_result(strongest, priced)}.",
        "",
        *_match(found["match"], strongest, priced),
        "",
        *_best(found, priced),
        "",
        "To use it, put this at the top of selector.toml, and have its arms in `arms`:",
        *(f"  {line}" for line in found["settings"].splitlines()),
        "",
        f"Ladders are scored on tasks that they were not chosen on, in {found['folds']} folds."
        " Ranges are 95% intervals.",
        "The table's last column counts the folds that chose the very ladder named.",
        "Attempts are replayed from independent runs: none saw an earlier one's work, and no failure goes unnoticed.",
    ]


def _match(match: Row | None, strongest: Row, priced: bool) -> list[str]:
    if match is None:
        return ["No cheaper ladder clearly matches it."]
    low, high = (100 * end for end in match["lead_interval"])
    if high < 0 or match["cost"] >= strongest["cost"]:
        lead = "This seemed to match it for less, but did not on held-out tasks"
    else:
        lead = f"To match it for {1 - match['cost'] / strongest['cost']:.0%} less"
    return [
        f"{lead}: {_in_order(match)}.",
        f"  That {_result(match, priced)}.",
        f"  Against the strongest arm, that is {100 * match['lead']:+.1f} points ({low:+.1f} to {high:+.1f}).",
    ]


def _best(found: Mapping[str, Any], priced: bool) -> list[str]:
    best, arm, worth = found["best"], found["best_arm"], found["worth"]
    lines = [
        f"If a solved task is worth {_worth(worth, priced)}: {_in_order(best)}.",
        f"  That {_result(best, priced)}.",
    ]
    if best["arms"] != arm["arms"]:
        gain, low, high = (_signed(each, priced) for each in (found["gain"], *found["gain_interval"]))
        verdict = "" if found["gain_interval"][0] > 0 else ", so it is not shown to be better"
        lines.append(
            f"  Against the best single arm at that worth, {arm['ladder']}, it nets"
            f" {gain}{'' if priced else ' attempts'} a task ({low} to {high}){verdict}."
        )
    if best["folds_agreeing"] < found["folds"]:
        lines.append(
            f"  {best['folds_agreeing']} of {found['folds']} folds chose this very ladder;"
            " its figures include what the others chose."
        )
    if worth * best["solved"] < best["cost"]:
        lines.append("  Even this costs more than the tasks it solves are worth; check --worth.")
    return lines


def _in_order(row: Row) -> str:
    return "try " + ", then ".join(row["arms"]) + (" once, and stop" if len(row["arms"]) == 1 else "")


def _result(row: Row, priced: bool) -> str:
    (low, high), (least, most) = row["solved_interval"], row["cost_interval"]
    spread = f" ({dollars(least)} to {dollars(most)})" if priced else f" ({least:.2f} to {most:.2f})"
    cost = f"{amount(row['cost'], priced)} a task{spread if most - least > 1e-9 else ''}"
    return f"solves {row['solved']:.1%} ({low:.1%} to {high:.1%}) for {cost}"


def _worth(worth: float, priced: bool) -> str:
    return dollars(worth).removesuffix(".00") if priced else f"{worth:,.10g} attempt{'' if worth == 1 else 's'}"


def _signed(gain: float, priced: bool) -> str:
    return f"{'-' if gain < 0 else '+'}{dollars(abs(gain))}" if priced else f"{gain:+.2f}"
