"""The system's own Firefox, through geckodriver. Playwright would have to download a build of its own."""

import os
import shutil
import socket
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

# These add to geckodriver's profile, which has no updates, studies or safe browsing.
_QUIET = {
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.unified": False,
}


class Firefox(webdriver.Firefox):
    def find(self, selector, text=""):
        """Waits for the first visible element that fits the CSS selector and has the text."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .find((one) => one.checkVisibility() && !one.disabled && one.textContent.includes(arguments[1]))"""
        return self.wait(lambda: self.execute_script(script, selector, text), f"{selector} with {text!r}")

    def press(self, text, selector="button, a"):
        """The page may redraw between finding the element and clicking it."""
        self.wait(lambda: self.find(selector, text).click() or True, text)

    def wait(self, condition, what):
        waiting = WebDriverWait(self, 30, 0.1, [StaleElementReferenceException])
        return waiting.until(lambda _: condition(), f"the page has no {what}")


@contextmanager
def firefox(folder):
    """Its `errors` are those that scripts have thrown."""
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Firefox or geckodriver is not on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    env = os.environ | {"HOME": str(folder), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    # Whatever else it would send beyond loopback goes to a proxy at this port, which takes no connection.
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        proxy = {"type": 1, "socks": "127.0.0.1", "socks_port": closed.getsockname()[1], "socks5_remote_dns": True}
        proxy |= {"allow_bypass": False, "failover_direct": False}
        for name, value in (_QUIET | {f"network.proxy.{name}": value for name, value in proxy.items()}).items():
            options.set_preference(name, value)
        # Given the driver's path, Selenium downloads and reports nothing. These hold it to that.
        for name, value in {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "no_proxy": "localhost,127.0.0.1"}.items():
            patch.setenv(name, value)
        with Firefox(options, webdriver.FirefoxService(driver, env=env)) as browser:
            browser.errors = []
            browser.script.add_javascript_error_handler(browser.errors.append)
            browser.set_window_size(1280, 900)
            yield browser
