"""PyTorch/XLA finds this module by an entry point. It does nothing unless PJRT_DEVICE is RABBET."""

import os

from torch_xla.experimental.plugins import DevicePlugin

from rabbet import _library


class Plugin(DevicePlugin):  # type: ignore[misc]
    def library_path(self) -> str:
        return str(_library.PATH)

    def configure_single_process(self) -> None:
        """One process is the default."""

    def client_create_options(self) -> dict[str, int]:
        """CPU_NUM_DEVICES is the variable that PyTorch/XLA's own CPU back end reads."""
        count = os.environ.get("CPU_NUM_DEVICES")
        return {"cpu_device_count": int(count)} if count else {}
