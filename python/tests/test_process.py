"""Threads, signals, forks and memory."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mmap_compiler as mc

#: Counts down to 0 in steps of 2, so it never ends on an odd pixel.
COUNTDOWN = """input img: image<u8>; output out: image<u8>; state frames: i32 = 0;
               frames += 1; out = img; while out != 0 { out = (out - 2) & 255; }"""
EVEN, ODD = np.full((4, 4), 2, np.uint8), np.full((4, 4), 3, np.uint8)
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals or fork")


def in_new_process(script):
    start = "import os, numpy as np, mmap_compiler as mc\n"
    return subprocess.run(
        [sys.executable, "-c", start + script], check=True, stdout=subprocess.PIPE, timeout=120
    )


@posix
@pytest.mark.parametrize("short_calls", [0, 20])
def test_ctrl_c_stops_a_run_and_spoils_nothing(target, short_calls):
    program = mc.compile(COUNTDOWN, target=target, timeout=100)
    program.map((4, 4))
    for _ in range(short_calls):
        program(EVEN)
    # A process that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # This thread needs the GIL to send the signal.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        program(ODD)
    assert not program(EVEN)["out"].any() and program.state["frames"] == short_calls + 1


def test_a_timeout(target):
    program = mc.compile("output n: i32; while true { n = 1 - n; }", target=target, size=(1, 1), timeout=0.3)
    with pytest.raises(TimeoutError, match="0.3 s"):
        program()


def test_a_run_that_starts_again_counts_as_one_frame():
    program = mc.compile("""param trips: i64 = 0; state total: i64 = 0; output n: i64;
                            var a = (X + Y) & 255;
                            for i in 0..trips { a = (a@(1, 0, wrap) + 1) & 255; }
                            total += 1; n = total + sum(a);""")
    trips, frames = 0, 0
    while True:
        for count in [0, trips]:
            frames, result = frames + 1, program(trips=count)
            assert result["n"] == frames + 512 * 2 * sum(range(256))
        if result.statistics["run_seconds"] > 0.3:
            break
        trips = 2 * trips + 1


def test_threads_share_a_program():
    program = mc.compile("input a: image<i32>; output n: i64; state calls: i32 = 0; calls += 1; n = sum(a);")
    plain = mc.compile("input a: image<i32>; output n: i64; n = sum(a);")
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: program(np.full((9, 9), n, np.int32))["n"], range(200))
        others = pool.map(lambda n: plain(np.full((300, 1 + n % 3), n, np.int32))["n"], range(200))
    assert list(sums) == [81 * n for n in range(200)] and program.state["calls"] == 200
    assert list(others) == [300 * (1 + n % 3) * n for n in range(200)]


@posix
def test_a_forked_child_and_other_numbers_of_threads():
    script = """
mc.set_threads(3)
host = mc.compile("input a: image<u8>; output n: i64; n = sum(a);")
programs = [host, host.replace(target="mesh64")] * 2
def work():
    print([program(np.ones((256, 256), np.uint8))["n"] for program in programs], flush=True)
work()
if os.fork() == 0: work(); os._exit(0)
assert os.wait()[1] == 0
mc.set_threads(1); work()"""
    assert in_new_process(script).stdout.decode().splitlines() == [str([65536] * 4)] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_ten_thousand_calls_do_not_grow_the_process():
    script = """
program = mc.compile("input a: image<u8>; param k: u8 = 1; state s: image<u8> = 0;"
                     "output b: image<u8>; s = a; b = s + k;")
a = np.ones((16, 16), np.uint8)
def pages_after(calls):
    for call in range(calls):
        program(a.T if call % 10 == 0 else a, k=call % 256)["b"]
    return int(open("/proc/self/statm").read().split()[1])
before = pages_after(1000)
print((pages_after(10_000) - before) * os.sysconf("SC_PAGE_SIZE"))"""
    # A leak of the smallest object in each call would be 320,000 bytes.
    assert int(in_new_process(script).stdout) < 160_000
