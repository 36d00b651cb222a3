"""Text so regular that any working model continues it the same way."""

ABOVE = [
    f"{colour}_total = compute_total({colour}_items, tax_rate) + shipping"
    for colour in ("red", "green", "blue", "black", "white")
]
TEXT = "\n".join([*ABOVE, ""])
TYPED = "yellow_total = "
GHOST = "compute_total(yellow_items, tax_rate) + shipping"
LINE = TYPED + GHOST

BRACE_ABOVE = [
    line
    for colour in ("Red", "Green", "Blue", "Black")
    for line in (f"func paint{colour}(wall Wall, coats int) error {{", f"\treturn wall.Paint({colour}, coats)", "}", "")
]
BRACE_TYPED = "func paintWhite(wall Wall, coats int) "
BRACE_GHOST = "error {"

# Too long for any CPU to write within an automatic request.
_STEPS = ("load_rows", "drop_blank_rows", "sort_by_date", "merge_duplicates", "convert_currency", "round_totals")


def _body(colour):
    return "\n    ".join([*(f"{colour} = {step}({colour}, options)" for step in _STEPS), f"return {colour}"])


_FUNCTIONS = "".join(
    f"def clean_{each}({each}, options):\n    {_body(each)}\n\n\n" for each in ("red", "green", "blue")
)
BLOCK_ABOVE = f"{_FUNCTIONS}def clean_white(white, options):".split("\n")
BLOCK = _body("white")

CHECKOUT = """\
def checkout(items, tax_rate):
    if not items:
        return 0
    subtotal = sum(line.price for line in items)
    log.info("Checked out %d lines", len(items))
    return round(subtotal * (1 + tax_rate), 2)
"""
