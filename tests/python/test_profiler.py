"""jax.profiler and rabbet.explain. These look at what is reported, and never at how long anything took."""

import contextlib
import gzip
import html
import json
import re
from html.parser import HTMLParser

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rabbet
from helpers import assert_same_bits, output_of, random, source_line

pytestmark = pytest.mark.generated_code


@contextlib.contextmanager
def trace(folder):
    """Gives a list that then holds the events of Rabbet's devices, as Perfetto gets them."""
    events = []
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        yield events
    (path,) = folder.rglob("perfetto_trace.json.gz")
    entries = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    devices = {e["pid"]: e["args"]["name"] for e in entries if e.get("name") == "process_name"}
    spans = (entry | {"device": devices[entry["pid"]]} for entry in entries if entry.get("ph") == "X")
    events += [{"args": {}} | span for span in spans if "Rabbet" in span["device"]]


def named(events, name):
    return [event for event in events if event["name"] == name]


def lies_within(inner, outer, rounding=0.01):
    return outer["ts"] - rounding <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"] + rounding


def layers(w, x):
    with jax.named_scope("hidden"):
        h = jnp.tanh(x @ w)
    return jax.lax.fori_loop(0, 7, lambda _, h: jnp.sort(h) * 0.5, h.ravel())


def pendulum(state):
    def step(_, state):
        angle, speed = state
        speed = speed - 0.001 * jnp.sin(angle)
        angle = angle + 0.001 * jnp.tanh(speed)
        return angle, speed

    return jax.lax.fori_loop(0, 500_000, step, state)


def test_a_function_that_was_compiled_earlier_shows_its_kernels_and_gives_the_same_bits(tmp_path):
    function, arguments = jax.jit(layers), (random(128, 128), random(64, 128))
    expected = np.asarray(function(*arguments))
    with trace(tmp_path) as events:
        results = [np.asarray(function(*arguments)) for _ in range(3)]
    for result in results:
        assert_same_bits(result, expected)
    assert len(named(events, "compiling jit_layers for the profile")) == 1

    runs, products = named(events, "jit_layers"), named(events, f"dot_general ({source_line(layers, 'x @ w')})")
    assert len(runs) == len(products) == 3 and all(map(lies_within, products, runs))
    details = products[0]["args"]
    assert details["tf_op"].endswith("hidden/dot_general") and details["source"].startswith(__file__)
    assert 1 <= int(details["flops_per_call"]) / (2 * 64 * 128 * 128) < 1.1

    line = source_line(layers, "fori_loop")
    sorts = [event for event in events if event["args"].get("ops") == "rabbet_sort" and line in event["name"]]
    loops = named(events, f"while ({line})")
    assert [sort["args"]["calls"] for sort in sorts] == ["7"] * 3 and all(map(lies_within, sorts, loops))


def test_runs_lie_on_the_hosts_clock_and_only_those_within_the_trace_count(tmp_path):
    function, x = jax.jit(lambda x: jnp.cumsum(x) / 3), random(5000)
    for attempt in range(2):
        function(x).block_until_ready()
        with trace(tmp_path / str(attempt)) as events, jax.profiler.TraceAnnotation("around"):
            function(x).block_until_ready()
        (run,) = named(events, "jit__lambda")
    (path,) = (tmp_path / "1").rglob("perfetto_trace.json.gz")
    (around,) = [e for e in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if e.get("name") == "around"]
    assert lies_within(run, around, rounding=1000)


def test_a_loop_over_scalars_is_divided_among_its_lines(tmp_path):
    function, state = jax.jit(pendulum), (np.float32(1), np.float32(0))
    expected = np.asarray(function(state))
    with trace(tmp_path) as events:
        assert_same_bits(np.asarray(function(state)), expected)
    (loop,) = [event for event in events if event["name"].startswith("while")]
    lines = {event["args"]["source"].rpartition("/")[2]: event for event in events if "samples" in event["args"]}
    assert {source_line(pendulum, "jnp.sin"), source_line(pendulum, "jnp.tanh")} <= set(lines)
    assert all(lies_within(line, loop) for line in lines.values())


def test_each_device_has_its_own_track(tmp_path):
    mesh = jax.sharding.Mesh(jax.devices()[2:4], "x")
    x = jax.device_put(random(256, 64), jax.NamedSharding(mesh, jax.P("x")))
    with trace(tmp_path) as events:
        total = float(jax.jit(lambda x: jnp.abs(x).sum())(x).block_until_ready())
    assert total == pytest.approx(np.abs(np.asarray(x)).sum(), rel=1e-5)
    kernels = [event for event in events if "source" in event["args"]]
    assert {re.search(r"CUSTOM:(\d+)", kernel["device"])[1] for kernel in kernels} == {"2", "3"}


