"""Asks AMD SMI what PyTorch does to count and name GPUs, and holds the answers to HIP's. Then each GPU runs a kernel."""

import ctypes
import sys

import kit
from rocm.bindings import hip

sys.path.append("/usr/lib/python3/dist-packages")
import amdsmi  # noqa: E402

amdsmi.amdsmi_init()
handles = amdsmi.amdsmi_get_processor_handles()
assert len(handles) == hip.hipGetDeviceCount()[1] == 2, f"AMD SMI lists {len(handles)} GPUs"
library = ctypes.CDLL("libamdhip64.so")
for device, handle in enumerate(handles):
    address, uuid = ctypes.create_string_buffer(32), ctypes.create_string_buffer(16)
    assert library.hipDeviceGetPCIBusId(address, len(address), device) == library.hipDeviceGetUuid(uuid, device) == 0
    assert amdsmi.amdsmi_get_gpu_device_bdf(handle) == address.value.decode()
    chip = amdsmi.amdsmi_get_gpu_asic_info(handle)
    assert chip["asic_serial"][2:].lower() == uuid.raw.decode(), chip
    assert chip["target_graphics_version"] == kit.TARGET, chip
    assert int(hip.hipSetDevice(device)[0]) == 0
    assert amdsmi.amdsmi_get_gpu_vram_usage(handle)["vram_total"] == hip.hipMemGetInfo()[2] >> 20
    assert int(hip.hipMemset(hip.hipMalloc(4096)[1], 1, 4096)[0]) == int(hip.hipDeviceSynchronize()[0]) == 0
