"""PyTorch/XLA finds this module by an entry point. It does nothing unless PJRT_DEVICE is RABBET."""

import os

from torch_xla.experimental.plugins import DevicePlugin

from rabbet import _library


class Plugin(DevicePlugin):  # type: ignore[misc]
    def library_path(self) -> str:
        return str(_library.PATH)

    def configure_single_process(self) -> None:
        """Does nothing, as Rabbet runs as one process by default."""

    def client_create_options(self) -> dict[str, int]:
        """Takes the number of devices from CPU_NUM_DEVICES, as PyTorch/XLA's own CPU back end does."""
        count = os.environ.get("CPU_NUM_DEVICES")
        return {"cpu_device_count": int(count)} if count else {}
