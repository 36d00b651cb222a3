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


BLOCK_ABOVE = "".join(
    f"def clean_{colour}({colour}, options):\n    {_body(colour)}\n\n\n" for colour in ("red", "green", "blue")
).split("\n")[:-1] + ["def clean_white(white, options):"]
BLOCK = _body("white")
