"""Tests in a real browser, on loopback. `.ci/browser` builds what they need, and runs them.

BROWSER=firefox takes Firefox in place of Chromium. HIDDEN_SECONDS is how long a tab stays hidden.
"""

import base64
import gzip
import hashlib
import http.server
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.request
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
HOST, ARENA, PROBE = TARGET / "debug/browser-host", TARGET / "debug/examples/arena", TARGET / "web/probe"
IS_FIREFOX = os.environ.get("BROWSER") == "firefox"
PROBE_PAGE = b"""<!doctype html><script type="module">
import init, { Probe } from "./probe.js";
await init();
window.join = (...settings) => window.probe = new Probe(...settings);
const frame = now => { window.probe?.frame(now / 1000); requestAnimationFrame(frame); };
requestAnimationFrame(frame);
</script>"""


def open_browser(*flags):
    if IS_FIREFOX:
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        # Every name is then loopback's, so the browser reaches nothing else.
        options.set_preference("network.dns.forceResolve", "127.0.0.1")
        options.set_preference("network.proxy.type", 0)
        options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
        service = webdriver.firefox.service.Service(shutil.which("geckodriver"), log_path=os.devnull)
        return webdriver.Firefox(options=options, service=service)
    options = webdriver.ChromeOptions()
    # The rules keep every name but localhost from resolving, so the browser reaches only loopback.
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server", loopback_only, *flags):
        options.add_argument(flag)
    # A hidden tab must be throttled as a player's is.
    throttles = ["disable-background-timer-throttling", "disable-backgrounding-occluded-windows"]
    options.add_experimental_option("excludeSwitches", throttles)
    return webdriver.Chrome(options=options, service=webdriver.chrome.service.Service(shutil.which("chromedriver")))


def setUpModule():
    global browser
    browser = open_browser()
    unittest.addModuleCleanup(browser.quit)
    browser.set_window_size(1100, 760)
    print(browser.capabilities["browserName"], browser.capabilities["browserVersion"])


class Case(unittest.TestCase):
    def start(self, *command):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def until(self, read, wanted, seconds=30):
        """Waits until `read()` matches a pattern or satisfies a function, and returns it."""
        fits = wanted if callable(wanted) else lambda text: re.search(wanted, text or "")
        deadline = time.monotonic() + seconds
        while not fits(value := read()):
            self.assertLess(time.monotonic(), deadline, f"still {str(value)[:300]!r}, and not {wanted}")
            time.sleep(0.05)
        return value


