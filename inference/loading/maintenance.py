"""Slow chores that wait until the user has stopped typing: checksums, the trial of devices, and freeing the disk."""

import logging
import threading
import time
from collections.abc import Callable

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.loading.device_plan import plan_devices
from smol_lsp.inference.loading.trial import run_trial
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime.device import CPU
from smol_lsp.models import store
from smol_lsp.models.bundle import TOKENIZER_ONLY, Bundle
from smol_lsp.models.errors import describe
from smol_lsp.models.sources.locate import locate

_log = logging.getLogger(__name__)

IDLE_SECONDS = 20.0


def start_maintenance(
    config: ModelConfig, bundle: Bundle, last_used: Callable[[], float], reload: Callable[[], None], cancel: CancelFlag
) -> None:
    def until_idle() -> None:
        while (left := last_used() + IDLE_SECONDS - time.monotonic()) > 0:
            time.sleep(left)
            cancel.check()

    def run() -> None:
        try:
            until_idle()
            if discard_if_damaged(bundle) or settle(config, cancel):
                until_idle()
                cancel.check()
                reload()
        except CancelledError:
            pass
        except Exception as error:
            _log.warning("Maintenance failed: %s", describe(error))

    threading.Thread(target=run, name="smol-maintenance", daemon=True).start()


def discard_if_damaged(bundle: Bundle) -> list[str]:
    """A damaged bundle can load, and write worse text. Gives the files that had changed."""
    if damaged := bundle.changed_files():
        _log.warning("Building %s again: %s is damaged.", bundle.model, damaged[0])
        store.discard(bundle)
        # What it wrote would be served under the new bundle's name, which is the same.
        disk_cache.clear()
    return damaged


def settle(config: ModelConfig, cancel: CancelFlag) -> bool:
    """Runs the trial if it is due, and drops a download that no device needs. Gives whether to load again."""
    before = plan_devices(config)
    if before.needs_trial:
        run_trial(config.model, before.tries_webgpu, cancel)
    plan = plan_devices(config)
    cancel.check()
    built = [each for each in store.bundles_in(store.home_of(locate(config.model))) if each.precision != TOKENIZER_ONLY]
    # The download stays while it may be needed: for another precision, or for `models trim` to build a faster bundle.
    is_final = [(bundle.precision, bundle.can_be_improved) for bundle in built] == [(CPU.precisions[0], False)]
    if is_final and not plan.may_need_download:
        store.drop_download(config.model)
    return (plan.devices, plan.threads) != (before.devices, before.threads)
