"""The [prices] table of selector.toml."""

from msgspec import Struct

from selector.base import validation
from selector.base.errors import Refused
from selector.config.fields import as_table, at, fields_of

_FORMAT_HINT = (
    "write { input = 2.5, output = 15, cache_read = 0.25 } in dollars per million tokens, or 0 for a free model"
)


class Price(Struct, frozen=True):
    """Dollars per million tokens. Cached tokens that have no price of their own are charged as input."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


def read_prices(written: object) -> dict[str, Price]:
    return {model: _read_price(model, entry) for model, entry in as_table(("prices",), written).items()}


def _read_price(model: str, entry: object) -> Price:
    with at("prices", model):
        validation.check_text("the model's name", model)
        if type(entry) in (int, float) and entry == 0:
            return Price(0.0, 0.0)
        if not isinstance(entry, dict):
            raise Refused(_FORMAT_HINT)
        if any(key[:1].isdigit() for key in map(str, entry)):
            raise Refused('a name with a dot goes in quotes, as in "gpt-5.4" = { input = 2.5, output = 15 }')
        fields = fields_of(("prices", model), entry, Price)
        if not {"input", "output"} <= fields.keys():
            raise Refused(f"needs both input and output; {_FORMAT_HINT}")
        for key, dollars in fields.items():
            if dollars is not None and not 0 <= dollars <= validation.MAX_COST:
                raise Refused(f"its {key} of {dollars} is out of range; {_FORMAT_HINT}")
    return Price(**fields)