class Transport(Case):
    """The library, through a page that only keeps a client."""

    def setUp(self):
        case, self.browser, self.asking = self, browser, threading.Lock()

        class Files(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                if self.path not in ("/", "/fingerprints"):
                    return super().do_GET()
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(PROBE_PAGE if self.path == "/" else case.ask("fingerprints").encode())

            def log_message(self, *_):
                pass

        files = http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *it: Files(*it, directory=PROBE))
        threading.Thread(target=files.serve_forever, daemon=True).start()
        self.addCleanup(files.server_close)
        self.addCleanup(files.shutdown)
        self.origin = f"http://127.0.0.1:{files.server_port}"

    def ask(self, command):
        with self.asking:
            print(command, file=self.host.stdin)
            return self.host.stdout.readline().strip()

    def serve(self, *arguments):
        self.host = self.start(HOST, *arguments)
        self.until(lambda: self.ask("native status"), "joined")
        self.browser.get(self.origin)
        self.until(lambda: self.browser.execute_script("return typeof join"), "function")

    def join(self, outcome, trust="fingerprints", token="secret", address=None):
        self.browser.execute_script("join(...arguments)", address or self.ask("address"), trust, token)
        return self.expect(outcome)

    def probe(self, expression):
        return self.browser.execute_script(f"return probe.{expression}")

    def expect(self, status):
        return self.until(lambda: self.probe("status()"), status)

    def assert_converges(self):
        self.ask("stop")
        self.until(lambda: self.probe("describe(true)") == self.ask("server"), bool)
        self.until(lambda: self.probe("describe(false)") == self.ask("native"), bool)
        self.assertEqual(self.probe("describe(false)").count("Sample { round"), 5)

    def test_a_page_decodes_what_a_native_client_does(self):
        self.serve()
        self.join("joined")
        time.sleep(2)
        self.assert_converges()
        self.assertGreater(int(self.ask("received")), 0)

    def test_each_refusal_names_its_cause(self):
        self.serve()
        self.join('Rejected\\("wrong token', token="guess")
        self.join("BrowserHandshake", trust="0" * 64)
        self.join("BrowserHandshake", trust="")
        self.join("Io.*fetch missing.*404", trust="missing")
        self.join("InvalidCertificate", trust="probe.js")
        self.join("InvalidAddress", address="https://127.0.0.1:1/")
        self.browser.execute_script("delete window.WebTransport")
        self.join("NoWebTransport")

    def test_a_silent_server_is_no_answer(self):
        self.serve()
        address, trust = self.ask("address"), self.ask("fingerprints")
        self.host.send_signal(signal.SIGSTOP)
        self.join("NoAnswer", trust=trust, address=address)

    def test_only_listed_origins_join(self):
        self.serve("origin", "https://game.example")
        self.join(re.escape(f'RefusedOrigin("{self.origin}")'))
        self.serve("origin", self.origin.upper() + "/")
        self.join("joined")

    def test_pages_and_native_clients_share_the_limit(self):
        self.serve("limit", "1")
        self.join("ServerFull")

    def test_a_new_certificate_drops_no_one(self):
        self.serve("rotation", "3")
        first = self.ask("fingerprints").split()
        joined = self.join("joined", trust=" ".join(first))
        self.until(lambda: self.ask("fingerprints").split(), lambda now: not set(now) & set(first))
        self.assertEqual(self.probe("status()"), joined)
        self.assert_converges()
        self.join("BrowserHandshake", trust=" ".join(first))
        self.join("joined")

    @unittest.skipIf(IS_FIREFOX, "it has no flag to trust a key")
    def test_a_certificate_from_an_authority_needs_no_fingerprint(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        openssl = lambda line: subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True).stdout
        openssl("req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=localhost -keyout key.pem -out chain.pem")
        key = base64.b64encode(hashlib.sha256(openssl("pkey -in key.pem -pubout -outform der")).digest()).decode()
        self.host = self.start(HOST, "identity", folder / "chain.pem", folder / "key.pem")
        # These two flags stand in for a public authority.
        self.browser = open_browser(f"--ignore-certificate-errors-spki-list={key}", f"--origin-to-force-quic-on={self.ask('address')}")
        self.addCleanup(self.browser.quit)
        self.browser.get(self.origin)
        self.until(lambda: self.browser.execute_script("return typeof join"), "function")
        self.join("joined", trust="")

    def test_a_page_resumes_and_is_told_of_a_kick(self):
        self.serve()
        player = self.join("joined").split()[1]
        self.until(lambda: self.probe("describe(false)"), "round")
        self.probe("reconnect()")
        self.expect(f"resumed {player}")
        self.assert_converges()
        self.ask("kick")
        self.expect('ClosedByServer\\("kicked')

    def test_a_page_that_leaves_is_heard_to_the_end(self):
        self.serve()
        self.join("joined")
        self.until(lambda: self.probe("describe(false)"), "round")
        self.probe("leave('so long')")
        self.until(lambda: self.ask("log"), "^so long, Disconnected.*ClosedByClient")

    def test_a_hidden_tab_stays_connected_and_skips_what_it_missed(self):
        self.serve()
        joined, tab = self.join("joined"), self.browser.current_window_handle
        self.until(lambda: self.probe("describe(false)"), "round")
        self.browser.switch_to.new_window("tab")
        # By default, longer than the time-outs of QUIC and of the server.
        seconds = int(os.environ.get("HIDDEN_SECONDS", 25))
        time.sleep(seconds)
        self.browser.close()
        self.browser.switch_to.window(tab)
        # Firefox still runs a frame now and then, at gaps that double.
        self.until(lambda: self.probe("longest_jump"), lambda rounds: rounds > 30 * seconds / 3, seconds=5)
        self.assertEqual((self.probe("status()"), self.ask("log")), (joined, ""))
        self.assert_converges()