def test_donation_callbacks_and_failures_work_as_ever(tmp_path):
    def refuse(x):
        raise ValueError("no")

    x = jnp.arange(4.0)
    with trace(tmp_path) as events:
        y = jax.jit(lambda x: jax.pure_callback(np.flip, x, x + 1), donate_argnums=0)(x)
        with pytest.raises(jax.errors.JaxRuntimeError, match="ValueError: no"):
            jax.jit(lambda x: jax.pure_callback(refuse, x, x))(y)
    assert x.is_deleted() and y.tolist() == [4, 3, 2, 1]
    assert any(event["name"].startswith("pure_callback") for event in events)


def test_every_kernel_of_a_diffrax_gradient_that_runs_has_a_source_line(tmp_path):
    def loss(rate):
        term = diffrax.ODETerm(lambda t, y, rate: jnp.stack([y[1], -rate * jnp.sin(y[0])]))
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 10, 0.05, jnp.ones(2), rate).ys.sum()

    gradient = jax.jit(jax.grad(loss))
    expected = np.asarray(gradient(2.0))
    with trace(tmp_path) as events:
        assert_same_bits(np.asarray(gradient(2.0)), expected)
    kernels = [event for event in events if "calls" in event["args"]]
    assert kernels and all("source" in kernel["args"] for kernel in kernels)


def test_every_kernel_of_a_segment_sum_has_a_source_line(tmp_path):
    add = jax.jit(lambda x, ids: jax.ops.segment_sum(x, ids, 5000, indices_are_sorted=True))
    with trace(tmp_path) as events:
        add(random(200_000, 4), np.arange(200_000) // 40).block_until_ready()
    kernels = [event for event in events if "calls" in event["args"]]
    assert len(kernels) > 2 and all("source" in kernel["args"] for kernel in kernels)


def test_fast_floats_give_the_same_bits_and_the_interpreter_shows_whole_runs(tmp_path):
    script = f"""
        import jax, numpy as np, pathlib, tempfile
        step = lambda _, x: x * 0.999 + jax.numpy.sin(x) * 0.01
        function, x = jax.jit(lambda x: jax.lax.fori_loop(0, 99, step, x)), np.float32([1, 2, 2.0**-140])
        before, folder = function(x).tobytes(), tempfile.mkdtemp(dir={str(tmp_path)!r})
        with jax.profiler.trace(folder):
            print(function(x).tobytes() == before)
        (path,) = pathlib.Path(folder).rglob("*.xplane.pb")
        (plane,) = [p for p in jax.profiler.ProfileData.from_file(str(path)).planes if "Rabbet" in p.name]
        names = [event.name.split()[0] for line in plane.lines for event in line.events]
        print("jit__lambda" in names, "while" in names)
    """
    assert output_of(script, JAX_PLATFORMS="rabbet", RABBET_FLOATS="fast") == "True\nTrue True\n"
    assert output_of(script, JAX_PLATFORMS="rabbet", RABBET_BACKEND="interpreter") == "True\nTrue False\n"


def parse(page):
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = lambda data: words.append(data.strip())
    parser.feed(page)
    return tags, words


def test_explain_shows_lines_of_python_and_shares_of_the_peak(tmp_path):
    explanation = rabbet.explain(layers, random(512, 512), x=random(256, 512))
    words = parse(explanation.html)[1]
    assert {"jit_layers", "h = jnp.tanh(x @ w)", "GFLOP/s", "of peak"} <= set(words)
    assert any(word.endswith(source_line(layers, "x @ w")) for word in words)
    assert any(word.startswith("gemm, ") for word in words)
    assert any(re.fullmatch(r"\d+%", word) for word in words[words.index("GFLOP/s") :])
    explanation.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text() == explanation.html


def test_explain_keeps_the_users_text_as_text():
    def function(x):
        with jax.named_scope('"><script>alert(1)</script>'):
            return jnp.sin(x)  # <img src=x onerror="alert(1)">

    explanation = rabbet.explain(function, random(100_000))
    tags, words = parse(explanation.html)
    assert not {"script", "img"} & {tag for tag, _ in tags}
    assert 'return jnp.sin(x)  # <img src=x onerror="alert(1)">' in words
    ((tag, frame),) = parse(explanation._repr_html_())[0]
    assert tag == "iframe" and "sandbox" in frame and "<img" in html.unescape(frame["srcdoc"])


def test_explain_donates_nothing_and_has_effects_once():
    seen = []

    def step(x, times):
        jax.debug.callback(seen.append, x[0])
        return x * times

    x = jnp.ones(1000)
    assert "jit_step" in rabbet.explain(jax.jit(step, donate_argnums=0, static_argnums=1), x, 3).html
    assert not x.is_deleted() and seen == [1]


def test_explain_raises_what_goes_wrong():
    def refuse(x):
        raise ValueError("no")

    with pytest.raises(jax.errors.JaxRuntimeError, match="ValueError: no"):
        rabbet.explain(lambda x: jax.pure_callback(refuse, x, x), np.float32(1))
    with pytest.raises(rabbet.Error, match="jit_sin did not run on Rabbet"):
        rabbet.explain(jnp.sin, jax.device_put(1.0, jax.devices("xla_cpu")[0]))
