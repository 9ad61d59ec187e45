import os

import pytest

import egzsl_daemon  # noqa: F401 (turns telemetry off before any test imports onnxruntime)

pytest_plugins = ["support.models", "support.rig"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report
