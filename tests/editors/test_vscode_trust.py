"""What a workspace may set in VS Code, before and after it is trusted."""

from editors.drivers.vscode_settings import prefixed, running, wait_for_settings


def test_an_untrusted_workspace_can_only_keep_more_out_and_a_trusted_one_no_less(tmp_path):
    project = prefixed(diskCache=True, projectContext="workspace", exclude=["a.py"], maxTokens=7)
    with running(tmp_path, project, prefixed(diskCache=False, projectContext="open"), is_trusted=False) as code:
        strict = {"diskCache": False, "projectContext": "open", "exclude": ["a.py"]}
        wait_for_settings(code, **strict, maxTokens=96)
        code.command("Workspaces: Manage Workspace Trust")
        code.page.locator(".workspace-trust-editor .monaco-button").get_by_text("Trust", exact=True).click()
        wait_for_settings(code, **strict, maxTokens=7)
