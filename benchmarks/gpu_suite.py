"""What ./dev gpu-check times, in this order."""

import gpu_workloads  # noqa: F401
import networks  # noqa: F401
import workloads  # noqa: F401
