"""Has this Python find the checkout's package, and its entry points, without building a wheel."""

import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    packages = Path(sysconfig.get_path("purelib"))
    (packages / "rabbet.pth").write_text(f"{ROOT / 'python'}\n")
    information = packages / "rabbet-0.dist-info"
    information.mkdir(exist_ok=True)
    (information / "METADATA").write_text("Metadata-Version: 2.1\nName: rabbet\nVersion: 0\n")
    with (information / "entry_points.txt").open("w") as file:
        for group, points in groups.items():
            print(f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file)
