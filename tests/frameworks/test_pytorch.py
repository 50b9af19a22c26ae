"""PyTorch/XLA, whose wheel has a far older XLA in it than jaxlib's has."""

import json
import textwrap
from pathlib import Path

import pytest

TRAIN = Path(__file__).resolve().parents[2] / "examples/pytorch/train.py"
PRELUDE = "import torch, torch_xla, torch_xla.core.xla_model as xm\ntorch.manual_seed(0)\n"


@pytest.fixture
def script(python):
    return lambda text, **variables: python("-c", PRELUDE + textwrap.dedent(text), **variables)


@pytest.mark.parametrize("model", ["mlp", "cnn", "transformer"])
def test_a_model_trains_to_the_losses_of_eager_pytorch(python, model, tmp_path):
    runs = json.loads(python(TRAIN, model, RABBET_DUMP="dump"))
    losses = runs["device"]["losses"]
    assert losses == pytest.approx(runs["eager"]["losses"], rel=1e-3, abs=1e-4)
    assert losses[-1] < 0.95 * losses[0]
    assert any(" dot(" in path.read_text() for path in tmp_path.glob("dump/*.input.hlo"))


def test_only_the_variable_chooses_rabbet(script):
    text = """
        print((torch.ones(2, device="xla") + 1).tolist(), "librabbet" in open("/proc/self/maps").read())
    """
    assert script(text) == "[2.0, 2.0] True\n"
    assert script(text, PJRT_DEVICE="CPU") == "[2.0, 2.0] False\n"


@pytest.mark.parametrize("through_stablehlo", ["0", "1"])
def test_ops_agree_with_eager_pytorch(script, through_stablehlo):
    text = """
        import torch_xla.debug.metrics
        F = torch.nn.functional
        x, image, places = torch.randn(12, 12), torch.randn(2, 3, 9, 9), torch.randint(12, (12, 4))
        ops = {
            "cumsum": lambda x, *_: x.cumsum(1),
            "topk": lambda x, *_: x.topk(3),
            "sort": lambda x, *_: x.sort(0),
            "argmax": lambda x, *_: x.argmax(1),
            "gather": lambda x, _, places: x.gather(1, places),
            "scatter_add": lambda x, _, places: x.scatter_add(1, places, x),
            "index": lambda x, _, places: x[places[0]],
            "special": lambda x, *_: (x.erf(), x.tanh().asin(), x.sinh(), x.atan(), x.sigmoid().acos(), x.expm1()),
            "integers": lambda _, __, places: (places // 5, places % 5, places & 6, places > 3),
            "bfloat16": lambda x, *_: x.bfloat16() * 2,
            "float64": lambda x, *_: x.double() @ x.double(),
            "layer_norm": lambda x, *_: F.layer_norm(x, (12,)).log_softmax(0),
            "cholesky": lambda x, *_: torch.cholesky(x @ x.T + 12 * torch.eye(12, device=x.device)),
            "pad": lambda _, image, __: F.pad(image, (1, 2, 2, 1), "reflect"),
            "pool": lambda _, image, __: (F.avg_pool2d(image, 3, 2), F.adaptive_avg_pool2d(image, 1)),
            "deconvolve": lambda _, image, __: F.conv_transpose2d(image.transpose(0, 1), image[..., :3, :3], stride=2),
            "nonzero": lambda x, *_: (x > 1).nonzero(),
        }
        for name, op in ops.items():
            results = op(*(tensor.to("xla") for tensor in (x, image, places)))
            torch.testing.assert_close(results, op(x, image, places), check_device=False, msg=lambda m: f"{name}: {m}")
        print(torch_xla.debug.metrics.metric_data("ExecuteTime")[0] >= len(ops))
    """
    assert script(text, XLA_STABLEHLO_COMPILE=through_stablehlo) == "True\n"


def test_dropout_draws_new_masks_at_its_rate(script):
    text = """
        first, second = (torch.dropout(torch.ones(100_000, device="xla"), 0.25, True).cpu() == 0 for _ in range(2))
        print(first.float().mean().item(), (first & second).float().mean().item())
    """
    assert [float(word) for word in script(text).split()] == pytest.approx([1 / 4, 1 / 16], abs=0.01)


def test_devices_run_one_at_a_time_and_reduce_together(script):
    text = """
        import concurrent.futures
        print((torch.ones(2, device="xla:2") + 1).tolist())

        def replica(number):
            device = torch.device("xla", number)
            torch_xla._XLAC._xla_set_default_device(str(device))
            xm.set_replication(device, [f"xla:{i}" for i in range(3)])
            x = torch.tensor([1.0, 10.0]).to(device) * (number + 1)
            return xm.all_reduce(xm.REDUCE_SUM, x, groups=[[0, 1, 2]]).tolist()

        print(*concurrent.futures.ThreadPoolExecutor(3).map(replica, range(3)))
    """
    assert script(text, CPU_NUM_DEVICES="3") == "[2.0, 2.0]\n[6.0, 60.0] [6.0, 60.0] [6.0, 60.0]\n"


def test_spmd(script):
    text = """
        import torch_xla.distributed.spmd as spmd
        torch_xla.runtime.use_spmd()
        x, w = torch.randn(8, 16), torch.randn(16, 4)
        sharded = x.to("xla")
        spmd.mark_sharding(sharded, spmd.Mesh(range(2), (2,), ("rows",)), ("rows", None))
        y = (sharded @ w.to("xla")).tanh()
        total = y.sum(0)
        torch_xla.sync()
        torch.testing.assert_close((y.cpu(), total.cpu()), ((x @ w).tanh(), (x @ w).tanh().sum(0)))
    """
    script(text, CPU_NUM_DEVICES="2")


def test_torch_compile(script):
    text = """
        model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()).requires_grad_(False), torch.randn(4, 8)
        expected = model(x)
        torch.testing.assert_close(torch.compile(model.to("xla"), backend="openxla")(x.to("xla")).cpu(), expected)
    """
    script(text)
