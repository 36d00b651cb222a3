"""What the extension says when something is missing."""

import pytest
from editors.drivers import vscode
from editors.drivers.waiting import containing, until

pytestmark = pytest.mark.real_model


def test_each_failure_of_a_first_run_has_the_button_that_fixes_it(tmp_path, bare_machine, server_program):
    # Fails, and notes that it ran.
    uv = tmp_path / "bin/uv"
    uv.parent.mkdir()
    uv.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexit 1\n')
    uv.chmod(0o755)
    with vscode.running(tmp_path, bare_machine | {"PATH": f"{uv.parent}:{bare_machine['PATH']}"}, {}) as code:
        until(code.notifications, containing("Install the server", "MB of packages", "712 MB model"))
        until(code.status, "smol: not installed")
        code.click("Install")
        code.click("Try Again")
        until(lambda: (tmp_path / "calls").read_text().count("--python >=3.11,<3.15"), 2)

        own = tmp_path / "data/User/globalStorage/smol-lsp.smol-lsp/server"
        own.mkdir(parents=True)
        code.command("smol: Remove the Extension's Own Server")
        until(lambda: list(own.parent.iterdir()), [])

        # VS Code shows at most three toasts in 0.8 s, and on a fast machine this one is the fourth.
        code.command("Notifications: Show Notifications")
        code.set_machine_settings({"smol.serverPath": str(tmp_path / "absent")})
        until(code.notifications, containing("There is no program at", "smol.serverPath"))

        code.clear_notifications()
        code.set_machine_settings({"smol.serverPath": str(server_program)})
        until(code.notifications, containing("Could not download", "Check the network"))
        until(code.status, "smol: error")
        assert "smol-lsp pull" not in code.notifications()
        code.page.get_by_role("button", name="Try Again", exact=True).wait_for()
