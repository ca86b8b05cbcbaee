"""Where links to Prefect's UI point. Nothing here connects to a server."""

import pytest
from prefect.context import SettingsContext, get_settings_context
from prefect.settings import Settings

from flows.orchestration.prefect_client import server_urls


@pytest.mark.parametrize(
    ("api", "ui"),
    [
        ("", "http://127.0.0.1:4200/v2"),
        ("https://ann:secret@prefect.example/api", "https://prefect.example"),
        (
            "https://api.prefect.cloud/api/accounts/a/workspaces/w",
            "https://app.prefect.cloud/account/a/workspace/w",
        ),
    ],
)
def test_links_go_to_the_ui_and_not_to_the_api(workspace, monkeypatch, api, ui):
    monkeypatch.setenv("PREFECT_API_URL", api)
    with SettingsContext(profile=get_settings_context().profile, settings=Settings()):
        assert server_urls(workspace).prefect_ui == ui
