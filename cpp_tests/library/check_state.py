"""Read dump_state's output with a JSON parser that is not ours."""

import json
import subprocess
import sys

state = json.loads(subprocess.run([sys.argv[1]], check=True, capture_output=True).stdout.decode())
assert state["format"] == 1
assert state["mcast"] == [
    {"pointer": "0x1000", "size": 0, "owner": "0xfffffffffffffff0"},
    {"pointer": "0x2000", "size": 64, "owner": "0x30"},
]

[registry] = state["cubin_registries"]
assert registry["entries"] == [{"key": "00ff", "size": 5, "initialized": False}]
assert registry["compiles"] == 1

usage = [
    {
        "device_id": 3,
        "allocations": 2,
        "live_bytes": 120,
        "held_bytes": 120,
        "peak_bytes": 1120,
        "failed_frees": 0,
    }
]
assert state["allocators"] == [{"name": "host", "devices": usage}]
assert state["sessions"] == [{"id": str(2**64 - 1), "leases": 1}]
[manager] = state["var_managers"]
assert (manager["session"], manager["allocator"], manager["devices"]) == (str(2**64 - 1), "host", usage)
assert [(v["key"], v["device_id"], v["size"], v["loaded"], v["adopted"]) for v in manager["variables"]] == [
    ('say "hi"\\\n\x1b é', 3, 100, True, False),
    ("a\0b", 3, 20, False, False),
    ({"hex": "fffe"}, 4, 8, False, True),
]

assert state["map_managers"] == [
    {"mappings": [{"storage": "0x10", "stream": "0x20", "mapped_ptr": "0x30"}], "double_maps": 1}
]
