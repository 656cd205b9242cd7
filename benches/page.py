"""Times the requests that the page of `sessift view` makes."""

import html
import re
import subprocess
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener


def timed(address: str) -> tuple[float, str]:
    start = time.perf_counter()
    with build_opener(ProxyHandler({})).open(address) as response:
        return time.perf_counter() - start, response.read().decode()


def rules(most_events: int) -> str:
    """Each number gives a filter that the server has not seen."""
    parts = [("", "success"), ("", "assistant_turns <= 60"), ("", f"events <= {most_events}"), ("maxPerTask", "2")]
    return urlencode([pair for name, sql in parts for pair in [("rule", name), ("sql", sql)]])


def report(sessift: Path, folder: Path, work: Path, rounds: int) -> None:
    start = time.perf_counter()
    command: list[str | Path] = [sessift, "view", folder, "--no-open", "--quiet"]
    with subprocess.Popen(command, cwd=work, env={}, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().strip()
            seconds = {"starting": [time.perf_counter() - start]}
            for number in range(100, 100 + rounds):
                listed = f"{address}sessions?sort=-events&page={number * 50}&{rules(number)}"
                requests = {"a changed rule": f"{address}?{rules(number)}", "a sorted list": listed}
                for name, request in requests.items():
                    took, page = timed(request)
                    seconds.setdefault(name, []).append(took)
                session = urljoin(address, html.unescape(re.findall(r'href="([^"]*session\?[^"]*)"', page)[0]))
                requests = {
                    "a session": session,
                    "the next to rate": f"{address}rate?skipped={number}&{rules(number)}",
                    "a search": f"{address}sessions?q=word{number}&{rules(number)}",
                }
                for name, request in requests.items():
                    seconds.setdefault(name, []).append(timed(request)[0])
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        finally:
            server.terminate()
    for name, each in seconds.items():
        memory = f", {int(peak) * 1024 / 1e6:,.0f} MB" if name == "starting" else ""
        print(f"| `view`, `{folder.name}`: {name} | {median(each):.2f} s{memory} |  |  |", flush=True)
