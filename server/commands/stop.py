"""`smol-lsp stop`"""

from argparse import Namespace

from smol_lsp.server.daemon import control
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import out


def run(arguments: Namespace, settings: Settings) -> int:
    engines = list(control.engines())
    for address, record in engines:
        control.stop(address, record["pid"])
        out.print(f"Stopped the engine (process {record['pid']}). An open window starts another at its next key.")
    if not engines:
        out.print("No engine is running.")
    return 0
