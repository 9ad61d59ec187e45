import os

import pytest

import egzsl_export  # noqa: F401 (sets up onnxruntime and the hub before any test imports them)

pytest_plugins = ["support.models", "support.rig"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report