class Arena(Case):
    """The arena's page, as `arena web` serves it."""

    def setUp(self):
        self.server = self.start(ARENA, "web", "--bots", "0", "--seconds", "200")
        for line in self.server.stdout:
            if " -- join " in line:
                self.join_command = line.split(" -- ")[1].split()
            if found := re.search(r"http://\S+", line):
                self.url = found[0]
                break
        browser.get(self.url)
        self.expect("lobby")

    def attribute(self, element, name):
        return browser.find_element(By.ID, element).get_attribute(name)

    def text(self, element):
        return self.attribute(element, "textContent")

    def expect(self, status, seconds=30):
        self.until(lambda: self.attribute("page", "data-status"), f"^{status}$", seconds)

    def enter(self, name, status="playing"):
        field = browser.find_element(By.ID, "name")
        field.clear()
        field.send_keys(name, Keys.ENTER)
        self.expect(status)

    def place(self, side="predicted"):
        return [float(it) for it in self.until(lambda: self.attribute("field", f"data-{side}"), " ").split()]

    def assert_walks(self, walk):
        """`walk(dx, dy)` heads one way for a moment. A wall or a knockout can spoil one attempt."""
        for dx, dy in [(1, 0), (0, 1), (-1, 0), (0, -1)] * 2:
            before = self.place()
            walk(dx, dy)
            gap = lambda: max(abs(a - b) for a, b in zip(self.place(), self.place("server")))
            time.sleep(0.8)
            self.until(gap, lambda it: it < 0.05)
            x, y = (after - start for after, start in zip(self.place("server"), before))
            if x * dx + y * dy > 2 and abs(x * dy + y * dx) < 0.2:
                return
        self.fail("the player never moved as it was told")

    def test_a_page_plays_by_keyboard_beside_a_native_client(self):
        self.start(ARENA, *self.join_command, "--name", "<b>Native", "--seconds", "100")
        self.enter("<img src=x>")
        self.until(lambda: self.text("scores"), "(?=.*<b>Native)(?=.*<img src=x>)")
        self.assertEqual(browser.find_elements(By.CSS_SELECTOR, "#scores img, #scores b"), [])
        browser.execute_script("latency.value = 200; loss.value = 5")
        # The estimate is good to a tick, on either side of the truth.
        self.until(lambda: int(self.text("round-trip").split()[0]), lambda it: it >= 200 - 1000 / 30)
        keys = {(1, 0): "d", (0, 1): "s", (-1, 0): "a", (0, -1): "w"}
        self.assert_walks(lambda *way: ActionChains(browser).key_down(keys[way]).pause(0.5).key_up(keys[way]).perform())

    @unittest.skipIf(IS_FIREFOX, "its driver has no touch screen")
    def test_a_page_plays_by_touch(self):
        self.enter("Thumb")

        def drag(dx, dy):
            for kind, reach in [("touchStart", [0]), ("touchMove", [60]), ("touchEnd", [])]:
                points = [{"x": 300 + dx * it, "y": 400 + dy * it} for it in reach]
                browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
                time.sleep(0.5 if kind == "touchMove" else 0)

        self.assert_walks(drag)

    def test_the_page_shows_a_refusal_a_return_and_a_loss(self):
        self.enter("\u2603", "refused")
        self.assertIn("a name is", self.text("detail"))
        self.assertFalse(any(it.is_displayed() for it in browser.find_elements(By.CLASS_NAME, "hud")))
        self.enter("Ada")
        player = self.until(lambda: self.attribute("field", "data-player"), ".")

        self.server.send_signal(signal.SIGSTOP)
        self.expect("rejoining")
        self.server.send_signal(signal.SIGCONT)
        self.expect("playing")
        browser.refresh()
        self.expect("playing")
        self.assertEqual(self.until(lambda: self.attribute("field", "data-player"), "."), player)

        self.server.kill()
        self.expect("lost", seconds=70)

    def test_the_wasm_is_small(self):
        loopback = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        size = len(gzip.compress(loopback.open(self.url + "arena_bg.wasm").read()))
        print(f"{size / 1000:.0f} kB gzipped ...", end=" ", flush=True)
        self.assertLess(size, 400_000)


if __name__ == "__main__":
    unittest.main(verbosity=2)
